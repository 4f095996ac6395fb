// Adds up the matmuls, the elementwise work and the accesses of an iteration.

#include "Work.h"

#include "../SlicedMatmuls.h"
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

/// An exchange through inboxes takes this share of the time of a larger one.
static constexpr double kTimeOfInbox = 0.5;
/// Memory is read in pieces of this many bytes, however few are wanted.
static constexpr double kBurstBytes = 64;
/// The instructions that widen and scale one code of a block-scaled value.
static constexpr double kOperationsToDecode = 3.5;
/// The microseconds that a warpgroup loses in each step, if its matmuls must
/// end before its elementwise work goes on.
static constexpr double kStepStall = 0.08;

static double softMax(double a, double b) {
  return std::pow(std::pow(a, 8) + std::pow(b, 8), 0.125);
}

namespace {

class WorkMeter {
public:
  WorkMeter(const Tiling &tiling, const Request &request, Scalars &scalars)
      : tiling(tiling), footprint(tiling.footprint), request(request),
        costs(target::costsOf(request.target)), scalars(scalars) {}

  Work measure(Block &block, Formula runs);

  AccessBytes accessed;

private:
  double timeOnTensorCores(tile::DotOp dot) const;
  double timeOfOperands(tile::DotOp dot) const;
  bool isTransposed() const;
  double countPromotions(tile::DotOp dot) const;
  double countColumnLoads(tile::LoadOp load) const;
  double timeOfCopy(Operation *access) const;
  double countOperations(Operation *op) const;
  double overlap(double matmuls, double elementwise) const;
  Formula countBytes(tile::AccessOpInterface access);

  const Tiling &tiling;
  const Footprint &footprint;
  const Request &request;
  target::Costs costs;
  Scalars &scalars;
};

} // namespace

double WorkMeter::timeOnTensorCores(tile::DotOp dot) const {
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
double WorkMeter::timeOfOperands(tile::DotOp dot) const {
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
bool WorkMeter::isTransposed() const {
  return llvm::any_of(collect<tile::DotOp>(tiling.getKernel()), [&](auto dot) {
    return tiling.shapeOf(dot, request.target).rows !=
           tiling.shapeOf(dot.getResult()).front();
  });
}

/// The additions that move a short fp8 accumulator into `f32`.
double WorkMeter::countPromotions(tile::DotOp dot) const {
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
double WorkMeter::countColumnLoads(tile::LoadOp load) const {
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

/// Threads copy an unaligned operand, at a few instructions for each vector.
double WorkMeter::timeOfCopy(Operation *access) const {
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
double WorkMeter::countOperations(Operation *op) const {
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
double WorkMeter::overlap(double matmuls, double elementwise) const {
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

Formula WorkMeter::countBytes(tile::AccessOpInterface access) {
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
Work WorkMeter::measure(Block &block, Formula runs) {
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

std::pair<Work, AccessBytes> measureIteration(const Tiling &tiling,
                                              const Request &request,
                                              Scalars &scalars) {
  WorkMeter meter(tiling, request, scalars);
  Work work = meter.measure(
      *collect<tile::ParallelOp>(tiling.getKernel()).front().getBody(), 1);
  return {work, std::move(meter.accessed)};
}

} // namespace kiln::warp
