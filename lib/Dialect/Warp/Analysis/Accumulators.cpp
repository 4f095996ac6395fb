// The chains along which an accumulator can stay in tensor memory.

#include "kiln/Dialect/Warp/Analysis/Accumulators.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

using namespace mlir;

namespace kiln::warp {

bool isTensorDot(Operation *op) {
  auto dot = dyn_cast<DotOp>(op);
  return dot && dot.getDeclaration().usesTensorMemory();
}

SmallVector<DotOp> collectTensorDots(Operation *root) {
  return llvm::filter_to_vector(collect<DotOp>(root), isTensorDot);
}

/// How many of a loop's operands come before the values that it carries.
static unsigned countControls(Operation *loop) {
  return loop->getNumOperands() - loop->getNumResults();
}

Value findSuccessor(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isTensorDot(user) && use == cast<DotOp>(user).getAddendMutable())
    return user->getResult(0);
  if (isa<DotWaitOp>(user))
    return user->getResult(use.getOperandNumber());
  std::optional<Loop> loop = Loop::of(user);
  if (!loop)
    return {};
  unsigned index = use.getOperandNumber() - countControls(user);
  return findCarrier(*loop, index) ? user->getResult(index) : Value();
}

Value findSuccessor(Value tile) {
  if (!tile.hasOneUse() ||
      tile.user_begin()->getBlock() != tile.getParentBlock())
    return {};
  return findSuccessor(*tile.use_begin());
}

DotOp findCarrier(Loop loop, unsigned index) {
  BlockArgument carried = loop.getCarried()[index];
  if (!tile::isTile(carried) || loop.isTested(carried))
    return {};
  DotOp carrier;
  Value last = carried;
  while (Value next = findSuccessor(last)) {
    Operation *op = next.getDefiningOp();
    if (std::optional<Loop> inner = Loop::of(op))
      carrier = findCarrier(*inner, cast<OpResult>(next).getResultNumber());
    else if (isa<DotOp>(op))
      carrier = cast<DotOp>(op);
    last = next;
  }
  return last == loop.getYielded(carried) && last.hasOneUse() ? carrier
                                                              : DotOp();
}

/// The operand that `tile` continues in a chain, or null.
static OpOperand *findPredecessor(Value tile) {
  Operation *op = tile.getDefiningOp();
  if (!findSuccessor(tile))
    return nullptr;
  if (op && isTensorDot(op))
    return &cast<DotOp>(op).getAddendMutable();
  std::optional<Loop> loop =
      op ? Loop::of(op) : Loop::around(tile.getParentBlock());
  if (!loop)
    return nullptr;
  ValueRange all = loop->getCarried();
  if (op)
    all = op->getResults();
  unsigned index = llvm::find(all, tile) - all.begin();
  Operation *owner = loop->getOp();
  return findCarrier(*loop, index)
             ? &owner->getOpOperand(countControls(owner) + index)
             : nullptr;
}

OpOperand &findChainStart(DotOp dot) {
  OpOperand *start = &dot.getAddendMutable();
  while (OpOperand *earlier = findPredecessor(start->get()))
    start = earlier;
  return *start;
}

} // namespace kiln::warp
