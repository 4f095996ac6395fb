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

Value findSuccessor(OpOperand &use, Branches branches) {
  Operation *user = use.getOwner();
  if (isTensorDot(user) && use == cast<DotOp>(user).getAddendMutable())
    return user->getResult(0);
  if (isa<DotWaitOp>(user))
    return user->getResult(use.getOperandNumber());
  std::optional<Loop> loop = Loop::of(user);
  if (!loop)
    return {};
  unsigned index = use.getOperandNumber() - countControls(user);
  return findCarrier(*loop, index, branches) ? user->getResult(index) : Value();
}

namespace {

/// The end of a chain within one block.
struct ChainEnd {
  /// The yield's operand, or null if the chain leaves tensor memory before.
  OpOperand *yielded = nullptr;
  DotOp carrier = {};
};

} // namespace

static ChainEnd follow(OpOperand &use, Branches branches);

/// The result of the branch that takes the chain of `tile` through both of its
/// sides, and a matmul on the way.
static std::pair<Value, DotOp> crossBranch(Value tile) {
  if (!tile.hasNUses(2))
    return {};
  OpOperand &one = *tile.use_begin(), &other = *std::next(tile.use_begin());
  auto branch = dyn_cast<scf::IfOp>(one.getOwner()->getParentOp());
  if (!branch || branch->getBlock() != tile.getParentBlock() ||
      other.getOwner()->getParentOp() != branch ||
      other.getOwner()->getBlock() == one.getOwner()->getBlock())
    return {};
  ChainEnd first = follow(one, Branches::Crossed);
  ChainEnd second = follow(other, Branches::Crossed);
  if (!first.yielded || !second.yielded ||
      first.yielded->getOperandNumber() != second.yielded->getOperandNumber())
    return {};
  return {branch.getResult(first.yielded->getOperandNumber()),
          first.carrier ? first.carrier : second.carrier};
}

static bool hasOneUseInBlock(Value tile) {
  return tile.hasOneUse() &&
         tile.user_begin()->getBlock() == tile.getParentBlock();
}

Value findSuccessor(Value tile, Branches branches) {
  if (hasOneUseInBlock(tile))
    return findSuccessor(*tile.use_begin(), branches);
  return branches == Branches::Crossed ? crossBranch(tile).first : Value();
}

static ChainEnd follow(Value tile, Branches branches) {
  if (hasOneUseInBlock(tile))
    return follow(*tile.use_begin(), branches);
  if (branches != Branches::Crossed)
    return {};
  auto [next, carrier] = crossBranch(tile);
  ChainEnd end = next ? follow(next, branches) : ChainEnd();
  return {end.yielded, end.carrier ? end.carrier : carrier};
}

static ChainEnd follow(OpOperand &use, Branches branches) {
  Operation *user = use.getOwner();
  if (isa<scf::YieldOp>(user))
    return {&use};
  Value next = findSuccessor(use, branches);
  ChainEnd end = next ? follow(next, branches) : ChainEnd();
  if (!end.yielded || end.carrier)
    return end;
  std::optional<Loop> inner = Loop::of(user);
  end.carrier =
      inner ? findCarrier(*inner, cast<OpResult>(next).getResultNumber(),
                          branches)
            : dyn_cast<DotOp>(user);
  return end;
}

DotOp findCarrier(Loop loop, unsigned index, Branches branches) {
  BlockArgument carried = loop.getCarried()[index];
  if (!tile::isTile(carried) || loop.isTested(carried))
    return {};
  ChainEnd end = follow(carried, branches);
  return end.yielded && end.yielded->get() == loop.getYielded(carried)
             ? end.carrier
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
