// Rewrites the tile dialect's ops on scalars, where host code has them.

#include "Lowering.h"

using namespace mlir;

namespace kiln::host {

/// `max(0, stop - start)`, to be read as unsigned.
static Value emitSpan(ImplicitLocOpBuilder &builder, Value start, Value stop) {
  return arith::SubIOp::create(
      builder, arith::MaxSIOp::create(builder, start, stop), start);
}

static Value toBool(ImplicitLocOpBuilder &builder, Value input) {
  Value zero =
      arith::ConstantOp::create(builder, builder.getZeroAttr(input.getType()));
  if (isa<FloatType>(input.getType()))
    return arith::CmpFOp::create(builder, arith::CmpFPredicate::UNE, input,
                                 zero);
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, input, zero);
}

/// An `i64` that an `f64` holds exactly, and that rounds to any narrow float as
/// `x` does: the bits that may not fit leave their mark in the one above them.
static Value roundToOdd(ImplicitLocOpBuilder &b, Value x) {
  constexpr int64_t kExact = int64_t{1} << 53, kLowBits = 0x7ff;
  auto word = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, value, 64);
  };
  Value low = word(kLowBits);
  Value mark = arith::AddIOp::create(b, arith::AndIOp::create(b, x, low), low);
  Value odd = arith::AndIOp::create(b, arith::OrIOp::create(b, x, mark),
                                    word(~kLowBits));
  Value isExact = arith::CmpIOp::create(
      b, arith::CmpIPredicate::ule, arith::AddIOp::create(b, x, word(kExact)),
      word(2 * kExact));
  return arith::SelectOp::create(b, isExact, x, odd);
}

/// Converts `input` with the signedness that `op` has.
static Value emitConvert(ImplicitLocOpBuilder &builder, tile::ConvertOp op,
                         Value input, Type to) {
  Type from = input.getType();
  if (from == to)
    return input;
  if (isNarrowFloat(from))
    return emitConvert(builder, op, widenToF64(builder, input), to);
  if (isNarrowFloat(to)) {
    if (from.isInteger(64))
      input = roundToOdd(builder, input);
    return roundFromF64(
        builder, emitConvert(builder, op, input, builder.getF64Type()), to);
  }
  if (to.isInteger(1))
    return toBool(builder, input);
  bool widens = from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth();
  bool isUnsigned = op.getFromUnsigned() || from.isInteger(1);
  if (from.isInteger() && to.isInteger()) {
    if (!widens)
      return arith::TruncIOp::create(builder, to, input);
    if (isUnsigned)
      return arith::ExtUIOp::create(builder, to, input);
    return arith::ExtSIOp::create(builder, to, input);
  }
  if (from.isInteger()) {
    if (isUnsigned)
      return arith::UIToFPOp::create(builder, to, input);
    return arith::SIToFPOp::create(builder, to, input);
  }
  if (to.isInteger()) {
    StringAttr name = builder.getStringAttr(
        op.getToUnsigned() ? "llvm.fptoui.sat" : "llvm.fptosi.sat");
    return LLVM::CallIntrinsicOp::create(builder, to, name, input).getResult(0);
  }
  if (widens)
    return arith::ExtFOp::create(builder, to, input);
  return arith::TruncFOp::create(builder, to, input);
}

LogicalResult expandScalarOps(ModuleOp program) {
  LogicalResult result = success();
  walkHostCode<Operation *>(program, [&](Operation *op) {
    if (!isa<tile::TileDialect>(op->getDialect()) ||
        isa<tile::MultiprocessorsOp>(op))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Value value;
    if (auto count = dyn_cast<tile::CountOp>(op)) {
      Value span = emitSpan(builder, count.getStart(), count.getStop());
      value = arith::CeilDivUIOp::create(
          builder, span,
          arith::ConstantOp::create(builder, count.getStepAttr()));
    } else if (auto length = dyn_cast<tile::LengthOp>(op)) {
      Value span = emitSpan(builder, length.getStart(), length.getStop());
      value = arith::MinUIOp::create(
          builder, span,
          arith::ConstantOp::create(builder, length.getCapacityAttr()));
    } else if (auto convert = dyn_cast<tile::ConvertOp>(op);
               convert && convert.getType().isIntOrFloat()) {
      value =
          emitConvert(builder, convert, convert.getInput(), convert.getType());
    } else {
      if (succeeded(result))
        result = op->emitOpError("cannot stand in host code, which works on "
                                 "scalars; move it into a parallel loop");
      return;
    }
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  });
  for (auto function : program.getOps<func::FuncOp>())
    holdNarrowFloatsAsBits(function);
  return result;
}

} // namespace kiln::host
