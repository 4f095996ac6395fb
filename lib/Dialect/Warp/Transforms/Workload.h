// How the work and the loads of a parallel loop vary with its indices.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_WORKLOAD_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_WORKLOAD_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// Marks a kernel whose iterations the GPU deals out, a block for each.
inline constexpr llvm::StringLiteral kDynamicAttr = "warp.dynamic";

/// Whether the kernel's target limits a grid to one block for each SM, as that
/// of a fused kernel's phase does. Such a target is meant for short problems.
bool isLimitedToOneWave(mlir::gpu::GPUFuncOp kernel);

/// The innermost index that shares loads with the last one both ways: one copy
/// is the same along the one, and another along the other.
std::optional<size_t> findSharingIndex(tile::ParallelOp loop);

/// In a kernel without matmuls, an earlier index along which the rows of a
/// store run, while the last index moves it to other rows.
std::optional<size_t> findTransposingIndex(tile::ParallelOp loop);

/// Whether the number of steps of some matmul's loop is computed from the last
/// index, as it is under a triangular mask.
bool isUneven(tile::ParallelOp loop);

/// Whether a condition on the last index lets iterations skip all matmuls, so
/// that equal shares of the iterations may hold unequal shares of the work.
bool skipsIterations(mlir::gpu::GPUFuncOp kernel);

/// Whether the tensor cores idle for long in each iteration, so that a second
/// block on the SM would have time to use them.
bool leavesGaps(mlir::gpu::GPUFuncOp kernel);

/// Whether the kernel is one main loop that leaves such gaps, and one warpgroup
/// with half an SM could run it. Two such blocks work ping-pong: one's epilogue
/// overlaps the other's main loop.
bool suitsTwoSmallBlocks(mlir::gpu::GPUFuncOp kernel);

/// Whether the kernel reduces without matmuls. It loads nothing meanwhile, so
/// each further register costs it bandwidth.
bool isBoundByOccupancy(mlir::gpu::GPUFuncOp kernel);

/// Whether an iteration is over before the GPU could start a block for the
/// next.
bool hasShortIterations(mlir::gpu::GPUFuncOp kernel);
/// On such a kernel, from `distribute` until `finish-plan`.
inline constexpr llvm::StringLiteral kPersistentAttr = "warp.persistent";

} // namespace kiln::warp

#endif
