// Brings loops into the forms that the scheduler pipelines best.

#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_NORMALIZELOOPS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Turns `while k < stop: ...; k += step` into a `for` over its steps.
void countSteps(scf::WhileOp op) {
  std::optional<Loop> loop = Loop::of(op);
  auto test = op.getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  if (!loop || !test || test.getPredicate() != arith::CmpIPredicate::slt ||
      !test.getLhs().getType().isInteger(64) || loop->defines(test.getRhs()) ||
      !llvm::is_contained(op.getBeforeArguments(), test.getLhs()))
    return;
  unsigned counter = cast<BlockArgument>(test.getLhs()).getArgNumber();
  int64_t step = loop->getIncrement(loop->getCarried()[counter]).value_or(0);
  if (step <= 0)
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, value, 64);
  };
  Value start = op.getInits()[counter];
  Value count = tile::CountOp::create(b, start, test.getRhs(), step);
  auto counterAt = [&](Value index) {
    return b.createOrFold<arith::AddIOp>(
        arith::MulIOp::create(b, index, number(step)), start);
  };
  SmallVector<Value> inits(op.getInits());
  inits.erase(inits.begin() + counter);
  Value zero = number(0), one = number(1);
  auto counted =
      scf::ForOp::create(b, zero, count, one, inits, [](auto &&...) {});
  SmallVector<Value> results(counted.getResults());
  results.insert(results.begin() + counter, counterAt(count));

  b.setInsertionPointToEnd(counted.getBody());
  SmallVector<Value> state = ValueRange(counted.getRegionIterArgs());
  state.insert(state.begin() + counter, counterAt(counted.getInductionVar()));
  op.getYieldOp()->eraseOperand(counter);
  IRRewriter rewriter(b);
  rewriter.mergeBlocks(op.getAfterBody(), counted.getBody(), state);
  rewriter.replaceOp(op, results);
}

/// Turns `k.start // 64`, for tiles of 64, back into the number of the step.
void cancelDivision(arith::FloorDivSIOp division) {
  auto start = division.getLhs().getDefiningOp<arith::MulIOp>();
  int64_t size = getConstantIntValue(division.getRhs()).value_or(0);
  if (!start || size <= 0 || !isConstantIntValue(start.getRhs(), size))
    return;
  // Piece `i` of a range that begins at zero starts before its end.
  auto loop = scf::getForInductionVarOwner(start.getLhs());
  auto count =
      loop ? loop.getUpperBound().getDefiningOp<tile::CountOp>() : nullptr;
  if (count && isZeroInteger(loop.getLowerBound()) &&
      isZeroInteger(count.getStart()) && std::cmp_equal(count.getStep(), size))
    division.replaceAllUsesWith(start.getLhs());
}

/// A loop whose steps do nothing unless a condition on the index holds.
class GuardedLoop {
public:
  static std::optional<GuardedLoop> find(scf::ForOp loop);
  /// Replaces it by a loop over the steps that do something.
  void compact();

private:
  GuardedLoop(scf::ForOp loop, scf::IfOp branch, bool worksIfTrue)
      : loop(loop), branch(branch), worksIfTrue(worksIfTrue),
        guard(loop.getRegion()) {
    guard.add(branch.getCondition());
  }

  bool skipsWholeStep();
  Value findNext(ImplicitLocOpBuilder &b, Value from);

  scf::ForOp loop;
  scf::IfOp branch;
  bool worksIfTrue;
  Slice guard;
};

/// Whether the other branch is empty, and the loop then carries on unchanged.
bool GuardedLoop::skipsWholeStep() {
  Block *idle = worksIfTrue ? branch.elseBlock() : branch.thenBlock();
  if (idle && !idle->without_terminator().empty())
    return false;
  for (auto [carried, yielded] :
       llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues())) {
    Value next = yielded;
    if (next.getDefiningOp() == branch)
      next = idle->back().getOperand(cast<OpResult>(next).getResultNumber());
    if (next != carried || guard.contains(carried))
      return false;
  }
  return llvm::none_of(guard.getValues(), tile::isTile);
}

std::optional<GuardedLoop> GuardedLoop::find(scf::ForOp loop) {
  scf::IfOp branch;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!branch && isa<scf::IfOp>(op) && !collect<tile::DotOp>(&op).empty())
      branch = cast<scf::IfOp>(op);
    else if (!llvm::all_of(collect<Operation *>(&op), [](Operation *inner) {
               return tile::isMovable(inner) ||
                      isa<scf::IfOp, scf::YieldOp>(inner);
             }))
      return std::nullopt;
  }
  if (!branch)
    return std::nullopt;
  for (bool worksIfTrue : {true, false})
    if (GuardedLoop found(loop, branch, worksIfTrue); found.skipsWholeStep())
      return found;
  return std::nullopt;
}

/// The first index from `from` on whose step does something, or one past the
/// loop's end. A load cannot fault, so the guard may be evaluated there too.
Value GuardedLoop::findNext(ImplicitLocOpBuilder &b, Value from) {
  auto search = scf::WhileOp::create(
      b, from.getType(), from,
      [&](OpBuilder &inner, Location loc, ValueRange index) {
        IRMapping mapping;
        mapping.map(loop.getInductionVar(), index.front());
        guard.clone(*loop.getBody(), inner, mapping);
        Value idle = inner.createOrFold<arith::XOrIOp>(
            loc, mapping.lookupOrDefault(Value(branch.getCondition())),
            arith::ConstantIntOp::create(inner, loc, worksIfTrue, 1));
        Value goesOn = arith::AndIOp::create(
            inner, loc, Loop::of(loop)->test(inner, index), idle);
        scf::ConditionOp::create(inner, loc, goesOn, index);
      },
      [&](OpBuilder &inner, Location loc, ValueRange index) {
        Value next =
            arith::AddIOp::create(inner, loc, index.front(), loop.getStep());
        scf::YieldOp::create(inner, loc, next);
      });
  return search.getResult(0);
}

void GuardedLoop::compact() {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Loop counted = *Loop::of(loop);
  Loop::State state = counted.getInitialState();
  state.front() = findNext(b, state.front());
  auto compacted = scf::WhileOp::create(
      b, ValueRange(state).getTypes(), state,
      [&](OpBuilder &inner, Location loc, ValueRange tested) {
        scf::ConditionOp::create(inner, loc, counted.test(inner, tested),
                                 tested);
      },
      [](auto &&...) {});

  b.setInsertionPointToEnd(compacted.getAfterBody());
  IRMapping mapping;
  mapping.map(loop.getBody()->getArguments(), compacted.getAfterArguments());
  Block *work = worksIfTrue ? branch.thenBlock() : branch.elseBlock();
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (&op != branch) {
      b.clone(op, mapping);
      continue;
    }
    for (Operation &inner : work->without_terminator())
      b.clone(inner, mapping);
    for (auto [result, value] :
         llvm::zip(branch.getResults(), work->back().getOperands()))
      mapping.map(result, mapping.lookupOrDefault(value));
  }
  state = counted.advance(b, mapping);
  state.front() = findNext(b, state.front());
  scf::YieldOp::create(b, state);
  loop.replaceAllUsesWith(compacted.getResults().drop_front());
  loop.erase();
}

/// Unrolls an innermost loop that loads in a few steps, so that all its loads
/// are in flight together. One that reduces or multiplies gains more by being
/// pipelined.
void unrollIfShort(scf::ForOp loop) {
  // That many elements are some 2,000 instructions in each of 128 threads.
  constexpr int64_t kMostSteps = 16, kMostElements = int64_t{1} << 18;
  std::optional<APInt> steps = loop.getStaticTripCount();
  if (!steps || steps->ugt(kMostSteps) || loop.getOps<tile::LoadOp>().empty())
    return;
  int64_t elements = 0;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (isa<tile::SplatOp, tile::IotaOp, tile::BroadcastOp, tile::ReshapeOp,
            tile::CountOp, tile::LengthOp, arith::ConstantOp>(op))
      continue;
    if (!tile::isLanewise(&op) && !isa<tile::LoadOp>(op))
      return;
    elements += llvm::product_of(tile::shapeOf(op.getResult(0).getType()));
  }
  if (elements * steps->getSExtValue() <= kMostElements)
    (void)loopUnrollFull(loop);
}

LogicalResult normalizeLoops(gpu::GPUFuncOp kernel,
                             const target::Architecture &) {
  kernel.walk(countSteps);
  kernel.walk(cancelDivision);
  kernel.walk([](scf::ForOp loop) {
    if (std::optional<GuardedLoop> guarded = GuardedLoop::find(loop))
      guarded->compact();
  });
  kernel.walk(unrollIfShort);
  tile::eraseDeadOps(kernel);
  return success();
}

struct NormalizeLoops : impl::NormalizeLoopsBase<NormalizeLoops> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::Outlined, Phase::Outlined},
                             normalizeLoops)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
