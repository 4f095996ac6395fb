// The tiles that spare registers keep across a loop: a fixed operand, and the
// result of the tile before.

#include "Scheduling.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Epilogue.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"

using namespace mlir;

namespace kiln::warp {

/// Where a deferred store's tile lies takes this many registers.
static constexpr int64_t kPositionRegisters = 8;

/// Whether the left operand of `dot` is a whole buffer that a producer filled
/// before `loop`, and that nothing else uses.
static bool hasFixedOperand(DotOp dot, Operation *loop) {
  auto wait = dot.getLhs().getDefiningOp<WaitOp>();
  return wait && wait->getBlock() == loop->getBlock() &&
         ringOf(wait.getChannel()).hasMbarriers() && dot.getLhs().hasOneUse() &&
         canRunInBackground(dot) && !dot.getDeclaration().usesTensorMemory() &&
         !dot.getLhsTransposed() && !dot.getLhsOrigin();
}

/// Releases the stage before `loop` if nothing reads it from there on, which
/// lets the producer fetch the next tile's.
static void releaseEarly(WaitOp wait, Operation *loop) {
  if (llvm::all_of(wait->getUsers(), [&](Operation *user) {
        return loop->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(
            loop);
      }))
    ChannelUse(channelOf(wait.getResult(0))).release->moveBefore(loop);
}

int64_t holdOperands(Loop loop, const RegisterBudget &budget) {
  int64_t held = 0;
  for (auto dot : loop.getBody().getOps<DotOp>()) {
    if (!hasFixedOperand(dot, loop.getOp()))
      continue;
    Value buffer = dot.getLhs();
    auto type = RankedTensorType::get(
        {dot.getType().getDimSize(0), static_cast<int64_t>(dot.getDepth())},
        cast<BufferType>(buffer.getType()).getElementType(),
        LayoutAttr::get(dot.getContext(), dot.getOperandLayout(0)));
    if (estimateRegisters(budget.kernel) + countWords(type) > budget.limit)
      continue;
    OpBuilder b(loop.getOp());
    dot.getLhsMutable().assign(
        ReadOp::create(b, dot.getLoc(), type, buffer, DenseI64ArrayAttr()));
    releaseEarly(buffer.getDefiningOp<WaitOp>(), loop.getOp());
    ++held;
  }
  return held;
}

int64_t deferStores(const RegisterBudget &budget) {
  int64_t room = budget.limit - estimateRegisters(budget.kernel), taken = 0;
  for (auto store : collect<StoreOp>(budget.kernel)) {
    if (!Epilogue::find(store))
      continue;
    Value value = store.getValue();
    int64_t needed = countWords(value.getType()) + kPositionRegisters;
    Decision decision(store, "epilogue");
    StringRef deferred = "during the next tile's main loop";
    // A wider value may be the accumulator itself, which LLVM would copy before
    // the wait for it.
    bool defers = decision.require(
                      getElementTypeOrSelf(value).getIntOrFloatBitWidth() < 32,
                      deferred, "the result is as wide as the accumulator") &&
                  decision.require(taken + needed <= room, deferred,
                                   "the registers have no room for the result");
    decision.choose(defers ? deferred : "after the main loop");
    if (!defers)
      continue;
    store->setAttr(kDeferredAttr, UnitAttr::get(store.getContext()));
    taken += needed;
  }
  return taken;
}

} // namespace kiln::warp
