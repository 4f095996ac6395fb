// Spreads a tile's store over the first steps of the block's next tile.

#include "Expansion.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Epilogue.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"

using namespace mlir;

namespace kiln::warp {

namespace {

class Deferral : Epilogue {
public:
  explicit Deferral(const Epilogue &epilogue) : Epilogue(epilogue) {}
  void apply();

private:
  void sinkScalars();
  SmallVector<Value> getCarried(Value always) const;
  StoreOp storeIf(ImplicitLocOpBuilder &b, Value condition, ValueRange held);
  void countSteps(ImplicitLocOpBuilder &b);
  void storeInSteps(ImplicitLocOpBuilder &b, ValueRange held);
};

/// Works out where the tile lies while its last matmuls run, and not before its
/// first.
void Deferral::sinkScalars() {
  Block *block = mainLoop->getBlock();
  for (Operation *op = mainLoop->getPrevNode(), *before = nullptr; op;
       op = before) {
    before = op->getPrevNode();
    if (tile::isMovable(op) && llvm::none_of(op->getResults(), tile::isTile) &&
        llvm::all_of(op->getUsers(), [&](Operation *user) {
          return mainLoop->isBeforeInBlock(block->findAncestorOpInBlock(*user));
        }))
      op->moveAfter(mainLoop);
  }
}

/// The inputs, and last whether they are to be stored.
SmallVector<Value> Deferral::getCarried(Value always) const {
  SmallVector<Value> values = llvm::map_to_vector(
      inputs, [](OpOperand *input) { return input->get(); });
  values.push_back(branch ? branch->getOperand(0) : always);
  return values;
}

StoreOp Deferral::storeIf(ImplicitLocOpBuilder &b, Value condition,
                          ValueRange held) {
  Operation *copy =
      scf::IfOp::create(b, condition).getThenBodyBuilder().clone(*store);
  for (auto [input, value] : llvm::zip(inputs, held))
    copy->setOperand(input->getOperandNumber(), value);
  return cast<StoreOp>(copy);
}

/// Makes the main loop carry, last, how many steps it has taken.
void Deferral::countSteps(ImplicitLocOpBuilder &b) {
  Loop loop = *Loop::of(mainLoop);
  b.setInsertionPoint(mainLoop);
  Loop::State state = loop.getInitialState();
  state.push_back(arith::ConstantIntOp::create(b, 0, 32));
  state = loop.rebuild(b, state, [&](ValueRange each) {
    IRMapping mapping;
    mapping.map(loop.getBody().getArguments(), each);
    for (Operation &op : loop.getBody().without_terminator())
      b.clone(op, mapping);
    Loop::State next = loop.advance(b, mapping);
    next.push_back(arith::AddIOp::create(
        b, each.back(), arith::ConstantIntOp::create(b, 1, 32)));
    return next;
  });
  Operation *counting = state.back().getDefiningOp();
  mainLoop->replaceAllUsesWith(counting->getResults().drop_back());
  std::exchange(mainLoop, counting)->erase();
}

/// Each step stores one box, which takes about as long as its matmuls, after
/// the boxes of the stores that were deferred before. The last step stores all
/// that are left. If no step is known to be the last, those follow the loop.
void Deferral::storeInSteps(ImplicitLocOpBuilder &b, ValueRange held) {
  using enum arith::CmpIPredicate;
  auto counted = dyn_cast<scf::ForOp>(mainLoop);
  bool knowsLast = counted && countsFromZeroAndRuns(counted);
  if (!knowsLast)
    countSteps(b);
  Block &body = Loop::of(mainLoop)->getBody();
  Value step =
      knowsLast ? counted.getInductionVar() : body.getArguments().back();
  int64_t first = std::ssize(collect<StoreOp>(mainLoop));
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, step.getType(), value);
  };
  // Opens a branch for when some box is still to be stored after `taken` steps.
  auto whileUnfinished = [&](Value taken) {
    Value isEarly = arith::CmpIOp::create(b, slt, taken,
                                          number(first + store.countBoxes()));
    b.setInsertionPoint(
        scf::IfOp::create(b, arith::AndIOp::create(b, isEarly, held.back()))
            .thenYield());
  };

  b.setInsertionPoint(body.getTerminator());
  whileUnfinished(step);
  for (int64_t box = 0; box < store.countBoxes(); ++box) {
    Value due = number(first + box);
    if (knowsLast)
      due = arith::MinSIOp::create(
          b, arith::SubIOp::create(b, counted.getUpperBound(), number(1)), due);
    storeIf(b, arith::CmpIOp::create(b, eq, step, due), held).setPart(box);
  }
  if (knowsLast)
    return;

  Operation *before = mainLoop;
  for (Operation *op = mainLoop; op; op = op->getNextNode())
    if (llvm::any_of(collect<StoreOp>(op), std::mem_fn(&StoreOp::getPartAttr)))
      before = op;
  b.setInsertionPointAfter(before);
  Value taken = mainLoop->getResults().back();
  whileUnfinished(taken);
  for (int64_t box = 0; box < store.countBoxes(); ++box)
    storeIf(b, arith::CmpIOp::create(b, sle, taken, number(first + box)), held)
        .setPart(box);
}

void Deferral::apply() {
  sinkScalars();
  ImplicitLocOpBuilder b(store.getLoc(), tileLoops.front());
  Value always = arith::ConstantIntOp::create(b, 1, 1);
  SmallVector<Value> held;
  for (Value value : getCarried(always))
    held.push_back(
        arith::ConstantOp::create(b, b.getZeroAttr(value.getType())));

  IRRewriter rewriter(b);
  size_t count = held.size();
  for (scf::ForOp &loop : tileLoops) {
    loop = cast<scf::ForOp>(**loop.replaceWithAdditionalIterOperands(
        rewriter, held, /*replaceInitOperandUsesInLoop=*/false));
    held = ValueRange(loop.getRegionIterArgs()).take_back(count);
  }
  // The new loops have new indices, so the values are looked up again.
  SmallVector<Value> given = getCarried(always);
  for (scf::ForOp loop : llvm::reverse(tileLoops)) {
    Operation *yield = loop.getBody()->getTerminator();
    yield->setOperands(yield->getNumOperands() - count, count, given);
    given = ValueRange(loop.getResults()).take_back(count);
  }

  storeInSteps(b, held);
  b.setInsertionPointAfter(tileLoops.front());
  storeIf(b, given.back(), given);
  (branch ? branch.getOperation() : store.getOperation())->erase();
}

} // namespace

void expandEpilogues(gpu::GPUFuncOp kernel) {
  for (auto store : collect<StoreOp>(kernel))
    if (store->removeAttr(kDeferredAttr))
      if (std::optional<Epilogue> epilogue = Epilogue::find(store))
        Deferral(*epilogue).apply();
}

} // namespace kiln::warp
