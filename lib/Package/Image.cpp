// Compiles the kernels of every target, side by side.

#include "Steps.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Support/Progress.h"

#include "mlir/IR/Threading.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace kiln::package {

LogicalResult report(MLIRContext *context, const Failure &failure) {
  return emitError(UnknownLoc::get(context), failure.message);
}

static LogicalResult listKernels(ArrayRef<gpu::GPUModuleOp> modules,
                                 Image &image) {
  StringSet<> names;
  for (gpu::GPUModuleOp module : modules) {
    for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
      if (!function->hasAttr(gpu::GPUDialect::getKernelFuncAttrName()))
        continue;
      Kernel kernel{.name = host::binaryNameOf(function),
                    .function = function,
                    .launch = function->getAttrOfType<warp::LaunchAttr>(
                        warp::kLaunchAttr)};
      if (!names.insert(kernel.name).second)
        return emitError(function.getLoc(), "two kernels would be named ")
               << kernel.name << " in the cubin; rename one";
      if (auto entry = function->getAttrOfType<StringAttr>(host::kEntryAttr))
        kernel.entry = entry.str();
      if (auto next =
              function->getAttrOfType<FlatSymbolRefAttr>(warp::kFallbackAttr))
        if (Operation *fallback = module.lookupSymbol(next))
          kernel.fallback = host::binaryNameOf(fallback);
      image.kernels.push_back(std::move(kernel));
    }
  }
  return success();
}

static LogicalResult compileImage(gpu::GPUModuleOp module, Image &image,
                                  const ImageOptions &options) {
  auto target = module->getAttrOfType<warp::TargetAttr>(warp::kTargetAttr);
  if (!target)
    return emitError(module.getLoc(), "warp.target must be a #warp.target");
  image.architecture = target.getArchitecture();
  SmallVector<gpu::GPUModuleOp> modules = {module};
  for (auto other : module->getBlock()->getOps<gpu::GPUModuleOp>())
    if (!host::isImage(other))
      modules.push_back(other);
  if (failed(listKernels(modules, image)))
    return failure();
  ProgressStep step("generating code for " + image.architecture.name + ", " +
                    std::to_string(image.kernels.size()) + " kernels");
  DeviceCode code(image.architecture);
  if (failed(code.compile(modules, options.sourceNames)))
    return failure();
  MLIRContext *context = module.getContext();
  if (options.assemble)
    return assembleWithFewestSpills(image, code, context, options);
  Remedies plain;
  for (const Kernel &kernel : image.kernels)
    plain[kernel.name] = {};
  Result<std::string> ptx = code.emit(plain);
  if (!ptx)
    return report(context, ptx.failure());
  image.ptx = std::move(*ptx);
  return success();
}

FailureOr<std::vector<Image>> compileImages(ModuleOp program,
                                            const ImageOptions &options) {
  prepareBackEnds(*program.getContext());
  SmallVector<gpu::GPUModuleOp> modules = host::imagesOf(program);
  std::vector<Image> images(modules.size());
  if (failed(failableParallelForEachN(
          program.getContext(), 0, modules.size(), [&](size_t index) {
            return compileImage(modules[index], images[index], options);
          })))
    return failure();
  return images;
}

} // namespace kiln::package
