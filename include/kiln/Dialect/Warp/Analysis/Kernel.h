// What the plan reads from a kernel and records on it.

#ifndef KILN_DIALECT_WARP_ANALYSIS_KERNEL_H
#define KILN_DIALECT_WARP_ANALYSIS_KERNEL_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// Registers are handed out in steps of this many.
inline constexpr int64_t kRegisterStep = 8;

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

/// Erases the ops whose results are unused and that write nothing.
void eraseDeadOps(mlir::gpu::GPUFuncOp kernel);

/// How many warps hold tiles, and how many threads.
int64_t getComputeWarps(mlir::gpu::GPUFuncOp kernel);
int64_t getComputeThreads(mlir::gpu::GPUFuncOp kernel);

/// The layout of a tile that has been given one.
const layout::Layout &layoutOf(mlir::Value tile);

/// `tile` without the transposes that made it, and whether they swap two axes.
std::pair<mlir::Value, bool> stripTransposes(mlir::Value tile);

/// The load that gives `tile`, through transposes, if a channel can carry it.
tile::LoadOp findCopyableLoad(mlir::Value tile);

/// Whether `dot` can be issued without waiting for its end.
bool canRunInBackground(DotOp dot);

/// Whether `last` gives the next value of the sum that `first` adds to, round
/// their loop, and nothing else uses either.
bool goesStraightRound(DotOp first, DotOp last);

/// The registers that each thread has at launch, beside a producer's warpgroup.
int64_t countLaunchRegisters(mlir::gpu::GPUFuncOp kernel);

/// The most columns of a WGMMA in this op's kernel. ptxas holds one
/// instruction's sums against the registers at launch, whatever `setmaxnreg`
/// adds.
int64_t mostWarpgroupColumns(mlir::Operation *op);

/// A choice among candidates, kept in `warp.decisions` for `kiln explain`.
class Decision {
public:
  /// `kind` is "product", "load", "store" or "hint".
  Decision(mlir::Operation *subject, llvm::StringRef kind)
      : subject(subject), kind(kind) {}

  void reject(llvm::StringRef candidate, const llvm::Twine &reason);
  /// Rejects `candidate` unless `holds`, and gives `holds`.
  bool require(bool holds, llvm::StringRef candidate,
               const llvm::Twine &reason);
  /// The same, for a capability of the target.
  bool require(const target::Architecture &target, target::Capability needed,
               llvm::StringRef candidate);
  /// Records the decision on the subject's kernel.
  void choose(const llvm::Twine &chosen, const llvm::Twine &detail = "");

private:
  mlir::Operation *subject;
  llvm::StringRef kind;
  llvm::SmallVector<mlir::Attribute> rejected;
};

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_KERNEL_H
