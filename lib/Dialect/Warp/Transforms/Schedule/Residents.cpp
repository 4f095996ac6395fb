// The tiles that spare registers keep across a loop: a fixed operand, and the
// result of the tile before.

#include "Scheduling.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Epilogue.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"
#include "kiln/Layout/Fragments.h"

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

/// The type of the first `depth` columns of the left operand of `dot`.
static RankedTensorType heldType(DotOp dot, int64_t depth) {
  auto buffer = cast<BufferType>(dot.getLhs().getType());
  return RankedTensorType::get(
      {dot.getType().getDimSize(0), depth}, buffer.getElementType(),
      LayoutAttr::get(dot.getContext(),
                      layout::lhsLayout(dot.getLayout().getValue(), depth,
                                        buffer.getElementBits())));
}

/// How much of the left operand of `dot`, along K, is worth `room` registers. A
/// part is worth them only to a narrow WGMMA, which waits for shared memory.
static int64_t chooseHeldDepth(DotOp dot, int64_t room) {
  constexpr int64_t kBalancedColumns = 64;
  int64_t depth = dot.getDepthAttr().getInt();
  if (countWords(heldType(dot, depth)) <= room)
    return depth;
  if (layout::warpgroupColumns(dot.getLayout().getValue()) >=
          kBalancedColumns ||
      !dot.getRhsTransposed() || dot.getRhsOrigin() ||
      dot.getDeclaration().trustedTerms > 0)
    return 0;
  // Both buffers can be cut after a multiple of the widest swizzle.
  int64_t strip = 4 * dot.getDeclaration().depth;
  return std::max<int64_t>(room, 0) / countWords(heldType(dot, strip)) * strip;
}

/// Leaves the first `depth` terms to `dot`, and the others to a matmul after
/// it.
static void splitDepth(DotOp dot, int64_t depth) {
  OpBuilder b(dot->getBlock(), std::next(dot->getIterator()));
  auto rest = cast<DotOp>(b.clone(*dot));
  dot.getResult().replaceAllUsesWith(rest);
  rest.getAddendMutable().assign(dot);
  rest.setDepth(dot.getDepth() - depth);
  rest.setLhsOrigin(ArrayRef<int64_t>{0, depth});
  rest.setRhsOrigin(ArrayRef<int64_t>{0, depth});
  dot.setDepth(depth);
}

int64_t holdOperands(Loop loop, const RegisterBudget &budget) {
  int64_t held = 0;
  for (auto dot : llvm::to_vector(loop.getBody().getOps<DotOp>())) {
    if (!hasFixedOperand(dot, loop.getOp()))
      continue;
    int64_t depth =
        chooseHeldDepth(dot, budget.limit - estimateRegisters(budget.kernel));
    if (depth == 0)
      continue;
    if (std::cmp_less(depth, dot.getDepth()))
      splitDepth(dot, depth);
    Value buffer = dot.getLhs();
    OpBuilder b(loop.getOp());
    dot.getLhsMutable().assign(ReadOp::create(
        b, dot.getLoc(), heldType(dot, depth), buffer, DenseI64ArrayAttr()));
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
