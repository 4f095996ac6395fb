// The last resort for a target that has no room for an entry's tiles: other
// `tune` values. Only a plan can tell what fits, so this tries them.

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Tuning/Dispatch.h"

using namespace mlir;

namespace kiln::tuning {

/// Why the target has no plan for this candidate, if it has none.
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

static Substitutes findSubstitutes(const Specialiser &specialiser,
                                   Targets targets) {
  constexpr size_t kMostTried = 64;
  Substitutes substitutes;
  for (func::FuncOp entry : tile::entriesOf(specialiser.getModule())) {
    std::string name = entry.getName().str();
    std::vector<Candidate> candidates =
        specialiser.spaceOf(name).combinations(kMostTried);
    if (candidates.size() == 1)
      continue;
    for (const target::Architecture *target : targets) {
      std::optional<Failure> trouble = tryPlan(specialiser, name, {}, target);
      if (!trouble)
        continue;
      auto fits = std::find_if(
          candidates.begin() + 1, candidates.end(), [&](const Candidate &each) {
            return !tryPlan(specialiser, name, each, target);
          });
      if (fits == candidates.end())
        continue;
      substitutes[name][target->name] = *fits;
      emitWarning(entry.getLoc())
          << "for " << target->name << ", '" << name << "' takes "
          << fits->str() << "; with its defaults, "
          << StringRef(trouble->message).split(';').first;
    }
  }
  return substitutes;
}

OwnedModule planWithTuning(const Specialiser &specialiser, Targets targets,
                           ArrayRef<Choice> choices, OwnedModule *unplanned) {
  auto plan = [&](const Substitutes &substitutes) -> OwnedModule {
    OwnedModule module =
        applyTuning(specialiser, targets, choices, substitutes);
    if (module && unplanned)
      *unplanned = module->clone();
    if (!module || failed(lowerTo(Stage::Warp, *module, targets)))
      return nullptr;
    return module;
  };
  {
    HeldDiagnostics diagnostics(specialiser.getModule().getContext());
    if (OwnedModule module = plan({})) {
      diagnostics.release();
      return module;
    }
  }
  return plan(findSubstitutes(specialiser, targets));
}

} // namespace kiln::tuning
