// Divides many integers by one that is known only at run time.

#include "Divisions.h"

#include "kiln/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::device {

bool dividesByScalar(Operation *op) {
  if (!isa<arith::FloorDivSIOp, arith::RemSIOp>(op))
    return false;
  auto divisor = op->getOperand(1).getDefiningOp<tile::SplatOp>();
  return divisor && !getConstantIntValue(divisor.getInput()) &&
         storageBits(divisor.getInput().getType()) >= 32;
}

Registers divideByScalar(CodeBuilder &b, Operation *op,
                         const Registers &dividends, Value divisor,
                         function_ref<Registers()> divideEach) {
  Type word = b.getI32Type();
  Value by = b.max(b.resize(divisor, word), 1);
  // Rounded down, it makes a quotient too small by one at most.
  Value reciprocal = b.div(b.i32(-1), by);
  Value bits = b.bitOr(divisor, b.sub(divisor, 1));
  Registers results;
  for (Value dividend : dividends) {
    bits = b.bitOr(bits, dividend);
    Value x = b.resize(dividend, word);
    Value quotient = arith::MulUIExtendedOp::create(b, x, reciprocal).getHigh();
    Value rest = b.sub(x, b.mul(quotient, by));
    Value isRight = b.below(rest, by);
    Value result = isa<arith::RemSIOp>(op)
                       ? b.select(isRight, rest, b.sub(rest, by))
                       : b.select(isRight, quotient, b.add(quotient, 1));
    results.push_back(b.resize(result, divisor.getType()));
  }
  return b.when(b.bitXor(b.equal(b.shr(bits, 31), 0), 1), results, divideEach);
}

} // namespace kiln::device
