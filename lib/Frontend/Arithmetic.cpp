// The operators on run-time values, in terms of `arith` and `math`. What those
// leave undefined is guarded, since lanes past a length may hold anything.

#include "Operations.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::arith;

namespace kiln::frontend {
namespace {

class Arithmetic {
public:
  Arithmetic(Emitter &emit, const Object &left, const Object &right,
             Element element)
      : emit(emit), element(element), a(emit.convert(left, element)),
        b(emit.convert(right, element)), known(right.as<Number>()) {}

  Array run(Operator op) {
    if (isComparison(op))
      return emit.compare(op, a, b);
    switch (op) {
    case Operator::Add:
      return byType<AddFOp, AddIOp>(a, b);
    case Operator::Subtract:
      return byType<SubFOp, SubIOp>(a, b);
    case Operator::Multiply:
      return byType<MulFOp, MulIOp>(a, b);
    case Operator::Divide:
      return emit.map<DivFOp>(a, b);
    case Operator::Min:
      return byType<MinimumFOp, MinSIOp, MinUIOp>(a, b);
    case Operator::Max:
      return byType<MaximumFOp, MaxSIOp, MaxUIOp>(a, b);
    case Operator::And:
      return emit.map<AndIOp>(a, b);
    case Operator::Or:
      return emit.map<OrIOp>(a, b);
    case Operator::Xor:
      return emit.map<XOrIOp>(a, b);
    case Operator::ShiftLeft:
    case Operator::ShiftRight:
      return shift(op);
    case Operator::Power:
      return power();
    default:
      return isFloat(element) ? divideFloats(op) : divideIntegers(op);
    }
  }

private:
  template <typename OfFloats, typename OfSigned,
            typename OfUnsigned = OfSigned>
  Array byType(const Array &x, const Array &y) {
    return isFloat(element)      ? emit.map<OfFloats>(x, y)
           : isUnsigned(element) ? emit.map<OfUnsigned>(x, y)
                                 : emit.map<OfSigned>(x, y);
  }
  Array literal(int64_t value) { return emit.integer(value, element); }
  Array test(Operator op, const Array &x, int64_t value) {
    return emit.compare(op, x, literal(value));
  }
  Array choose(const Array &condition, const Array &x, const Array &y) {
    return emit.map<SelectOp>(condition, x, y);
  }

  /// Shifting by the width or more, or by a negative count, shifts all out.
  Array shift(Operator op) {
    int64_t width = bitsOf(element);
    auto by = [&](const Array &count) {
      return op == Operator::ShiftLeft ? emit.map<ShLIOp>(a, count)
             : isUnsigned(element)     ? emit.map<ShRUIOp>(a, count)
                                       : emit.map<ShRSIOp>(a, count);
    };
    if (known && known->integer >= 0 && known->integer < width)
      return by(b);
    Array clamped = emit.map<MinUIOp>(b, literal(width - 1));
    if (op == Operator::ShiftRight && !isUnsigned(element))
      return by(clamped);
    return choose(emit.compare(Operator::Equal, b, clamped), by(clamped),
                  literal(0));
  }

  /// Whether a remainder that has the dividend's sign must take the divisor's.
  Array hasWrongSign(const Array &remainder, const Array &divisor) {
    if (known && known->real > 0)
      return test(Operator::Less, remainder, 0);
    return emit.map<AndIOp>(test(Operator::NotEqual, remainder, 0),
                            emit.map<XOrIOp>(test(Operator::Less, remainder, 0),
                                             test(Operator::Less, divisor, 0)));
  }

  Array divideBy(Operator op, const Array &divisor) {
    if (op == Operator::FloorDivide)
      return isUnsigned(element) ? emit.map<DivUIOp>(a, divisor)
                                 : emit.map<FloorDivSIOp>(a, divisor);
    if (op == Operator::CeilDivide)
      return isUnsigned(element) ? emit.map<CeilDivUIOp>(a, divisor)
                                 : emit.map<CeilDivSIOp>(a, divisor);
    if (known && known->integer > 0 && llvm::isPowerOf2_64(known->integer))
      return emit.map<AndIOp>(a, literal(known->integer - 1));
    if (isUnsigned(element))
      return emit.map<RemUIOp>(a, divisor);
    Array remainder = emit.map<RemSIOp>(a, divisor);
    return choose(hasWrongSign(remainder, divisor),
                  emit.map<AddIOp>(remainder, divisor), remainder);
  }

  Array divideIntegers(Operator op) {
    if (known && known->integer != 0 && known->integer != -1)
      return divideBy(op, b);
    // For divisors of 0 and -1, the quotient is the product.
    Array isSpecial = test(Operator::Equal, b, 0);
    if (!isUnsigned(element))
      isSpecial = emit.map<OrIOp>(isSpecial, test(Operator::Equal, b, -1));
    Array result = divideBy(op, choose(isSpecial, literal(1), b));
    if (op == Operator::Modulo)
      return result;
    return choose(isSpecial, emit.map<MulIOp>(a, b), result);
  }

  /// The remainder is exact, so the quotient is near an integer however the
  /// division rounds.
  Array divideFloats(Operator op) {
    Array dividend = op == Operator::CeilDivide ? emit.map<NegFOp>(a) : a;
    Array remainder = emit.map<RemFOp>(dividend, b);
    Array isWrongSign = hasWrongSign(remainder, b);
    Array result =
        choose(isWrongSign, emit.map<AddFOp>(remainder, b), remainder);
    if (op != Operator::Modulo) {
      result = emit.map<math::RoundEvenOp>(
          emit.map<DivFOp>(emit.map<SubFOp>(dividend, remainder), b));
      result =
          choose(isWrongSign, emit.map<SubFOp>(result, literal(1)), result);
    }
    if (op == Operator::CeilDivide)
      result = emit.map<NegFOp>(result);
    if (known && known->real != 0)
      return result;
    return choose(test(Operator::Equal, b, 0), literal(0), result);
  }

  Array powerBySquaring(uint64_t exponent) {
    if (exponent <= 1)
      return exponent ? a : emit.broadcast(literal(1), a.axes);
    Array half = powerBySquaring(exponent / 2);
    Array square = byType<MulFOp, MulIOp>(half, half);
    return exponent % 2 ? byType<MulFOp, MulIOp>(square, a) : square;
  }

  Array power() {
    if (!isFloat(element))
      return known ? powerBySquaring(known->integer) : integerPower();
    constexpr double kMostMultiplications = 8;
    if (known && known->real >= 0 && known->real <= kMostMultiplications &&
        known->real == std::floor(known->real))
      return powerBySquaring(static_cast<uint64_t>(known->real));
    if (known && known->real == -1)
      return emit.map<DivFOp>(literal(1), a);
    if (known && known->real == 0.5)
      return emit.map<math::SqrtOp>(a);
    return emit.map<math::PowFOp>(a, b);
  }

  /// Squares once for each bit of the exponent. A negative exponent gives the
  /// reciprocal, truncated.
  Array integerPower() {
    Axes axes = broadcastAxes(a.axes, b.axes).value_or(a.axes);
    auto wrap = [&](Value value) { return Array{value, element, axes}; };
    SmallVector<Value> initial;
    for (const Array &each : {literal(1), a, b})
      initial.push_back(emit.broadcast(each, axes).value);
    auto loop = emit.make<scf::ForOp>(emit.integer(0).value,
                                      emit.integer(bitsOf(element)).value,
                                      emit.integer(1).value, initial);
    emit.setInsertionPointToEnd(loop.getBody());
    Array result = wrap(loop.getRegionIterArgs()[0]),
          base = wrap(loop.getRegionIterArgs()[1]),
          bits = wrap(loop.getRegionIterArgs()[2]);
    Array isOdd =
        test(Operator::NotEqual, emit.map<AndIOp>(bits, literal(1)), 0);
    emit.make<scf::YieldOp>(
        ValueRange{choose(isOdd, emit.map<MulIOp>(result, base), result).value,
                   emit.map<MulIOp>(base, base).value,
                   emit.map<ShRUIOp>(bits, literal(1)).value});
    emit.setInsertionPointAfter(loop);
    result = wrap(loop.getResult(0));
    if (isUnsigned(element))
      return result;
    Array vanishes =
        emit.map<AndIOp>(test(Operator::Less, b, 0),
                         emit.map<AndIOp>(test(Operator::NotEqual, a, 1),
                                          test(Operator::NotEqual, a, -1)));
    return choose(vanishes, literal(0), result);
  }

  Emitter &emit;
  Element element;
  Array a, b;
  /// The right operand, where it is a constant.
  const Number *known;
};

} // namespace

Array arithmetic(Emitter &emit, Operator op, const Object &a, const Object &b,
                 Element element) {
  return Arithmetic(emit, a, b, element).run(op);
}

} // namespace kiln::frontend
