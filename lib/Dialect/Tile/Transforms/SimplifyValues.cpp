// Computes on the smallest shape, and adds inside products.

#include "SlicePatterns.h"
#include "kiln/Dialect/Tile/Transforms/Passes.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace kiln::tile {

#define GEN_PASS_DEF_SIMPLIFYVALUES
#include "kiln/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Does a lanewise op before the splats and broadcasts that feed it.
struct ShrinkLanewise : OpTraitRewritePattern<OpTrait::Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!isLanewise(op) || !isTile(op->getResult(0)))
      return failure();
    std::optional<ArrayRef<int64_t>> small;
    for (Value operand : op->getOperands()) {
      if (!isTile(operand) || operand.getDefiningOp<SplatOp>())
        continue;
      auto broadcast = operand.getDefiningOp<BroadcastOp>();
      if (!broadcast ||
          (small && *small != broadcast.getInput().getType().getShape()))
        return failure();
      small = broadcast.getInput().getType().getShape();
    }

    auto shrink = [&](Value value) -> Type {
      Type element = getElementTypeOrSelf(value);
      return small ? RankedTensorType::get(*small, element) : element;
    };
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      Value source =
          isTile(operand) ? operand.getDefiningOp()->getOperand(0) : operand;
      if (small && !isTile(source))
        source =
            SplatOp::create(rewriter, op->getLoc(), shrink(source), source);
      operands.push_back(source);
    }
    Operation *shrunk = rewriter.clone(*op);
    shrunk->setOperands(operands);
    Value result = shrunk->getResult(0);
    Type whole = result.getType();
    result.setType(shrink(result));
    if (small)
      rewriter.replaceOpWithNewOp<BroadcastOp>(op, whole, result);
    else
      rewriter.replaceOpWithNewOp<SplatOp>(op, whole, result);
    return success();
  }
};

template <typename ShapeOp>
LogicalResult reshapeSplat(ShapeOp op, PatternRewriter &rewriter) {
  auto splat = op.getInput().template getDefiningOp<SplatOp>();
  if (!splat)
    return failure();
  rewriter.replaceOpWithNewOp<SplatOp>(op, op.getType(), splat.getInput());
  return success();
}

/// Upstream's folds make dense constants; everything else here expects splats.
LogicalResult splatConstant(arith::ConstantOp op, PatternRewriter &rewriter) {
  auto dense = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!dense)
    return failure();
  Value scalar = arith::ConstantOp::create(
      rewriter, op.getLoc(), cast<TypedAttr>(dense.getSplatValue<Attribute>()));
  rewriter.replaceOpWithNewOp<SplatOp>(op, op.getType(), scalar);
  return success();
}

template <typename AddOp>
LogicalResult addInsideMatmul(AddOp add, PatternRewriter &rewriter) {
  for (unsigned side : {1, 0}) {
    auto dot = add->getOperand(side).template getDefiningOp<DotOp>();
    if (!dot || !dot->hasOneUse() || !isZero(dot.getAddend()) ||
        dot->getBlock() != add->getBlock())
      continue;
    rewriter.moveOpBefore(dot, add);
    rewriter.modifyOpInPlace(
        dot, [&] { dot.getAddendMutable().assign(add->getOperand(1 - side)); });
    rewriter.replaceOp(add, dot);
    return success();
  }
  return failure();
}

struct SimplifyValues : impl::SimplifyValuesBase<SimplifyValues> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<ShrinkLanewise>(&getContext());
    patterns.add(reshapeSplat<BroadcastOp>);
    patterns.add(reshapeSplat<ReshapeOp>);
    patterns.add(reshapeSplat<TransposeOp>);
    patterns.add(splatConstant);
    patterns.add(addInsideMatmul<arith::AddFOp>);
    patterns.add(addInsideMatmul<arith::AddIOp>);
    addSlicePatterns(patterns);
    if (failed(applyPatternsGreedily(
            getOperation(), std::move(patterns),
            GreedyRewriteConfig().setUseTopDownTraversal())))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::tile
