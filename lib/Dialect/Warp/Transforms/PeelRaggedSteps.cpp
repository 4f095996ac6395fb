// Splits the shorter last step off a loop, so that the others need no masks.

#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_PEELRAGGEDSTEPS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Whether `start` is where piece `index` of the range that `count` cuts
/// begins.
bool isPieceStart(Value start, Value index, tile::CountOp count) {
  if (auto sum = start.getDefiningOp<arith::AddIOp>()) {
    if (sum.getLhs() != count.getStart() && sum.getRhs() != count.getStart())
      return false;
    start = sum.getLhs() == count.getStart() ? sum.getRhs() : sum.getLhs();
  } else if (!isZeroInteger(count.getStart())) {
    return false;
  }
  auto product = start.getDefiningOp<arith::MulIOp>();
  return product && product.getLhs() == index &&
         isConstantIntValue(product.getRhs(),
                            static_cast<int64_t>(count.getStep()));
}

/// The number of all steps, if `bound` begins or ends one block's share of them
/// under split-K. Otherwise `bound` itself.
Value findAllSteps(Value bound) {
  auto share = bound.getDefiningOp<arith::DivUIOp>();
  if (!share || !share.getRhs().getDefiningOp<PartsOp>())
    return bound;
  auto product = share.getLhs().getDefiningOp<arith::MulIOp>();
  return product ? product.getRhs() : bound;
}

/// A loop whose index walks the pieces of a range, the last of which may be
/// short, and that masks by the length of its piece.
struct RaggedLoop {
  static std::optional<RaggedLoop> find(Loop loop);

  Loop loop;
  /// What the index must stay below.
  OpOperand *bound;
  tile::CountOp count;
  tile::LengthOp length;
};

/// The bound of `for`, or of a `while` that compares the first of its values.
OpOperand *findBound(Loop loop) {
  // The expander may have taken the first step off already.
  if (scf::ForOp counted = loop.getCounted()) {
    Value first = counted.getLowerBound();
    return (getConstantIntValue(first) >= 0 || findAllSteps(first) != first) &&
                   isOneInteger(counted.getStep())
               ? &counted.getUpperBoundMutable()
               : nullptr;
  }
  auto op = cast<scf::WhileOp>(loop.getOp());
  auto test = op.getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  return test && test.getPredicate() == arith::CmpIPredicate::slt &&
                 op.getNumResults() > 0 &&
                 test.getLhs() == op.getBeforeArguments().front()
             ? &test.getRhsMutable()
             : nullptr;
}

std::optional<RaggedLoop> RaggedLoop::find(Loop loop) {
  OpOperand *bound = findBound(loop);
  auto count = bound ? findAllSteps(bound->get()).getDefiningOp<tile::CountOp>()
                     : nullptr;
  if (!count || loop.defines(count) || loop.getOp()->hasAttr(kInFlightAttr))
    return std::nullopt;
  for (auto length : loop.getBody().getOps<tile::LengthOp>())
    if (length.getStop() == count.getStop() &&
        length.getCapacity() == count.getStep() &&
        isPieceStart(length.getStart(), loop.getBody().getArgument(0), count) &&
        llvm::any_of(length->getUsers(), llvm::IsaPred<tile::MaskOp>))
      return RaggedLoop{loop, bound, count, length};
  return std::nullopt;
}

/// Follows a `for` by a copy of its step, for the piece after the `whole` ones.
void appendLastStep(scf::ForOp loop, Value whole) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop->getNextNode());
  Value ragged = arith::CmpIOp::create(
      b, arith::CmpIPredicate::slt,
      b.createOrFold<arith::MaxSIOp>(whole, loop.getLowerBound()),
      loop.getUpperBound());
  auto last =
      scf::IfOp::create(b, loop.getResultTypes(), ragged, /*addThenBlock=*/true,
                        /*addElseBlock=*/true);
  loop.replaceAllUsesWith(last);
  b.setInsertionPointToEnd(last.elseBlock());
  scf::YieldOp::create(b, loop.getResults());
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), whole);
  mapping.map(loop.getRegionIterArgs(), loop.getResults());
  b.setInsertionPointToEnd(last.thenBlock());
  for (Operation &op : *loop.getBody())
    b.clone(op, mapping);
}

/// Follows a `while` by a copy of itself, which takes over at the first index
/// that is not that of a whole piece.
void appendRest(scf::WhileOp loop, arith::CmpIOp test) {
  Operation *rest = OpBuilder(loop->getNextNode()).clone(*loop);
  loop.replaceAllUsesWith(rest);
  rest->setOperands(loop.getResults());
  test.setPredicate(arith::CmpIPredicate::ult);
}

void peel(RaggedLoop ragged) {
  auto [loop, bound, count, length] = ragged;
  ImplicitLocOpBuilder b(loop.getOp()->getLoc(), loop.getOp());
  Value size = arith::ConstantIntOp::create(
      b, static_cast<int64_t>(count.getStep()), 64);
  Value span = arith::SubIOp::create(
      b, arith::MaxSIOp::create(b, count.getStop(), count.getStart()),
      count.getStart());
  Value whole = arith::DivUIOp::create(b, span, size);
  if (loop.getCounted())
    appendLastStep(loop.getCounted(), whole);
  else
    appendRest(cast<scf::WhileOp>(loop.getOp()),
               cast<arith::CmpIOp>(bound->getOwner()));
  bound->set(bound->get() == count
                 ? whole
                 : arith::MinSIOp::create(b, whole, bound->get()));

  for (auto mask : collect<tile::MaskOp>(loop.getOp()))
    if (mask.getLength() == length &&
        std::cmp_less_equal(mask.getType().getDimSize(mask.getAxis()),
                            count.getStep()))
      mask.replaceAllUsesWith(mask.getInput());
  length.replaceAllUsesWith(size);
}

/// Whether a loop within `loop` works on tiles, and would be costly to copy.
bool hasInnerWork(Operation *loop) {
  return llvm::any_of(collect<Operation *>(loop), [&](Operation *op) {
    return op != loop && findEnclosingLoop(op) != loop &&
           llvm::any_of(op->getOperands(), tile::isTile);
  });
}

LogicalResult peelRaggedSteps(gpu::GPUFuncOp kernel,
                              const target::Architecture &) {
  // A general variant is not worth the code. Until the schedule is expanded, a
  // channel has only one use.
  if (!kernel->hasAttr(kFallbackAttr) || !kernel->hasAttr(kExpandedAttr))
    return success();
  SmallVector<RaggedLoop> loops;
  kernel.walk([&](Operation *op) {
    if (std::optional<Loop> loop = Loop::of(op); loop && !hasInnerWork(op))
      if (std::optional<RaggedLoop> ragged = RaggedLoop::find(*loop))
        loops.push_back(*ragged);
  });
  llvm::for_each(loops, peel);
  tile::eraseDeadOps(kernel);
  return success();
}

struct PeelRaggedSteps : impl::PeelRaggedStepsBase<PeelRaggedSteps> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(),
                             {Phase::Distributed, Phase::Expanded},
                             peelRaggedSteps)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
