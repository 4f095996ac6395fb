// Samples a kernel's arguments, and turns its scalars into formulas of them.

#include "Problems.h"

#include "../Workload.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>
#include <random>

using namespace mlir;

namespace kiln::warp {

/// What stands for a range whose bounds come from memory.
static constexpr double kUnknownSpan = 2048;
static constexpr double kUnknownSteps = 16;
/// Longer chains of arithmetic count as unknown.
static constexpr int kMostDepth = 64;

namespace {

/// A log-uniform spread, and a wider one that one sample in 16 comes from.
struct Spread {
  double lowest, highest;
  double rareLowest = lowest, rareHighest = highest;
};

constexpr Spread kTokens = {1, 8192, 1, 65536};
constexpr Spread kMatmulExtent = {640, 24576, 16, 131072};
/// For a target that is limited to one wave of blocks.
constexpr Spread kFewTokens = {1, 8, 1, 32}, kFewRows = {16, 4096};
constexpr Spread kStreamedRows = {16, 262144, 1, 1048576};
constexpr Spread kStreamedExtent = {48, 131072};
/// A parallel range without tiles, such as a batch or a number of heads.
constexpr Spread kCount = {1, 64};
/// A dimension that no loop walks, such as the pages of a cache.
constexpr Spread kRoomy = {65536, 65536};

} // namespace

/// Most real sizes are round, so half of the samples keep only three bits.
static Samples draw(Spread spread, std::minstd_rand &random) {
  Samples samples;
  for (float &sample : samples) {
    bool isRare = random() % 16 == 0;
    double lowest = isRare ? spread.rareLowest : spread.lowest;
    double highest = isRare ? spread.rareHighest : spread.highest;
    double share = static_cast<double>(random()) / std::minstd_rand::max();
    auto size = static_cast<uint64_t>(
        std::llround(lowest * std::pow(highest / lowest, share)));
    unsigned dropped = std::max(llvm::Log2_64(size), 2U) - 2;
    sample =
        static_cast<float>(random() % 2 ? size : size >> dropped << dropped);
  }
  return samples;
}

namespace {

/// The values that some scalars are computed from.
struct Sources : SetVector<Value> {
  void add(Value scalar) {
    size_t next = size();
    for (insert(scalar); next < size(); ++next)
      if (Operation *op = (*this)[next].getDefiningOp();
          op && !isa<tile::LoadOp>(op))
        insert_range(op->getOperands());
  }
};

} // namespace

Problems::Problems(gpu::GPUFuncOp kernel, double typicalSms, bool hidesBatch) {
  Sources first, tiled, counted, stepped;
  bool hasFirst = false;
  for (auto loop : collect<tile::ParallelOp>(kernel)) {
    for (Value count : loop.getCounts()) {
      auto pieces = count.getDefiningOp<tile::CountOp>();
      if (!pieces || pieces.getStep() == 1)
        counted.add(count);
      else
        (std::exchange(hasFirst, true) ? tiled : first).add(count);
    }
  }
  for (auto loop : collect<scf::ForOp>(kernel))
    stepped.add(loop.getUpperBound());
  bool hasMatmuls = !collect<tile::DotOp>(kernel).empty();
  bool isOneWave = isLimitedToOneWave(kernel);
  Spread tokens = isOneWave ? kFewTokens : kTokens;
  Spread rows = isOneWave ? kFewRows : kStreamedRows;

  std::minstd_rand random; // NOLINT: every build must make the same choice
  for (BlockArgument argument : kernel.getArguments()) {
    Spread spread = kRoomy;
    bool isStepped = stepped.contains(argument);
    if (first.contains(argument) && !(hasMatmuls && isStepped))
      spread = hasMatmuls ? tokens : rows;
    else if (tiled.contains(argument) || isStepped)
      spread = hasMatmuls ? kMatmulExtent : kStreamedExtent;
    else if (counted.contains(argument))
      spread = hasMatmuls || hasFirst ? kCount : rows;
    // A size that a loop also walks is part of each result's own problem.
    if (hidesBatch && !isStepped)
      arguments.emplace_back(
          std::round(std::sqrt(spread.lowest * spread.highest) * 2));
    else
      arguments.push_back(formulas.input(argument, draw(spread, random)));
  }
  sms = formulas.input(Value(), Formula(typicalSms).getSamples());
}

int64_t Scalars::resized(Operation *op, IntegerAttr size) const {
  return op->hasAttr(tile::kOpenAttr) ? tiling.sizes.at(size.getInt())
                                      : size.getInt();
}

std::optional<Formula> Scalars::spanOf(Operation *range, bool halfway) {
  std::optional<Formula> start = of(range->getOperand(0), halfway);
  std::optional<Formula> stop = of(range->getOperand(1), halfway);
  if (!start || !stop)
    return std::nullopt;
  // An argument that bounds a range from zero is a size.
  return start->getConstant() == 0 && isa<BlockArgument>(range->getOperand(1))
             ? *stop
             : max(*stop - *start, 0);
}

Formula Scalars::countSteps(Value count) {
  if (auto pieces = count.getDefiningOp<tile::CountOp>())
    return cdiv(spanOf(pieces, /*halfway=*/true).value_or(kUnknownSpan),
                resized(pieces, pieces.getStepAttr()));
  return of(count).value_or(kUnknownSteps);
}

Formula Scalars::countRuns(Operation *loop) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  if (!counted)
    return kUnknownSteps;
  if (!isZeroInteger(counted.getLowerBound()) && tiling.form->splitSteps)
    return cdiv(countSteps(tiling.form->splitSteps), parts);
  auto pieces = counted.getUpperBound().getDefiningOp<tile::CountOp>();
  if (!pieces || !tiling.form->isUneven)
    return countSteps(counted.getUpperBound());
  // The last step is half empty on average, unless it ends with a parallel
  // tile.
  int64_t step = resized(pieces, pieces.getStepAttr());
  bool endsWithTile = llvm::all_of(
      tiling.sizes, [&](const auto &size) { return size.second % step == 0; });
  Formula span = spanOf(pieces, /*halfway=*/true).value_or(kUnknownSpan);
  return max(span / step + (endsWithTile ? 0 : 0.5), 1);
}

Formula Scalars::lengthOf(Value length, int64_t capacity) {
  return length.getDefiningOp<tile::LengthOp>()
             ? of(length, /*halfway=*/false).value_or(capacity)
             : capacity;
}

std::optional<Formula> Scalars::of(Value value, bool halfway) {
  if (auto found = known[halfway].find(value); found != known[halfway].end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<Formula> formula;
  if (depth < kMostDepth && value.getType().isInteger())
    formula = compute(value, halfway);
  return known[halfway][value] = formula;
}

std::optional<Formula> Scalars::compute(Value value, bool halfway) {
  using Found = std::optional<Formula>;
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *owner = argument.getOwner()->getParentOp();
    unsigned number = argument.getArgNumber();
    if (isa<gpu::GPUFuncOp>(owner))
      return problems.getArgument(number);
    bool isParallel = isa<tile::ParallelOp>(owner);
    if (!isParallel && !scf::getForInductionVarOwner(value))
      return std::nullopt;
    if (!halfway)
      return 0;
    Formula steps =
        isParallel ? countSteps(owner->getOperand(number)) : countRuns(owner);
    return (steps - 1) * 0.5;
  }

  Operation *op = value.getDefiningOp();
  auto operand = [&](unsigned i) { return of(op->getOperand(i), halfway); };
  auto both = [&](auto combine) -> Found {
    Found a = operand(0), b = operand(1);
    return a && b ? Found(combine(*a, *b)) : std::nullopt;
  };
  auto divide = [](Formula a, Formula b) { return max(a, 0) / max(b, 1); };
  return TypeSwitch<Operation *, Found>(op)
      .Case([&](arith::AddIOp) { return both(std::plus()); })
      .Case([&](arith::SubIOp) { return both(std::minus()); })
      .Case([&](arith::MulIOp) { return both(std::multiplies()); })
      .Case([&](arith::MaxSIOp) {
        return both([](Formula a, Formula b) { return max(a, b); });
      })
      .Case([&](arith::MinSIOp) {
        // Where one bound comes from memory, the other still holds.
        Found least = both([](Formula a, Formula b) { return min(a, b); });
        return least ? least : operand(operand(0) ? 0 : 1);
      })
      .Case<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivUIOp,
            arith::CeilDivUIOp>([&](auto) { return both(divide); })
      .Case<arith::ExtSIOp, tile::ConvertOp>([&](auto) { return operand(0); })
      // The front end guards a division with a select, whose last operand is
      // the quotient.
      .Case([&](arith::SelectOp) { return operand(2); })
      .Case([&](tile::CountOp) { return countSteps(value); })
      .Case([&](tile::LengthOp length) -> Found {
        int64_t capacity = resized(op, length.getCapacityAttr());
        Found span = spanOf(op, halfway);
        return span ? min(*span, capacity) : capacity;
      })
      .Case([&](PartsOp) { return parts; })
      .Case([&](PartOp) { return Formula(0); })
      .Default(std::nullopt);
}

} // namespace kiln::warp
