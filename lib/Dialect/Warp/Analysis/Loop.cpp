// One view of `scf.for` and `scf.while`.

#include "kiln/Dialect/Warp/Analysis/Loop.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Indices.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::warp {

std::optional<Loop> Loop::of(Operation *op) {
  if (isa<scf::ForOp>(op))
    return Loop(op);
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (!loop ||
      !llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments()))
    return std::nullopt;
  for (Operation &tester : loop.getBeforeBody()->without_terminator())
    if (!tile::isMovable(&tester))
      return std::nullopt;
  return Loop(op);
}

std::optional<Loop> Loop::around(Block *block) {
  std::optional<Loop> loop = of(block->getParentOp());
  return loop && &loop->getBody() == block ? loop : std::nullopt;
}

Loop::State Loop::getInitialState() const {
  scf::ForOp counted = getCounted();
  if (!counted)
    return op->getOperands();
  State state = {counted.getLowerBound()};
  llvm::append_range(state, counted.getInitArgs());
  return state;
}

Value Loop::getYielded(BlockArgument argument) const {
  assert(argument.getOwner() == &getBody() && "not an argument of the body");
  unsigned first = getCounted() ? 1 : 0;
  if (argument.getArgNumber() < first)
    return {};
  return getBody().getTerminator()->getOperand(argument.getArgNumber() - first);
}

std::optional<int64_t> Loop::getIncrement(BlockArgument argument) const {
  Value yielded = getYielded(argument);
  if (!yielded)
    return getConstantIntValue(getCounted().getStep());
  auto sum = yielded.getDefiningOp<arith::AddIOp>();
  if (!sum || sum.getLhs() != argument)
    return std::nullopt;
  return getConstantIntValue(sum.getRhs());
}

bool Loop::isTested(BlockArgument argument) const {
  if (getCounted())
    return argument.getArgNumber() == 0;
  // One use passes it on to the body.
  return !op->getRegion(0).getArgument(argument.getArgNumber()).hasOneUse();
}

Value Loop::test(OpBuilder &builder, ValueRange state) const {
  if (scf::ForOp counted = getCounted())
    return arith::CmpIOp::create(builder, op->getLoc(),
                                 arith::CmpIPredicate::slt, state.front(),
                                 counted.getUpperBound());
  auto loop = cast<scf::WhileOp>(op);
  IRMapping mapping;
  mapping.map(loop.getBeforeArguments(), state);
  for (Operation &tester : loop.getBeforeBody()->without_terminator())
    builder.clone(tester, mapping);
  return mapping.lookupOrDefault(Value(loop.getConditionOp().getCondition()));
}

Loop::State Loop::advance(OpBuilder &builder, const IRMapping &mapping) const {
  State state;
  if (scf::ForOp counted = getCounted())
    state.push_back(builder.createOrFold<arith::AddIOp>(
        op->getLoc(), mapping.lookup(counted.getInductionVar()),
        counted.getStep()));
  for (Value yielded : getBody().getTerminator()->getOperands())
    state.push_back(mapping.lookupOrDefault(yielded));
  return state;
}

Loop::State Loop::rebuild(OpBuilder &builder, ValueRange state,
                          function_ref<State(ValueRange)> step) const {
  OpBuilder::InsertionGuard guard(builder);
  Location loc = op->getLoc();
  State last;
  Operation *built = nullptr;
  if (scf::ForOp counted = getCounted()) {
    last.emplace_back();
    built = scf::ForOp::create(builder, loc, state.front(),
                               counted.getUpperBound(), counted.getStep(),
                               state.drop_front(), [](auto &&...) {});
  } else {
    built = scf::WhileOp::create(
        builder, loc, state.getTypes(), state,
        [&](OpBuilder &inner, Location, ValueRange tested) {
          scf::ConditionOp::create(inner, loc, test(inner, tested), tested);
        },
        [](auto &&...) {});
  }
  built->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  Block &body = built->getRegions().back().front();
  builder.setInsertionPointToEnd(&body);
  State next = step(body.getArguments());
  scf::YieldOp::create(builder, loc, ArrayRef(next).drop_front(last.size()));
  llvm::append_range(last, built->getResults());
  return last;
}

Operation *findEnclosingLoop(Operation *op) {
  do
    op = op->getParentOp();
  while (op && !isLoop(op) && !isa<gpu::GPUFuncOp>(op));
  return op && isLoop(op) ? op : nullptr;
}

Operation *findOutermostLoop(Operation *op) {
  Operation *outermost = nullptr;
  while ((op = findEnclosingLoop(op)))
    outermost = op;
  return outermost;
}

bool countsFromZeroAndRuns(scf::ForOp loop) {
  return isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep()) &&
         rangeOf(loop.getUpperBound()).isAllPositive();
}

bool takesAtMost(Operation *loop, int64_t steps) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  return counted && isZeroInteger(counted.getLowerBound()) &&
         rangeOf(counted.getUpperBound()).getSignedMax().sle(steps);
}

} // namespace kiln::warp
