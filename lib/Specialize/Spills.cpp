// Learns from ptxas which kernels spill.

#include "Spills.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Subdivisions.h"
#include "kiln/Package/Image.h"
#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Specialize/Specialiser.h"
#include "kiln/Target/Costs.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace kiln::specialize {

/// Assembling a kernel twice is worth its time where the target allows no
/// spill, or the author's tiles are given up anyway.
static bool isWatched(gpu::GPUFuncOp kernel) {
  return kernel->hasAttr(warp::kFormAttr) ||
         target::costsOf(warp::targetOf(kernel)).harmlessSpill == 0;
}

static StringRef targetOf(gpu::GPUFuncOp kernel) {
  return kernel->getParentOfType<gpu::GPUModuleOp>().getName();
}

static uint64_t hashOf(gpu::GPUFuncOp kernel) {
  std::string text = targetOf(kernel).str();
  llvm::raw_string_ostream stream(text);
  kernel.print(stream, OpPrintingFlags().useLocalScope().assumeVerified());
  return llvm::xxh3_64bits(text);
}

void SpillSearch::measure(ModuleOp planned) {
  // What goes wrong here does so again in the build, which reports it.
  HeldDiagnostics diagnostics(planned.getContext());
  OwningOpRef<ModuleOp> probe = planned.cloneWithoutRegions();
  OpBuilder b = OpBuilder::atBlockEnd(&probe->getRegion().emplaceBlock());
  std::map<std::pair<std::string, std::string>, uint64_t> hashes;
  for (gpu::GPUModuleOp image : host::imagesOf(planned)) {
    if (llvm::none_of(image.getOps<gpu::GPUFuncOp>(), isWatched))
      continue;
    auto copy = cast<gpu::GPUModuleOp>(b.clone(*image));
    for (auto kernel : llvm::to_vector(copy.getOps<gpu::GPUFuncOp>())) {
      uint64_t hash = hashOf(kernel);
      if (isWatched(kernel) && spills.try_emplace(hash).second)
        hashes[{copy.getName().str(), host::binaryNameOf(kernel)}] = hash;
      else
        kernel.erase();
    }
    if (copy.getOps<gpu::GPUFuncOp>().empty())
      copy.erase();
  }
  PassManager pm(planned.getContext());
  buildNVVMStage(pm);
  if (hashes.empty() || failed(pm.run(*probe)))
    return;
  auto images = package::compileImages(*probe, {.lineTables = false});
  for (const package::Image &image :
       images.value_or(std::vector<package::Image>()))
    for (const package::Kernel &kernel : image.kernels)
      spills[hashes[{image.architecture.name, kernel.name}]] =
          kernel.resources.spillStores;
}

void SpillSearch::revise(gpu::GPUFuncOp kernel, int64_t bytes,
                         std::map<std::string, int64_t> &asked) {
  // A tiling makes way for another, unless it has turned out to be the only
  // one.
  if (auto words = kernel->getAttrOfType<StringAttr>(warp::kTilingAttr))
    if (bytes > 0 && !isSettled &&
        asked
            .try_emplace(warp::keyOfTiling(kernel->getAttrOfType<StringAttr>(
                                               warp::kTilingOfAttr),
                                           words),
                         1)
            .second)
      return;
  std::string name = kernel.getName().str();
  if (bytes == 0 && !asked.contains(name))
    return;
  auto number = kernel->getAttrOfType<IntegerAttr>(warp::kFormAttr);
  Best own{number ? number.getInt() : 0, bytes};
  Best &best =
      bests.try_emplace({targetOf(kernel).str(), name}, own).first->second;
  if (best.isFinal)
    return;
  if (bytes < best.bytes)
    best = own;
  best.isFinal = bytes == 0 || isSettled || own.form < asked[name];
  asked[name] = best.isFinal ? best.form : own.form + 1;
  if (asked[name] == 0)
    asked.erase(name);
}

bool SpillSearch::revise(ModuleOp planned, Subdivisions &asked) {
  measure(planned);
  Subdivisions before = asked;
  for (gpu::GPUModuleOp image : host::imagesOf(planned))
    for (auto kernel : image.getOps<gpu::GPUFuncOp>()) {
      int64_t bytes = isWatched(kernel) ? spills.lookup(hashOf(kernel)) : 0;
      if (bytes > 0 || kernel->hasAttr(warp::kFormAttr))
        revise(kernel, bytes, asked[image.getName().str()]);
    }
  return asked != before;
}

} // namespace kiln::specialize
