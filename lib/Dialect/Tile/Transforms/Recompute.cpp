// Computes a scalar of host code ahead of its entry's body.

#include "kiln/Dialect/Tile/Transforms/Recompute.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace kiln::tile {
namespace {

/// The ops that a value is computed by.
class Recipe {
public:
  explicit Recipe(Value value) : values(llvm::from_range, ValueRange(value)) {
    for (size_t next = 0; next < values.size(); ++next)
      if (!trace(values[next]))
        inputs.push_back(values[next]);
  }

  ArrayRef<Value> getInputs() const { return inputs; }
  bool followsFrom(const IRMapping &given) const {
    return llvm::all_of(inputs,
                        [&](Value input) { return given.contains(input); });
  }
  bool mayNotEnd() const {
    return llvm::any_of(ops, llvm::IsaPred<scf::WhileOp>);
  }
  Value emit(OpBuilder &builder, IRMapping copies, Finish finish = {}) const;

private:
  bool trace(Value value);
  bool enter(Operation *op);
  void traceVariable(scf::ForOp loop, unsigned index);
  Operation *copy(OpBuilder &builder, Operation &op, IRMapping &copies) const;

  /// The value in question, then all that it needs.
  SetVector<Value> values;
  SmallVector<Value> inputs;
  DenseSet<Operation *> ops;
};

/// The entry goes on only if `condition` is `wanted`.
struct Guard {
  Recipe condition;
  bool wanted;
};

} // namespace

/// Takes in a branch or a loop, with what steers it.
bool Recipe::enter(Operation *op) {
  if (!isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
    return false;
  if (!ops.insert(op).second)
    return true;
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    values.insert(loop.getConditionOp().getCondition());
  else
    values.insert_range(
        op->getOperands().take_front(isa<scf::ForOp>(op) ? 3 : 1));
  // Only a scalar can be left out, since a zero takes its place.
  for (Value carried : llvm::concat<Value>(ValueRange(op->getOperands()),
                                           ValueRange(op->getResults())))
    if (!carried.getType().isIntOrIndexOrFloat())
      values.insert(carried);
  return true;
}

void Recipe::traceVariable(scf::ForOp loop, unsigned index) {
  values.insert(loop.getInitArgs()[index]);
  values.insert(loop.getYieldedValues()[index]);
}

/// Adds what `value` needs directly; false if it is an input.
bool Recipe::trace(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *owner = argument.getOwner()->getParentOp();
    unsigned index = argument.getArgNumber();
    if (!ops.contains(owner))
      return false;
    if (auto loop = dyn_cast<scf::WhileOp>(owner)) {
      if (argument.getOwner() == loop.getAfterBody())
        values.insert(loop.getConditionOp().getArgs()[index]);
      else
        values.insert_range(ArrayRef<Value>(
            {loop.getInits()[index], loop.getYieldedValues()[index]}));
    } else if (index > 0) {
      traceVariable(cast<scf::ForOp>(owner), index - 1);
    }
    return true;
  }

  Operation *op = value.getDefiningOp();
  if (op->getNumRegions() == 0) {
    if (!isMemoryEffectFree(op) ||
        (op->getNumOperands() == 0 && !op->hasTrait<OpTrait::ConstantLike>()))
      return false;
    ops.insert(op);
    values.insert_range(op->getOperands());
    return true;
  }
  if (!enter(op))
    return false;
  unsigned index = cast<OpResult>(value).getResultNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    traceVariable(loop, index);
  else if (auto loop = dyn_cast<scf::WhileOp>(op))
    values.insert(loop.getConditionOp().getArgs()[index]);
  else
    for (Region &side : op->getRegions())
      values.insert(side.front().getTerminator()->getOperand(index));
  return true;
}

/// Copies `op` with only the recipe's part of its regions.
Operation *Recipe::copy(OpBuilder &builder, Operation &op,
                        IRMapping &copies) const {
  SmallVector<Value> operands;
  for (Value operand : op.getOperands())
    operands.push_back(
        values.contains(operand)
            ? copies.lookup(operand)
            : arith::ConstantOp::create(builder, op.getLoc(),
                                        builder.getZeroAttr(operand.getType()))
                  .getResult());
  Operation *made = builder.cloneWithoutRegions(op, copies);
  made->setOperands(operands);
  for (auto [from, to] : llvm::zip(op.getRegions(), made->getRegions())) {
    OpBuilder inside = OpBuilder::atBlockEnd(&to.emplaceBlock());
    for (Value argument : from.getArguments())
      copies.map(argument,
                 to.addArgument(argument.getType(), argument.getLoc()));
    for (Operation &inner : from.front())
      if (ops.contains(&inner) || inner.hasTrait<OpTrait::IsTerminator>())
        copy(inside, inner, copies);
  }
  return made;
}

Value Recipe::emit(OpBuilder &builder, IRMapping copies, Finish finish) const {
  SmallVector<Operation *> originals, steps;
  Value value = values.front();
  value.getParentRegion()
      ->getParentOfType<FunctionOpInterface>()
      .walk<WalkOrder::PreOrder>([&](Operation *op) {
        if (!ops.contains(op))
          return WalkResult::advance();
        originals.push_back(op);
        return WalkResult::skip();
      });
  for (Operation *op : originals)
    steps.push_back(copy(builder, *op, copies));
  Value result = copies.lookup(value);
  return finish ? finish(result, steps) : result;
}

/// The branches around `op` that follow from `given`, innermost first. Earlier
/// asserts count only where they may keep a loop from running for ever.
static std::vector<Guard> guardsOf(Operation *op, const IRMapping &given,
                                   bool mayNotEnd) {
  std::vector<Guard> guards;
  auto add = [&](Value condition, bool wanted) {
    if (Recipe recipe(condition); recipe.followsFrom(given)) {
      mayNotEnd |= recipe.mayNotEnd();
      guards.push_back({std::move(recipe), wanted});
    }
  };
  for (; !isa<FunctionOpInterface>(op); op = op->getParentOp()) {
    for (Operation *earlier = op->getPrevNode(); mayNotEnd && earlier;
         earlier = earlier->getPrevNode())
      if (auto check = dyn_cast<cf::AssertOp>(earlier))
        add(check.getArg(), true);
    if (auto branch = dyn_cast<scf::IfOp>(op->getParentOp()))
      add(branch.getCondition(), op->getBlock() == branch.thenBlock());
  }
  return guards;
}

SmallVector<Value> inputsOf(Value value) {
  return SmallVector<Value>(Recipe(value).getInputs());
}

Value recompute(OpBuilder &builder, OpOperand &use, const IRMapping &given,
                TypedAttr unreached, Finish finish) {
  Recipe recipe(use.get());
  if (!recipe.followsFrom(given))
    return {};
  Location location = use.getOwner()->getLoc();
  OpBuilder::InsertionGuard restore(builder);
  Value result;
  auto give = [&](Value value) {
    if (result)
      scf::YieldOp::create(builder, location, value);
    else
      result = value;
  };
  std::vector<Guard> guards =
      guardsOf(use.getOwner(), given, recipe.mayNotEnd());
  for (const Guard &guard : llvm::reverse(guards)) {
    Value condition = guard.condition.emit(builder, given);
    auto branch = scf::IfOp::create(builder, location, unreached.getType(),
                                    condition, /*withElseRegion=*/true);
    give(branch.getResult(0));
    builder.setInsertionPointToEnd(branch.getBody(guard.wanted ? 1 : 0));
    give(arith::ConstantOp::create(builder, location, unreached));
    builder.setInsertionPointToEnd(branch.getBody(guard.wanted ? 0 : 1));
  }
  give(recipe.emit(builder, given, finish));
  return result;
}

} // namespace kiln::tile
