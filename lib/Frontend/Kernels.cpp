// Parallel loops, and the form that one inside another must have.

#include "Evaluator.h"

#include "kiln/Dialect/Tile/IR/DebugOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using llvm::SaveAndRestore;

namespace kiln::frontend {

static SmallVector<Operation *> findDebugOps(Operation &root) {
  SmallVector<Operation *> found;
  root.walk([&](Operation *op) {
    if (isa<tile::PrintOp, tile::SaveOp>(op))
      found.push_back(op);
  });
  return found;
}

/// Lifts `inner` out of the `if` around it, which becomes a count of zero. What
/// stood before it there only reads, and no read can fault; what prints gets an
/// `if` of its own.
static void liftFromChoice(Emitter &emit, tile::ParallelOp inner,
                           scf::IfOp choice) {
  Block *side = inner->getBlock();
  bool isThen = side == choice.thenBlock();
  for (Operation &before : llvm::make_early_inc_range(
           llvm::make_range(side->begin(), inner->getIterator()))) {
    for (Operation *op : findDebugOps(before)) {
      emit.setInsertionPoint(op);
      auto guard =
          emit.make<scf::IfOp>(choice.getCondition(), /*withElseRegion=*/true);
      op->moveBefore(isThen ? guard.thenYield() : guard.elseYield());
    }
  }
  choice->getBlock()->getOperations().splice(
      choice->getIterator(), side->getOperations(), side->begin(),
      std::next(inner->getIterator()));
  emit.setInsertionPoint(inner);
  Value zero = emit.integer(0).value;
  for (OpOperand &count : inner.getCountsMutable())
    count.set(emit.make<arith::SelectOp>(choice.getCondition(),
                                         isThen ? count.get() : zero,
                                         isThen ? zero : count.get()));
}

/// Makes the loop nested in `outer`, if there is one, the last op of its body.
static LogicalResult normalizeNest(Emitter &emit, tile::ParallelOp outer) {
  SmallVector<tile::ParallelOp> nested;
  Operation *write = nullptr;
  outer.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<tile::StoreOp>(op) || tile::isAtomic(op))
      write = op;
    if (!isa<tile::ParallelOp>(op))
      return WalkResult::advance();
    nested.push_back(cast<tile::ParallelOp>(op));
    return WalkResult::skip();
  });
  if (nested.empty())
    return success();
  if (nested.size() > 1)
    return emit.error(nested[1].getLoc())
           << "a 'parallel' loop holds at most one other; make this one a "
              "kernel of its own, or a sequential loop";
  if (write)
    return emit.error(write->getLoc())
           << "a body with a 'parallel' loop in it only computes values for "
              "that loop; move this write into it, or into another kernel";
  tile::ParallelOp inner = nested.front();
  while (inner->getParentOp() != outer) {
    auto choice = dyn_cast<scf::IfOp>(inner->getParentOp());
    if (!choice)
      return emit.error(inner.getLoc())
             << "a 'parallel' loop cannot stand in a sequential loop of a "
                "kernel; put the sequential loop inside it, or in host code";
    liftFromChoice(emit, inner, choice);
  }
  // Nothing can use what follows it, which must not see its writes either. So
  // that is dropped, or runs first if it prints.
  Block &body = *outer.getBody();
  while (&body.back() != inner && findDebugOps(body.back()).empty())
    body.back().erase();
  if (&body.back() != inner)
    inner->moveAfter(&body.back());
  return success();
}

/// What a kernel is named after: the innermost entry that has been called, and
/// the helper that holds the loop. Either may be missing.
static std::string nameKernel(const Emitter &emit) {
  SmallVector<StringRef> names;
  for (const auto &call : llvm::reverse(ArrayRef(emit.calls).drop_front())) {
    const Statement &function = *call.first;
    if (function.isEntry() || names.empty())
      names.push_back(function.text);
    if (function.isEntry())
      break;
  }
  return llvm::join(llvm::reverse(names), "_");
}

LogicalResult Evaluator::runParallel(const Statement &loop,
                                     const Parallel &parallel) {
  auto build = [&, location = emit.location] {
    emit.location = location;
    return emitParallel(loop, parallel);
  };
  if (emit.inKernel)
    return build();
  return openSizes.buildKernel(emit, build);
}

FailureOr<tile::ParallelOp> Evaluator::emitParallel(const Statement &loop,
                                                    const Parallel &parallel) {
  const Expr &target = *loop.targets.front();
  size_t rank = parallel.ranges.size();
  bool isUnpacked = target.kind == Expr::Tuple;
  if (isUnpacked ? target.operands.size() != rank : rank != 1)
    return emit.error(target.location)
           << "this loop has " << rank << " ranges; give it one name for each";

  SmallVector<Steps, 4> steps;
  SmallVector<Value> counts;
  auto nameOf = [&](size_t i) {
    return isUnpacked ? target.operands[i] : &target;
  };
  for (auto [i, range] : llvm::enumerate(parallel.ranges)) {
    steps.push_back(TRY(countSteps(range, nameOf(i), /*isParallel=*/true)));
    counts.push_back(steps.back().count);
  }
  auto op = emit.make<tile::ParallelOp>(counts);
  if (!emit.inKernel && emit.calls.size() > 1)
    op->setAttr(tile::kNameAttr, emit.getStringAttr(nameKernel(emit)));
  if (!parallel.cluster.empty())
    op.setCluster(ArrayRef<int64_t>(parallel.cluster));
  if (parallel.stages)
    op.setStages(*parallel.stages);
  if (parallel.warps)
    op.setWarps(*parallel.warps);

  for (const auto &[name, location] : assignedIn(loop))
    frame->locals[name] = Unusable{
        "is set inside a 'parallel' loop, whose iterations share no "
        "variables; use a new name there, or pass values through a tensor",
        location};
  Scope outside = frame->locals;
  SaveAndRestore inKernel(emit.inKernel, true);
  SaveAndRestore outerLoops(emit.loops);
  emit.setInsertionPointToEnd(op.getBody());
  for (auto [i, index] : llvm::enumerate(op.getBody()->getArguments()))
    TRY(enterStep(*nameOf(i), stepValue(steps[i], index, nameOf(i)), index));
  TRY(run(loop.body));
  TRY(normalizeNest(emit, op));
  emit.setInsertionPointAfter(op);
  frame->locals = std::move(outside);
  return op;
}

} // namespace kiln::frontend
