// The tiles that loops carry and branches give.

#include "Variables.h"

#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace kiln::warp {

SmallVector<Value> followVariable(Operation *op, Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  unsigned index = argument ? argument.getArgNumber()
                            : cast<OpResult>(value).getResultNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    index -= argument ? 1 : 0;
    return {loop.getResult(index), loop.getRegionIterArg(index),
            loop.getInitArgs()[index], loop.getYieldedValues()[index]};
  }
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {branch.thenYield().getOperand(index),
            branch.elseYield().getOperand(index)};
  auto loop = cast<scf::WhileOp>(op);
  if (argument && argument.getOwner() == loop.getBeforeBody())
    return {loop.getInits()[index], loop.getYieldedValues()[index]};
  return {loop.getResult(index), loop.getAfterArguments()[index],
          loop.getConditionOp().getArgs()[index]};
}

static SetVector<Value> findLiveTiles(gpu::GPUFuncOp kernel) {
  SetVector<Value> live;
  auto mark = [&](ValueRange values) {
    live.insert_range(llvm::make_filter_range(values, tile::isTile));
  };
  kernel.walk([&](Operation *op) {
    if (op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>() &&
        (hasEffect<MemoryEffects::Write>(op) ||
         llvm::none_of(op->getResults(), tile::isTile)))
      mark(op->getOperands());
  });
  for (size_t next = 0; next < live.size(); ++next) {
    Value tile = live[next];
    Operation *op = tile.getDefiningOp();
    if (op && op->getNumRegions() == 0)
      mark(op->getOperands());
    else
      mark(
          followVariable(op ? op : tile.getParentBlock()->getParentOp(), tile));
  }
  return live;
}

void eraseDeadTiles(gpu::GPUFuncOp kernel) {
  SetVector<Value> live = findLiveTiles(kernel);
  // Of `count` operands, those at the end that feed the dead ones of `values`.
  auto findDead = [&](ValueRange values, size_t count) {
    BitVector dead(count);
    for (auto [fromEnd, value] : llvm::enumerate(llvm::reverse(values)))
      if (tile::isTile(value) && !live.contains(value))
        dead.set(count - 1 - fromEnd);
    return dead;
  };
  auto owners = llvm::filter_to_vector(
      collect<Operation *>(kernel),
      llvm::IsaPred<scf::ForOp, scf::WhileOp, scf::IfOp>);
  for (Operation *op : owners) {
    ValueRange carried = op->getRegion(0).getArguments();
    op->eraseOperands(findDead(carried, op->getNumOperands()));
    for (Region &region : op->getRegions())
      for (Block &block : region) {
        Operation *end = block.getTerminator();
        bool goesRound = isa<scf::WhileOp>(op) && isa<scf::YieldOp>(end);
        end->eraseOperands(findDead(goesRound ? carried : op->getResults(),
                                    end->getNumOperands()));
      }
  }
  // From the last op back, so that each result has lost its uses by its turn.
  IRRewriter rewriter(kernel);
  kernel.getBody().walk<WalkOrder::PostOrder, ReverseIterator>(
      [&](Operation *op) {
        if (!llvm::is_contained(owners, op)) {
          if (isOpTriviallyDead(op))
            op->erase();
          return;
        }
        for (Region &region : op->getRegions())
          for (Block &block : region)
            block.eraseArguments(
                findDead(block.getArguments(), block.getNumArguments()));
        if (BitVector dead = findDead(op->getResults(), op->getNumResults());
            dead.any())
          rewriter.eraseOpResults(op, dead);
      });
  tile::eraseDeadOps(kernel);
}

} // namespace kiln::warp
