// Gives a copy a shorter box for the ragged last tile of its tensor.

#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_FITLASTBOXES
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Whether only matmuls read the buffer, none of them along its rows. A row
/// past the length then reaches only results that are past it too.
bool keepsRowsApart(CopyOp copy) {
  for (Operation *user : copy.getChannel().getUsers()) {
    if (!isa<WaitOp>(user))
      continue;
    for (OpOperand &use : user->getResult(copy.getIndex()).getUses()) {
      auto dot = dyn_cast<DotOp>(use.getOwner());
      unsigned side = use.getOperandNumber();
      if (!dot || dot.isTransposed(side) != (side == 1))
        return false;
    }
  }
  return true;
}

void fitLastBox(CopyOp copy) {
  auto map =
      copy.getMap() ? copy.getMap().getDefiningOp<TensorMapOp>() : nullptr;
  if (!map || copy.getPeers() || copy.getFirstRow() ||
      copy.getCapacities().size() != 2 || boxRowsOf(copy) != copy.countRows())
    return;
  auto access = cast<tile::AccessOpInterface>(*copy);
  int64_t dimension = 0;
  while (access.getAxis(dimension) != 0)
    ++dimension;
  std::optional<Loop> loop = Loop::around(copy->getBlock());
  // Only rows that every step copies again are worth a second map.
  if (!loop || loop->defines(copy.getSubscripts()[dimension]) ||
      getConstantIntValue(copy.getLengths().front()) == copy.countRows() ||
      !keepsRowsApart(copy))
    return;
  auto tail = cast<TensorMapOp>(OpBuilder(map).clone(*map));
  tail.setTail(dimension);
  copy.getTailMutable().assign(tail);
}

struct FitLastBoxes : impl::FitLastBoxesBase<FitLastBoxes> {
  void runOnOperation() override {
    auto action = [](gpu::GPUFuncOp kernel, const target::Architecture &) {
      kernel.walk(fitLastBox);
      return success();
    };
    if (failed(forEachKernel(getOperation(),
                             {Phase::LoadsStaged, Phase::LaidOut}, action)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
