// The buffers from which matmuls read their operands.

#include "StagingBuffers.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;
using kiln::target::Issuer;

namespace kiln::warp {

void BufferUse::bind(Value buffer) {
  dot->setOperand(side, buffer);
  if (side == 0)
    dot.setLhsTransposed(transposed);
  else
    dot.setRhsTransposed(transposed);
  if (origin && side == 0)
    dot.setLhsOrigin(*origin);
  else if (origin)
    dot.setRhsOrigin(*origin);
}

static void findBufferUses(Value tile, bool transposed,
                           SmallVectorImpl<BufferUse> &uses) {
  for (OpOperand &operand : tile.getUses()) {
    if (auto transpose = dyn_cast<tile::TransposeOp>(operand.getOwner()))
      findBufferUses(transpose,
                     transposed != (transpose.getPermutation()[0] != 0), uses);
    BufferUse use{dyn_cast<DotOp>(operand.getOwner()),
                  operand.getOperandNumber(), transposed};
    if (use.dot && use.side < 2 &&
        (use.getDepthAxis() == 1 || use.dot.getDeclaration().readsTransposed))
      uses.push_back(use);
  }
}

SmallVector<BufferUse> findBufferUses(Value tile) {
  SmallVector<BufferUse> uses;
  findBufferUses(tile, /*transposed=*/false, uses);
  return uses;
}

BufferType chooseBuffer(Value tile, ArrayRef<BufferUse> uses) {
  SmallVector<int64_t> shape(tile::shapeOf(tile.getType()));
  int64_t span = 0;
  for (BufferUse use : uses) {
    const layout::Layout &accumulator = use.dot.getLayout().getValue();
    int depth = use.getDepthAxis();
    shape[depth] = std::max<int64_t>(shape[depth], use.dot.getDepth());
    shape[1 - depth] = std::max(
        shape[1 - depth], accumulator.getExtent(static_cast<int>(use.side)));
    // Each WGMMA must begin where a strip does.
    if (use.dot.getDeclaration().issuer == Issuer::Warpgroup && depth == 0 &&
        use.side == 1)
      span = std::gcd(span, layout::warpgroupColumns(
                                accumulator, mostWarpgroupColumns(use.dot)));
  }
  auto buffer = BufferType::holding(shape, getElementTypeOrSelf(tile));
  int64_t strip =
      std::gcd(buffer.getStrip(), span * buffer.getElementBits() / 8);
  return BufferType::get(buffer.getContext(), buffer.getShape(),
                         buffer.getElementType(), strip,
                         buffer.getSwizzled() && strip > 16);
}

void shareComputedOperands(gpu::GPUFuncOp kernel) {
  for (auto dot : collect<DotOp>(kernel)) {
    Issuer issuer = dot.getDeclaration().issuer;
    for (unsigned side : {0, 1}) {
      bool takesRegisters =
          issuer == Issuer::Warp || (issuer == Issuer::Warpgroup && side == 0);
      if (takesRegisters || !tile::isTile(dot->getOperand(side)))
        continue;
      auto [value, transposed] = stripTransposes(dot->getOperand(side));
      ImplicitLocOpBuilder b(dot.getLoc(), dot.getContext());
      b.setInsertionPointAfterValue(value);
      BufferUse use{dot, side, transposed};
      if (use.getDepthAxis() == 0 && !dot.getDeclaration().readsTransposed) {
        value = tile::TransposeOp::create(b, value, ArrayRef<int64_t>{1, 0});
        use.transposed = !transposed;
      }
      use.bind(
          ShareOp::create(b, chooseBuffer(value, use), value, IntegerAttr()));
    }
  }
}

} // namespace kiln::warp
