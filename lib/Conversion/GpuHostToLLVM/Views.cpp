// Turns the views of host code into arithmetic on addresses and strides.

#include "Lowering.h"

#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Dialect/Tile/Transforms/Addressing.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;

namespace kiln::host {

using tile::Addressing;
using tile::Scalar;

static Addressing addressRoot(OpBuilder &builder, Location location,
                              Value root) {
  auto parts = UnpackOp::create(builder, location, root);
  Addressing whole;
  for (Value dimension : parts.getDimensions())
    whole.dimensions.push_back(dimension);
  for (Value stride : parts.getStrides())
    whole.strides.push_back(stride);
  whole.strides.push_back(1);
  return whole;
}

static void expandUnpack(UnpackOp op, const Addressing &view) {
  OpBuilder builder(op);
  Location location = op.getLoc();
  tile::ScalarBuilder b(builder, location);
  int64_t bits = op.getTensor().getType().getStorageBits();
  Value bytes = b.materialize(bits == 4 ? b.divide(view.offset, 2)
                                        : b.multiply(view.offset, bits / 8));
  Value base = UnpackOp::create(builder, location, tile::rootOf(op.getTensor()))
                   .getAddress();
  SmallVector<Value> parts = {LLVM::GEPOp::create(
      builder, location, base.getType(), builder.getI8Type(), base, bytes)};
  for (Scalar dimension : view.dimensions)
    parts.push_back(b.materialize(dimension));
  for (Scalar stride : llvm::drop_end(view.strides))
    parts.push_back(b.materialize(stride));
  op->replaceAllUsesWith(parts);
  op.erase();
}

LogicalResult expandViews(func::FuncOp entry) {
  llvm::MapVector<Value, Addressing> views;
  entry.walk([&](Operation *op) {
    if (!tile::makesView(op))
      return;
    OpBuilder builder(op);
    tile::ScalarBuilder b(builder, op->getLoc());
    Value source = op->getOperand(0);
    Addressing view = tile::addressView(
        b, op,
        views.contains(source) ? views[source]
                               : addressRoot(builder, op->getLoc(), source),
        [](Value operand) { return operand; });
    if (!view.isPossible.is(1) && !op->hasAttr(tile::kUncheckedAttr))
      cf::AssertOp::create(builder, op->getLoc(),
                           b.materialize(view.isPossible, 1),
                           cast<tile::TensorReshapeOp>(op).describeRefusal())
          ->setAttr(kOnStridesAttr, builder.getUnitAttr());
    views[op->getResult(0)] = std::move(view);
  });
  for (auto &[tensor, view] : llvm::reverse(views)) {
    for (Operation *user : llvm::make_early_inc_range(tensor.getUsers())) {
      if (!isa<UnpackOp>(user))
        return user->emitOpError("cannot pass on a view; pass on its offsets, "
                                 "and make the view where it is used");
      expandUnpack(cast<UnpackOp>(user), view);
    }
    tensor.getDefiningOp()->erase();
  }
  return success();
}

} // namespace kiln::host
