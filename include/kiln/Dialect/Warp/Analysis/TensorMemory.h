// Which tiles lie in tensor memory, and in which of its columns.
//
// A `tcgen05` matmul adds to an accumulator in tensor memory, and takes from
// there a left operand that is not in a buffer. In the plan these are ordinary
// tiles of one warpgroup, as they are for WGMMA. A tile *stays* in tensor
// memory if it only passes on to the next matmul, through waits and round
// loops:
//
//   %sum = scf.for ... iter_args(%acc = %zero) {   // stores %zero
//     %next = warp.dot %a, %b, %acc                // %acc and %next stay
//     scf.yield %next
//   }                                              // %sum stays
//   %ready = warp.dot_wait %sum pending 0          // loads %ready
//
// Such a chain keeps the same columns from its first op to its last. Each
// warpgroup has a part of tensor memory to itself, so none waits for another.
// The rings of an MMA role come before those parts; see MmaRole.h.

#ifndef KILN_DIALECT_WARP_ANALYSIS_TENSORMEMORY_H
#define KILN_DIALECT_WARP_ANALYSIS_TENSORMEMORY_H

#include "kiln/Dialect/Warp/Analysis/Accumulators.h"

namespace kiln::warp {

inline constexpr int64_t kTensorLanes = 128;
inline constexpr int64_t kTensorColumns = 512;
/// Each tile begins at a multiple of this many columns.
inline constexpr int64_t kColumnAlignment = 16;
/// The largest N of `tcgen05.mma`.
inline constexpr int64_t kWidestInstruction = 256;

/// The attribute of a kernel that places its `TensorControl` in shared memory.
inline constexpr llvm::StringLiteral kTensorControlAttr = "warp.tensor_control";

/// Each warpgroup has a ring of mbarriers, at which its matmuls report their
/// ends. The address of the block's columns follows all of those.
struct TensorControl {
  static constexpr int64_t kBarriersPerGroup = 4;

  explicit TensorControl(mlir::gpu::GPUFuncOp kernel);
  int64_t getAddressOffset() const;
  int64_t getBytes() const;

  int64_t groups;
};

/// A warpgroup's share of an accumulator, as bands of one instruction's rows.
struct TensorShare {
  /// Null if the layout is not one that `tcgen05.ld` gives.
  static std::optional<TensorShare> of(const layout::Layout &accumulator);

  /// 128, or 64, which uses 16 of each warp's 32 lanes.
  int64_t rows;
  int64_t bands;
  int64_t columns;
};

/// One instruction's left operand takes this many columns.
inline constexpr int64_t kOperandColumns = 8;

/// Where a warpgroup keeps the scales of a block-scaled matmul. A word has four
/// scales that follow one another along K. Those of 32 rows fill a column, with
/// a copy in each warp's lanes.
struct ScaleColumns {
  explicit ScaleColumns(DotOp dot);

  /// Where the scales of one instruction's operand begin. `piece` counts the
  /// instructions along M or N.
  int64_t find(unsigned side, int64_t word, int64_t piece) const;
  int64_t count() const { return find(1, words, 0); }

  int64_t words;
  /// For each side: the M or N of an instruction, and how many make the share.
  std::array<int64_t, 2> lines, pieces;
};

/// Whether `dot` may still read its scales while the next step stores its own,
/// so that it needs two sets of columns.
bool alternatesScales(DotOp dot);

/// `accumulator` in a layout for instructions of 128 rows, which have twice the
/// rate, if that takes no more registers. Warpgroups then stand side by side
/// instead of one below the other, which needs `mayCutRows`.
layout::Layout widenBands(const layout::Layout &accumulator, bool mayCutRows);

class TensorMemoryPlan {
public:
  /// Reports an error if the kernel's matmuls do not fit tensor memory.
  static mlir::FailureOr<TensorMemoryPlan> of(mlir::gpu::GPUFuncOp kernel);

  /// The columns that the warpgroups' own matmuls leave to an MMA role.
  static int64_t countSpareColumns(mlir::gpu::GPUFuncOp kernel);

  /// The first column of a tile in tensor memory, within its warpgroup's part.
  std::optional<int64_t> findColumn(mlir::Value tile) const;
  /// Whether the user of `tile` takes it from there. Otherwise it is loaded
  /// into registers as soon as it is defined.
  bool stays(mlir::Value tile) const { return staying.contains(tile); }
  /// The first column of a left operand that comes from registers.
  int64_t getOperandColumn(DotOp dot) const {
    return ranges[operandRanges.at(dot)].column;
  }
  /// The first column of the scales. Signed ones take two `ScaleColumns`, for
  /// the positive and the negative ones, and all is twice there if they
  /// alternate.
  int64_t getScaleColumn(DotOp dot) const {
    return ranges[scaleRanges.at(dot)].column;
  }

  /// Warpgroups with the same columns: two if all instructions have 64 rows, so
  /// that each can have half of the lanes, and otherwise one.
  int64_t getGroupsPerPart() const { return groupsPerPart; }
  int64_t getPartColumns() const { return partColumns; }
  /// The columns before the first part.
  int64_t getRingColumns() const { return ringColumns; }
  /// What the block allocates: a power of two.
  int64_t countColumns() const;
  /// Whether there was room only if each matmul ends before the next begins.
  bool isSerial() const { return serial; }

private:
  /// Some columns, and the places in the kernel between which they are in use.
  struct Range {
    int64_t columns;
    int64_t first;
    int64_t last;
    int64_t column = 0;
  };

  TensorMemoryPlan(mlir::gpu::GPUFuncOp kernel, bool serial);
  void findRanges(mlir::gpu::GPUFuncOp kernel);
  void placeRanges();

  bool serial;
  int64_t ringColumns = 0;
  int64_t parts = 0;
  int64_t groupsPerPart = 1;
  int64_t partColumns = 0;
  llvm::SmallVector<Range> ranges;
  /// Indices into `ranges`.
  llvm::DenseMap<mlir::Value, size_t> tileRanges;
  llvm::DenseMap<mlir::Operation *, size_t> operandRanges, scaleRanges;
  llvm::DenseSet<mlir::Value> staying;
};

/// Records what the kernel's matmuls take of tensor memory, or reports that
/// they do not fit. It raises `shared`, the bytes that the launch asks for,
/// until no more blocks fit on an SM than its tensor memory holds: one more
/// would wait for columns while the rest of its cluster waits for it.
mlir::LogicalResult reserveTensorMemory(mlir::gpu::GPUFuncOp kernel,
                                        const target::Limits &limits,
                                        int64_t &shared);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_TENSORMEMORY_H
