// Predicts the time of a tiling from the work of its loops.

#include "Cost.h"

#include "../SlicedMatmuls.h"
#include "../Workload.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Parts.h"
#include "kiln/Layout/Fragments.h"
#include "kiln/Target/Costs.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using kiln::target::Issuer;

namespace kiln::warp {

/// Times are in microseconds, whose fourth powers fit in an `f32`.
static constexpr double kMicroseconds = 1e6;
static constexpr double kNever = 1e30;
/// A cluster lies within a group of about this many SMs. Groups differ in size,
/// so clusters of more than two blocks leave about one SM in eleven unused.
static constexpr double kGroupSms = 16;
static constexpr double kSmsPerGroup = 17.6;
/// Each part of a split loop adds this share to the time of their reduction.
static constexpr double kTimeOfPart = 0.44;
/// An exchange through inboxes takes this share of the time of a larger one.
static constexpr double kTimeOfInbox = 0.5;
/// A second pass costs this share of the first even if L2 holds its rows.
static constexpr double kTimeOfReread = 0.4;
/// More blocks than this that share a tile gain nothing from standing in pairs.
static constexpr double kMostPairedSharers = 8;
/// The share of the traffic of L2 that a pair saves.
static constexpr double kTrafficSavedByPairs = 0.35;
/// Memory is read in pieces of this many bytes, however few are wanted.
static constexpr double kBurstBytes = 64;

/// The instructions that widen and scale one code of a block-scaled value.
static constexpr double kOperationsToDecode = 3.5;
/// The microseconds that a warpgroup loses in each step, if its matmuls must
/// end before its elementwise work goes on.
static constexpr double kStepStall = 0.08;

static Formula fourthPower(Formula x) { return (x * x) * (x * x); }

static double softMax(double a, double b) {
  return std::pow(std::pow(a, 8) + std::pow(b, 8), 0.125);
}

namespace {

/// What one run of a block of code takes.
struct Work {
  /// The time for which it keeps an SM busy, and that with its waits too.
  Formula busy, alone;
  /// The time of the tensor cores.
  Formula matmuls;
  /// The bytes that pass L2.
  Formula traffic;

  void add(const Work &other, Formula times) {
    busy += other.busy * times;
    alone += other.alone * times;
    matmuls += other.matmuls * times;
    traffic += other.traffic * times;
  }
};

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
  Work measure(Block &block, Formula runs);
  double timeOnTensorCores(tile::DotOp dot) const;
  double timeOfOperands(tile::DotOp dot) const;
  bool isTransposed() const;
  bool isSliced() const;
  double countPromotions(tile::DotOp dot) const;
  double countColumnLoads(tile::LoadOp load) const;
  double timeOfCopy(Operation *access) const;
  double countOperations(Operation *op) const;
  double overlap(double matmuls, double elementwise) const;
  Formula countBytes(tile::AccessOpInterface access);
  Formula countMemoryBytes(Formula blocks);

  const Tiling &tiling;
  const Footprint &footprint;
  const Request &request;
  target::Costs costs;
  Formula sms;
  Scalars scalars;
  SmallVector<tile::ParallelOp> nest;
  /// Each access, with its bytes in one parallel iteration.
  SmallVector<std::pair<tile::AccessOpInterface, Formula>> accessed;
};

} // namespace

double Predictor::timeOnTensorCores(tile::DotOp dot) const {
  const target::MatmulInstruction &instruction =
      findFastestInstruction(dot, request.target);
  // An instruction takes the same time for any type, and 16 terms of 16 bits.
  double rate = instruction.issuer == Issuer::Thread
                    ? costs.elementRate
                    : costs.matmulRate * instruction.depth / 16;
  uint64_t depth =
      llvm::alignTo(tiling.shapeOf(dot.getLhs()).back(), instruction.depth);
  int64_t area = tiling.shapeOf(dot, request.target).getPaddedArea();
  return 2 * kMicroseconds * static_cast<double>(area * depth) / rate;
}

/// Each warpgroup, or each warp, reads its own operands from shared memory.
double Predictor::timeOfOperands(tile::DotOp dot) const {
  MatmulShape shape = tiling.shapeOf(dot, request.target);
  auto area = static_cast<double>(shape.getPaddedArea());
  double lines = 2 * std::sqrt(area * static_cast<double>(footprint.warps));
  if (suitsSlices({shape.rows, shape.columns}))
    lines = static_cast<double>(shape.rows + shape.columns);
  else if (shape.issuer == Issuer::Warpgroup)
    lines =
        area / (layout::kFragmentRows * layout::kWarpsPerGroup) +
        (findCopyableLoad(dot.getLhs()) ? static_cast<double>(shape.rows) : 0);
  double bytes = lines *
                 static_cast<double>(tiling.shapeOf(dot.getLhs()).back()) *
                 getElementTypeOrSelf(dot.getLhs()).getIntOrFloatBitWidth() / 8;
  return kMicroseconds * bytes / costs.sharedRate;
}

/// Whether a matmul is issued transposed, and so stores its result in narrow
/// boxes.
bool Predictor::isTransposed() const {
  return llvm::any_of(collect<tile::DotOp>(tiling.getKernel()), [&](auto dot) {
    return tiling.shapeOf(dot, request.target).rows !=
           tiling.shapeOf(dot.getResult()).front();
  });
}

bool Predictor::isSliced() const {
  const Form &form = *tiling.form;
  return form.hasMatmuls && !form.isChained && !form.splitSteps &&
         !request.isGeneral && request.target.has(target::Capability::Tma) &&
         llvm::all_of(collect<tile::DotOp>(tiling.getKernel()), [&](auto dot) {
           return suitsSlices(tiling.shapeOf(dot.getResult()));
         });
}

/// The additions that move a short fp8 accumulator into `f32`.
double Predictor::countPromotions(tile::DotOp dot) const {
  constexpr double kOperationsPerAddition = 2;
  int terms = findFastestInstruction(dot, request.target).trustedTerms;
  if (terms == 0 || (tile::isZero(dot.getAddend()) &&
                     tiling.shapeOf(dot.getLhs()).back() <= terms))
    return 0;
  int64_t additions =
      tiling.shapeOf(dot, request.target).getPaddedArea() *
      llvm::divideCeilSigned(tiling.shapeOf(dot.getLhs()).back(), terms);
  return kOperationsPerAddition * static_cast<double>(additions);
}

/// A strided line with an element for each of the accumulator's columns has no
/// copy. Each thread loads a quarter of it, one element at a time.
double Predictor::countColumnLoads(tile::LoadOp load) const {
  constexpr double kOperationsPerLoad = 8;
  if (load.getCapacities().size() != 1 || isContiguous(load))
    return 0;
  bool spansColumns =
      llvm::any_of(collect<tile::DotOp>(tiling.getKernel()), [&](auto dot) {
        return dot.getType().getDimSize(isTransposed() ? 0 : 1) ==
               load.getCapacities().front();
      });
  int64_t loads =
      footprint.warps * layout::kWarpSize * tiling.countLanes(load) / 4;
  return spansColumns ? kOperationsPerLoad * static_cast<double>(loads) : 0;
}

/// The consumers copy an unaligned operand themselves, between their matmuls.
double Predictor::timeOfCopy(Operation *access) const {
  constexpr double kOperationsPerByte = 5;
  auto load = dyn_cast<tile::LoadOp>(access);
  if (!load || !request.isGeneral || !tiling.form->hasMatmuls)
    return 0;
  int64_t bytes =
      tiling.countLanes(load) * load.getTensor().getType().getStorageBits() / 8;
  // One warpgroup cannot hide its own latencies.
  double stall = footprint.warps > layout::kWarpsPerGroup ? 1 : 1.6;
  return kMicroseconds * static_cast<double>(bytes) * kOperationsPerByte *
         stall / costs.elementRate;
}

/// About how many instructions all threads issue for an op.
double Predictor::countOperations(Operation *op) const {
  auto threads = static_cast<double>(footprint.warps * layout::kWarpSize);
  auto lanesOf = [&](Value value) {
    return std::max(static_cast<double>(tiling.countLanes(value)), threads);
  };
  if (isa<tile::ReduceOp, tile::ScanOp>(op)) {
    // Each thread also takes part in a few shuffles for each of its results.
    constexpr double kShuffles = 12;
    Value input = op->getOperand(0);
    return lanesOf(input) * (isa<tile::ScanOp>(op) ? 4 : 1) +
           kShuffles * lanesOf(op->getResult(0));
  }
  if (auto access = dyn_cast<tile::AccessOpInterface>(op)) {
    // Without matmuls, threads make the accesses: a few instructions a vector.
    // An accumulator passes through shared memory, and waits there.
    Value moved = isa<tile::LoadOp>(op) ? op->getResult(0) : op->getOperand(0);
    if (tiling.form->hasMatmuls && isa<tile::LoadOp>(op))
      return countColumnLoads(cast<tile::LoadOp>(op));
    if (tiling.form->hasMatmuls)
      return lanesOf(moved) *
             (request.isGeneral || isTransposed() ? 10.5 : 6.5);
    return lanesOf(moved) * (request.isGeneral ? 3.5 : 0.5);
  }
  if (isa<tile::ScaledOp>(op))
    return kOperationsToDecode * lanesOf(op->getResult(0));
  if (!tile::isLanewise(op) || !tile::isTile(op->getResult(0)))
    return 0;
  bool isSpecial =
      isa<arith::DivFOp>(op) || isa<math::MathDialect>(op->getDialect());
  // Masks are mostly skipped, or are the same for many lanes.
  bool isMask = isa<arith::CmpIOp, arith::SelectOp>(op);
  return lanesOf(op->getResult(0)) * (isSpecial ? 4 : isMask ? 0.25 : 1);
}

/// One warpgroup's matmuls run beside the others' elementwise work, but never
/// hide all of it. The shares are those of attention on Hopper.
double Predictor::overlap(double matmuls, double elementwise) const {
  constexpr double kChainStall = 0.1;
  int64_t groups =
      footprint.warps * footprint.blocksPerSm / layout::kWarpsPerGroup;
  double exposed = groups > 2 ? 0.4 : groups == 2 ? 0.45 : 1.3;
  // Only the warpgroups of one block run ping-pong.
  if (tiling.form->isChained && groups >= 2)
    exposed = footprint.warps == layout::kWarpsPerGroup ? 0.85
              : groups == 2                             ? 0.36
                                                        : exposed;
  return std::max(matmuls, elementwise) +
         (exposed * std::min(matmuls, elementwise)) +
         (tiling.form->isChained && matmuls > 0 ? kChainStall : 0);
}

Formula Predictor::countBytes(tile::AccessOpInterface access) {
  double element = access.getTensor().getType().getStorageBits() / 8.0;
  SmallVector<Formula> lengths;
  for (auto [length, capacity] :
       llvm::zip(access.getLengths(), access.getCapacities()))
    lengths.push_back(
        scalars.lengthOf(length, tiling.sizes.lookup_or(capacity, capacity)));
  if (lengths.empty())
    return kBurstBytes;
  Formula bytes = max(lengths.pop_back_val() * element,
                      isContiguous(access) ? kBurstBytes : 0);
  for (Formula length : lengths)
    bytes *= length;
  return bytes;
}

/// `runs` is how often one parallel iteration runs the block.
Work Predictor::measure(Block &block, Formula runs) {
  Work inner, own;
  double matmuls = 0, operands = 0, copies = 0, operations = 0, waits = 0,
         exchange = 0;
  Formula bytes;
  double latency = 0;
  for (Operation &op : block) {
    if (isa<tile::ParallelOp>(op))
      return measure(op.getRegion(0).front(), runs);
    for (Region &region : op.getRegions()) {
      if (region.empty() || (isLoop(&op) && &region != &op.getRegions().back()))
        continue;
      Formula times = isLoop(&op) ? scalars.countRuns(&op) : 1;
      inner.add(measure(region.front(), runs * times), times);
    }
    operations += countOperations(&op);
    if (auto dot = dyn_cast<tile::DotOp>(op)) {
      matmuls += timeOnTensorCores(dot);
      operands += timeOfOperands(dot);
      operations += countPromotions(dot);
    } else if (auto access = dyn_cast<tile::AccessOpInterface>(op)) {
      Formula moved = countBytes(access);
      accessed.emplace_back(access, moved * runs);
      bytes += moved;
      own.traffic += moved;
      copies += timeOfCopy(&op);
      // A second pass over a tensor finds it in the cache, and so does a lone
      // pass over rows that an earlier block has prefetched.
      bool isCached = isStreaming(access) || tiling.form->wholeSteps;
      if (isa<tile::LoadOp>(op))
        latency = std::max(latency, kMicroseconds * costs.loadLatency *
                                        (isCached ? 0.3 : 1));
    } else if (auto reduce = dyn_cast<ReducePartsOp>(op)) {
      waits += kMicroseconds * costs.splitTime *
               (tiling.form->hasMatmuls ||
                        tiling.countLanes(reduce) > kMostInboxLanes
                    ? 1
                    : kTimeOfInbox);
      exchange += kMicroseconds * 4 *
                  static_cast<double>(tiling.countLanes(reduce)) /
                  costs.exchangeRate;
    }
  }
  double elementwise = kMicroseconds * operations / costs.elementRate;
  double compute = overlap(softMax(matmuls, operands), elementwise) + copies;
  bool inLoop = isLoop(block.getParentOp());
  own.matmuls = matmuls;
  own.busy = max(bytes * (kMicroseconds / costs.loadRate), compute) + exchange;
  if (inLoop)
    own.alone =
        max(own.busy, (own.busy + latency) *
                          (1.0 / static_cast<double>(footprint.stages)));
  else
    own.alone = own.busy + (latency + waits);
  // Without a second block, nothing runs beside a lone warpgroup.
  if (inLoop && matmuls > 0 && !tiling.form->isChained &&
      footprint.warps == layout::kWarpsPerGroup &&
      llvm::any_of(block, llvm::IsaPred<tile::ConvertOp, arith::MulFOp>))
    own.alone = max(own.alone, matmuls + elementwise + kStepStall);
  own.add(inner, 1);
  return own;
}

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
Formula Predictor::countMemoryBytes(Formula blocks) {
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

Prediction Predictor::run() {
  Formula tiles = countTiles(), parts = chooseParts(tiles);
  scalars.setParts(parts);
  Formula blocks = tiles * parts;
  Work work = measure(*nest.front().getBody(), 1);
  // A kernel with matmuls is persistent, and loads ahead into its next tile.
  work.alone +=
      kMicroseconds * costs.tileTime * (tiling.form->hasMatmuls ? 0.15 : 1);
  if (tiling.form->splitSteps && tiling.form->hasMatmuls)
    work.alone += parts * (kMicroseconds * costs.splitTime * kTimeOfPart);

  // Without matmuls, each tile has a block to itself, or is so small that even
  // a persistent block is slowed by it. Clusters start at half the rate.
  if (!tiling.form->hasMatmuls)
    work.busy = max(work.busy, kMicroseconds * costs.blockTime *
                                   (tiling.form->splitSteps ? 2 : 1));

  Formula perSm = cdiv(blocks, sms), share = blocks / sms;
  Formula waves = tiling.form->splitSteps
                      ? cdiv(tiles, countClusters(parts, footprint.blocksPerSm))
                      : cdiv(perSm, footprint.blocksPerSm);
  // The ring of a sliced matmul covers its short epilogue and the next start.
  Formula hidden =
      (waves - 1) * (isSliced() ? kMicroseconds * costs.tileTime : 0);
  Formula busiest =
      max(max(perSm, waves) * work.busy, waves * work.alone - hidden);
  // The snake evens out the iterations, down to the longest of them.
  if (tiling.form->isUneven && !tiling.form->splitSteps)
    busiest = max(share * max(work.busy, work.alone / footprint.blocksPerSm),
                  work.alone * (2 - 2 / (countLastTiles() + 1)));
  Formula cache = share * work.traffic * (kMicroseconds / costs.cacheRate);
  Formula memory =
      countMemoryBytes(blocks) * (kMicroseconds / costs.memoryRate / sms);
  if (tiling.form->hasMatmuls)
    memory *= weighImbalance(share, perSm);
  // Two blocks of a cluster are served as one, even without multicast. That is
  // worth its price where few blocks share a tile that comes from memory.
  Formula sharers = countSharers(), cluster = parts;
  if (sharers.getConstant() != 1) {
    Formula pairs = 0;
    if (!tiling.form->splitSteps && !tiling.form->isUneven &&
        !nest.front().getCluster() && request.target.limits.clusterSize > 1) {
      pairs = min(2 * floor(sharers * 0.5) + 1 - sharers,
                  max(kMostPairedSharers + 1 - sharers, 0));
      cluster = pairs + 1;
      cache *= 1 - pairs * kTrafficSavedByPairs;
    }
    memory *= 1 + min(sharers - pairs - 1, 1) *
                      (costs.memoryRate / costs.scatteredMemoryRate - 1);
  }
  Formula power =
      share * work.matmuls * (costs.matmulRate / costs.sustainedMatmulRate);
  Formula rank = fourthPower(busiest) + fourthPower(cache) +
                 fourthPower(memory) + fourthPower(power);
  // The model is least exact for clusters and for shallow rings, which tend to
  // be about 5% slower than it says.
  if (tiling.form->splitSteps ||
      (tiling.form->hasMatmuls && footprint.stages < 4 &&
       !tiling.form->isChained && !request.isGeneral))
    rank *= tiling.form->splitSteps ? 1.3 : 1.2;
  if (tiling.form->splitSteps)
    rank += min(floor(blocks *
                      (2.0 / static_cast<double>(request.target.limits.gridX))),
                1) *
            kNever;
  if (tile::CountOp steps = tiling.form->wholeSteps) {
    Formula excess = scalars.countSteps(steps) - parts;
    rank += min(excess * excess, 1) * kNever;
  }
  return {rank, cluster, kMicroseconds * costs.launchTime};
}

Prediction predict(const Tiling &tiling, const Problems &problems,
                   const Request &request) {
  return Predictor(tiling, problems, request).run();
}

} // namespace kiln::warp
