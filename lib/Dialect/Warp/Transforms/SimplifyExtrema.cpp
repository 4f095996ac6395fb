// Cheaper forms of maxima and minima, and of the search for their positions.

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Tile/Transforms/RadixSelect.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SIMPLIFYEXTREMA
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// The tile of `f16` or `bf16` that is widened only to give `tile`, or null.
Value findNarrow(Value tile) {
  auto convert = tile.getDefiningOp<tile::ConvertOp>();
  if (!convert || !tile.hasOneUse() || !tile::isTile(tile) ||
      !getElementTypeOrSelf(tile).isF32())
    return {};
  Type element = getElementTypeOrSelf(convert.getInput());
  return element.isF16() || element.isBF16() ? convert.getInput() : Value();
}

/// `tile` as a tile of `type`, or null unless that is exact and costs nothing.
Value narrowTo(Type type, Value tile, OpBuilder &b) {
  if (Value narrow = findNarrow(tile))
    return narrow.getType() == type ? narrow : Value();
  auto splat = tile.getDefiningOp<tile::SplatOp>();
  APFloat number(0.0F);
  if (!splat || !matchPattern(splat.getInput(), m_ConstantFloat(&number)))
    return {};
  auto element = cast<FloatType>(getElementTypeOrSelf(type));
  bool isRounded = false;
  number.convert(element.getFloatSemantics(), APFloat::rmTowardZero,
                 &isRounded);
  if (isRounded)
    return {};
  return tile::SplatOp::create(
      b, tile.getLoc(), type,
      arith::ConstantFloatOp::create(b, tile.getLoc(), element, number));
}

template <typename Extremum>
LogicalResult narrow(Extremum op, PatternRewriter &rewriter) {
  for (unsigned side : {0, 1}) {
    Value first = findNarrow(op->getOperand(side));
    Value second =
        first ? narrowTo(first.getType(), op->getOperand(1 - side), rewriter)
              : Value();
    if (!second)
      continue;
    rewriter.replaceOpWithNewOp<tile::ConvertOp>(
        op, op.getType(),
        rewriter.createOrFold<Extremum>(op.getLoc(), first, second));
    return success();
  }
  return failure();
}

LogicalResult foldRoundTrip(tile::ConvertOp op, PatternRewriter &rewriter) {
  Value narrow = findNarrow(op.getInput());
  if (!narrow || narrow.getType() != op.getType())
    return failure();
  rewriter.replaceOp(op, narrow);
  return success();
}

/// The comparison that gives `condition`, if it has this predicate.
arith::CmpFOp findComparison(Value condition, arith::CmpFPredicate predicate) {
  auto comparison = condition.getDefiningOp<arith::CmpFOp>();
  return comparison && comparison.getPredicate() == predicate ? comparison
                                                              : nullptr;
}

/// `x == x ? (c ? a : b) : a` is `c || x != x ? a : b`.
LogicalResult mergeNanTest(arith::SelectOp op, PatternRewriter &rewriter) {
  using enum arith::CmpFPredicate;
  arith::CmpFOp isNumber = findComparison(op.getCondition(), OEQ);
  auto inner = op.getTrueValue().getDefiningOp<arith::SelectOp>();
  if (!isNumber || isNumber.getLhs() != isNumber.getRhs() || !inner ||
      inner.getTrueValue() != op.getFalseValue() ||
      inner.getCondition().getType() != isNumber.getType())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value isNan =
      arith::CmpFOp::create(b, UNE, isNumber.getLhs(), isNumber.getLhs());
  rewriter.replaceOpWithNewOp<arith::SelectOp>(
      op, arith::OrIOp::create(b, inner.getCondition(), isNan),
      inner.getTrueValue(), inner.getFalseValue());
  return success();
}

/// What `reduce` combines, and the length at which a mask cuts it off, if any.
std::pair<Value, Value> findUnmasked(tile::ReduceOp reduce) {
  auto mask = reduce.getInput().getDefiningOp<tile::MaskOp>();
  if (mask && mask.getAxis() == reduce.getAxis())
    return {mask.getInput(), mask.getLength()};
  return {reduce.getInput(), Value()};
}

/// The reduction whose result `tile` repeats along the reduced axis, or null.
tile::ReduceOp findRepeated(Value tile) {
  if (auto splat = tile.getDefiningOp<tile::SplatOp>())
    return splat.getInput().getDefiningOp<tile::ReduceOp>();
  auto broadcast = tile.getDefiningOp<tile::BroadcastOp>();
  auto line = broadcast ? broadcast.getInput().getDefiningOp<tile::ReshapeOp>()
                        : nullptr;
  auto reduce =
      line ? line.getInput().getDefiningOp<tile::ReduceOp>() : nullptr;
  if (!reduce)
    return {};
  SmallVector<int64_t> shape(reduce.getInput().getType().getShape());
  shape[reduce.getAxis()] = 1;
  return llvm::equal(shape, line.getType().getShape()) ? reduce : nullptr;
}

/// The bound that only the lanes which hold `least` fail to reach: the next
/// float up, or minus infinity if `least` is NaN, since a NaN reaches nothing.
/// Nor does any lane reach the NaN that follows infinity.
Value buildBound(ImplicitLocOpBuilder &b, Value least) {
  auto number = [&](TypedAttr value) -> Value {
    Value scalar = arith::ConstantOp::create(b, value);
    auto type = dyn_cast<RankedTensorType>(least.getType());
    return type ? tile::SplatOp::create(b, type.clone(value.getType()), scalar)
                : scalar;
  };
  Value zero = number(b.getF32FloatAttr(0)),
        one = number(b.getI32IntegerAttr(1));
  auto bitsOf = [&](Value value) {
    return arith::BitcastOp::create(b, one.getType(), value);
  };
  Value bits = arith::SelectOp::create(
      b, arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, least, zero),
      arith::SubIOp::create(b, bitsOf(least), one),
      arith::AddIOp::create(b, bitsOf(math::AbsFOp::create(b, least)), one));
  return arith::SelectOp::create(
      b, arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, least, least),
      number(b.getF32FloatAttr(-std::numeric_limits<float>::infinity())),
      arith::BitcastOp::create(b, least.getType(), bits));
}

/// `argmin` and the like reduce over the lanes where `x == x.min() || x != x`.
/// One comparison with a bound for the whole row finds the same lanes.
LogicalResult compareOnce(tile::ReduceOp search, PatternRewriter &rewriter) {
  using enum arith::CmpFPredicate;
  auto [candidates, length] = findUnmasked(search);
  auto select = candidates.getDefiningOp<arith::SelectOp>();
  auto either =
      select ? select.getCondition().getDefiningOp<arith::OrIOp>() : nullptr;
  if (!either || !select->hasOneUse() || !search.getInput().hasOneUse())
    return failure();
  arith::CmpFOp isEqual = findComparison(either.getLhs(), OEQ),
                isNan = findComparison(either.getRhs(), UNE);
  tile::ReduceOp extremum = isEqual ? findRepeated(isEqual.getRhs()) : nullptr;
  if (!isNan || !extremum || extremum.getAxis() != search.getAxis())
    return failure();
  Value x = isEqual.getLhs();
  bool isMax = extremum.getCombiner() == tile::Combiner::Max;
  if (isNan.getLhs() != x || isNan.getRhs() != x ||
      !getElementTypeOrSelf(x).isF32() ||
      findUnmasked(extremum) != std::pair(x, length) ||
      (!isMax && extremum.getCombiner() != tile::Combiner::Min))
    return failure();
  // A mask with any other fill would take part in the extremum.
  if (length &&
      !matchPattern(extremum.getInput().getDefiningOp<tile::MaskOp>().getFill(),
                    isMax ? m_NegInfFloat() : m_PosInfFloat()))
    return failure();

  Operation *repeat = isEqual.getRhs().getDefiningOp();
  ImplicitLocOpBuilder b(select.getLoc(), select);
  auto mirror = [&](Value value) -> Value {
    return isMax ? arith::NegFOp::create(b, value) : value;
  };
  IRMapping mapping;
  mapping.map(repeat->getOperand(0),
              mirror(buildBound(b, mirror(repeat->getOperand(0)))));
  Value found = arith::CmpFOp::create(b, isMax ? UGT : ULT, x,
                                      b.clone(*repeat, mapping)->getResult(0));
  rewriter.modifyOpInPlace(select,
                           [&] { select.getConditionMutable().assign(found); });
  return success();
}

LogicalResult simplifyExtrema(gpu::GPUFuncOp kernel,
                              const target::Architecture &) {
  RewritePatternSet patterns(kernel.getContext());
  // A general variant loads its elements one by one, and would have to pair
  // them.
  if (kernel->hasAttr(kFallbackAttr)) {
    patterns.add(narrow<arith::MaximumFOp>);
    patterns.add(narrow<arith::MinimumFOp>);
    patterns.add(foldRoundTrip);
  }
  patterns.add(mergeNanTest);
  patterns.add(compareOnce);
  patterns.add(tile::selectBeforeSorting);
  return applyPatternsGreedily(kernel, std::move(patterns));
}

struct SimplifyExtrema : impl::SimplifyExtremaBase<SimplifyExtrema> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::Outlined, Phase::Outlined},
                             simplifyExtrema)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
