// The streamer: a producer that loads weights while earlier kernels still run.
//
// A tensor is *steady* if nothing that may overlap the kernel writes it. A thin
// matmul's loads of such tensors get rings and a producer of their own, which
// waits for no earlier kernel, and in a fused kernel for no earlier phase.

#ifndef KILN_DIALECT_WARP_ANALYSIS_STREAMER_H
#define KILN_DIALECT_WARP_ANALYSIS_STREAMER_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// On a `tile.view`, and on a ring that only such tensors fill.
inline constexpr llvm::StringLiteral kSteadyAttr = "warp.steady";
/// On a kernel: the role that is its streamer.
inline constexpr llvm::StringLiteral kStreamerAttr = "warp.streamer";
/// On a kernel: it loads steady tensors before it waits for the kernel ahead.
inline constexpr llvm::StringLiteral kEarlyAttr = "warp.early";
/// On a kernel: what it writes is steady for later ones, so the next launch
/// must not be early.
inline constexpr llvm::StringLiteral kAwaitedAttr = "warp.awaited";
/// On a streamer's ring: how many of its stages may be loading at once.
inline constexpr llvm::StringLiteral kMostLoadingAttr = "warp.most_loading";

/// Whether `op`, with all that it holds, does the same however far the earlier
/// kernels have come, and changes nothing for them.
bool isSteady(mlir::Operation *op);

/// Whether a kernel without roles must have waited before `op`. Its wait goes
/// into branches and into the loop over a block's tiles, so that their
/// arithmetic and their steady loads come first.
bool needsEarlierKernels(mlir::Operation &op);

/// Whether a producer should make `load` ahead of the kernel's other loads.
bool suitsStreamer(tile::LoadOp load);

/// Whether some ring is steady.
bool hasSteadyRing(mlir::gpu::GPUFuncOp kernel);

/// Finds the streamer of an expanded kernel, and whether the kernel is early.
void markEarlyLoads(mlir::gpu::GPUFuncOp kernel);

/// The marked role, or 0.
int64_t streamerOf(mlir::Operation *kernel);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_STREAMER_H
