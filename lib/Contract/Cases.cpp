// Plans the cases of the four gates that call an entry.

#include "Cases.h"

#include "kiln/Conversion/SplitLength.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <random>

using llvm::formatv;

namespace kiln::contract {
namespace {

/// Offsets and paddings, in elements. The third keeps rows on 16 bytes.
constexpr execution::Placement kUnaligned = {.offset = 1},
                               kOddStrides = {.padding = 3},
                               kAlignedStrides = {.padding = 32};

class Planner {
public:
  /// Plans for the kernels that `typical` launches. Only the first planner of
  /// an entry adds the cases whose sizes have nothing to do with those.
  Planner(const Subject &subject, const Sizes &sizes, const Testbed &testbed,
          Values typical, bool isFirst)
      : subject(subject), sizes(sizes), testbed(testbed),
        effort(isFirst || testbed.options.effort == Effort::All
                   ? testbed.options.effort
                   : Effort::Quick),
        typical(std::move(typical)), isFirst(isFirst) {}

  void planSpecial() {
    std::vector<std::string> names;
    llvm::StringSet<> scales;
    for (const Parameter *input : inputs()) {
      if (isFloat(input->element) &&
          !subject.terms.finite.contains(input->name))
        names.push_back(input->name);
      if (input->element == tile::Element::E8M0)
        scales.insert(input->name);
    }
    if (names.empty()) {
      plan.idle = "no input may hold a special value";
      return;
    }
    auto add = [&](llvm::ArrayRef<std::string> candidates,
                   const std::vector<double> &specials, const char *what,
                   execution::Placement placement = {}) {
      // An infinity in `e8m0` would become 2^127, and whether a sum of such
      // terms overflows depends on its order.
      auto tensors =
          llvm::filter_to_vector(candidates, [&](const std::string &name) {
            return !scales.contains(name) || std::isnan(specials.front());
          });
      if (tensors.empty())
        return;
      Case &call = plan.cases.emplace_back(
          typical, what + (" in " + llvm::join(tensors, ", ")), placement);
      for (const std::string &name : tensors)
        call.edits[name] =
            plant(specials, testbed.options.seed + plan.cases.size());
    };
    if (effort == Effort::Quick) {
      add(names, {NAN}, "NaN");
      add(names, {HUGE_VAL, -HUGE_VAL}, "infinities");
      return;
    }
    for (const std::string &name : names) {
      add(name, {NAN}, "NaN");
      add(name, {HUGE_VAL, -HUGE_VAL}, "infinities");
      if (effort != Effort::All)
        continue;
      add(name, {NAN, NAN, NAN}, "NaNs", kUnaligned);
      add(name, {HUGE_VAL}, "inf", kUnaligned);
      add(name, {-HUGE_VAL}, "-inf");
    }
    add(names, {-HUGE_VAL, NAN}, "NaN and -inf", kUnaligned);
    // A row that is masked out whole, as attention and sampling meet it.
    plan.cases.emplace_back(typical, "a row of -inf in " + names.front())
        .edits[names.front()] = [](HostTensor &tensor) {
      for (int64_t i = 0; tensor.size() && i < tensor.getShape().back(); ++i)
        tensor.set(i, {interpreter::roundTo(-HUGE_VAL, tensor.getElement())});
    };
  }

  void planRepeat() {
    constexpr int64_t kRuns = 5;
    plan.cases.push_back({.values = typical, .runs = kRuns});
    if (effort != Effort::Quick)
      plan.cases.push_back(
          {.values = typical, .placement = kUnaligned, .runs = kRuns});
    // An entry may share out a long sum in ways that it does not a short one.
    if (effort != Effort::Quick)
      for (const auto &[name, values] : longSums())
        plan.cases.push_back({.values = values, .runs = kRuns});
    if (subject.structure.isOrderDependent)
      plan.notes.emplace_back(
          "order-dependent: each run is held to the error bound "
          "or the stated property, and not to the first's bits");
  }

  /// Aligned rows that end within a vector may have a kernel of their own. The
  /// edges' small sizes reach it in only one branch, and one tuned copy.
  void planShortRows() {
    for (int64_t moreVectors : {0, 1}) {
      std::vector<Wish> wishes;
      for (const std::string &name : sizes.variables())
        if (int64_t unit = sizes.axisOf(name).unit; unit > 1)
          wishes.push_back(
              {name, typical.at(name) + (moreVectors * unit) - 1, 0});
      Values values = sizes.grant(typical, wishes, Sizes::kLarge);
      if (values != typical && sizes.hostCode.kernelsOf(values) ==
                                   sizes.hostCode.kernelsOf(typical)) {
        plan.cases.push_back({.values = values, .placement = {.padding = 1}});
        return;
      }
    }
  }

  /// A long sum with few tiles has kernels of its own.
  void planSplits() {
    for (tile::ParallelOp kernel : tile::kernelsOf(subject.reference)) {
      std::optional<SplitLength> split = findSplitLength(kernel);
      if (!split || !tile::isSize(split->stop))
        continue;
      size_t number = cast<mlir::BlockArgument>(split->stop).getArgNumber();
      std::vector<Wish> wishes = {
          {subject.parameters[number].name, split->length}};
      for (const std::string &name : sizes.variables())
        if (Axis axis = sizes.axisOf(name); axis.isParallel)
          wishes.push_back({name, axis.unit});
      Values values = sizes.grant(*sizes.small(), wishes, Sizes::kModest);
      plan.cases.push_back({.values = values});
      plan.cases.push_back({.values = values, .placement = kUnaligned});
    }
  }

  void planEdges() {
    for (execution::Placement placement :
         {execution::Placement(), kUnaligned, kOddStrides, kAlignedStrides})
      if (testbed.options.effort != Effort::Quick || isFirst ||
          !placement.padding)
        plan.cases.push_back({.values = typical, .placement = placement});
    if (subject.isTuned || !isFirst)
      planShortRows();
    if (!isFirst)
      return;
    planSplits();
    int multiprocessors = 1;
    for (const Device *device : testbed.devices)
      multiprocessors = std::max(multiprocessors, device->multiprocessors);
    EdgeSizes edges = contract::planEdges(
        subject, sizes, effort, multiprocessors, testbed.options.seed);
    for (const Values &values : edges.calls) {
      plan.cases.push_back({values});
      if (effort == Effort::All)
        plan.cases.push_back({.values = values,
                              .placement = plan.cases.size() % 4 == 1
                                               ? kUnaligned
                                               : kAlignedStrides});
    }
    if (!edges.tooLarge.empty())
      plan.notes.push_back("too large to try: " +
                           llvm::join(edges.tooLarge, ", "));
  }

  /// Terms of one sign make a narrow sum stall. With the second half negated,
  /// the result is small, and its own rounding no longer hides the partial
  /// sums'.
  void planAccumulation() {
    if (!subject.structure.hasSums) {
      plan.idle = "the entry accumulates nothing";
      return;
    }
    std::map<std::string, std::string> positive;
    for (const Parameter *input : inputs()) {
      int64_t half = int64_t{1} << (precisionOf(input->element) - 1) % 32;
      if (isFloat(input->element))
        positive[input->name] = "0.5..1";
      else if (bitsOf(input->element) < 32)
        positive[input->name] = formatv("{0}..{1}", half, 2 * half - 1);
    }
    auto sums = longSums();
    if (sums.empty())
      sums.emplace_back("", typical);
    for (const auto &[name, values] : sums) {
      Case same{.values = values,
                .peculiarity = "terms of one sign",
                .given = positive};
      std::vector<Case> cancelling = cancel(same, name);
      if (effort != Effort::Quick || cancelling.empty())
        plan.cases.push_back(same);
      if (effort == Effort::All)
        llvm::append_range(plan.cases, cancelling);
      else if (!cancelling.empty())
        plan.cases.push_back(cancelling.back());
    }
  }

  GatePlan plan;

private:
  /// The tensors that are read, and whose values no rule prescribes.
  std::vector<const Parameter *> inputs() const {
    std::vector<const Parameter *> found;
    for (const Parameter &each : subject.parameters)
      if (each.isTensor() && each.kind != Parameter::Output &&
          !subject.terms.ruleOf(each.name))
        found.push_back(&each);
    return found;
  }

  /// Puts the specials at random places. Where the tensor has enough rows that
  /// they cannot flood its results, one more ends the last, ragged tile.
  static std::function<void(HostTensor &)>
  plant(const std::vector<double> &specials, uint64_t seed) {
    return [=](HostTensor &tensor) {
      std::mt19937_64 random(seed);
      auto put = [&](int64_t index, double special) {
        tensor.set(index, {interpreter::roundTo(special, tensor.getElement())});
      };
      if (tensor.size() == 0)
        return;
      for (double special : specials)
        put(random() % tensor.size(), special);
      if (tensor.getRows() != 2)
        put(tensor.size() - 1, specials.back());
    };
  }

  /// For each variable that sums run along, sizes with it long and the rest
  /// short.
  std::vector<std::pair<std::string, Values>> longSums() const {
    constexpr int64_t kLong = 4096, kSteps = 16, kTogether = 512;
    std::vector<std::pair<std::string, Values>> sums;
    std::vector<Wish> shortened, together;
    for (const std::string &name : sizes.variables())
      if (Axis axis = sizes.axisOf(name); axis.isParallel)
        shortened.push_back({name, axis.tile > 1
                                       ? std::max<int64_t>(axis.unit, 8)
                                       : axis.unit});
    for (const std::string &name : sizes.variables()) {
      Axis axis = sizes.axisOf(name);
      if (!axis.isSummed)
        continue;
      // A loop over single elements or rows has its share of steps sooner.
      int64_t length =
          axis.tile == 1 ? kTogether
                         : std::clamp(kSteps * axis.tile, kLong,
                                      std::max(kSteps * kLong, 2 * axis.tile));
      if (std::optional<Values> values = lengthen(name, length, shortened))
        sums.emplace_back(name, *values);
      if (axis.tile > 1)
        together.push_back({name, kTogether, -1});
    }
    // As in causal attention, a sum may be as short as the shorter of two
    // sizes.
    if (together.size() > 1 && isFirst && effort != Effort::Quick) {
      llvm::append_range(together, shortened);
      std::set<std::string> names;
      llvm::erase_if(together, [&](const Wish &wish) {
        return !names.insert(wish.name).second;
      });
      sums.emplace_back(together.front().name,
                        sizes.grant(*sizes.small(), together, Sizes::kModest));
    }
    return sums;
  }

  /// Sizes that launch the same kernels as the typical ones, with `name` as
  /// near to `length` as that allows, and the others short if it allows that
  /// too.
  std::optional<Values> lengthen(const std::string &name, int64_t length,
                                 const std::vector<Wish> &shortened) const {
    std::set<size_t> kernels = sizes.hostCode.kernelsOf(typical);
    Values values = typical;
    auto move = [&](const Wish &wish) {
      std::set<Wish> granted;
      Values moved = sizes.grant(values, wish, Sizes::kModest, &granted);
      bool isKept =
          !granted.empty() && sizes.hostCode.kernelsOf(moved) == kernels;
      if (isKept)
        values = moved;
      return isKept;
    };
    for (const Wish &wish : shortened)
      if (wish.name != name)
        move(wish);
    for (; length > sizes.axisOf(name).tile; length /= 2)
      if (move({name, length, -1}))
        return values;
    return std::nullopt;
  }

  /// A case for each float input along which `size` runs, or failing that for
  /// the last dimension of the first.
  std::vector<Case> cancel(const Case &same, const std::string &size) const {
    std::vector<std::pair<const Parameter *, size_t>> axes;
    std::vector<const Parameter *> floats = inputs();
    llvm::erase_if(floats, [](auto *each) { return !isFloat(each->element); });
    for (const Parameter *input : floats)
      for (size_t dimension : subject.dimensionsWith(*input, size))
        axes.emplace_back(input, dimension);
    if (axes.empty() && !floats.empty())
      axes.emplace_back(floats[0], floats[0]->shape.getNumResults() - 1);
    std::vector<Case> found;
    for (auto [input, dimension] : axes) {
      Case &call = found.emplace_back(same);
      call.peculiarity = "halves of " + input->name + " that cancel";
      call.edits[input->name] = [dimension](HostTensor &tensor) {
        int64_t length = tensor.getShape()[dimension],
                stride = llvm::product_of(
                    tensor.getShape().drop_front(dimension + 1));
        for (int64_t index = 0; index < tensor.size(); ++index)
          if (index / stride % length >= length / 2)
            tensor.set(index, {-tensor.get(index).real});
      };
    }
    return found;
  }

  const Subject &subject;
  const Sizes &sizes;
  const Testbed &testbed;
  Effort effort;
  Values typical;
  bool isFirst;
};

} // namespace

GatePlan planGate(Gate gate, const Subject &subject, const Sizes &sizes,
                  const Testbed &testbed) {
  static constexpr void (Planner::*kPlans[])() = {
      &Planner::planSpecial, &Planner::planRepeat, &Planner::planEdges,
      &Planner::planAccumulation};
  auto planAt = [&](const Values &typical, bool isFirst) {
    Planner planner(subject, sizes, testbed, typical, isFirst);
    (planner.*kPlans[static_cast<int>(gate)])();
    return planner.plan;
  };
  std::vector<Values> bases = findRepresentatives(subject, sizes);
  GatePlan plan = planAt(bases.front(), true);
  for (const Values &base : llvm::drop_begin(bases))
    llvm::append_range(plan.cases, planAt(base, false).cases);
  // Small calls would take only the small tilings. So the first case, and the
  // first that is unaligned, try them all, and each of the others one more.
  int64_t tilings = subject.structure.tilings;
  std::set<bool> covered;
  for (auto [index, call] : llvm::enumerate(plan.cases)) {
    if (tilings > 1 && covered.insert(call.placement.offset != 0).second)
      llvm::append_range(call.tilings,
                         llvm::seq_inclusive<int64_t>(1, tilings));
    else if (tilings > 1)
      call.tilings.push_back((static_cast<int64_t>(index) % tilings) + 1);
  }
  return plan;
}

} // namespace kiln::contract
