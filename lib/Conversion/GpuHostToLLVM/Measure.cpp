// Computes the dimensions of an entry's tensors from its sizes alone, noticing
// overflow. The checks of a call and the workspace function both rest on this.

#include "Lowering.h"

#include "kiln/Dialect/Tile/Transforms/Recompute.h"
#include "kiln/Runtime/Abi.h"

using namespace mlir;

namespace kiln::host {
namespace {

/// Emits one dimension.
class DimensionBuilder {
public:
  DimensionBuilder(OpBuilder &builder, Location location, ValueRange sizeValues)
      : builder(builder), location(location), sizeValues(sizeValues) {}

  Value evaluate(AffineExpr formula);
  /// Notices the overflow of an op that has been emitted already.
  void watch(Operation *step);
  /// The dimension, or the mark of overflow if any step had one.
  Value finish(Value dimension);

private:
  Value constant(int64_t value) {
    return arith::ConstantIntOp::create(builder, location, value, 64);
  }
  template <typename Intrinsic>
  Value checked(Value lhs, Value rhs);
  Value divide(AffineExprKind kind, Value lhs, Value rhs);

  OpBuilder &builder;
  Location location;
  ValueRange sizeValues;
  SmallVector<Value> overflows;
};

} // namespace

template <typename Intrinsic>
Value DimensionBuilder::checked(Value lhs, Value rhs) {
  auto type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(), {lhs.getType(), builder.getI1Type()});
  Value pair = Intrinsic::create(builder, location, type, lhs, rhs);
  auto part = [&](int64_t index) -> Value {
    return LLVM::ExtractValueOp::create(builder, location, pair, index);
  };
  overflows.push_back(part(1));
  return part(0);
}

/// As in the language, a division by zero gives 0.
Value DimensionBuilder::divide(AffineExprKind kind, Value lhs, Value rhs) {
  auto equals = [&](Value value, int64_t other) -> Value {
    return arith::CmpIOp::create(builder, location, arith::CmpIPredicate::eq,
                                 value, constant(other));
  };
  // The one quotient that overflows would also trap.
  overflows.push_back(equals(lhs, INT64_MIN));
  Value byZero = equals(rhs, 0);
  Value avoid =
      arith::OrIOp::create(builder, location, byZero, overflows.back());
  Value divisor =
      arith::SelectOp::create(builder, location, avoid, constant(1), rhs);
  Value result;
  if (kind == AffineExprKind::CeilDiv)
    result = arith::CeilDivSIOp::create(builder, location, lhs, divisor);
  else
    result = arith::FloorDivSIOp::create(builder, location, lhs, divisor);
  if (kind == AffineExprKind::Mod)
    result = arith::SubIOp::create(
        builder, location, lhs,
        arith::MulIOp::create(builder, location, result, divisor));
  return arith::SelectOp::create(builder, location, byZero, rhs, result);
}

Value DimensionBuilder::evaluate(AffineExpr formula) {
  if (auto number = dyn_cast<AffineConstantExpr>(formula))
    return constant(number.getValue());
  if (auto size = dyn_cast<AffineSymbolExpr>(formula))
    return sizeValues[size.getPosition()];
  Value lhs = evaluate(cast<AffineBinaryOpExpr>(formula).getLHS());
  Value rhs = evaluate(cast<AffineBinaryOpExpr>(formula).getRHS());
  if (formula.getKind() == AffineExprKind::Add)
    return checked<LLVM::SAddWithOverflowOp>(lhs, rhs);
  if (formula.getKind() == AffineExprKind::Mul)
    return checked<LLVM::SMulWithOverflowOp>(lhs, rhs);
  return divide(formula.getKind(), lhs, rhs);
}

void DimensionBuilder::watch(Operation *step) {
  if (isa<arith::AddIOp>(step))
    checked<LLVM::SAddWithOverflowOp>(step->getOperand(0), step->getOperand(1));
  if (isa<arith::SubIOp>(step))
    checked<LLVM::SSubWithOverflowOp>(step->getOperand(0), step->getOperand(1));
  if (isa<arith::MulIOp>(step))
    checked<LLVM::SMulWithOverflowOp>(step->getOperand(0), step->getOperand(1));
}

Value DimensionBuilder::finish(Value dimension) {
  for (Value overflow : overflows)
    dimension = arith::SelectOp::create(builder, location, overflow,
                                        constant(KILN_OVERFLOWED), dimension);
  return dimension;
}

LogicalResult emitMeasure(RuntimeSymbols &symbols, func::FuncOp entry,
                          ArrayRef<tile::ScratchOp> scratch, OpBuilder &builder,
                          Value values) {
  Location location = entry.getLoc();
  RuntimeBuilder runtime(symbols, builder, location);
  SmallVector<Value> sizeValues;
  IRMapping sizes;
  for (BlockArgument size : tile::sizesOf(entry)) {
    sizeValues.push_back(
        runtime.load(size.getType(), values, size.getArgNumber()));
    sizes.map(size, sizeValues.back());
  }
  auto store = [&](size_t tensor, size_t dimension, Value extent) {
    Value record = runtime.load(runtime.pointerType(), values, tensor);
    LLVM::StoreOp::create(builder, location, extent,
                          runtime.wordAt(record, 1 + dimension));
  };

  for (auto [tensor, type] : llvm::enumerate(entry.getArgumentTypes())) {
    if (!isa<tile::TensorType>(type))
      continue;
    for (auto [index, formula] :
         llvm::enumerate(shapeMapOf(entry, tensor).getResults())) {
      DimensionBuilder dimension(builder, location, sizeValues);
      store(tensor, index, dimension.finish(dimension.evaluate(formula)));
    }
  }
  size_t tensor = entry.getNumArguments();
  for (tile::ScratchOp op : scratch) {
    auto finish = [&](Value extent, ArrayRef<Operation *> steps) {
      DimensionBuilder dimension(builder, op.getLoc(), sizeValues);
      for (Operation *step : steps)
        dimension.watch(step);
      return dimension.finish(extent);
    };
    for (OpOperand &dimension : op.getDimensionsMutable()) {
      // Scratch in a branch that the sizes rule out takes no room.
      Value extent = tile::recompute(builder, dimension, sizes,
                                     builder.getI64IntegerAttr(0), finish);
      if (!extent)
        return op.emitError("the dimensions of scratch must follow from the "
                            "sizes alone, not from scalars or loop variables");
      store(tensor, dimension.getOperandNumber(), extent);
    }
    ++tensor;
  }
  return success();
}

} // namespace kiln::host
