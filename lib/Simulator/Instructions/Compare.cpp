// Comparisons and selection.

#include "Instructions/Instructions.h"

#include <cmath>

namespace kiln::sim {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

struct Comparison {
  Type type;
  unsigned outcomes;
  bool flushes;

  template <typename Number>
  bool holdsFor(Number a, Number b) const {
    return outcomes & (a < b    ? Less
                       : a == b ? Equal
                       : a > b  ? Greater
                                : Unordered);
  }

  bool operator()(Word a, Word b) const {
    if (type.isSigned())
      return holdsFor(signExtend(a, type.bits), signExtend(b, type.bits));
    if (!type.isFloat())
      return holdsFor(zeroExtend(a, type.bits), zeroExtend(b, type.bits));
    double x = decodeFloat(a, type.kind);
    double y = decodeFloat(b, type.kind);
    return flushes ? holdsFor(flushSubnormal(x, type.kind),
                              flushSubnormal(y, type.kind))
                   : holdsFor(x, y);
  }
};

Comparison takeComparison(Statement &statement, Type type) {
  // Each list is in the order of the sets' values as numbers.
  std::optional<unsigned> choice =
      statement.takeAny({"lo", "", "ls", "hi", "", "hs"});
  if (!choice)
    choice =
        statement.takeOne({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                           "ltu", "equ", "leu", "gtu", "neu", "geu"});
  return {type, *choice + 1, statement.take("ftz")};
}

/// The optional `.and`, `.or` or `.xor` with a fourth operand.
struct Combination {
  std::optional<unsigned> operation;
  Predicate other{zeroSlot};

  explicit Combination(Statement &statement)
      : operation(statement.takeAny({"and", "or", "xor"})) {
    if (operation)
      other = statement.predicate(3);
  }

  bool operator()(bool value, const Warp &warp, unsigned lane) const {
    if (!operation)
      return value;
    bool with = (warp.in(other.slot)[lane] & 1) != other.negated;
    if (*operation == 0)
      return value && with;
    return *operation == 1 ? value || with : value != with;
  }
};

Action decodeSetPredicate(Statement &statement) {
  Type type = statement.takeType();
  Comparison compare = takeComparison(statement, type);
  Combination combine(statement);
  Slot p = statement.out(0);
  Slot q = statement.secondOut(0);
  Slot a = statement.in(1, type);
  Slot b = statement.in(2, type);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      Word x = warp.in(a)[lane];
      Word y = warp.in(b)[lane];
      bool first = compare(x, y);
      bool second =
          type.count == 2 ? compare(x >> type.bits, y >> type.bits) : !first;
      first = combine(first, warp, lane);
      warp.out(q)[lane] = combine(second, warp, lane);
      warp.out(p)[lane] = first;
    }
  };
}

Action decodeSet(Statement &statement) {
  Type result = statement.takeType();
  Type type = statement.takeType();
  Comparison compare = takeComparison(statement, type);
  Combination combine(statement);
  Word truth = result.isFloat()
                   ? encodeFloat(1, result.kind)
                   : zeroExtend(~Word(0), result.bits / type.count);
  Slot d = statement.out(0);
  Slot a = statement.in(1, type);
  Slot b = statement.in(2, type);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      Word bits = 0;
      for (unsigned shift = 0; shift < type.bits * type.count;
           shift += type.bits)
        if (combine(
                compare(warp.in(a)[lane] >> shift, warp.in(b)[lane] >> shift),
                warp, lane))
          bits |= truth << shift;
      warp.out(d)[lane] = bits;
    }
  };
}

Action decodeSelect(Statement &statement) {
  return lanewise(statement, statement.takeType(), 3,
                  [](Word a, Word b, Word c) { return c & 1 ? a : b; });
}

Action decodeClassify(Statement &statement) {
  Type type = statement.takeType();
  unsigned test = statement.takeOne(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  return lanewise(statement, type, 1, [=](Word a, Word, Word) {
    double value = decodeFloat(a, type.kind);
    bool finite = std::isfinite(value);
    bool subnormal = finite && flushSubnormal(value, type.kind) != value;
    // PTX counts zero as normal.
    return std::array{finite,
                      std::isinf(value),
                      !std::isnan(value),
                      std::isnan(value),
                      finite && !subnormal,
                      subnormal}[test];
  });
}

} // namespace

void addComparisons(DecoderTable &table) {
  table["setp"] = decodeSetPredicate;
  table["set"] = decodeSet;
  table["selp"] = decodeSelect;
  table["testp"] = decodeClassify;
}

} // namespace kiln::sim
