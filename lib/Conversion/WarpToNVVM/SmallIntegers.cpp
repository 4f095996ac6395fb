// Turns small integers into floats without a conversion instruction.

#include "SmallIntegers.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::device {

namespace {

/// The bits of the two halves that stand for zero.
Value anchorsOf(CodeBuilder &b, Number from, Type to) {
  int64_t bits = from.type.getIntOrFloatBitWidth();
  return b.i32(((to.isF16() ? 0x6400 : 0x4300) |
                (from.isUnsigned ? 0 : 1 << (bits - 1))) *
               0x10001);
}

/// The word that `unpack` cut an integer from, and the bit where it began.
std::pair<Value, int64_t> originOf(Value field) {
  auto cut = field.getDefiningOp<arith::TruncIOp>();
  if (!cut || !cut.getIn().getType().isInteger(32))
    return {};
  if (auto shift = cut.getIn().getDefiningOp<arith::ShRUIOp>())
    if (auto bits = getConstantIntValue(shift.getRhs()))
      return {shift.getLhs(), *bits};
  return {cut.getIn(), 0};
}

/// A word of two halves, each an integer plus its anchor.
Value anchorPair(CodeBuilder &b, ValueRange pair, Number from, Type to) {
  Type i32 = b.getI32Type();
  Value anchors = anchorsOf(b, from, to);
  if (from.type.isInteger(8))
    return b.bitXor(
        b.intrinsic("llvm.nvvm.prmt", i32,
                    {b.pack(pair).front(), b.i32(0), b.i32(0x4140)}),
        anchors);
  auto [word, bit] = spreadNibbles(b, pair);
  // `(x & mask) ^ anchors`, for which ptxas would take two instructions.
  return b.purePtx("lop3.b32 $0, $1, 0xf000f, $2, 0x6a;", i32,
                   {b.shr(word, bit), anchors});
}

Value subtractHalves(CodeBuilder &b, Value x, Value y, Type half) {
  Type halves = VectorType::get(2, half);
  return b.bitcast(
      arith::SubFOp::create(b, b.bitcast(x, halves), b.bitcast(y, halves)),
      b.getI32Type());
}

/// The conversion that widened a tile of integers, before any change of shape.
tile::ConvertOp findWidening(Value tile) {
  Operation *op = tile.getDefiningOp();
  while (isa_and_present<tile::BroadcastOp, tile::ReshapeOp, tile::TransposeOp,
                         tile::SplatOp, warp::RelayoutOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return dyn_cast_if_present<tile::ConvertOp>(op);
}

} // namespace

SpreadNibbles spreadNibbles(CodeBuilder &b, ValueRange pair) {
  auto [word, bit] = originOf(pair[0]);
  if (word && originOf(pair[1]) == std::pair(word, bit + 16))
    return {word, bit};
  return {b.mul(b.pack(pair).front(), 0x1001), 0};
}

SmallVector<Registers> pairsOf(const Registers &values) {
  SmallVector<Registers> pairs;
  for (size_t i = 0; i < values.size(); i += 2)
    pairs.push_back({values[i], values[std::min(i + 1, values.size() - 1)]});
  return pairs;
}

bool fitsMantissa(Type integer, Type real) {
  return (integer.isInteger(4) && (real.isF16() || real.isBF16())) ||
         (integer.isInteger(8) && real.isF16());
}

Registers integerPairToHalves(CodeBuilder &b, ValueRange pair, Number from,
                              Type to) {
  return b.unpack(subtractHalves(b, anchorPair(b, pair, from, to),
                                 anchorsOf(b, from, to), to),
                  to, 2);
}

Value smallIntegerToF32(CodeBuilder &b, Value x, bool isUnsigned) {
  int64_t anchor =
      0x4b000000 |
      (isUnsigned ? 0 : 1 << (x.getType().getIntOrFloatBitWidth() - 1));
  Type f32 = b.getF32Type();
  return arith::SubFOp::create(
      b, b.bitcast(b.bitXor(b.resize(x, b.getI32Type()), anchor), f32),
      b.bitcast(b.i32(anchor), f32));
}

std::optional<Registers> convertDifference(KernelLowering &k,
                                           tile::ConvertOp op) {
  CodeBuilder &b = k.b;
  auto difference = op.getInput().getDefiningOp<arith::SubIOp>();
  if (!difference || op.getFromUnsigned())
    return std::nullopt;
  Type type = getElementTypeOrSelf(op.getType());
  std::array<Registers, 2> words;
  Registers anchors;
  for (auto [side, operand] : llvm::zip(words, difference->getOperands())) {
    tile::ConvertOp widening = findWidening(operand);
    Type narrow = widening ? getElementTypeOrSelf(widening.getInput()) : Type();
    if (!narrow || !fitsMantissa(narrow, type) ||
        getElementTypeOrSelf(operand).getIntOrFloatBitWidth() < 32)
      return std::nullopt;
    Number from{narrow, widening.getFromUnsigned()};
    anchors.push_back(anchorsOf(b, from, type));
    Registers values = k.get(operand);
    for (Value &value : values)
      value = b.resize(value, narrow);
    for (const Registers &pair : pairsOf(values))
      side.push_back(anchorPair(b, pair, from, type));
  }
  for (auto [x, y] : llvm::zip(words[0], words[1])) {
    if (anchors[0] != anchors[1])
      y = subtractHalves(b, y, subtractHalves(b, anchors[1], anchors[0], type),
                         type);
    x = subtractHalves(b, x, y, type);
  }
  return b.unpack(words[0], type, layoutOf(op).countRegisters());
}

} // namespace kiln::device
