// Moves the last instructions of a loop's product past the next step's barrier.

#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Products.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_DEFERFRAGMENTS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Larger sums leave no room for two sets of fragments.
constexpr int64_t kMostSums = 128;

/// Whether `dot` is `mma.sync` on a stage that a barrier hands over, and its
/// sum goes straight round the loop.
bool canDefer(DotOp dot, scf::ForOp loop) {
  const target::ProductInstruction &instruction = dot.getDeclaration();
  auto wait = dot.getLhs().getDefiningOp<WaitOp>();
  if (!wait || dot.getRhs().getDefiningOp() != wait ||
      wait->getParentOp() != loop ||
      wait.getChannel().getDefiningOp<ChannelOp>().getBulk() ||
      instruction.issuer != target::Issuer::Warp ||
      instruction.trustedTerms > 0 ||
      std::cmp_less(dot.getDepth(), 2 * instruction.depth) ||
      layoutOf(dot).countRegisters() > kMostSums)
    return false;
  return goesStraightRound(dot, dot);
}

/// The type in which `last`, which spans one instruction of K, takes an
/// operand.
RankedTensorType fragmentType(DotOp last, unsigned side) {
  SmallVector<int64_t> shape(last.getType().getShape());
  shape[1 - side] = static_cast<int64_t>(last.getDepth());
  return RankedTensorType::get(
      shape,
      cast<BufferType>(last->getOperand(side).getType()).getElementType(),
      LayoutAttr::get(last.getContext(), last.getOperandLayout(side)));
}

/// Reads the part of an operand of `dot` that follows its depth.
Value readRest(ImplicitLocOpBuilder &b, DotOp dot, unsigned side,
               RankedTensorType type) {
  SmallVector<int64_t> origin(2);
  origin[1 - side] = static_cast<int64_t>(dot.getDepth());
  if (!dot.isTransposed(side))
    return ReadOp::create(b, type, dot->getOperand(side),
                          b.getDenseI64ArrayAttr(origin));
  auto stored = RankedTensorType::get(
      {type.getDimSize(1), type.getDimSize(0)}, type.getElementType(),
      LayoutAttr::get(
          b.getContext(),
          cast<LayoutAttr>(type.getEncoding()).getValue().permute({1, 0})));
  Value read = ReadOp::create(b, stored, dot->getOperand(side),
                              b.getDenseI64ArrayAttr({origin[1], origin[0]}));
  return tile::TransposeOp::create(b, type, read, ArrayRef<int64_t>{1, 0});
}

void defer(DotOp dot, scf::ForOp loop) {
  ImplicitLocOpBuilder b(dot.getLoc(), dot.getContext());
  unsigned sum = dot->use_begin()->getOperandNumber();
  b.setInsertionPointAfter(dot.getLhs().getDefiningOp());
  auto last = cast<DotOp>(b.clone(*dot));
  last.setDepth(dot.getDeclaration().depth);
  dot.setDepth(dot.getDepth() - last.getDepth());
  dot.getAddendMutable().assign(last);

  SmallVector<Value> zeros, fragments;
  for (unsigned side : {0, 1}) {
    RankedTensorType type = fragmentType(last, side);
    b.setInsertionPoint(loop);
    zeros.push_back(arith::ConstantOp::create(b, b.getZeroAttr(type)));
    b.setInsertionPointAfter(dot);
    fragments.push_back(readRest(b, dot, side, type));
  }
  IRRewriter rewriter(b);
  auto longer = cast<scf::ForOp>(**loop.replaceWithAdditionalYields(
      rewriter, zeros, /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument>) {
        return fragments;
      }));
  last->setOperands(0, 2, longer.getRegionIterArgs().take_back(2));
  last.setLhsTransposed(false);
  last.setRhsTransposed(false);

  b.setInsertionPointAfter(longer);
  auto closing = cast<DotOp>(b.clone(*last));
  longer.getResult(sum).replaceAllUsesWith(closing);
  closing->setOperands(0, 2, longer.getResults().take_back(2));
  closing.getAddendMutable().assign(longer.getResult(sum));
}

LogicalResult deferFragments(gpu::GPUFuncOp kernel,
                             const target::Architecture &) {
  // A general variant has no registers to spare.
  if (!kernel->hasAttr(kFallbackAttr))
    return success();
  for (auto dot : collect<DotOp>(kernel))
    if (auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
        loop && collect<DotOp>(loop).size() == 1 && canDefer(dot, loop))
      defer(dot, loop);
  return success();
}

struct DeferFragments : impl::DeferFragmentsBase<DeferFragments> {
  void runOnOperation() override {
    if (failed(
            forEachKernel(getOperation(), {kComputeWarpsAttr}, deferFragments)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
