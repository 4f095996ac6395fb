// Keeps the work that should overlap a WGMMA ahead of the wait for it.

#include "LateWaits.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

using namespace mlir;

namespace kiln::device {

/// On the op that ends a basic block: the cycles for which the matmul runs on.
static constexpr StringLiteral kSpareAttr = "warp.spare_cycles";
/// Less work than this is not worth a branch.
static constexpr int64_t kLeastCycles = 64;
/// The special function unit takes four lanes in each cycle.
static constexpr int64_t kExponentialCycles = 8;

static int64_t estimateCycles(Operation *op) {
  // Two shuffles, and the scalar steps that follow a reduction.
  constexpr int64_t kExchangeCycles = 120;
  if (auto dot = dyn_cast<warp::DotOp>(op))
    return layoutOf(dot).countRegisters() *
           static_cast<int64_t>(dot.getDepth()) / dot.getDeclaration().depth;
  if (isa<tile::ReduceOp>(op))
    return 2 * layoutOf(op->getOperand(0)).countRegisters() + kExchangeCycles;
  return tile::isLanewise(op) && tile::isTile(op->getResult(0))
             ? layoutOf(op->getResult(0)).countRegisters()
             : 0;
}

void pinWait(KernelLowering &k, warp::DotWaitOp wait) {
  int64_t work = 0;
  Operation *op = wait->getPrevNode();
  for (; op && !isa<warp::DotOp, warp::DotWaitOp>(op); op = op->getPrevNode())
    work += estimateCycles(op);
  // Beside the warps of a gathering producer, ptxas's own order is faster.
  if (work < kLeastCycles || warp::hasGatheringProducer(k.kernel))
    return;
  // This loop never repeats, as ptxas cannot know.
  k.b.ptx("{\n.reg .b32 height; .reg .pred never;\n"
          "mov.u32 height, %ntid.y; setp.eq.u32 never, height, 0;\n"
          "KILN_STAY: @never st.volatile.shared.b32 [height], height;\n"
          "@never bra.uni KILN_STAY;\n}",
          {}, {});
  int64_t spare = -work;
  for (Value result : wait.getInputs())
    if (auto dot = result.getDefiningOp<warp::DotOp>())
      spare += estimateCycles(dot);

  std::prev(k.b.getInsertionPoint())
      ->setAttr(kSpareAttr, k.b.getI64IntegerAttr(spare));
}

/// Moves `op` ahead of `end` with what it needs, if all of that is pure.
static bool hoist(Operation *op, Operation *end) {
  SetVector<Operation *> needed;
  needed.insert(op);
  for (size_t i = 0; i < needed.size(); ++i) {
    for (Value operand : needed[i]->getOperands()) {
      Operation *source = operand.getDefiningOp();
      if (!source || source->getBlock() != end->getBlock() ||
          source->isBeforeInBlock(end))
        continue;
      if (source->getNumRegions() > 0 || !isPure(source))
        return false;
      needed.insert(source);
    }
  }
  for (Operation *each : topologicalSort(needed))
    each->moveBefore(end);
  return true;
}

void fillTimeBeforeWaits(LLVM::LLVMFuncOp function) {
  for (auto end : warp::collect<LLVM::InlineAsmOp>(function)) {
    auto cycles = cast_if_present<IntegerAttr>(end->removeAttr(kSpareAttr));
    if (!cycles)
      continue;
    int64_t left = cycles.getInt() / kExponentialCycles;
    for (Operation &op : llvm::make_early_inc_range(
             llvm::make_range(end->getIterator(), end->getBlock()->end()))) {
      auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
      if (left > 0 && call && call.getIntrin().contains(".ex2.") &&
          hoist(call, end))
        --left;
    }
  }
}

} // namespace kiln::device
