// The last resort for a target that has no room for an entry's tiles: other
// `tune` values, or else subdivided tiles. Only a plan can tell what fits, so
// this tries them.

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Specialize/Tilings.h"

using namespace mlir;

namespace kiln::specialize {

namespace {

/// Why a plan does not fit its target.
struct Misfit {
  std::string reason;
  /// Whether there is no plan at all. Otherwise it would spill its tiles.
  bool isFatal;
};

} // namespace

/// A general variant is too seldom called to decide a kernel's tiles, and a
/// tiling has none to subdivide.
static std::optional<Misfit> findOverfull(ModuleOp planned) {
  for (auto kernel : warp::collect<gpu::GPUFuncOp>(planned))
    if (kernel->hasAttr(warp::kOverfullAttr) &&
        !kernel->hasAttr(warp::kGeneralAttr) &&
        !kernel->hasAttr(warp::kTilingAttr))
      return Misfit{"a kernel's tiles do not fit in the registers",
                    /*isFatal=*/false};
  return std::nullopt;
}

static std::optional<Misfit> tryPlan(ModuleOp module,
                                     const target::Architecture *target) {
  HeldDiagnostics diagnostics(module.getContext());
  if (failed(lowerTo(Stage::Warp, module, target)))
    return Misfit{diagnostics.firstError().message, /*isFatal=*/true};
  return findOverfull(module);
}

static std::optional<Misfit> tryPlan(const Specialiser &specialiser,
                                     StringRef entry,
                                     const Candidate &candidate,
                                     const target::Architecture *target) {
  Result<Specialisation> made = specialiser.specialise(entry, candidate);
  return made ? tryPlan(*made->module, target)
              : Misfit{made.failure().message, /*isFatal=*/true};
}

/// Asks the front end to subdivide those kernels of the entry that do not fit.
static Candidate subdivide(const Specialiser &specialiser, func::FuncOp entry,
                           const target::Architecture *target) {
  Candidate candidate;
  for (auto [number, kernel] : llvm::enumerate(tile::kernelsOf(entry))) {
    Specialisation alone =
        std::move(*specialiser.specialise(entry.getName(), {}));
    for (auto [other, copy] : llvm::enumerate(tile::kernelsOf(alone.entry)))
      if (other != number)
        copy.erase();
    if (tryPlan(*alone.module, target))
      candidate.values[frontend::kSubdivided.str()] +=
          frontend::spellKernel(kernel.getLoc());
  }
  return candidate;
}

/// Gives each entry that does not fit a target another base there.
static void addSubstitutes(const Specialiser &specialiser, Targets targets,
                           DispatchTable &table) {
  constexpr size_t kMostTried = 64;
  for (func::FuncOp entry : tile::entriesOf(specialiser.getModule())) {
    std::string name = entry.getName().str();
    std::vector<Candidate> candidates =
        specialiser.spaceOf(name).combinations(kMostTried);
    for (const target::Architecture *target : targets) {
      std::optional<Misfit> misfit = tryPlan(specialiser, name, {}, target);
      // What a tuning file has measured stays, if it builds.
      if (!misfit || (!misfit->isFatal && table.contains(name) &&
                      table[name].contains(target->name)))
        continue;
      auto isBetter = [&](const Candidate &candidate) {
        std::optional<Misfit> own =
            tryPlan(specialiser, name, candidate, target);
        return !own || (misfit->isFatal && !own->isFatal);
      };
      auto fits = misfit->isFatal ? std::find_if(candidates.begin() + 1,
                                                 candidates.end(), isBetter)
                                  : candidates.end();
      bool isTuned = fits != candidates.end();
      Candidate base = isTuned ? *fits : subdivide(specialiser, entry, target);
      if (!isTuned && !isBetter(base))
        continue;
      table[name][target->name].base = base;
      emitWarning(entry.getLoc())
          << "for " << target->name << ", '" << name << "' takes "
          << (isTuned ? base.str() + "; with its defaults, "
                      : "subdivided tiles; as it is written, ")
          << StringRef(misfit->reason).split(';').first;
    }
  }
}

OwnedModule planToFit(const Specialiser &specialiser, Targets targets,
                      DispatchTable table, OwnedModule *unplanned,
                      const CallSizes *call) {
  auto plan = [&]() -> OwnedModule {
    OwnedModule module = applyDispatch(specialiser, targets, table);
    if (module && unplanned)
      *unplanned = module->clone();
    if (!module || (call && failed(keepTilingsFor(*module, targets, *call))) ||
        failed(lowerTo(Stage::Warp, *module, targets)))
      return nullptr;
    return module;
  };
  {
    HeldDiagnostics diagnostics(specialiser.getModule().getContext());
    if (OwnedModule module = plan(); module && !findOverfull(*module)) {
      diagnostics.release();
      return module;
    }
  }
  addSubstitutes(specialiser, targets, table);
  return plan();
}

} // namespace kiln::specialize
