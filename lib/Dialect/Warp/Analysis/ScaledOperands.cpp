// The operands that a block-scaled instruction can take as they are stored.

#include "kiln/Dialect/Warp/Analysis/ScaledOperands.h"

using namespace mlir;

namespace kiln::warp {

using target::MatmulInstruction;
using target::OperandKind;

static bool isFp4(const ScaledOperand &operand) {
  return isa<Float4E2M1FNType>(getElementTypeOrSelf(operand.codes));
}

static std::optional<ScaledOperand> findOperand(Value tile, unsigned side) {
  ScaledOperand found{tile, /*transposed=*/false, /*scaling=*/{}};
  while (Operation *op = found.codes.getDefiningOp()) {
    if (auto transpose = dyn_cast<tile::TransposeOp>(op))
      found.transposed ^= transpose.getPermutation()[0] != 0;
    else if (!isa<tile::ConvertOp>(op) ||
             !isa<BFloat16Type, FloatTF32Type, Float32Type>(
                 getElementTypeOrSelf(found.codes)))
      break;
    found.codes = op->getOperand(0);
  }
  if (auto scaling = found.codes.getDefiningOp<tile::ScaledOp>()) {
    // The blocks lie along the last axis, which must be K.
    if (found.transposed != (side == 1))
      return std::nullopt;
    found = {scaling.getCodes(), found.transposed, scaling};
  }
  if (!isa<Float8E4M3FNType, Float8E5M2Type, Float4E2M1FNType>(
          getElementTypeOrSelf(found.codes)))
    return std::nullopt;
  return found;
}

std::optional<ScaledOperands> ScaledOperands::find(tile::DotOp dot) {
  std::optional<ScaledOperand> lhs = findOperand(dot.getLhs(), 0),
                               rhs = findOperand(dot.getRhs(), 1);
  if (!lhs || !rhs ||
      !(lhs->scaling || rhs->scaling || (isFp4(*lhs) && isFp4(*rhs))))
    return std::nullopt;
  return ScaledOperands{{*lhs, *rhs}, dot.getLhs().getType().getDimSize(1)};
}

static bool takes(const MatmulInstruction &instruction, ScaledOperand operand) {
  if (instruction.operands == OperandKind::Fp4 && !isFp4(operand))
    return false;
  return !operand.scaling ||
         (operand.scaling.getBlockSize() % instruction.scaleBlock == 0 &&
          getElementTypeOrSelf(operand.scaling.getScales()) ==
              scaleTypeOf(operand.codes.getContext(), instruction));
}

SmallVector<const MatmulInstruction *>
ScaledOperands::findInstructions(const target::Architecture &target) const {
  SmallVector<const MatmulInstruction *> found;
  for (OperandKind kind : {OperandKind::Fp4, OperandKind::Fp8})
    for (const MatmulInstruction &each : target::matmulInstructions())
      if (each.operands == kind && each.scaleBlock > 0 &&
          target.has(*each.needs) && depth % each.depth == 0 &&
          takes(each, sides[0]) && takes(each, sides[1]))
        found.push_back(&each);
  return found;
}

Type scaleTypeOf(MLIRContext *context, const MatmulInstruction &instruction) {
  if (hasSignedScales(instruction))
    return Float8E4M3FNType::get(context);
  return Float8E8M0FNUType::get(context);
}

} // namespace kiln::warp
