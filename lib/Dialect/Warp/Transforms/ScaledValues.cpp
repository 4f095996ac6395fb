// Gives block-scaled values to the tensor cores, or decodes them in registers.

#include "ScaledValues.h"

#include "kiln/Dialect/Tile/IR/Element.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

using namespace mlir;

namespace kiln::warp {

static bool holdsFactors(Type type, tile::ScaledOp scaled) {
  auto wide = tile::elementNamedBy(type);
  auto codes = tile::elementNamedBy(getElementTypeOrSelf(scaled.getCodes()));
  auto scales = tile::elementNamedBy(getElementTypeOrSelf(scaled.getScales()));
  if (!wide || !codes || !scales)
    return false;
  if (scaled.getIsUnsigned())
    codes = tile::unsignedOfWidth(bitsOf(*codes));
  return holds(*wide, *codes) && holds(*wide, *scales);
}

/// The product in `type`. The scales are converted before they are repeated.
static Value multiply(tile::ScaledOp scaled, Type type) {
  ImplicitLocOpBuilder b(scaled.getLoc(), scaled);
  auto convert = [&](TypedValue<RankedTensorType> tile, bool isUnsigned) {
    return b.createOrFold<tile::ConvertOp>(tile.getType().clone(type), tile,
                                           isUnsigned);
  };
  Value codes = convert(scaled.getCodes(), scaled.getIsUnsigned());
  Value scales = convert(scaled.getScales(), /*isUnsigned=*/false);
  SmallVector<int64_t> blocks(tile::shapeOf(scales.getType()));
  if (blocks.back() > 1) {
    blocks.push_back(1);
    scales =
        tile::ReshapeOp::create(b, RankedTensorType::get(blocks, type), scales);
  }
  blocks.back() = scaled.getBlockSize();
  scales = b.createOrFold<tile::BroadcastOp>(
      RankedTensorType::get(blocks, type), scales);
  scales = b.createOrFold<tile::ReshapeOp>(codes.getType(), scales);
  return arith::MulFOp::create(b, codes, scales);
}

/// Erases the ops that made `tile` from its codes, as far as they are unused.
static void eraseWidening(Value tile) {
  for (Operation *op = tile.getDefiningOp();
       isa_and_present<tile::TransposeOp, tile::ConvertOp, tile::ScaledOp>(
           op) &&
       op->use_empty();) {
    if (isa<tile::ScaledOp>(op))
      Decision(op, "scaled").choose("the tensor cores");
    std::exchange(op, op->getOperand(0).getDefiningOp())->erase();
  }
}

SmallVector<Value, 2> takeCodes(tile::DotOp dot, const ScaledOperands &operands,
                                const target::MatmulInstruction &instruction) {
  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  SmallVector<Value, 2> scales;
  for (unsigned side : {0, 1}) {
    auto [codes, transposed, scaling] = operands.sides[side];
    auto type = cast<RankedTensorType>(codes.getType());
    if (instruction.operands == target::OperandKind::Fp8 &&
        type.getElementTypeBitWidth() == 4)
      codes = tile::ConvertOp::create(
          b, type.clone(b.getType<Float8E4M3FNType>()), codes);
    if (transposed)
      codes = tile::TransposeOp::create(b, codes, ArrayRef<int64_t>{1, 0});
    Type scale = scaleTypeOf(b.getContext(), instruction);
    scales.push_back(
        scaling ? Value(scaling.getScales())
                : tile::SplatOp::create(
                      b,
                      RankedTensorType::get({dot.getType().getDimSize(side), 1},
                                            scale),
                      arith::ConstantOp::create(b, b.getFloatAttr(scale, 1))));
    Value wide = dot->getOperand(side);
    dot->setOperand(side, codes);
    eraseWidening(wide);
  }
  return scales;
}

void decodeScaledValues(gpu::GPUFuncOp kernel) {
  for (auto scaled : collect<tile::ScaledOp>(kernel)) {
    for (Operation *user : llvm::make_early_inc_range(scaled->getUsers())) {
      auto narrowing = dyn_cast<tile::ConvertOp>(user);
      Type type =
          narrowing ? getElementTypeOrSelf(narrowing.getType()) : Type();
      if (!type || !type.isFloat(16) || !holdsFactors(type, scaled))
        continue;
      narrowing.replaceAllUsesWith(multiply(scaled, type));
      narrowing.erase();
    }
    Decision decision(scaled, "scaled");
    if (decision.require(scaled.use_empty(), "packed registers",
                         "its type is not a 16-bit float that holds both the "
                         "codes and the scales")) {
      decision.choose("packed registers");
    } else {
      decision.choose("f32");
      scaled.replaceAllUsesWith(
          multiply(scaled, Float32Type::get(kernel.getContext())));
    }
    scaled.erase();
  }
}

} // namespace kiln::warp
