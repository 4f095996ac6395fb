// Predicts the time of a tiling from the work of an iteration, the grid and the
// memory.

#include "Cost.h"

#include "../SlicedMatmuls.h"
#include "../Workload.h"
#include "Work.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Target/Costs.h"

using namespace mlir;

namespace kiln::warp {

static constexpr double kNever = 1e30;
/// A cluster lies within a group of about this many SMs. Groups differ in size,
/// so clusters of more than two blocks leave about one SM in eleven unused.
static constexpr double kGroupSms = 16;
static constexpr double kSmsPerGroup = 17.6;
/// Each part of a split loop adds this share to the time of their reduction.
static constexpr double kTimeOfPart = 0.44;
/// A second pass costs this share of the first even if L2 holds its rows.
static constexpr double kTimeOfReread = 0.4;
/// More blocks than this that share a tile gain nothing from standing in pairs.
static constexpr double kMostPairedSharers = 8;
/// The share of the traffic of L2 that a pair saves.
static constexpr double kTrafficSavedByPairs = 0.35;

static Formula fourthPower(Formula x) { return (x * x) * (x * x); }

namespace {

class Predictor {
public:
  Predictor(const Tiling &tiling, const Problems &problems,
            const Request &request)
      : tiling(tiling), footprint(tiling.footprint), request(request),
        costs(target::costsOf(request.target)), sms(problems.getSms()),
        scalars(problems, tiling),
        nest(collect<tile::ParallelOp>(tiling.getKernel())) {}

  Prediction run();

private:
  Formula countTiles();
  Formula countLastTiles() {
    return max(scalars.countSteps(nest.back().getCounts().back()), 1);
  }
  Formula countClusters(Formula parts, int64_t blocksPerSm);
  Formula chooseParts(Formula tiles);
  Formula countSharers();
  Formula countPairs(Formula sharers);
  Formula countMemoryBytes(const AccessBytes &accessed, Formula blocks);
  bool isSliced() const;
  Formula timeOfBusiestSm(Work work, Formula tiles, Formula parts);
  Formula applyMargins(Formula rank, Formula blocks, Formula parts);

  const Tiling &tiling;
  const Footprint &footprint;
  const Request &request;
  target::Costs costs;
  Formula sms;
  Scalars scalars;
  SmallVector<tile::ParallelOp> nest;
};

} // namespace

Formula Predictor::countTiles() {
  Formula tiles = 1;
  for (tile::ParallelOp loop : nest)
    for (Value count : loop.getCounts())
      tiles *= scalars.countSteps(count);
  return max(tiles, 1);
}

/// How many clusters of `parts` blocks run at once.
Formula Predictor::countClusters(Formula parts, int64_t blocksPerSm) {
  auto slots = static_cast<double>(blocksPerSm);
  Formula grouped = floor(floor((kGroupSms * slots + 0.5) / parts) *
                          (sms * (1 / kSmsPerGroup) + 0.01));
  Formula pairs = floor(sms * (slots / 2)) * max(min(3 - parts, 1), 0);
  return max(max(grouped, pairs), 1);
}

/// As many as let all clusters run at once, if each part still has a step.
Formula Predictor::chooseParts(Formula tiles) {
  const Form &form = *tiling.form;
  if (!form.splitSteps)
    return 1;
  Formula most = scalars.countSteps(form.splitSteps);
  if (tiling.parts > 0 && !form.wholeSteps)
    return tiling.parts;
  if (!form.wholeSteps) {
    int64_t blocks = std::min<int64_t>(footprint.blocksPerSm,
                                       form.hasMatmuls ? 2 : INT64_MAX);
    Formula perGroup = floor(tiles / (sms * (1 / kSmsPerGroup) + 0.01)) + 1;
    most = min(most, floor((kGroupSms * static_cast<double>(blocks) + 0.5) /
                           perGroup));
  }
  return max(min(most, request.target.limits.clusterSize), 2);
}

/// How many consecutive iterations read the same tile of a matmul's operand, on
/// a target where it matters whether their blocks stand together.
Formula Predictor::countSharers() {
  std::optional<size_t> index = findSharingIndex(nest.front());
  if (!index || nest.size() > 1 || costs.scatteredMemoryRate == 0)
    return 1;
  return max(scalars.countSteps(nest.front().getCounts()[*index]), 1);
}

/// A tensor's bytes come from memory once, and again for a second pass over
/// rows that L2 could not hold for all the blocks that run at once.
Formula Predictor::countMemoryBytes(const AccessBytes &accessed,
                                    Formula blocks) {
  Formula total;
  std::array<DenseSet<Value>, 2> seen;
  for (auto [access, bytes] : accessed) {
    Formula size = access.getTensor().getType().getStorageBits() / 8.0;
    for (Value dimension : viewOf(access).getDimensions())
      size *= scalars.of(dimension).value_or(kNever);
    // Tiles and their steps cover a tensor, unless data chooses the parts.
    bool isCovered = llvm::all_of(access.getKinds(), [](int8_t kind) {
      return kind == static_cast<int8_t>(tile::SubscriptKind::Range);
    });
    Formula once = isCovered ? size : min(size, bytes * blocks);
    if (seen[isa<tile::LoadOp>(access)].insert(access.getTensor()).second) {
      total += once;
    } else if (!tiling.form->hasMatmuls) {
      Formula held = bytes * min(blocks / sms, footprint.blocksPerSm);
      total += once * min(held * (1 / costs.cacheSize) + kTimeOfReread, 1);
    }
  }
  return total;
}

/// How much longer memory takes if the SMs have `share` blocks on average, and
/// the busiest has `most`. Blocks with deep rings get unequal shares of the
/// bandwidth once they fill over half of the SMs, until they fill nearly all.
/// Those that end last are then too few to use it.
static Formula weighImbalance(Formula share, Formula most) {
  Formula overHalf = min((share - 0.5) * 5, (0.93 - share) * 0.63);
  Formula idle = min(share - 1, 0.25) * (most - share) / most;
  return max(max(overHalf, idle * 1.4), 0) + 1;
}

bool Predictor::isSliced() const {
  const Form &form = *tiling.form;
  return form.hasMatmuls && !form.isChained && !form.splitSteps &&
         !request.isGeneral && request.target.has(target::Capability::Tma) &&
         llvm::all_of(collect<tile::DotOp>(tiling.getKernel()), [&](auto dot) {
           return suitsSlices(tiling.shapeOf(dot.getResult()));
         });
}

Formula Predictor::timeOfBusiestSm(Work work, Formula tiles, Formula parts) {
  const Form &form = *tiling.form;
  double start = kMicroseconds * costs.tileTime;
  if (form.hasMatmuls) {
    // Such a kernel is persistent, and loads ahead into its next tile.
    start *= 0.15;
    if (form.splitSteps)
      work.alone += parts * (kMicroseconds * costs.splitTime * kTimeOfPart);
  } else {
    // Each tile has a block to itself, or is so small that even a persistent
    // block is slowed by it. Clusters start at half the rate.
    work.busy = max(work.busy, kMicroseconds * costs.blockTime *
                                   (form.splitSteps ? 2 : 1));
  }
  work.alone += start;

  // The snake evens out the iterations, down to the longest of them.
  if (form.isUneven && !form.splitSteps)
    return max(tiles / sms * max(work.busy, work.alone / footprint.blocksPerSm),
               work.alone * (2 - 2 / (countLastTiles() + 1)));
  Formula perSm = cdiv(tiles * parts, sms);
  Formula waves = form.splitSteps
                      ? cdiv(tiles, countClusters(parts, footprint.blocksPerSm))
                      : cdiv(perSm, footprint.blocksPerSm);
  // The ring of a sliced matmul covers its short epilogue and the next start.
  Formula hidden = (waves - 1) * (isSliced() ? start : 0);
  return max(max(perSm, waves) * work.busy, waves * work.alone - hidden);
}

/// 1 if the blocks are launched in clusters of two, which memory serves as one
/// even without multicast. That pays where a few blocks share each tile.
Formula Predictor::countPairs(Formula sharers) {
  if (tiling.form->splitSteps || tiling.form->isUneven ||
      nest.front().getCluster() || request.target.limits.clusterSize == 1)
    return 0;
  Formula isEven = 2 * floor(sharers * 0.5) + 1 - sharers;
  return min(isEven, max(kMostPairedSharers + 1 - sharers, 0));
}

/// Holds back the tilings that the model flatters, and rules out those that
/// cannot take the call.
Formula Predictor::applyMargins(Formula rank, Formula blocks, Formula parts) {
  const Form &form = *tiling.form;
  // Clusters and shallow rings tend to be about 5% slower than it says.
  if (form.splitSteps) {
    double halfGrid = static_cast<double>(request.target.limits.gridX) / 2;
    rank = rank * 1.3 + min(floor(blocks * (1 / halfGrid)), 1) * kNever;
  } else if (form.hasMatmuls && footprint.stages < 4 && !form.isChained &&
             !request.isGeneral) {
    rank *= 1.2;
  }
  if (tile::CountOp steps = form.wholeSteps) {
    Formula excess = scalars.countSteps(steps) - parts;
    rank += min(excess * excess, 1) * kNever;
  }
  return rank;
}

Prediction Predictor::run() {
  Formula tiles = countTiles(), parts = chooseParts(tiles);
  scalars.setParts(parts);
  Formula blocks = tiles * parts, share = blocks / sms;
  auto [work, accessed] = measureIteration(tiling, request, scalars);
  Formula sharers = countSharers(), pairs = countPairs(sharers);

  Formula cache = share * work.traffic * (1 - pairs * kTrafficSavedByPairs) *
                  (kMicroseconds / costs.cacheRate);
  Formula memory = countMemoryBytes(accessed, blocks) *
                   (kMicroseconds / costs.memoryRate / sms);
  if (tiling.form->hasMatmuls)
    memory *= weighImbalance(share, cdiv(blocks, sms));
  if (sharers.getConstant() != 1)
    memory *= 1 + min(sharers - pairs - 1, 1) *
                      (costs.memoryRate / costs.scatteredMemoryRate - 1);
  Formula power =
      share * work.matmuls * (costs.matmulRate / costs.sustainedMatmulRate);
  Formula rank = fourthPower(timeOfBusiestSm(work, tiles, parts)) +
                 fourthPower(cache) + fourthPower(memory) + fourthPower(power);
  return {applyMargins(rank, blocks, parts), parts + pairs,
          kMicroseconds * costs.launchTime};
}

Prediction predict(const Tiling &tiling, const Problems &problems,
                   const Request &request) {
  return Predictor(tiling, problems, request).run();
}

} // namespace kiln::warp
