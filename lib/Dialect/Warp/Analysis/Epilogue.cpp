// The stores that can overlap the main loop of a block's next tile.

#include "kiln/Dialect/Warp/Analysis/Epilogue.h"

#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"

using namespace mlir;

namespace kiln::warp {

/// Whether `op` is, or holds, a loop whose matmuls stay in flight.
static bool isMainLoop(Operation *op) {
  return llvm::any_of(collect<Operation *>(op), [](Operation *loop) {
    return loop->hasAttr(kInFlightAttr);
  });
}

std::optional<Epilogue> Epilogue::find(StoreOp store) {
  Epilogue found;
  found.store = store;
  Operation *root = store;
  if (auto branch = dyn_cast<scf::IfOp>(store->getParentOp());
      branch && !branch.elseBlock() &&
      branch.thenBlock()->getOperations().size() == 2)
    root = found.branch = branch;
  for (Operation *op = root->getParentOp(); !isa<RolesOp, gpu::GPUFuncOp>(op);
       op = op->getParentOp()) {
    if (!isa<scf::ForOp>(op))
      return std::nullopt;
    found.tileLoops.insert(found.tileLoops.begin(), cast<scf::ForOp>(op));
  }
  for (Operation *loop : llvm::make_pointer_range(*root->getBlock())) {
    if (!Loop::of(loop) || !isMainLoop(loop))
      continue;
    if (root->isBeforeInBlock(loop))
      return std::nullopt;
    // The parts of two stores would get in each other's slots.
    if (!found.mainLoop &&
        llvm::all_of(collect<StoreOp>(loop),
                     [](StoreOp other) { return other.getPart().has_value(); }))
      found.mainLoop = loop;
  }
  if (!store.getMap() || found.tileLoops.empty() || !found.mainLoop)
    return std::nullopt;
  for (OpOperand &operand : store->getOpOperands()) {
    if (found.tileLoops.front().isDefinedOutsideOfLoop(operand.get()))
      continue;
    if (!getElementTypeOrSelf(operand.get()).isIntOrFloat())
      return std::nullopt;
    found.inputs.push_back(&operand);
  }
  return found;
}

} // namespace kiln::warp
