// Replaces each kernel that has open sizes by a few tilings and their chooser.

#include "../Subdivide/Subdivide.h"
#include "../Variants.h"
#include "../Workload.h"
#include "Selection.h"

#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"
#include "kiln/Dialect/Warp/Transforms/Subdivisions.h"
#include "kiln/Target/Costs.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_CHOOSETILES
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// These bound a kernel's time to build. One whose matmuls feed one another has
/// far more code, and a fallback is seldom called.
constexpr size_t kMostTilings = 24, kMostChainedTilings = 6,
                 kMostStreamingTilings = 20, kMostFallbackTilings = 4,
                 kMostPhaseTilings = 2;

/// Whether dense tensors never need a fallback, whatever the call's sizes are.
bool hasAlignedWidths(gpu::GPUFuncOp kernel) {
  return llvm::all_of(
      collect<tile::AccessOpInterface>(kernel), [](auto access) {
        return !isContiguous(access) ||
               divisorOf(viewOf(access).getDimensions().back()) >=
                   fullVectorOf(access);
      });
}

size_t countAllowedTilings(gpu::GPUFuncOp kernel, const Form &form) {
  size_t most = form.isChained    ? kMostChainedTilings
                : form.hasMatmuls ? kMostTilings
                                  : kMostStreamingTilings;
  // A fused kernel holds all tilings of all its phases.
  if (isLimitedToOneWave(kernel))
    most = kMostPhaseTilings;
  if (kernel->hasAttr(kGeneralAttr) || kernel->hasAttr(kRaggedAttr))
    most =
        hasAlignedWidths(kernel) ? 1 : std::min(most / 4, kMostFallbackTilings);
  if (auto asked =
          kernel->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>(
              tile::kMostTilingsAttr))
    most = std::min<size_t>(most, asked.getInt());
  return std::max<size_t>(most, 1);
}

/// Such as "m=128 n=256 k=64 split".
std::string describe(const Tiling &tiling, const Request &request) {
  SmallVector<std::string> words;
  for (const tile::OpenSize &size : request.sizes)
    words.push_back(size.name.str() + "=" +
                    std::to_string(tiling.sizes.at(size.placeholder)));
  if (tiling.form->splitSteps)
    words.emplace_back("split");
  if (tiling.form->wholeSteps)
    words.emplace_back("once");
  return llvm::join(words, " ");
}

/// Puts the candidates in the place of `kernel`, whose name the first takes.
void replaceKernel(gpu::GPUFuncOp kernel, ArrayRef<Candidate> candidates,
                   func::FuncOp chooser, const Request &request) {
  SymbolTable symbols(kernel->getParentOp());
  Builder b(kernel);
  auto place = std::next(kernel->getIterator());
  std::string name = kernel.getName().str();
  symbols.erase(kernel);
  symbols.insert(chooser, place);
  SmallVector<Attribute> names;
  for (const Candidate &candidate : candidates) {
    gpu::GPUFuncOp own = candidate.tiling.instantiate().release();
    std::string words = describe(candidate.tiling, request);
    own->setAttr(kTilingAttr, b.getStringAttr(words));
    own->setAttr(kTilingOfAttr, b.getStringAttr(name));
    llvm::erase(words, '=');
    llvm::replace(words, ' ', '_');
    if (names.empty())
      own->setAttr(kChooserAttr, SymbolRefAttr::get(chooser));
    else if (llvm::isASCII(words))
      own.setName(name + "_" + words);
    names.push_back(FlatSymbolRefAttr::get(symbols.insert(own, place)));
  }
  chooser->setAttr(kCandidatesAttr, b.getArrayAttr(names));
}

/// Leaves out the tilings that have spilled, and those that are larger still.
std::vector<Tiling> dropSpilling(std::vector<Tiling> tilings,
                                 gpu::GPUFuncOp kernel,
                                 const Request &request) {
  DictionaryAttr asked = subdivisionsOf(kernel);
  auto spilled = llvm::filter_to_vector<0>(tilings, [&](const Tiling &tiling) {
    return asked && asked.contains(keyOfTiling(kernel.getName(),
                                               describe(tiling, request)));
  });
  for (const Tiling &small : spilled)
    std::erase_if(tilings, [&](const Tiling &other) {
      return other.form == small.form &&
             llvm::all_of(small.sizes, [&](const auto &size) {
               return other.sizes.at(size.first) >= size.second;
             });
    });
  return tilings;
}

/// Replaces `kernel` by its tilings, if any fits.
bool tryTilings(gpu::GPUFuncOp kernel, const target::Architecture &target) {
  bool isBatchInvariant =
      kernel->getParentOfType<ModuleOp>()->hasAttr(tile::kBatchInvariantAttr);
  // Under batch invariance, either all tilings give the same bits, or the
  // choice among them does not see the batch.
  bool needsSameBits = isBatchInvariant &&
                       collect<tile::ReduceOp>(kernel).empty() &&
                       collect<tile::ScanOp>(kernel).empty();
  std::vector<Form> forms = findForms(
      kernel, /*maySplit=*/target.limits.clusterSize > 1 && !needsSameBits);
  Request request{target, tile::findOpenSizes(kernel),
                  countAllowedTilings(kernel, forms.front()),
                  kernel->hasAttr(kGeneralAttr), needsSameBits};
  Problems problems(kernel, target::costsOf(target).smCount,
                    /*hidesBatch=*/isBatchInvariant && !needsSameBits);
  auto image = kernel->getParentOfType<gpu::GPUModuleOp>();
  std::vector<Tiling> all = listTilings(forms, request);
  std::vector<Tiling> sound = dropSpilling(all, kernel, request);
  std::vector<Candidate> candidates =
      selectTilings(sound, problems, request, image);
  if (candidates.empty() && sound.size() < all.size())
    candidates = selectTilings(all, problems, request, image);
  if (candidates.empty())
    return false;
  replaceKernel(kernel, candidates, emitChooser(kernel, candidates, problems),
                request);
  return true;
}

LogicalResult chooseTilings(gpu::GPUFuncOp kernel,
                            const target::Architecture &target) {
  if (tryTilings(kernel, target))
    return success();
  OwningOpRef<gpu::GPUFuncOp> written = kernel.clone();
  if (subdivisionsOf(kernel) &&
      findSubdivision(*written, [&](gpu::GPUFuncOp form, int64_t) {
        OwningOpRef<gpu::GPUFuncOp> copy = form.clone();
        kernel.getBody().takeBody(copy->getBody());
        return tryTilings(kernel, target);
      }))
    return success();
  return emitError(kernel.getLoc())
         << "no size of the open tiles lets this kernel fit in the registers "
            "and the shared memory of "
         << target.name << "; make its other axes shorter, or tile them too";
}

LogicalResult chooseTiles(gpu::GPUFuncOp kernel,
                          const target::Architecture &target) {
  if (tile::findOpenSizes(kernel).empty())
    return success();
  // All tilings have the same fallbacks, each with a few tilings of its own.
  SmallVector<gpu::GPUFuncOp> variants = {kernel};
  variants.append(addFallbacks(kernel, target));
  return success(llvm::all_of(variants, [&](gpu::GPUFuncOp variant) {
    return succeeded(chooseTilings(variant, target));
  }));
}

struct ChooseTiles : impl::ChooseTilesBase<ChooseTiles> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::Outlined, Phase::Outlined},
                             chooseTiles)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
