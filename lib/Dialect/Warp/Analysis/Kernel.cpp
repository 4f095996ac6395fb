// How the passes of the plan walk a kernel, and what all of them read from it.

#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include "kiln/Dialect/Warp/Analysis/Accesses.h"

using namespace mlir;

namespace kiln::warp {

LogicalResult forEachKernel(
    gpu::GPUModuleOp module, ArrayRef<StringRef> needs,
    function_ref<LogicalResult(gpu::GPUFuncOp, const target::Architecture &)>
        action) {
  auto attribute = module->getAttrOfType<TargetAttr>(kTargetAttr);
  if (!attribute)
    return module.emitError("this module names no target in '")
           << kTargetAttr << "'; outlining gives it one";
  target::Architecture target = attribute.getArchitecture();
  for (auto kernel : llvm::to_vector(module.getOps<gpu::GPUFuncOp>())) {
    for (StringRef name : needs)
      if (!kernel->hasAttr(name))
        return kernel.emitError("this kernel lacks '")
               << name << "'; run the earlier passes of 'warp-plan' first";
    for (auto access : collect<tile::AccessOpInterface>(kernel))
      if (!viewOf(access))
        return access->emitError(
            "a kernel's tensors must be made by tile.view");
    if (failed(action(kernel, target)))
      return failure();
  }
  return success();
}

int64_t getComputeWarps(gpu::GPUFuncOp kernel) {
  return kernel->getAttrOfType<IntegerAttr>(kComputeWarpsAttr).getInt();
}

int64_t getComputeThreads(gpu::GPUFuncOp kernel) {
  return getComputeWarps(kernel) * layout::kWarpSize;
}

const layout::Layout &layoutOf(Value tile) {
  return cast<LayoutAttr>(cast<RankedTensorType>(tile.getType()).getEncoding())
      .getValue();
}

} // namespace kiln::warp
