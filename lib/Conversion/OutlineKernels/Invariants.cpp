// Hoists values out of a fused block, and lifts the views that change in it.

#include "Invariants.h"

#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Dialect/Tile/Transforms/Sums.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kiln {

Value hostTensorOf(const OutlinedKernel &kernel, tile::ViewOp view) {
  unsigned number = cast<BlockArgument>(view.getAddress()).getArgNumber();
  return kernel.operands[number].getDefiningOp<host::UnpackOp>().getTensor();
}

bool Invariants::isBefore(Value value) const {
  Operation *owner = value.getDefiningOp();
  Operation *top = block.first->getBlock()->findAncestorOpInBlock(
      owner ? *owner : *value.getParentBlock()->getParentOp());
  return !top || top->isBeforeInBlock(block.first);
}

bool Invariants::hasInvariantShape(Value tensor) {
  Value source = tile::sourceOf(tensor);
  return contains(tensor) ||
         (source && hasInvariantShape(source) &&
          llvm::all_of(tile::dimensionsOf(tensor),
                       [&](Value dimension) { return contains(dimension); }));
}

/// An invariant that `within` is computed from, and that always equals `value`.
/// So the length of `x[i * N : (i + 1) * N]` is `N`.
Value Invariants::findEqual(Value value, Value within, int depth) {
  Operation *op = within.getDefiningOp();
  if (depth == 0 ||
      !isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return {};
  for (Value operand : op->getOperands()) {
    if (contains(operand) && tile::constantDifference(value, operand) == 0)
      return operand;
    if (Value deeper = findEqual(value, operand, depth - 1))
      return deeper;
  }
  return {};
}

bool Invariants::contains(Value value) {
  if (isBefore(value))
    return true;
  if (auto known = isInvariant.find(value); known != isInvariant.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  bool result = op && op->getNumRegions() == 0 &&
                (isMemoryEffectFree(op) || isa<tile::ScratchOp>(op)) &&
                llvm::all_of(op->getOperands(),
                             [&](Value operand) { return contains(operand); });
  constexpr int kSearchDepth = 4;
  if (!result && isa_and_present<arith::SubIOp>(op)) {
    Value equal = findEqual(value, value, kSearchDepth);
    equals[value] = equal;
    result = equal != nullptr;
  }
  return isInvariant[value] = result;
}

Value Invariants::hoist(Value value) {
  if (auto parts = value.getDefiningOp<host::UnpackOp>())
    return unpack(parts.getTensor())
        ->getResult(cast<OpResult>(value).getResultNumber());
  if (isBefore(value))
    return value;
  if (Value known = hoisted.lookup(value))
    return known;
  if (Value equal = equals.lookup(value))
    return hoist(equal);
  Operation *op = value.getDefiningOp();
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return hoist(operand); });
  // Scratch has one place in the workspace wherever it stands, and the single
  // launches must find their tensors there too.
  Operation *copy = isa<tile::ScratchOp>(op) ? op : builder.clone(*op);
  copy->moveBefore(block.first);
  copy->setOperands(operands);
  if (isa<tile::TensorReshapeOp>(copy))
    copy->setAttr(tile::kUncheckedAttr, builder.getUnitAttr());
  return hoisted[value] =
             copy->getResult(cast<OpResult>(value).getResultNumber());
}

Value Invariants::enclosingTensor(Value tensor) {
  while (!contains(tensor) && tile::sourceOf(tensor))
    tensor = tile::sourceOf(tensor);
  return tensor;
}

Value Invariants::firstOf(Value tensor) {
  if (contains(tensor))
    return hoist(tensor);
  if (Value known = firsts.lookup(tensor))
    return known;
  Operation *op = tensor.getDefiningOp();
  SmallVector<Value> operands = {firstOf(op->getOperand(0))};
  for (Value operand : op->getOperands().drop_front())
    operands.push_back(contains(operand) ? hoist(operand)
                                         : arith::ConstantIntOp::create(
                                               builder, op->getLoc(), 0, 64));
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  if (isa<tile::TensorReshapeOp>(copy))
    copy->setAttr(tile::kUncheckedAttr, builder.getUnitAttr());
  return firsts[tensor] = copy->getResult(0);
}

host::UnpackOp Invariants::unpack(Value tensor) {
  Value first = firstOf(tensor);
  host::UnpackOp &parts = unpacked[first];
  if (!parts)
    parts = host::UnpackOp::create(builder, tensor.getLoc(), first);
  return parts;
}

static void prependPoint(Operation *access, Value point) {
  TypeSwitch<Operation *>(access)
      .Case<tile::LoadOp, tile::StoreOp, tile::AtomicOp, tile::ExchangeOp>(
          [&](auto op) {
            SmallVector<Value> subscripts = {point};
            llvm::append_range(subscripts, op.getSubscripts());
            SmallVector<int8_t> kinds = {
                llvm::to_underlying(tile::SubscriptKind::Point)};
            llvm::append_range(kinds, op.getKinds());
            op.getSubscriptsMutable().assign(subscripts);
            op.setKinds(kinds);
          });
}

void Invariants::liftView(OutlinedKernel &kernel, tile::ViewOp view,
                          Value tensor) {
  auto pass = [&](Value operand) -> Value {
    kernel.operands.push_back(operand);
    return kernel.function->front().addArgument(operand.getType(),
                                                view.getLoc());
  };
  auto prepend = [](MutableOperandRange range, Value value) {
    SmallVector<Value> all = {value};
    llvm::append_range(all, range.getAsOperandRange());
    range.assign(all);
  };
  ImplicitLocOpBuilder b(view.getLoc(), view);
  for (; !contains(tensor); tensor = tile::sourceOf(tensor)) {
    auto slice = tensor.getDefiningOp<tile::TensorSliceOp>();
    if (!slice)
      continue;
    for (size_t d : llvm::reverse(llvm::seq(slice.getOffsets().size()))) {
      Value offset = slice.getOffsets()[d];
      if (contains(offset))
        continue;
      host::UnpackOp source = unpack(slice.getSource());
      Value point = pass(offset), stride;
      if (d < source.getStrides().size()) {
        stride = pass(source.getStrides()[d]);
      } else {
        // Along the rows, a step is as many elements as keep them aligned.
        int64_t vector = layout::kVectorBits / view.getType().getStorageBits();
        int64_t step = std::min(warp::divisorOf(offset), vector);
        stride = arith::ConstantIntOp::create(b, step, 64);
        point = arith::DivUIOp::create(b, point, stride);
        if (step < vector)
          view->setAttr(tile::kUnalignedAttr, b.getUnitAttr());
      }
      prepend(view.getDimensionsMutable(), pass(source.getDimensions()[d]));
      prepend(view.getStridesMutable(), stride);
      SmallVector<int64_t> shape = {ShapedType::kDynamic};
      llvm::append_range(shape, view.getType().getShape());
      view.getResult().setType(
          b.getType<tile::TensorType>(shape, view.getType().getElementType()));
      for (Operation *access : llvm::to_vector(view->getUsers()))
        prependPoint(access, point);
    }
  }
}

Value Invariants::liftViews(OutlinedKernel &kernel) {
  gpu::GPUFuncOp function = *kernel.function;
  for (auto view : function.getOps<tile::ViewOp>()) {
    Value tensor = hostTensorOf(kernel, view);
    if (!hasInvariantShape(tensor))
      return tensor;
    liftView(kernel, view, tensor);
  }
  for (Value &operand : kernel.operands)
    if (operand.getDefiningOp<host::UnpackOp>())
      operand = hoist(operand);
  function.setFunctionType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
  return {};
}

} // namespace kiln
