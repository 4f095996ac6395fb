// How the passes of the plan walk a kernel, and what all of them read from it.

#ifndef KILN_DIALECT_WARP_ANALYSIS_KERNEL_H
#define KILN_DIALECT_WARP_ANALYSIS_KERNEL_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// Calls `action` on each kernel until one fails. It is an error if the module
/// has no target, or a kernel lacks one of the attributes in `needs`.
mlir::LogicalResult forEachKernel(
    mlir::gpu::GPUModuleOp module, llvm::ArrayRef<llvm::StringRef> needs,
    llvm::function_ref<mlir::LogicalResult(mlir::gpu::GPUFuncOp,
                                           const target::Architecture &)>
        action);

/// The ops of one kind under `root`, in program order.
template <typename Op>
llvm::SmallVector<Op> collect(mlir::Operation *root) {
  llvm::SmallVector<Op> found;
  root->walk<mlir::WalkOrder::PreOrder>([&](Op op) { found.push_back(op); });
  return found;
}

/// How many warps hold tiles, and how many threads.
int64_t getComputeWarps(mlir::gpu::GPUFuncOp kernel);
int64_t getComputeThreads(mlir::gpu::GPUFuncOp kernel);

/// The layout of a tile that has been given one.
const layout::Layout &layoutOf(mlir::Value tile);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_KERNEL_H
