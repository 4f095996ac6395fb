// How atomics and reductions combine an element with their operand.

#include "Instructions/Instructions.h"

namespace kiln::sim {
namespace {

using enum Reduction;

Word combineFloats(Reduction reduction, Kind kind, Word old, Word operand) {
  // Atomic sums of f32 flush subnormals; those of the other types do not.
  auto flushed = [&](double value) {
    return kind == Kind::F32 ? flushSubnormal(value, kind) : value;
  };
  double a = flushed(decodeFloat(old, kind));
  double b = flushed(decodeFloat(operand, kind));
  if (reduction == Add)
    return encodeFloat(flushed(a + b), kind);
  return encodeFloat(a != a || (reduction == Min ? b < a : b > a) ? b : a,
                     kind);
}

Word combineIntegers(Reduction reduction, Type type, Word old, Word operand) {
  Word a = extend(old, type);
  Word b = extend(operand, type);
  bool less = type.isSigned() ? int64_t(a) < int64_t(b) : a < b;
  switch (reduction) {
  case Add:
    return a + b;
  case Min:
    return less ? a : b;
  case Max:
    return less ? b : a;
  case Inc:
    return less ? a + 1 : 0;
  case Dec:
    return a == 0 || a > b ? b : a - 1;
  case And:
    return a & b;
  case Or:
    return a | b;
  case Xor:
    return a ^ b;
  default:
    return b;
  }
}

} // namespace

Reduction takeReduction(Statement &statement) {
  return Reduction(statement.takeOne(
      {"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch"}));
}

Combiner combinerFor(Reduction reduction, Type type) {
  if (!type.isFloat())
    return [=](Word old, Word operand) {
      return combineIntegers(reduction, type, old, operand);
    };
  return [=](Word old, Word operand) {
    Word result = 0;
    for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits)
      result |=
          combineFloats(reduction, type.kind, old >> shift, operand >> shift)
          << shift;
    return result;
  };
}

} // namespace kiln::sim
