// How far back a phase must look, on any path through the kernel's loops and
// branches.
//
// A block runs its phases in order. So once all blocks have ended one phase,
// they have ended all before it, and a phase need wait only for the latest of
// those that it depends on.

#include "Planning.h"

using namespace mlir;

namespace kiln::fusion {
namespace {

/// For each phase, the least distance from its last run to the next phase.
using Ages = SmallVector<int64_t>;

struct DistanceAnalysis {
  void visit(PhaseOp phase, Ages &ages) {
    size_t own = llvm::find(phases, phase) - phases.begin();
    for (auto [other, age] : llvm::enumerate(ages)) {
      if (matters(other, own))
        distances[own] = std::min(distances[own], age);
      age = std::min<int64_t>(age + 1, KILN_COUNTERS);
    }
    ages[own] = 1;
  }

  /// Any region may be skipped, and a loop's may repeat.
  void visit(Region &region, Ages &ages) {
    for (Operation &op : region.getOps()) {
      if (auto phase = dyn_cast<PhaseOp>(op))
        visit(phase, ages);
      Ages before;
      do {
        before = ages;
        for (Region &inner : op.getRegions()) {
          Ages after = ages;
          visit(inner, after);
          for (auto [age, other] : llvm::zip(ages, after))
            age = std::min(age, other);
        }
      } while (isa<LoopLikeOpInterface>(op) && ages != before);
    }
  }

  SmallVector<PhaseOp> phases;
  function_ref<bool(size_t, size_t)> matters;
  SmallVector<int64_t> distances;
};

} // namespace

SmallVector<int64_t> findDistances(FunctionOpInterface kernel,
                                   function_ref<bool(size_t, size_t)> matters) {
  SmallVector<PhaseOp> phases = phasesOf(kernel);
  Ages ages(phases.size(), KILN_COUNTERS);
  DistanceAnalysis analysis{phases, matters, ages};
  analysis.visit(kernel.getFunctionBody(), ages);
  return analysis.distances;
}

} // namespace kiln::fusion
