// Conversions to and from the floats of up to 8 bits.

#include "SmallFloats.h"

#include "SmallIntegers.h"

using namespace mlir;

namespace kiln::device {

namespace {

/// What the code below needs to know of a format with a sign and a mantissa.
struct Format {
  StringLiteral name;
  int64_t bits;
  int64_t mantissaBits;
  int64_t bias;
  double largest;
};

Format formatOf(Type type) {
  if (isa<Float4E2M1FNType>(type))
    return {"e2m1", 4, 1, 1, 6};
  return isa<Float8E5M2Type>(type) ? Format{"e5m2", 8, 2, 15, 57344}
                                   : Format{"e4m3", 8, 3, 7, 448};
}

constexpr int64_t kF32MantissaBits = 23;
constexpr int64_t kF32Bias = 127;
constexpr int64_t kTf32MantissaBits = 10;

Value isNan(CodeBuilder &b, Value x) {
  return arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x);
}

/// Adds to `bits` what makes dropping the low `dropped` round to nearest even.
Value addRounding(CodeBuilder &b, Value bits, int64_t dropped) {
  Value odd = b.bitAnd(b.shr(bits, dropped), 1);
  return b.add(b.add(bits, odd), (int64_t{1} << (dropped - 1)) - 1);
}

Registers fp8PairToF16(KernelLowering &k, ValueRange pair, Type type) {
  CodeBuilder &b = k.b;
  Type half = b.getF16Type(), halves = VectorType::get(2, half);
  Value bytes = b.pack(pair).front(), word;
  if (k.has(target::Capability::Fp8Convert)) {
    word = b.intrinsic("llvm.nvvm." + formatOf(type).name + "x2.to.f16x2.rn",
                       halves, b.resize(bytes, b.getI16Type()));
    return b.unpack(b.bitcast(word, b.getI32Type()), half, 2);
  }
  // With each byte at the top of a half, e5m2 is f16 already.
  word = b.intrinsic("llvm.nvvm.prmt", b.getI32Type(),
                     {bytes, b.i32(0), b.i32(0x1404)});
  if (isa<Float8E5M2Type>(type))
    return b.unpack(word, half, 2);
  // e4m3 moves down a bit and is rescaled. Only NaN carries when 1 is added.
  Value magnitude = b.shr(b.bitAnd(word, 0x7f007f00), 1);
  Value nan = b.bitAnd(b.add(magnitude, 0x00800080), 0x40004000);
  word = b.bitOr(b.bitOr(magnitude, nan), b.bitAnd(word, 0x80008000));
  return b.unpack(multiplyHalves(b, word, b.i32(0x5c005c00), half), half, 2);
}

/// The three bits of a magnitude go where a half's exponent meets its mantissa.
/// That gives the number, subnormal or not, with the half's bias in place of 1,
/// which one multiplication puts right.
Registers e2m1PairToHalves(CodeBuilder &b, ValueRange pair, Type half) {
  // The two pairs of a byte share their shift.
  auto [source, bit] = spreadNibbles(b, pair);
  int64_t above = bit % 8;
  Value codes = b.bitAnd(b.shr(source, bit - above), 0x000f000f << above);
  if (half.isF16()) {
    Value word = b.bitOr(b.bitAnd(b.shl(codes, 9 - above), 0x0e000e00),
                         b.bitAnd(b.shl(codes, 12 - above), 0x80008000));
    return b.unpack(multiplyHalves(b, word, b.i32(0x74007400), half), half, 2);
  }
  // Copies that are 6 and 12 bits up do not overlap, so one product makes both.
  Value word = b.bitAnd(b.mul(codes, 0x1040 >> above), 0x81c081c0);
  return b.unpack(multiplyHalves(b, word, b.i32(0x7e807e80), half), half, 2);
}

/// An `e8m0` is the exponent of a `bf16`, except that 0 is a subnormal number
/// there, and 255 is infinity instead of NaN.
Registers e8m0PairToBf16(CodeBuilder &b, ValueRange pair) {
  Type i32 = b.getI32Type();
  Value word = b.shl(
      b.bitOr(b.resize(pair[0], i32), b.shl(b.resize(pair[1], i32), 16)), 7);
  word = b.purePtx("max.bf16x2 $0, $1, $2;", i32, {word, b.i32(0x00400040)});
  word = b.purePtx("fma.rn.bf16x2 $0, $1, $2, $1;", i32, {word, b.i32(0)});
  return b.unpack(word, b.getBF16Type(), 2);
}

Value roundToE8m0(CodeBuilder &b, Value x) {
  constexpr int64_t kHalf = int64_t{1} << (kF32MantissaBits - 1);
  Value magnitude = b.bitAnd(b.bitcast(x, b.getI32Type()), 0x7fffffff);
  Value code = b.min(b.shr(b.add(magnitude, kHalf), kF32MantissaBits), 254);
  // The smallest scale is subnormal, and has the bits `kHalf`.
  code = b.select(b.less(magnitude, kHalf + kHalf / 2), b.i32(0), code);
  return b.resize(b.select(isNan(b, x), b.i32(255), code), b.getI8Type());
}

/// NaN becomes the largest magnitude's bits, which are NaN in the fp8 formats.
Value roundInSoftware(CodeBuilder &b, Value x, Format format) {
  Type f32 = b.getF32Type(), i32 = b.getI32Type();
  Value bits = b.bitcast(x, i32);
  Value magnitude =
      b.min(b.bitAnd(bits, 0x7fffffff),
            std::bit_cast<int32_t>(static_cast<float>(format.largest)));
  int64_t dropped = kF32MantissaBits - format.mantissaBits;
  int64_t rebias = (kF32Bias - format.bias) << kF32MantissaBits;
  Value normal =
      b.shr(addRounding(b, b.sub(magnitude, rebias), dropped), dropped);
  // Beside this number, an f32's last place is the format's smallest step.
  Value anchor =
      b.real(f32, std::ldexp(1.0, static_cast<int>(dropped + 1 - format.bias)));
  Value sum = arith::AddFOp::create(b, b.bitcast(magnitude, f32), anchor);
  Value subnormal = b.sub(b.bitcast(sum, i32), b.bitcast(anchor, i32));
  Value small = b.less(magnitude, rebias + (int64_t{1} << kF32MantissaBits));
  int64_t sign = int64_t{1} << (format.bits - 1);
  Value result = b.bitOr(b.select(small, subnormal, normal),
                         b.bitAnd(b.shr(bits, 32 - format.bits), sign));
  return b.resize(b.select(isNan(b, x), b.i32(sign - 1), result),
                  b.getIntegerType(format.bits));
}

} // namespace

Registers widenSmallPair(KernelLowering &k, ValueRange pair, Type from,
                         Type wanted) {
  if (isa<Float8E8M0FNUType>(from))
    return e8m0PairToBf16(k.b, pair);
  if (isa<Float4E2M1FNType>(from))
    return e2m1PairToHalves(k.b, pair,
                            wanted.isF16() ? wanted : k.b.getBF16Type());
  return fp8PairToF16(k, pair, from);
}

Registers roundToSmallPair(KernelLowering &k, ValueRange pair, Type to) {
  CodeBuilder &b = k.b;
  if (isa<Float8E8M0FNUType>(to))
    return {roundToE8m0(b, pair[0]), roundToE8m0(b, pair[1])};
  Format format = formatOf(to);
  if (!tile::isFp8(to) || !k.has(target::Capability::Fp8Convert))
    return {roundInSoftware(b, pair[0], format),
            roundInSoftware(b, pair[1], format)};
  Value bytes = b.intrinsic("llvm.nvvm.ff.to." + format.name + "x2.rn",
                            b.getI16Type(), {pair[1], pair[0]});
  return b.unpack(b.resize(bytes, b.getI32Type()), b.getI8Type(), 2);
}

Value roundToTf32(CodeBuilder &b, Value x) {
  int64_t dropped = kF32MantissaBits - kTf32MantissaBits;
  Value bits = addRounding(b, b.bitcast(x, b.getI32Type()), dropped);
  bits = b.select(isNan(b, x), b.i32(0x7fffffff), bits);
  return b.bitcast(b.bitAnd(bits, -(int64_t{1} << dropped)), b.getF32Type());
}

Value multiplyHalves(CodeBuilder &b, Value x, Value y, Type half) {
  Type halves = VectorType::get(2, half);
  return b.bitcast(
      arith::MulFOp::create(b, b.bitcast(x, halves), b.bitcast(y, halves)),
      b.getI32Type());
}

} // namespace kiln::device
