// Changes of element type, each rounding once.

#include "SmallFloats.h"
#include "SmallIntegers.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace kiln::device {

namespace {

/// Applies `convertPair` to two values at a time.
Registers inPairs(const Registers &values,
                  function_ref<Registers(ValueRange)> convertPair) {
  Registers results;
  for (const Registers &pair : pairsOf(values))
    results.append(convertPair(pair));
  results.truncate(values.size());
  return results;
}

/// The nearest `f32` or `f64`.
Value toWideFloat(CodeBuilder &b, Value x, bool isUnsigned, Type type) {
  if (x.getType().isInteger() && x.getType().getIntOrFloatBitWidth() <= 16 &&
      type.isF32())
    return smallIntegerToF32(b, x, isUnsigned);
  if (x.getType().isInteger())
    return isUnsigned ? arith::UIToFPOp::create(b, type, x).getResult()
                      : arith::SIToFPOp::create(b, type, x);
  if (x.getType() == type)
    return x;
  // As a shift, the upper half of a word takes one instruction instead of two.
  if (x.getType().isBF16() && type.isF32())
    return b.bitcast(b.shl(b.pack(x).front(), 16), type);
  return x.getType().isF64() ? arith::TruncFOp::create(b, type, x).getResult()
                             : arith::ExtFOp::create(b, type, x);
}

/// An `f32` from which any narrower float rounds as it would from `x`: where
/// `x` does not fit, it is cut towards zero and its last bit is set.
Value toStickyF32(CodeBuilder &b, Value x, bool isUnsigned) {
  Type f32 = b.getF32Type(), type = x.getType();
  if (type.getIntOrFloatBitWidth() < 32 || type == f32)
    return toWideFloat(b, x, isUnsigned, f32);
  Value cut, exact;
  if (type.isF64()) {
    cut = b.intrinsic("llvm.nvvm.d2f.rz", f32, x);
    exact = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x,
                                  arith::ExtFOp::create(b, type, cut));
  } else {
    cut = b.intrinsic(Twine("llvm.nvvm.") + (isUnsigned ? "u" : "") +
                          (type.isInteger(64) ? "ll" : "i") + "2f.rz",
                      f32, x);
    exact = b.equal(x, isUnsigned
                           ? arith::FPToUIOp::create(b, type, cut).getResult()
                           : arith::FPToSIOp::create(b, type, cut).getResult());
  }
  Value sticky = b.bitcast(b.bitOr(b.bitcast(cut, b.getI32Type()), 1), f32);
  return b.select(exact, cut, sticky);
}

/// PTX's conversion saturates and makes NaN zero by itself, and can round
/// first.
Value f32ToWord(CodeBuilder &b, Value x, Number to) {
  Operation *source = x.getDefiningOp();
  StringRef rounding = isa_and_present<math::RoundEvenOp>(source) ? "rni"
                       : isa_and_present<math::FloorOp>(source)   ? "rmi"
                       : isa_and_present<math::CeilOp>(source)    ? "rpi"
                                                                  : "rzi";
  std::string text =
      llvm::formatv("cvt.{0}.{1}{2}.f32 $0, $1;", rounding,
                    to.isUnsigned ? 'u' : 's', to.type.getIntOrFloatBitWidth());
  return b.resize(b.purePtx(text, b.getI32Type(),
                            rounding == "rzi" ? x : source->getOperand(0)),
                  to.type);
}

Value toInteger(CodeBuilder &b, Value x, bool isUnsigned, Number to) {
  if (x.getType().isInteger())
    return to.type.isInteger(1) ? b.below(b.zero(x.getType()), x)
                                : b.resize(x, to.type, !isUnsigned);
  if (!x.getType().isF64())
    x = toWideFloat(b, x, false, b.getF32Type());
  if (to.type.isInteger(1))
    return arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, x,
                                 b.zero(x.getType()));
  if (x.getType().isF32() &&
      llvm::is_contained({8U, 16U, 32U}, to.type.getIntOrFloatBitWidth()))
    return f32ToWord(b, x, to);
  return b.intrinsic(to.isUnsigned ? "llvm.fptoui.sat" : "llvm.fptosi.sat",
                     to.type, x);
}

/// Conversions to small floats go in pairs, and stop at `f32` here.
Value convertOne(CodeBuilder &b, Value x, bool isUnsigned, Number to) {
  if (to.type.isInteger())
    return toInteger(b, x, isUnsigned, to);
  if (x.getType() == to.type)
    return x;
  if (to.type.isF32() || to.type.isF64())
    return toWideFloat(b, x, isUnsigned, to.type);
  x = toStickyF32(b, x, isUnsigned);
  if (to.type.isTF32())
    return roundToTf32(b, x);
  return isSmallFloat(to.type) ? x : arith::TruncFOp::create(b, to.type, x);
}

} // namespace

Registers convert(KernelLowering &k, Registers values, Number from, Number to) {
  if (from.type == to.type)
    return values;
  // The instruction came in the same architecture as `stmatrix`.
  if (from.type.isF32() && to.type.isTF32() &&
      k.getTarget().has(target::Capability::Stmatrix))
    return llvm::map_to_vector(values, [&](Value x) {
      return k.b.bitcast(
          k.b.purePtx("cvt.rn.tf32.f32 $0, $1;", k.b.getI32Type(), x),
          from.type);
    });
  if (fitsMantissa(from.type, to.type))
    return inPairs(values, [&](ValueRange pair) {
      return integerPairToHalves(k.b, pair, from, to.type);
    });
  if (isSmallFloat(from.type))
    values = inPairs(values, [&](ValueRange pair) {
      return widenSmallPair(k, pair, from.type, to.type);
    });
  for (Value &value : values)
    value =
        convertOne(k.b, value, from.isUnsigned || from.type.isInteger(1), to);
  if (isSmallFloat(to.type))
    values = inPairs(values, [&](ValueRange pair) {
      return roundToSmallPair(k, pair, to.type);
    });
  return values;
}

void lower(KernelLowering &k, arith::MulFOp op) {
  Type type = getElementTypeOrSelf(op.getType());
  if (!type.isFloat(16) || type == op.getType())
    return lowerLanewise(k, op);
  Registers words;
  for (auto [x, y] :
       llvm::zip(pairsOf(k.get(op.getLhs())), pairsOf(k.get(op.getRhs()))))
    words.push_back(
        multiplyHalves(k.b, k.b.pack(x).front(), k.b.pack(y).front(), type));
  k.set(op, k.b.unpack(words, type, layoutOf(op).countRegisters()));
}

void lower(KernelLowering &k, tile::ConvertOp op) {
  if (std::optional<Registers> values = convertDifference(k, op))
    return k.set(op, *values);
  lowerPlainly(k, op);
}

void lowerPlainly(KernelLowering &k, tile::ConvertOp op) {
  // A position becomes a float much faster from 32 bits than from 64.
  if (Type to = getElementTypeOrSelf(op.getType());
      isa<FloatType>(to) && !op.getFromUnsigned() && fitsWord(op.getInput()))
    return k.set(
        op, convert(k, lowWordsOf(k, op.getInput()), {k.b.getI32Type()}, {to}));
  k.set(op, convert(k, k.get(op.getInput()),
                    {getElementTypeOrSelf(op.getInput()), op.getFromUnsigned()},
                    {getElementTypeOrSelf(op.getType()), op.getToUnsigned()}));
}

} // namespace kiln::device
