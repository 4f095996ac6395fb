// The `tcgen05` instructions that the consumers and the MMA role both use.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_TCGEN05_H
#define KILN_LIB_CONVERSION_WARPTONVVM_TCGEN05_H

#include "KernelLowering.h"
#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"

namespace kiln::device {

/// An address in tensor memory has the lane above the column.
inline constexpr int64_t kLaneStride = 1 << 16;

/// Whether the two blocks of a cluster share their matmuls.
bool isPaired(KernelLowering &k);
/// Whether this is the first block of its pair, which issues those.
mlir::Value leadsPair(KernelLowering &k);
/// The kernel's ".cta_group::1" or ".cta_group::2".
llvm::StringRef blockGroup(KernelLowering &k);

/// A barrier orders accesses to tensor memory only between these two fences.
void fenceBeforeSync(KernelLowering &k);
void fenceAfterSync(KernelLowering &k);

/// Arrives at the mbarrier at the offset `barrier` once this thread's matmuls
/// have ended. With `multicast`, it does so in each block of the cluster.
void commitMatmuls(KernelLowering &k, mlir::Value barrier, bool multicast);

/// The part of a matmul that one thread issues, and where its tiles lie in
/// tensor memory.
struct TensorMatmul {
  /// Issues it for all of K. If `accumulates` is false, it ignores what the
  /// accumulator holds.
  void issue(KernelLowering &k, mlir::Value accumulates) const;

  warp::DotOp op;
  warp::TensorShare share;
  /// The N of each instruction.
  int64_t width;
  /// Where each band of the accumulator begins.
  Registers bands;
  /// Where a left operand that is no buffer begins.
  mlir::Value operand = {};
  /// Where the `ScaleColumns` begin that each side takes its scales from.
  std::array<mlir::Value, 2> scales = {};
  /// Whether the product is subtracted.
  bool negates = false;
};

/// Where the left operand of the instruction for `band` and `depth` begins in
/// tensor memory, counted from the first.
int64_t operandOffset(warp::DotOp op, int64_t band, int64_t depth);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_TCGEN05_H
