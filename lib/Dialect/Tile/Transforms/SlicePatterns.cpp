// Takes a batched matmul apart, so that each of its matmuls is a plain one.

#include "SlicePatterns.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"

using namespace mlir;

namespace kiln::tile {

/// The same slice of another tile, whose axes are in the same places.
static Value sliceAlike(SliceOp slice, Value tile, PatternRewriter &rewriter) {
  uint64_t axis = slice.getAxis();
  return SliceOp::create(
      rewriter, slice.getLoc(), tile, axis,
      shapeOf(tile.getType())[axis] == 1 ? 0 : slice.getPosition());
}

/// `others` without `axis`, and with the later axes moved down.
static SmallVector<int64_t> dropAxis(ArrayRef<int64_t> others, int64_t axis) {
  SmallVector<int64_t> kept;
  for (int64_t other : others)
    if (other != axis)
      kept.push_back(other > axis ? other - 1 : other);
  return kept;
}

/// For the ops that treat each position of the axis by itself.
static LogicalResult sliceOperands(SliceOp slice, PatternRewriter &rewriter) {
  Operation *source = slice.getInput().getDefiningOp();
  uint64_t axis = slice.getAxis();
  if (!source)
    return failure();
  auto mask = dyn_cast<MaskOp>(source);
  bool isLast = std::cmp_equal(axis, slice.getType().getRank());
  // Arithmetic whose whole result is needed too would be done twice.
  bool computes = isLanewise(source) || (isa<ScaledOp>(source) && !isLast) ||
                  (mask && mask.getAxis() != axis);
  if (!isa<SplatOp, BroadcastOp>(source) &&
      !(computes && llvm::all_of(source->getUsers(), llvm::IsaPred<SliceOp>)))
    return failure();

  SmallVector<Value> operands(source->getOperands());
  for (Value &operand : operands)
    if (isTile(operand))
      operand = sliceAlike(slice, operand, rewriter);
  Operation *copy = rewriter.clone(*source);
  copy->setOperands(operands);
  copy->getResult(0).setType(slice.getType());
  if (mask && mask.getAxis() > axis)
    cast<MaskOp>(copy).setAxis(mask.getAxis() - 1);
  rewriter.replaceOp(slice, copy);
  return success();
}

static LogicalResult sliceBeforeTranspose(SliceOp slice,
                                          PatternRewriter &rewriter) {
  auto transpose = slice.getInput().getDefiningOp<TransposeOp>();
  if (!transpose)
    return failure();
  int64_t axis = transpose.getPermutation()[slice.getAxis()];
  Value part = SliceOp::create(rewriter, slice.getLoc(), transpose.getInput(),
                               axis, slice.getPosition());
  rewriter.replaceOpWithNewOp<TransposeOp>(
      slice, part, dropAxis(transpose.getPermutation(), axis));
  return success();
}

/// A position past the axis's length is then read too, which is harmless if
/// nothing writes the tensor.
static LogicalResult sliceInsideLoad(SliceOp slice, PatternRewriter &rewriter) {
  auto load = slice.getInput().getDefiningOp<LoadOp>();
  auto axis = static_cast<int64_t>(slice.getAxis());
  if (!load || !isMovable(load) || llvm::is_contained(load.getZeroed(), axis))
    return failure();
  auto access = cast<AccessOpInterface>(*load);
  for (int64_t d = 0; d < std::ssize(load.getKinds()); ++d) {
    if (access.getKind(d) != SubscriptKind::Range || access.getAxis(d) != axis)
      continue;
    ImplicitLocOpBuilder b(load.getLoc(), rewriter);
    b.setInsertionPointAfter(load);
    SmallVector<Value> subscripts(load.getSubscripts());
    subscripts[d] = b.createOrFold<arith::AddIOp>(
        subscripts[d], arith::ConstantIntOp::create(
                           b, static_cast<int64_t>(slice.getPosition()), 64));
    SmallVector<Value> lengths(load.getLengths());
    lengths.erase(lengths.begin() + axis);
    SmallVector<int8_t> kinds(load.getKinds());
    kinds[d] = static_cast<int8_t>(SubscriptKind::Point);
    rewriter.replaceOp(slice,
                       LoadOp::create(b, slice.getType(), load.getTensor(),
                                      subscripts, lengths, kinds,
                                      dropAxis(load.getZeroed(), axis)));
    return success();
  }
  return failure();
}

/// Whether `tile` is matmuls that nothing else uses, stacked on any axes.
static bool isStackOfMatmuls(Value tile) {
  auto stack = tile.getDefiningOp<StackOp>();
  return stack && stack->hasOneUse() &&
         llvm::all_of(stack.getInputs(), [](Value part) {
           return part.getDefiningOp<DotOp>() || isStackOfMatmuls(part);
         });
}

template <typename AddOp>
static LogicalResult addInsideStack(AddOp add, PatternRewriter &rewriter) {
  for (unsigned side : {1, 0}) {
    Value stacked = add->getOperand(side);
    if (!isStackOfMatmuls(stacked))
      continue;
    SmallVector<Value> sums;
    for (Value part : stacked.getDefiningOp()->getOperands()) {
      Value addend = SliceOp::create(rewriter, add.getLoc(),
                                     add->getOperand(1 - side), 0, sums.size());
      sums.push_back(AddOp::create(rewriter, add.getLoc(), addend, part));
    }
    rewriter.replaceOpWithNewOp<StackOp>(add, add.getType(), sums);
    rewriter.eraseOp(stacked.getDefiningOp());
    return success();
  }
  return failure();
}

void addSlicePatterns(RewritePatternSet &patterns) {
  patterns.add(sliceOperands);
  patterns.add(sliceBeforeTranspose);
  patterns.add(sliceInsideLoad);
  patterns.add(addInsideStack<arith::AddFOp>);
  patterns.add(addInsideStack<arith::AddIOp>);
}

} // namespace kiln::tile
