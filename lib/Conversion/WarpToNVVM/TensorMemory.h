// Matmuls by `tcgen05.mma`, and the moves of their tiles to and from tensor
// memory. `Analysis/TensorMemory.h` says which tiles are there.
//
// Without an MMA role, a warpgroup uses these as it would WGMMA. Its warps
// store what a matmul needs from their registers and meet; one thread issues
// the matmul and commits it to an mbarrier; and each warp waits there before it
// goes on.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_TENSORMEMORY_H
#define KILN_LIB_CONVERSION_WARPTONVVM_TENSORMEMORY_H

#include "SharedAccess.h"
#include "Tcgen05.h"

namespace kiln::device {

/// A tile that stays in tensor memory keeps stale registers, which nothing
/// reads, so that loops need not know of it.
class TensorMemory {
public:
  TensorMemory(KernelLowering &k, warp::TensorMemoryPlan plan);

  /// Each of these is for the whole block.
  void allocate();
  void release();

  /// Stores the tiles that `loop` carries in tensor memory, before it starts.
  void enter(mlir::Operation *loop);
  /// Loads those of its results that do not stay there.
  void leave(mlir::Operation *op);

  void lower(warp::DotOp op);
  void lower(warp::DotWaitOp op);
  /// These two take a buffer of a ring in tensor memory.
  void start(warp::AccumulatorOp op, Buffer buffer);
  void lower(warp::ReadOp op);

private:
  /// Where a step's scales lie. The last two are null unless they have signs.
  struct Scales {
    mlir::Value positive = {}, negative = {}, anyNegative = {};
  };
  struct Accumulator {
    Buffer buffer;
    /// A variable: whether a matmul has replaced what the buffer held.
    mlir::Value isWritten;
  };

  mlir::Value ownGroup();
  /// A column of the warpgroup's part.
  mlir::Value groupAddress(int64_t column);
  /// Where the bands of a share begin, from that column on.
  Registers groupBands(warp::TensorShare share, int64_t column);
  /// This warp's lanes of what begins at `address`.
  mlir::Value ownLanes(mlir::Value address);
  mlir::Value barrierOf(mlir::Value commit);
  mlir::Value read(mlir::Value variable);
  /// Runs `barrier`, which then orders the accesses to tensor memory too.
  void meet(llvm::function_ref<void()> barrier);

  /// Calls `move` with the address and the registers of each instruction that
  /// loads or stores an accumulator.
  void forEachPiece(
      const Layout &layout, const Registers &bands,
      llvm::function_ref<void(mlir::Value, llvm::ArrayRef<int64_t>)> move);
  void store(mlir::Value tile, int64_t column);
  void load(mlir::Value tile, const Registers &bands);
  /// Waits for all but the last `pending` commits.
  void waitFor(int64_t pending);

  // WarpgroupMatmuls.cpp
  void lowerForGroups(warp::DotOp op);
  void storeOperand(warp::DotOp op);
  Scales storeScales(warp::DotOp op);
  void issue(warp::DotOp op, bool accumulates, const Scales &scales);

  // MmaRole.cpp
  void lowerForRole(warp::DotOp op);
  /// Where a band of `rows` rows begins in a buffer of `ring`.
  mlir::Value bandAddress(warp::RingOp ring, Buffer buffer, int64_t rows,
                          mlir::Value band);

  KernelLowering &k;
  CodeBuilder &b;
  warp::TensorMemoryPlan plan;
  warp::TensorControl control;
  int64_t controlOffset;
  /// The address of the block's columns.
  mlir::Value base;
  /// Variables: how many commits the warpgroup has made, and how many of them
  /// it has yet to wait for.
  mlir::Value commits, unawaited;
  llvm::DenseMap<mlir::Operation *, Accumulator> accumulators;
};

// Channels.cpp
void lower(KernelLowering &k, warp::AccumulatorOp op);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_TENSORMEMORY_H
