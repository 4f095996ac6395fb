// Selects tilings greedily, and emits their chooser.

#include "Selection.h"

#include <cmath>

using namespace mlir;

namespace kiln::warp {

/// A further tiling must take this share off the mean time.
static constexpr double kLeastGain = 0.001;
/// Planning is the slow part, so a kernel that mostly fails gives up.
static constexpr int kMostFailedPlans = 48;

namespace {

struct Entrant {
  Candidate candidate;
  Samples times;
  /// Whether its footprint is that of its plan.
  bool isPlanned = false;
};

} // namespace

/// How much each sample counts, in shares that add up to 1. A longer call
/// counts for more, up to a point, since engines spend their time in those.
static Samples weighSamples(const Samples &ideal) {
  constexpr float kLongMicroseconds = 100;
  Samples weights;
  llvm::transform(ideal, weights.begin(), [&](float time) {
    return std::sqrt(std::min(time, kLongMicroseconds));
  });
  float total = llvm::sum_of(weights);
  for (float &weight : weights)
    weight /= total;
  return weights;
}

/// The mean over the samples of how far a time is above the ideal one. A large
/// excess counts more than in proportion, which looks after the worst sizes.
static double measureLoss(const Samples &times, const Samples &others,
                          const Samples &ideal, const Samples &weights) {
  constexpr float kMostExcess = 1e3;
  float total = 0;
  for (size_t i = 0; i < kSamples; ++i) {
    float excess =
        std::min(std::min(times[i], others[i]) / ideal[i] - 1, kMostExcess);
    total += weights[i] * (excess + (excess > 0 ? 4 * excess * excess : 0));
  }
  return total;
}

static void keepLeast(Samples &least, const Samples &times) {
  for (auto [kept, time] : llvm::zip(least, times))
    kept = std::min(kept, time);
}

std::vector<Candidate> selectTilings(std::vector<Tiling> tilings,
                                     const Problems &problems,
                                     const Request &request,
                                     gpu::GPUModuleOp module) {
  auto enter = [&](Tiling tiling, bool isPlanned) {
    Prediction prediction = predict(tiling, problems, request);
    return Entrant{{std::move(tiling), prediction},
                   prediction.getTime().getSamples(),
                   isPlanned};
  };
  Samples ideal = Formula(INFINITY).getSamples(), reached = ideal;
  std::vector<Entrant> entrants;
  for (Tiling &tiling : tilings)
    keepLeast(ideal,
              entrants.emplace_back(enter(std::move(tiling), false)).times);

  Samples weights = weighSamples(ideal);
  std::vector<Entrant> chosen;
  double loss = INFINITY;
  for (int failures = 0;
       chosen.size() < request.mostTilings && failures < kMostFailedPlans;) {
    auto best = entrants.end();
    double least = chosen.empty() ? INFINITY : loss - kLeastGain;
    for (auto each = entrants.begin(); each != entrants.end(); ++each) {
      if (chosen.empty() && each->candidate.tiling.form->wholeSteps)
        continue;
      if (double own = measureLoss(each->times, reached, ideal, weights);
          own < least)
        std::tie(best, least) = std::pair(each, own);
    }
    if (best == entrants.end())
      break;
    if (best->isPlanned) {
      keepLeast(reached, best->times);
      loss = least;
      chosen.push_back(std::move(*best));
      entrants.erase(best);
      // What was planned before the first choice has not been held against it.
      for (Entrant &entrant : entrants)
        entrant.isPlanned &= !request.needsSameBits;
      continue;
    }
    Tiling tiling = best->candidate.tiling;
    std::optional<Footprint> footprint = planFootprint(tiling, request, module);
    if (footprint && request.needsSameBits && !chosen.empty() &&
        footprint->instructions !=
            chosen.front().candidate.tiling.footprint.instructions) {
      entrants.erase(best);
      continue;
    }
    if (footprint) {
      tiling.footprint = *footprint;
      *best = enter(std::move(tiling), true);
      continue;
    }
    // What has no room does not gain any by growing.
    ++failures;
    std::erase_if(entrants, [&](const Entrant &entrant) {
      const Tiling &other = entrant.candidate.tiling;
      return other.form == tiling.form && !entrant.isPlanned &&
             other.footprint.warps == tiling.footprint.warps &&
             llvm::all_of(tiling.sizes, [&](const auto &size) {
               return other.sizes.at(size.first) >= size.second;
             });
    });
  }
  std::vector<Candidate> candidates;
  for (Entrant &entrant : chosen)
    candidates.push_back(std::move(entrant.candidate));
  return candidates;
}

/// The exact number of steps that the one-step form of `tiling` stands for.
static Value countWholeSteps(ImplicitLocOpBuilder &b, const Tiling &tiling,
                             ValueRange arguments) {
  tile::CountOp steps = tiling.form->wholeSteps;
  IRMapping mapping;
  mapping.map(tiling.getKernel().getArguments(), arguments);
  for (Value bound : steps->getOperands())
    if (Operation *constant = bound.getDefiningOp())
      b.clone(*constant, mapping);
  Operation *copy = b.clone(*steps, mapping);
  tile::resize(copy, tiling.sizes);
  return copy->getResult(0);
}

func::FuncOp emitChooser(gpu::GPUFuncOp kernel, ArrayRef<Candidate> candidates,
                         Problems &problems) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  SmallVector<Type> types(2, b.getI64Type());
  types.append(candidates.size(), b.getF32Type());
  SmallVector<Type> parameters(kernel.getArgumentTypes());
  parameters.push_back(b.getI64Type());
  auto chooser = func::FuncOp::create(b, (kernel.getName() + "_chooser").str(),
                                      b.getFunctionType(parameters, types));
  chooser.setPrivate();
  b.setInsertionPointToStart(chooser.addEntryBlock());
  IRMapping inputs;
  inputs.map(kernel.getArguments(), chooser.getArguments());
  inputs.map(Value(), Value(tile::MultiprocessorsOp::create(b)));
  auto emit = [&](Formula formula) {
    return problems.getFormulas().emit(b, formula, inputs);
  };

  // The number, the parts and the rank of the best so far.
  SmallVector<Value> best;
  for (auto [number, candidate] : llvm::enumerate(candidates)) {
    SmallVector<Value> own = {
        arith::ConstantIntOp::create(b, static_cast<int64_t>(number), 64),
        arith::FPToSIOp::create(b, b.getI64Type(),
                                emit(candidate.prediction.parts)),
        emit(candidate.prediction.rank)};
    Value isPreferred = arith::CmpIOp::create(
        b, arith::CmpIPredicate::eq, chooser.getArguments().back(),
        arith::ConstantIntOp::create(b, static_cast<int64_t>(number) + 1, 64));
    own.back() = arith::SelectOp::create(b, isPreferred, emit(-1), own.back());
    if (best.empty()) {
      best = own;
      continue;
    }
    Value wins = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, own.back(),
                                       best.back());
    // Being right must not rest on the rounding of the model.
    if (candidate.tiling.form->wholeSteps)
      wins = arith::AndIOp::create(
          b, wins,
          arith::CmpIOp::create(
              b, arith::CmpIPredicate::eq, own[1],
              countWholeSteps(b, candidate.tiling, chooser.getArguments())));
    for (auto [kept, value] : llvm::zip(best, own))
      kept = arith::SelectOp::create(b, wins, value, kept);
  }
  best.pop_back();
  for (const Candidate &candidate : candidates)
    best.push_back(emit(candidate.prediction.getTime()));
  func::ReturnOp::create(b, best);
  return chooser;
}

} // namespace kiln::warp
