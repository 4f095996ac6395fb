// Floating-point arithmetic.
//
// Each operation is computed in double and then rounded to its type. Double has
// over twice the digits of the narrower types, so rounding twice changes no
// sum, product, quotient or root. The `.approx` forms get the nearest value,
// which is within their bounds but not always the hardware's last bit.

#include "Instructions/Instructions.h"

#include <cfenv>
#include <cmath>

namespace kiln::sim {
namespace {

using Function = double (*)(double, double, double);

struct Operation {
  unsigned arity;
  Function function;
};

/// `a * b + c` for a type narrower than double. The product is exact. The sum
/// is rounded to odd, which keeps what a second rounding needs to know.
double narrowFma(double a, double b, double c) {
  double product = a * b;
  double sum = product + c;
  if (!std::isfinite(sum) || std::fegetround() != FE_TONEAREST)
    return sum;
  double share = sum - product;
  double error = (product - (sum - share)) + (c - share);
  auto bits = std::bit_cast<Word>(sum);
  if (error != 0 && !(bits & 1))
    bits += (error > 0) == (sum > 0) ? 1 : -1;
  return std::bit_cast<double>(bits);
}

/// The lesser, with -0 below +0, or the one that is a number.
double minimum(double a, double b, double) {
  if (std::isnan(a) || std::isnan(b))
    return std::isnan(a) ? b : a;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

double maximum(double a, double b, double) { return -minimum(-a, -b, 0); }

template <Function Extreme>
double keepingNan(double a, double b, double) {
  return std::isnan(a) || std::isnan(b) ? a + b : Extreme(a, b, 0);
}

template <Function Extreme>
double ofThree(double a, double b, double c) {
  return Extreme(Extreme(a, b, 0), c, 0);
}

template <Function Extreme>
Operation extremeOf(Statement &statement) {
  bool three = statement.operandCount() == 4;
  if (statement.take("NaN"))
    return three ? Operation{3, ofThree<keepingNan<Extreme>>}
                 : Operation{2, keepingNan<Extreme>};
  return three ? Operation{3, ofThree<Extreme>} : Operation{2, Extreme};
}

/// `div.approx` multiplies by a reciprocal, which is zero for a huge divisor.
double approximateQuotient(double a, double b, double) {
  return std::fabs(b) > 0x1p126 ? a * std::copysign(0.0, b) : a / b;
}

Operation operationOf(Statement &statement, Type type, bool approximate) {
#define KILN_OPERATION(NAME, ARITY, VALUE)                                     \
  {                                                                            \
    NAME, {                                                                    \
      ARITY, [](double a, double b, double c) { return VALUE; }                \
    }                                                                          \
  }
  static const std::map<std::string_view, Operation> operations = {
      KILN_OPERATION("add", 2, a + b),
      KILN_OPERATION("sub", 2, a - b),
      KILN_OPERATION("mul", 2, (a * b)),
      KILN_OPERATION("div", 2, a / b),
      KILN_OPERATION("fma", 3, std::fma(a, b, c)),
      KILN_OPERATION("mad", 3, std::fma(a, b, c)),
      KILN_OPERATION("abs", 1, std::fabs(a)),
      KILN_OPERATION("neg", 1, -a),
      KILN_OPERATION("rcp", 1, 1 / a),
      KILN_OPERATION("sqrt", 1, std::sqrt(a)),
      KILN_OPERATION("rsqrt", 1, 1 / std::sqrt(a)),
      KILN_OPERATION("sin", 1, std::sin(a)),
      KILN_OPERATION("cos", 1, std::cos(a)),
      KILN_OPERATION("lg2", 1, std::log2(a)),
      KILN_OPERATION("ex2", 1, std::exp2(a)),
      KILN_OPERATION("tanh", 1, std::tanh(a)),
  };
#undef KILN_OPERATION
  std::string_view name = statement.mnemonic;
  if (name == "min")
    return extremeOf<minimum>(statement);
  if (name == "max")
    return extremeOf<maximum>(statement);
  if (name == "div" && approximate)
    return {2, approximateQuotient};
  if ((name == "fma" || name == "mad") && type.kind != Kind::F64)
    return {3, narrowFma};
  auto found = operations.find(name);
  if (found == operations.end())
    statement.error("this instruction has no floating-point form");
  return found->second;
}

Action withRounding(Rounding rounding, Action action) {
  if (rounding == Rounding::Nearest)
    return action;
  int mode = rounding == Rounding::Zero ? FE_TOWARDZERO : FE_DOWNWARD;
  if (rounding == Rounding::Up)
    mode = FE_UPWARD;
  return [mode, action = std::move(action)](Warp &warp, LaneMask lanes) {
    std::fesetround(mode);
    action(warp, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

Action decodeCopySign(Statement &statement) {
  Type type = statement.takeType();
  Word sign = Word(1) << (type.bits - 1);
  return lanewise(statement, type, 2, [=](Word a, Word b, Word) {
    return (a & sign) | (b & ~sign);
  });
}

} // namespace

Action decodeFloatArithmetic(Statement &statement, Type type) {
  bool approximate = statement.takeAny({"approx", "full"}) == 0U;
  Rounding rounding = statement.takeRounding().value_or(Rounding::Nearest);
  bool flushes = statement.take("ftz");
  bool saturates = statement.take("sat");
  bool relu = statement.take("relu");
  Operation operation = operationOf(statement, type, approximate);
  Function function = operation.function;
  Kind kind = type.kind;

  // In the mixed forms, all operands but the last are of a narrower type.
  Kind early = statement.takeAnyType().value_or(type).kind;
  Kind second = operation.arity == 3 ? early : kind;

  if (type == Type{Kind::F32, 32} && early == kind && !flushes && !saturates)
    return withRounding(
        rounding,
        lanewise(statement, type, operation.arity, [=](Word a, Word b, Word c) {
          return floatBits(float(function(asFloat(a), asFloat(b), asFloat(c))));
        }));

  // The quick f64 reciprocals see and give only the upper word.
  Word kept =
      kind == Kind::F64 && approximate && flushes ? ~Word(0) << 32 : ~Word(0);
  auto read = [=](Word bits, Kind as) {
    double value = decodeFloat(bits & kept, as);
    return flushes ? flushSubnormal(value, as) : value;
  };
  return withRounding(
      rounding,
      elementwise(
          statement, type, operation.arity, [=](Word a, Word b, Word c) {
            double value =
                function(read(a, early), read(b, second), read(c, kind));
            if (saturates)
              value = value > 0 ? std::min(value, 1.0) : 0;
            if (relu && value <= 0)
              value = 0;
            Word bits = encodeFloat(value, kind, rounding) & kept;
            return flushes ? encodeFloat(read(bits, kind), kind) : bits;
          }));
}

void addFloatInstructions(DecoderTable &table) {
  for (std::string_view name :
       {"fma", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh"})
    table[name] = [](Statement &statement) {
      Type type = statement.takeType();
      if (!type.isFloat())
        statement.error("expected a floating-point type");
      return decodeFloatArithmetic(statement, type);
    };
  table["copysign"] = decodeCopySign;
}

} // namespace kiln::sim
