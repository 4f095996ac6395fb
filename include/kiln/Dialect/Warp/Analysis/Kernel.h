// How the passes of the plan walk a kernel, and what all of them read from it.

#ifndef KILN_DIALECT_WARP_ANALYSIS_KERNEL_H
#define KILN_DIALECT_WARP_ANALYSIS_KERNEL_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// How far the plan of a kernel has come. The IR itself shows that.
enum class Phase : uint8_t {
  Outlined,
  InstructionsChosen,
  LoadsStaged,
  LaidOut,
  RingsSized,
  Distributed,
  Scheduled,
  Expanded,
  Finished,
};

/// The phases, both included, in which a pass can work on a kernel.
struct PhaseRange {
  Phase earliest = Phase::Outlined;
  Phase latest = Phase::Finished;
};

/// The architecture of the GPU module that is or holds `op`, and must name one.
target::Architecture targetOf(mlir::Operation *op);

/// Calls `action` on each kernel until one fails. It is an error if the module
/// has no target, or a kernel is in none of the `phases`.
mlir::LogicalResult forEachKernel(
    mlir::gpu::GPUModuleOp module, PhaseRange phases,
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
