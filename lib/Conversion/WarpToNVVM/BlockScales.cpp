// Packs the scales of block-scaled matmuls, and spells such an `mma.sync`.

#include "BlockScales.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace kiln::device {

static constexpr int64_t kScalesPerWord = 4;

// Either kind for fp4 takes MXFP4. These are the ones that CUTLASS uses.
StringRef scaledKindOf(const target::MatmulInstruction &instruction) {
  if (instruction.operands == target::OperandKind::Fp8)
    return "mxf8f6f4.block_scale";
  return warp::hasSignedScales(instruction) || !instruction.usesTensorMemory()
             ? "mxf4nvf4.block_scale"
             : "mxf4.block_scale";
}

ScalePlace findScale(warp::DotOp op, int64_t depth) {
  int64_t index = depth / op.getDeclaration().scaleBlock;
  return {index / kScalesPerWord, index % kScalesPerWord};
}

// Zeros in the overhang keep its rows from looking negative.
ScaleWords::ScaleWords(KernelLowering &k, warp::DotOp op, unsigned side)
    : b(k.b), op(op), scales(op.getScales()[side]),
      values(clearOverhang(k, k.get(scales), layoutOf(scales),
                           tile::shapeOf(scales.getType()))) {}

Value ScaleWords::get(int64_t row, int64_t word) const {
  warp::DotOp dot = op;
  auto depth = static_cast<int64_t>(dot.getDepth());
  int64_t block = dot.getDeclaration().scaleBlock;
  int64_t terms = depth / tile::shapeOf(scales.getType()).back();
  Registers bytes;
  for (int64_t at = word * kScalesPerWord * block;
       at < depth && std::ssize(bytes) < kScalesPerWord; at += block)
    bytes.push_back(values[*layoutOf(scales).findRegister({row, at / terms})]);
  bytes.resize(kScalesPerWord, b.zero(bytes.front().getType()));
  return b.pack(bytes).front();
}

/// Negates the eight codes of `word` if the scale in one `byte` of `scales` is
/// negative.
static Value applySign(CodeBuilder &b, Value word, Value scales, Value byte) {
  // This selector fills all four bytes with the sign of that one.
  Value selector = b.add(b.mul(byte, 0x1111), 0x8888);
  Value sign =
      b.intrinsic("llvm.nvvm.prmt", b.getI32Type(), {scales, scales, selector});
  return b.bitXor(word, b.bitAnd(sign, 0x88888888));
}

// With the selectors {0, 0}, the first lane of a quad gives the scales of its
// row or column, and the second those of the row eight below.
ScaledFragment scaleFragment(KernelLowering &k, warp::DotOp op, unsigned side,
                             Registers codes, int64_t outer, int64_t depth) {
  constexpr int64_t kUnitScales = 0x7f7f7f7f;
  CodeBuilder &b = k.b;
  if (op.getScales().empty())
    return {std::move(codes), b.i32(kUnitScales)};
  ScaleWords words(k, op, side);
  ScalePlace place = findScale(op, depth);
  Registers rows = {words.get(outer, place.word)};
  Value scales = rows.front();
  if (side == 0) {
    rows.push_back(words.get(outer + 8, place.word));
    scales = b.select(b.equal(b.rem(k.lane, 2), 0), rows[0], rows[1]);
  }
  if (!warp::hasSignedScales(op.getDeclaration()))
    return {std::move(codes), b.shr(scales, 8 * place.byte)};
  // A quad's words span two blocks, and the next ones the other two.
  Value block = b.rem(b.div(k.lane, 2), 2);
  for (auto [i, word] : llvm::enumerate(codes))
    word = applySign(b, word, rows[i % rows.size()],
                     b.add(block, i / rows.size() * 2));
  return {std::move(codes), b.bitAnd(scales, 0x7f7f7f7f)};
}

Registers multiplyScaled(CodeBuilder &b, warp::DotOp op,
                         const ScaledFragment &lhs, const ScaledFragment &rhs,
                         const Registers &accumulator) {
  const target::MatmulInstruction &instruction = op.getDeclaration();
  Registers inputs = lhs.codes;
  inputs.append(rhs.codes);
  inputs.append({lhs.scales, rhs.scales});
  return b.ptx(
      llvm::formatv("mma.sync.aligned.m16n8k{0}.row.col.kind::{1}."
                    "scale_vec::{2}X.f32.{3}.{4}.f32.{5} {6}, {7}, {8}, {6}, "
                    "$10, {9}, $11, {9};",
                    instruction.depth, scaledKindOf(instruction),
                    instruction.depth / instruction.scaleBlock,
                    operandTypeName(op, 0), operandTypeName(op, 1),
                    warp::hasSignedScales(instruction) ? "ue4m3" : "ue8m0",
                    operandList(0, 4), operandList(4, 4), operandList(8, 2),
                    "{0, 0}"),
      accumulator, inputs);
}

} // namespace kiln::device
