// The last resort for a target that has no room for an entry's tiles: other
// `tune` values, or else subdivided tiles. Only a plan can tell what fits, so
// this tries them.

#include "Spills.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Warp/Transforms/Subdivisions.h"
#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Specialize/Tilings.h"

using namespace mlir;

namespace kiln::specialize {

/// Why the entry has no plan with these values, if it has none.
static std::optional<Failure> tryPlan(const Specialiser &specialiser,
                                      StringRef entry,
                                      const Candidate &candidate,
                                      const target::Architecture *target) {
  Result<Specialisation> made = specialiser.specialise(entry, candidate);
  if (!made)
    return made.failure();
  HeldDiagnostics diagnostics(made->module->getContext());
  if (failed(lowerTo(Stage::Warp, *made->module, target)))
    return diagnostics.firstError();
  return std::nullopt;
}

/// Gives an entry that does not fit a target the nearest `tune` values that do.
static void addSubstitute(const Specialiser &specialiser, func::FuncOp entry,
                          const target::Architecture *target,
                          DispatchTable &table) {
  constexpr size_t kMostTried = 64;
  StringRef name = entry.getName();
  std::vector<Candidate> candidates =
      specialiser.spaceOf(name).combinations(kMostTried);
  std::optional<Failure> misfit;
  if (candidates.size() > 1)
    misfit = tryPlan(specialiser, name, {}, target);
  if (!misfit)
    return;
  for (const Candidate &candidate : llvm::drop_begin(candidates)) {
    if (tryPlan(specialiser, name, candidate, target))
      continue;
    table[name.str()][target->name].base = candidate;
    emitWarning(entry.getLoc())
        << "for " << target->name << ", '" << name << "' takes "
        << candidate.str() << "; with its defaults, "
        << StringRef(misfit->message).split(';').first;
    return;
  }
}

/// Lets the targets subdivide on which a kernel's tiles alone would spill. The
/// compiler has judged its own tilings already, and a tuner has timed its own.
static void admitOverfull(ModuleOp planned, const DispatchTable &tuned,
                          Subdivisions &asked) {
  for (gpu::GPUModuleOp image : host::imagesOf(planned))
    for (auto kernel : image.getOps<gpu::GPUFuncOp>()) {
      auto entry = kernel->getAttrOfType<StringAttr>(host::kEntryAttr);
      auto own = tuned.find(entry ? entry.str() : "");
      if (kernel->hasAttr(warp::kOverfullAttr) &&
          !kernel->hasAttr(warp::kTilingAttr) &&
          (own == tuned.end() || !own->second.contains(image.getName().str())))
        asked.try_emplace(image.getName().str());
    }
}

static DictionaryAttr toAttribute(Builder b, const Subdivisions &asked) {
  NamedAttrList all;
  for (const auto &[target, forms] : asked) {
    NamedAttrList own;
    for (const auto &[key, form] : forms)
      own.set(key, b.getI64IntegerAttr(form));
    all.set(target, own.getDictionary(b.getContext()));
  }
  return all.getDictionary(b.getContext());
}

OwnedModule planToFit(const Specialiser &specialiser, Targets targets,
                      const DispatchTable &tuned,
                      function_ref<void(ModuleOp)> beforePlan,
                      const CallSizes *call) {
  constexpr int kMostRounds = 24;
  MLIRContext *context = specialiser.getModule().getContext();
  DispatchTable table = tuned;
  Subdivisions asked;
  // Only the diagnostics of the last plan are shown.
  std::optional<HeldDiagnostics> diagnostics;
  auto plan = [&]() -> OwnedModule {
    diagnostics.emplace(context);
    OwnedModule module = applyDispatch(specialiser, targets, table);
    if (!module)
      return nullptr;
    if (beforePlan)
      beforePlan(*module);
    (*module)->setAttr(warp::kSubdivisionsAttr,
                       toAttribute(Builder(context), asked));
    if ((call && failed(keepTilingsFor(*module, targets, *call))) ||
        failed(lowerTo(Stage::Warp, *module, targets)))
      return nullptr;
    (*module)->removeAttr(warp::kSubdivisionsAttr);
    return module;
  };

  OwnedModule module = plan();
  if (module) {
    admitOverfull(*module, tuned, asked);
  } else {
    diagnostics.reset();
    for (const target::Architecture *target : targets) {
      asked.try_emplace(target->name);
      for (func::FuncOp entry : tile::entriesOf(specialiser.getModule()))
        addSubstitute(specialiser, entry, target, table);
    }
  }
  if (!asked.empty())
    module = plan();
  SpillSearch search;
  for (int round = 1; module && search.revise(*module, asked); ++round) {
    if (round == kMostRounds)
      search.settle();
    module = plan();
  }
  diagnostics->release();
  return module;
}

} // namespace kiln::specialize
