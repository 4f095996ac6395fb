// Finds sizes that an entry accepts, by trying them on its own asserts.

#include "Sizes.h"

#include <random>

using llvm::ArrayRef;

namespace kiln::contract {

Sizes::Sizes(const Subject &subject) : hostCode(subject), subject(subject) {
  for (bool tensors : {false, true}) {
    for (const Parameter &each : subject.parameters) {
      const Rule *rule = subject.terms.ruleOf(each.name);
      if (each.isTensor() != tensors || isFloat(each.element) || each.fixed ||
          (rule && rule->kind == Rule::Equal))
        continue;
      if (!tensors || (rule && rule->kind != Rule::Distinct &&
                       subject.structure.axes.contains(each.name)))
        free.push_back(each.name);
    }
  }
  smallest = findSmall();
}

Axis Sizes::axisOf(const std::string &name) const {
  auto found = subject.structure.axes.find(name);
  return found == subject.structure.axes.end() ? Axis() : found->second;
}

bool Sizes::admits(Values &values, int64_t budget) const {
  for (const Rule &rule : subject.terms.rules) {
    const Parameter &parameter = *subject.find(rule.name);
    if (parameter.isTensor() || isFloat(parameter.element) || parameter.fixed)
      continue;
    int64_t low = rule.low.integerAt(values),
            high = rule.high.integerAt(values);
    if (low > high)
      return false;
    values[rule.name] = std::clamp(values[rule.name], low, high);
  }
  double elements = 0;
  for (const Parameter &parameter : subject.parameters) {
    if (!parameter.isTensor()) {
      int64_t value = isFloat(parameter.element) ? 0 : values[parameter.name];
      if (!isFloat(parameter.element) &&
          (interpreter::wrapTo(value, parameter.element) != value ||
           (parameter.kind == Parameter::Size && value < 0)))
        return false;
      continue;
    }
    double count = 1;
    for (int64_t dimension : subject.shapeOf(parameter, values)) {
      if (dimension < 0 || dimension > budget)
        return false;
      count *= dimension;
    }
    elements += count;
    const Rule *rule = subject.terms.ruleOf(parameter.name);
    double needed = rule && rule->kind == Rule::Distinct ? count - 1 : 0;
    if (rule && count > 0 &&
        !(rule->high.at(values) - rule->low.at(values) >= needed))
      return false;
  }
  return elements <= budget &&
         llvm::all_of(subject.terms.conditions,
                      [&](const Formula &each) { return each.at(values); }) &&
         hostCode.accepts(values);
}

/// Where plain small sizes are refused, draws others among small numbers and
/// the constants that the asserts mention, from ever more of them.
std::optional<Values> Sizes::findSmall() const {
  constexpr int kDraws = 40000, kDrawsOfEachReach = 500;
  Values plain;
  for (const Parameter &each : subject.parameters)
    if (!each.isTensor() && !isFloat(each.element))
      plain[each.name] = each.fixed.value_or(
          each.element == tile::Element::Bool
              ? 1
              : std::max<int64_t>(2, axisOf(each.name).unit));
  std::set<int64_t> numbers = {1, 3, 5, 6, 12, 24, 48, 96};
  for (int64_t power = 2; power <= 1 << 16; power *= 2)
    numbers.insert(power);
  for (int64_t value : hostCode.constants())
    if (value > 1 && value < kLarge)
      numbers.insert({value, value + 1, 2 * value});
  std::vector<int64_t> pool(numbers.begin(), numbers.end());
  std::mt19937_64 random;
  for (int draw = 0; draw < kDraws; ++draw) {
    Values values = plain;
    size_t reach = std::min<size_t>(pool.size(), 4 + draw / kDrawsOfEachReach);
    for (const std::string &name : free)
      if (draw && plain.contains(name) && random() % 2)
        values[name] = pool[random() % reach];
    if (!admits(values, kLarge))
      continue;
    // Most of what was drawn has nothing to do with the refusal.
    for (const auto &[name, value] : plain) {
      Values simpler = values;
      simpler[name] = value;
      if (admits(simpler, kLarge))
        values = simpler;
    }
    return values;
  }
  for (Values example : subject.terms.examples) {
    example.insert(plain.begin(), plain.end());
    if (admits(example, kLarge))
      return example;
  }
  return std::nullopt;
}

/// Stretches a size until a tensor of lengths may hold its wish. Offsets get
/// room for more segments than the first.
bool Sizes::makeRoom(Values &values, const Rule &rule) const {
  std::vector<int64_t> shape =
      subject.shapeOf(*subject.find(rule.name), values);
  if (llvm::is_contained(shape, 0) ||
      shape.back() < (rule.kind == Rule::Offsets     ? 3
                      : rule.kind == Rule::Ascending ? 2
                                                     : 1))
    return false;
  int64_t needed = values[rule.name] * (rule.kind == Rule::Between ? 2 : 3) / 2;
  if (rule.high.integerAt(values) >= needed)
    return true;
  for (const std::string &name : llvm::reverse(free)) {
    if (!rule.high.uses.contains(name))
      continue;
    Values stretched = values;
    int64_t unit = axisOf(name).unit;
    for (int64_t &size = stretched[name]; size < kLarge;) {
      size = llvm::alignTo(size + 1 + size / 8, unit);
      if (rule.high.integerAt(stretched) >= needed) {
        values = stretched;
        return true;
      }
    }
  }
  return rule.high.integerAt(values) >= values[rule.name];
}

bool Sizes::settle(Values &values, const Wish &wish,
                   const std::set<std::string> &pinned, int64_t budget) const {
  constexpr int64_t kFarthestNudge = 4096;
  auto attempt = [&](Values candidate) {
    bool isAdmitted = admits(candidate, budget);
    if (isAdmitted)
      values = candidate;
    return isAdmitted;
  };
  Values wanted = values;
  int64_t &value = wanted[wish.name] = wish.value;
  if (!llvm::is_contained(free, wish.name))
    return false;
  if (subject.find(wish.name)->isTensor() &&
      !makeRoom(wanted, *subject.terms.ruleOf(wish.name)))
    return false;
  if (attempt(wanted))
    return true;
  // Sizes often have to divide, bound or equal each other.
  for (const std::string &other : free) {
    if (other == wish.name || pinned.contains(other) ||
        subject.find(other)->isTensor())
      continue;
    int64_t own = values[other];
    for (int64_t each :
         {value, own * value, 2 * value, value + 1, int64_t{1}, 4 * own,
          16 * own, 16 * value, 256 * own, std::min(value, int64_t{0})}) {
      Values candidate = wanted;
      candidate[other] = each;
      // An empty call would put the wish to no test.
      if ((each > 0 || value == 0) && attempt(candidate))
        return true;
    }
  }
  if (Values unbounded = wanted; admits(unbounded, INT64_MAX))
    return false;
  for (int64_t step = 0; wish.direction && step < kFarthestNudge; ++step)
    if ((value += wish.direction) < 1 || attempt(wanted))
      return value >= 1;
  return false;
}

Values Sizes::grant(Values from, ArrayRef<Wish> wishes, int64_t budget,
                    std::set<Wish> *granted) const {
  std::set<std::string> pinned;
  std::vector<std::pair<Wish, int64_t>> settled;
  for (const Wish &wish : wishes) {
    if (!settle(from, wish, pinned, budget))
      continue;
    pinned.insert(wish.name);
    settled.emplace_back(wish, from[wish.name]);
  }
  // A later wish may have stretched or clamped an earlier one's variable.
  for (const auto &[wish, value] : settled)
    if (granted && from[wish.name] == value)
      granted->insert(wish);
  return from;
}

Values Sizes::typical() const {
  std::vector<Wish> wishes;
  for (const std::string &name : free) {
    Axis axis = axisOf(name);
    int64_t whole = axis.tile * (axis.isParallel ? 1 : 2);
    if (axis.tile > 1)
      wishes.push_back(
          {name, static_cast<int64_t>(llvm::alignTo(whole + 3, axis.unit))});
    else if (!axis.boundaries.empty() && axis.unit == 1)
      wishes.push_back({name, axis.isParallel ? 2 : 5});
  }
  return grant(*smallest, wishes, kLarge);
}

std::vector<Wish> Sizes::edgesOf(const std::string &name) const {
  Axis axis = axisOf(name);
  const Parameter &parameter = *subject.find(name);
  if (parameter.element == tile::Element::Bool)
    return {{name, 1, 0}, {name, 0, 0}};
  std::map<int64_t, int> directions = {{1, 1}, {axis.unit, 1}};
  axis.boundaries.insert(1);
  for (int64_t at : axis.boundaries) {
    int64_t below = (at - 1) / axis.unit * axis.unit,
            above = (at / axis.unit + 1) * axis.unit;
    directions.insert(
        {{at, 1}, {at - 1, -1}, {at + 1, 1}, {below, -1}, {above, 1}});
  }
  // A scalar is cheap to take to the end of its range, to which it is
  // clamped.
  if (parameter.kind == Parameter::Scalar && subject.terms.ruleOf(name))
    directions[INT32_MAX] = 0;
  std::vector<Wish> wishes;
  for (auto [value, direction] : directions)
    if (value > 0 || parameter.isTensor())
      wishes.push_back({name, value, direction});
  return wishes;
}

} // namespace kiln::contract
