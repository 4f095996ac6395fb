// The operators on constants.

#include "Operations.h"

#include <cmath>

namespace kiln::frontend {

template <typename T>
static bool compare(Operator op, T a, T b) {
  switch (op) {
  case Operator::Less:
    return a < b;
  case Operator::LessEqual:
    return a <= b;
  case Operator::Greater:
    return a > b;
  case Operator::GreaterEqual:
    return a >= b;
  case Operator::Equal:
    return a == b;
  default:
    return a != b;
  }
}

static double foldFloats(Operator op, double a, double b) {
  switch (op) {
  case Operator::Add:
    return a + b;
  case Operator::Subtract:
    return a - b;
  case Operator::Multiply:
    return a * b;
  case Operator::Divide:
    return a / b;
  case Operator::Power:
    return std::pow(a, b);
  case Operator::Min:
    return std::isnan(a) || a < b ? a : b;
  case Operator::Max:
    return std::isnan(a) || a > b ? a : b;
  case Operator::CeilDivide:
    return -foldFloats(Operator::FloorDivide, -a, b);
  default:
    break;
  }
  if (b == 0)
    return 0;
  double remainder = std::fmod(a, b);
  bool crosses = remainder != 0 && (remainder < 0) != (b < 0);
  if (op == Operator::Modulo)
    return crosses ? remainder + b : remainder;
  return std::nearbyint((a - remainder) / b) - (crosses ? 1 : 0);
}

/// Works on unsigned bits wherever signed arithmetic could overflow.
static uint64_t foldIntegers(Operator op, int64_t a, int64_t b) {
  uint64_t x = a, y = b;
  switch (op) {
  case Operator::Add:
    return x + y;
  case Operator::Subtract:
    return x - y;
  case Operator::Multiply:
    return x * y;
  case Operator::And:
    return x & y;
  case Operator::Or:
    return x | y;
  case Operator::Xor:
    return x ^ y;
  case Operator::ShiftLeft:
    return y < 64 ? x << y : 0;
  case Operator::ShiftRight:
    return a >> std::min<uint64_t>(y, 63);
  case Operator::Min:
    return std::min(a, b);
  case Operator::Max:
    return std::max(a, b);
  case Operator::Power: {
    uint64_t result = 1;
    for (; y; y >>= 1, x *= x)
      result *= y & 1 ? x : 1;
    return result;
  }
  default:
    break;
  }
  if (b == 0 || b == -1)
    return op == Operator::Modulo ? 0 : x * y;
  if (op == Operator::CeilDivide)
    return llvm::divideCeilSigned(a, b);
  uint64_t quotient = llvm::divideFloorSigned(a, b);
  return op == Operator::Modulo ? x - quotient * y : quotient;
}

bool overflows(Operator op, int64_t a, int64_t b) {
  if (!llvm::is_contained({Operator::Add, Operator::Subtract,
                           Operator::Multiply, Operator::Power},
                          op))
    return false;
  // A wrapped result is off by 2^64, which no rounding hides.
  double rough = foldFloats(op, static_cast<double>(a), static_cast<double>(b));
  return std::fabs(rough - static_cast<double>(static_cast<int64_t>(
                               foldIntegers(op, a, b)))) > 0x1p62;
}

Number fold(Operator op, const Number &a, const Number &b) {
  bool inFloats = isFloat(a.element) || isFloat(b.element) ||
                  op == Operator::Divide ||
                  (op == Operator::Power && b.integer < 0);
  if (isComparison(op))
    return Number::ofBool(inFloats ? compare(op, a.real, b.real)
                                   : compare(op, a.integer, b.integer));
  if (inFloats)
    return Number::ofFloat(foldFloats(op, a.real, b.real));
  auto result = static_cast<int64_t>(foldIntegers(op, a.integer, b.integer));
  if (a.element == Element::Bool && b.element == Element::Bool &&
      op >= Operator::And && op <= Operator::Xor)
    return Number::ofBool(result != 0);
  return Number::ofInteger(result);
}

} // namespace kiln::frontend
