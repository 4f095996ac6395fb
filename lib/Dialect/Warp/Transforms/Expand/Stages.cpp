// Turns the pipeline stages of a loop into a prologue, a steady state and an
// epilogue.
//
//   fill the first steps' stages          stages below 0
//   if the loop runs at all:
//     run stage 0 of the first step
//     loop: fill a later step's stage, run stage 0, finish the step before
//     finish the last step                stage 1
//   drain

#include "Expansion.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"

using namespace mlir;

namespace kiln::warp {

namespace {

using Values = SmallVector<Value>;

/// A channel that the consumers fill some steps ahead. The carried values that
/// its addresses need have copies of their own, which run as far ahead.
struct Prefetch {
  ChannelOp channel;
  int64_t steps;
  Lookahead lookahead;
  /// Where those copies lie in the state of the new loop.
  size_t place = 0;
};

/// The state of the new loop is the old one's, then the copies of each
/// prefetch, and last what stage 0 hands to stage 1.
class Pipeliner {
public:
  explicit Pipeliner(const Step &step);
  void run();

private:
  Values getStateAhead(const Prefetch &prefetch, Value index,
                       ValueRange copies);
  CommitOp fill(const Prefetch &prefetch, ValueRange ahead);
  Values advanceCopies(const Prefetch &prefetch, ValueRange ahead);
  Values fillFirstStages(const Prefetch &prefetch);
  void finish(Operation *op, IRMapping &before, IRMapping &now);
  Values runStep(ValueRange state, bool isFirst);
  Values runFrom(ValueRange state);
  std::optional<Values> findNeutralInputs();

  const Step &step;
  Loop loop;
  Block &body;
  ImplicitLocOpBuilder b;
  SmallVector<Prefetch, 1> prefetches;
  SetVector<Value> handed;
};

Pipeliner::Pipeliner(const Step &step)
    : step(step), loop(*step.getLoop()), body(step.getBlock()),
      b(loop.getOp()->getLoc(), loop.getOp()) {
  for (Operation *op : step.order) {
    op->removeAttr(kSlotAttr);
    if (auto acquire = dyn_cast<AcquireOp>(op);
        acquire && step.getStage(op) < 0) {
      auto channel = acquire.getChannel().getDefiningOp<ChannelOp>();
      // An outer loop's expansion may have copied this loop.
      auto fill = llvm::filter_to_vector(step.order, [&](Operation *other) {
        return step.getStage(other) < 0 &&
               llvm::is_contained(other->getOperands(), channel.getResult());
      });
      std::optional<Lookahead> lookahead = Lookahead::find(loop, fill);
      assert(lookahead && "the scheduler prefetches only what can run early");
      prefetches.push_back({channel, -step.getStage(op), *lookahead});
    }
    if (step.lags(op))
      for (Value input : findInputs(op))
        if (loop.defines(input) && !step.lags(input.getDefiningOp()))
          handed.insert(input);
  }
}

/// The loop's state in the step that `prefetch` is to fill. What the fill does
/// not read is left as it was before the loop.
Values Pipeliner::getStateAhead(const Prefetch &prefetch, Value index,
                                ValueRange copies) {
  Values state = loop.getInitialState();
  if (loop.getCounted())
    state.front() = index;
  for (auto [carried, copy] : llvm::zip(prefetch.lookahead.carried, copies))
    state[carried.getArgNumber()] = copy;
  return state;
}

/// Past the loop's end the copies are empty and not skipped, since a branch
/// would keep them from overlapping the matmuls.
CommitOp Pipeliner::fill(const Prefetch &prefetch, ValueRange ahead) {
  Value exists = loop.test(b, ahead);
  IRMapping mapping;
  mapping.map(body.getArguments(), ahead);
  prefetch.lookahead.step.clone(body, b, mapping);
  CommitOp commit;
  for (Operation *op : prefetch.lookahead.step.getOps()) {
    Operation *clone = mapping.lookupOrNull(op);
    if (auto acquire = dyn_cast_if_present<AcquireOp>(clone))
      acquire.setFree(true);
    if (isa_and_present<CommitOp>(clone))
      commit = cast<CommitOp>(clone);
    if (auto copy = dyn_cast_if_present<CopyOp>(clone)) {
      ImplicitLocOpBuilder here(copy.getLoc(), copy);
      OpOperand &length =
          copy.getLengthsMutable()[copy.getLengths().size() - 1];
      length.set(
          arith::SelectOp::create(here, exists, length.get(),
                                  arith::ConstantIntOp::create(here, 0, 64)));
    }
  }
  return commit;
}

/// The copies of the carried values one step on. They stop at the loop's end.
Values Pipeliner::advanceCopies(const Prefetch &prefetch, ValueRange ahead) {
  const Lookahead &lookahead = prefetch.lookahead;
  if (lookahead.carried.empty())
    return {};
  Values copies =
      llvm::map_to_vector(lookahead.carried, [&](BlockArgument each) {
        return ahead[each.getArgNumber()];
      });
  auto branch = scf::IfOp::create(b, ValueRange(copies).getTypes(),
                                  loop.test(b, ahead), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(b, copies);
  b.setInsertionPointToEnd(branch.thenBlock());
  IRMapping mapping;
  mapping.map(body.getArguments(), ahead);
  lookahead.advance.clone(body, b, mapping);
  for (auto [copy, carried] : llvm::zip(copies, lookahead.carried))
    copy = mapping.lookupOrDefault(loop.getYielded(carried));
  scf::YieldOp::create(b, copies);
  return branch.getResults();
}

/// Moves a prologue that loads steady tensors above the ops that wait for the
/// kernel ahead. It passes no loop, so no other use of its ring, and only waits
/// for all copies.
void startEarly(BarrierOp barrier, scf::ForOp prologue, Operation *loop) {
  // The operands of an earlier matmul may lie on the same bytes as the ring.
  auto kernel = loop->getParentOfType<gpu::GPUFuncOp>();
  if (!isSteady(prologue) || collect<DotOp>(kernel) != collect<DotOp>(loop))
    return;
  Operation *first = nullptr;
  for (Operation *op = barrier; op && !isLoop(op); op = op->getPrevNode()) {
    if (op->getNumRegions() > 0 && !tile::isMovable(op))
      break;
    if (!isSteady(op) || (first && isa<AcquireOp>(op)))
      first = op;
  }
  if (!first)
    return;
  SetVector<Operation *> moved;
  moved.insert(prologue);
  for (size_t i = 0; i < moved.size(); ++i) {
    for (Value input : findInputs(moved[i])) {
      Operation *source = input.getDefiningOp();
      if (!source || source->getBlock() != first->getBlock() ||
          source->isBeforeInBlock(first))
        continue;
      if (!tile::isMovable(source) || !isSteady(source))
        return;
      moved.insert(source);
    }
  }
  moved.insert(barrier);
  for (Operation *op = first, *next = nullptr; !moved.empty(); op = next) {
    next = op->getNextNode();
    if (moved.remove(op))
      op->moveBefore(first);
  }
}

Values Pipeliner::fillFirstStages(const Prefetch &prefetch) {
  scf::ForOp counted = loop.getCounted();
  Value first = counted ? counted.getLowerBound()
                        : arith::ConstantIntOp::create(b, 0, 64);
  Value stride =
      counted ? counted.getStep() : arith::ConstantIntOp::create(b, 1, 64);
  Value lead = b.createOrFold<arith::MulIOp>(
      stride,
      arith::ConstantIntOp::create(b, stride.getType(), prefetch.steps));
  Values initial = loop.getInitialState(), copies;
  for (BlockArgument carried : prefetch.lookahead.carried)
    copies.push_back(initial[carried.getArgNumber()]);

  // Slower warps may still be reading the ring from its last use.
  auto barrier = BarrierOp::create(b);
  Value end = b.createOrFold<arith::AddIOp>(first, lead);
  auto prologue =
      scf::ForOp::create(b, first, end, stride, copies, [](auto &&...) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(prologue.getBody());
  Values ahead = getStateAhead(prefetch, prologue.getInductionVar(),
                               prologue.getRegionIterArgs());
  fill(prefetch, ahead);
  scf::YieldOp::create(b, advanceCopies(prefetch, ahead));
  startEarly(barrier, prologue, loop.getOp());
  return prologue.getResults();
}

/// Clones an op of stage 1 for the step `before`. What it gives the loop is
/// then a carried value of the step that runs `now`.
void Pipeliner::finish(Operation *op, IRMapping &before, IRMapping &now) {
  b.clone(*op, before);
  for (BlockArgument carried : loop.getCarried())
    if (Value yielded = loop.getYielded(carried); yielded.getDefiningOp() == op)
      now.map(carried, before.lookup(yielded));
}

/// One pass through the steady state. The first has no step before to finish.
Values Pipeliner::runStep(ValueRange state, bool isFirst) {
  IRMapping now, before;
  now.map(body.getArguments(), state);
  if (!isFirst)
    before.map(handed, state.take_back(handed.size()));
  SmallVector<Values> aheads(prefetches.size());
  SmallVector<CommitOp> commits(prefetches.size());

  for (Operation *op : step.order) {
    if (step.lags(op) || isa<TakeTurnOp, PassTurnOp>(op)) {
      if (!isFirst)
        finish(op, before, now);
    } else if (step.getStage(op) == 0) {
      b.clone(*op, now);
    }
    for (auto [prefetch, ahead, commit] :
         llvm::zip(prefetches, aheads, commits)) {
      if (!llvm::is_contained(op->getOperands(), prefetch.channel.getResult()))
        continue;
      if (isa<WaitOp>(op)) {
        cast<WaitOp>(now.lookup(op)).setPending(prefetch.steps - 1);
      } else if (isa<AcquireOp>(op)) {
        Value index;
        if (scf::ForOp counted = loop.getCounted())
          index = arith::AddIOp::create(
              b, state.front(),
              b.createOrFold<arith::MulIOp>(
                  counted.getStep(),
                  arith::ConstantIntOp::create(b, state.front().getType(),
                                               prefetch.steps)));
        ahead =
            getStateAhead(prefetch, index, state.drop_front(prefetch.place));
        commit = fill(prefetch, ahead);
      } else if (isa<CommitOp>(op)) {
        commit->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
      }
    }
  }

  // Until stage 1 gives it, a carried value's own place is idle.
  Values initial = loop.getInitialState();
  for (BlockArgument carried : loop.getCarried())
    if (Value yielded = loop.getYielded(carried);
        step.lags(yielded.getDefiningOp()))
      now.map(yielded, initial[carried.getArgNumber()]);
  Values next = loop.advance(b, now);
  for (auto [prefetch, ahead] : llvm::zip(prefetches, aheads))
    next.append(advanceCopies(prefetch, ahead));
  for (Value value : handed)
    next.push_back(now.lookup(value));
  return next;
}

/// The steady state and the epilogue. Gives the loop's results.
Values Pipeliner::runFrom(ValueRange state) {
  Values last = loop.rebuild(b, state, [&](ValueRange each) {
    return runStep(each, /*isFirst=*/false);
  });
  IRMapping results, before;
  for (BlockArgument carried : loop.getCarried())
    results.map(carried, last[carried.getArgNumber()]);
  before.map(handed, ArrayRef(last).take_back(handed.size()));
  for (Operation *op : step.order)
    if (step.lags(op))
      finish(op, before, results);
  return llvm::map_to_vector(loop.getCarried(), [&](Value carried) {
    return results.lookup(carried);
  });
}

/// What to hand to stage 1 so that it changes nothing, which spares the first
/// step a copy of its own. There is such a thing if stage 1 is empty, or one
/// matmul of registers that adds to a carried value: zeros, and that value.
std::optional<Values> Pipeliner::findNeutralInputs() {
  auto lagging = llvm::filter_to_vector(
      step.order, [&](Operation *op) { return step.lags(op); });
  if (lagging.empty())
    return Values();
  auto dot = dyn_cast<DotOp>(lagging.front());
  if (lagging.size() > 1 || !dot || !dot->hasOneUse() || handed.size() != 3 ||
      !llvm::all_of(handed, tile::isTile))
    return std::nullopt;
  BlockArgument carried =
      loop.getCarried()[dot->use_begin()->getOperandNumber()];
  return llvm::map_to_vector(handed, [&](Value input) -> Value {
    if (input == dot.getAddend())
      return loop.getInitialState()[carried.getArgNumber()];
    return arith::ConstantOp::create(b, b.getZeroAttr(input.getType()));
  });
}

void Pipeliner::run() {
  Values state = loop.getInitialState(), results;
  for (Prefetch &prefetch : prefetches) {
    prefetch.place = state.size();
    state.append(fillFirstStages(prefetch));
  }
  if (std::optional<Values> neutral = findNeutralInputs()) {
    state.append(*neutral);
    results = runFrom(state);
  } else {
    auto branch = scf::IfOp::create(
        b, loop.getOp()->getResultTypes(), loop.test(b, state),
        /*addThenBlock=*/true, /*addElseBlock=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(branch.elseBlock());
    scf::YieldOp::create(
        b, ArrayRef(loop.getInitialState()).take_back(branch.getNumResults()));
    b.setInsertionPointToEnd(branch.thenBlock());
    scf::YieldOp::create(b, runFrom(runStep(state, /*isFirst=*/true)));
    results = branch.getResults();
  }
  for (const Prefetch &prefetch : prefetches)
    DrainOp::create(b, ChannelOp(prefetch.channel));
  loop.getOp()->replaceAllUsesWith(results);
  loop.getOp()->erase();
}

} // namespace

void expandStages(const Step &step) { Pipeliner(step).run(); }

} // namespace kiln::warp
