// Assembles an image, and tries again for the kernels that spill.
//
// Rematerialization costs instructions, and only ptxas knows whether a kernel
// needs it. It changes no result, so the plan does not depend on it.

#include "Steps.h"

using namespace mlir;

namespace kiln::package {

/// A harmless spill is not worth more instructions, unless they end it.
static bool isImprovement(int64_t spilled, int64_t before) {
  return before > kHarmlessSpill ? spilled < before : spilled == 0;
}

LogicalResult assembleWithFewestSpills(Image &image, DeviceCode &code,
                                       MLIRContext *context,
                                       const ImageOptions &options) {
  if (failed(assemble(image, context, options)))
    return failure();
  Image trial{.architecture = image.architecture};
  auto assembleTrial = [&](const Rematerializations &extents) {
    Result<std::string> ptx = code.emit(extents);
    if (!ptx)
      return report(context, ptx.failure());
    if (*ptx == trial.ptx)
      return success();
    trial.ptx = std::move(*ptx);
    return assemble(trial, context, options);
  };

  Rematerializations chosen;
  llvm::StringMap<int64_t> fewest;
  for (const Kernel &kernel : image.kernels) {
    chosen[kernel.name] = Rematerialization::None;
    fewest[kernel.name] = kernel.resources.spillStores;
  }
  bool hasImproved = false;
  trial.kernels = image.kernels;
  for (auto extent :
       {Rematerialization::OutsideMainLoops, Rematerialization::Everywhere}) {
    Rematerializations tried;
    for (const Kernel &kernel : image.kernels)
      if (fewest[kernel.name] > 0)
        tried[kernel.name] = extent;
    if (tried.empty())
      break;
    if (failed(assembleTrial(tried)))
      return failure();
    for (auto [before, kernel] : llvm::zip(image.kernels, trial.kernels)) {
      if (!tried.contains(kernel.name) ||
          !isImprovement(kernel.resources.spillStores, fewest[kernel.name]) ||
          countNotes(trial, kernel) > countNotes(image, before))
        continue;
      fewest[kernel.name] = kernel.resources.spillStores;
      chosen[kernel.name] = extent;
      hasImproved = true;
    }
  }
  if (!hasImproved)
    return success();
  if (failed(assembleTrial(chosen)))
    return failure();
  image = std::move(trial);
  return success();
}

} // namespace kiln::package
