// Gives a block two parallel iterations that share a costly operand.

#include "PairedIterations.h"

#include "WalkOrders.h"
#include "Workload.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Target/Costs.h"

using namespace mlir;

namespace kiln::warp {

/// Whether `operand` is gathered row by row, or computed.
static bool isCostly(Value operand) {
  tile::LoadOp load = findCopyableLoad(operand);
  return !load || (cast<tile::AccessOpInterface>(*load).getGatherRank() > 0 &&
                   !findPages(load));
}

/// The last index of `loop` along which only one operand of `dot` changes, if
/// the other is costly.
static BlockArgument findSharingIndex(tile::DotOp dot, tile::ParallelOp loop) {
  // A thinner matmul waits for its weights, and needs all the blocks it has.
  constexpr int64_t kLeastRows = 64;
  Value shared = dot.getLhs(), own = dot.getRhs();
  if (isCostly(own))
    std::swap(shared, own);
  if (!isCostly(shared) || isCostly(own) ||
      *llvm::min_element(dot.getType().getShape()) < kLeastRows)
    return {};
  Slice fixed(loop.getRegion()), changing(loop.getRegion());
  fixed.add(shared);
  changing.add(own);
  for (BlockArgument index : llvm::reverse(loop.getBody()->getArguments()))
    if (changing.contains(index) && !fixed.contains(index))
      return index;
  return {};
}

/// Puts what depends on the index `given` in a loop of one step.
static scf::ForOp wrapInLoop(tile::ParallelOp loop, BlockArgument given) {
  Block &body = *loop.getBody();
  Counter b(loop.getLoc(), loop);
  Value zero = b.number(0), one = b.number(1);
  b.setInsertionPointToEnd(&body);
  auto steps = scf::ForOp::create(b, zero, one, one);
  b.setInsertionPointToStart(steps.getBody());
  Value index = b.add(given, steps.getInductionVar());
  given.replaceAllUsesExcept(index, index.getDefiningOp());
  for (Operation &op : llvm::make_early_inc_range(llvm::drop_end(body)))
    if (!tile::isMovable(&op) ||
        !llvm::all_of(op.getOperands(), [&](Value operand) {
          return steps.isDefinedOutsideOfLoop(operand);
        }))
      op.moveBefore(steps.getBody()->getTerminator());
  return steps;
}

/// Whether pairs take less time than single tiles, given that the last wave of
/// blocks may leave SMs idle. A pair takes about as long as one and a half.
static Value arePairsFaster(Counter &b, tile::ParallelOp loop, size_t index,
                            Value pairs, int64_t sms) {
  SmallVector<Value> counts(loop.getCounts());
  Value singles = std::exchange(counts[index], b.number(1));
  Value others = b.product(counts);
  if (auto outer = loop->getParentOfType<tile::ParallelOp>())
    others = b.mul(others, b.product(outer.getCounts()));
  auto timeOf = [&](Value count, int64_t halves) {
    return b.mul(b.divUp(b.mul(others, count), b.number(sms)),
                 b.number(halves));
  };
  return b.less(timeOf(pairs, 3), timeOf(singles, 2));
}

void pairIterations(gpu::GPUFuncOp kernel, const target::Architecture &target,
                    function_ref<bool(tile::DotOp)> canJam) {
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(kernel);
  // The model of tilings has chosen its width, and a phase's blocks wait for
  // single iterations.
  if (dots.size() != 1 || kernel->hasAttr(kTilingAttr) ||
      isLimitedToOneWave(kernel))
    return;
  tile::DotOp dot = dots.front();
  auto loop = dyn_cast<tile::ParallelOp>(dot->getParentOp()->getParentOp());
  if (!loop || loop.getCluster() || loop.getStages() ||
      !loop.getBody()->getOps<tile::ParallelOp>().empty())
    return;
  BlockArgument index = findSharingIndex(dot, loop);
  if (!index)
    return;
  scf::ForOp steps = wrapInLoop(loop, index);
  if (!canJam(dot)) {
    IRRewriter rewriter(steps);
    (void)steps.promoteIfSingleIteration(rewriter);
    return;
  }

  Counter b(loop.getLoc(), loop);
  for (auto store : steps.getOps<tile::StoreOp>())
    if (tile::usersOfElements(store.getTensor()).size() == 1)
      store->setAttr(kOwnElementsAttr, b.getUnitAttr());
  Value count = loop.getCounts()[index.getArgNumber()], two = b.number(2);
  Value pairs = b.divUp(count, two);
  Value isPaired =
      arePairsFaster(b, loop, index.getArgNumber(), pairs,
                     static_cast<int64_t>(target::costsOf(target).smCount));
  Value size = b.pick(isPaired, two, b.number(1));
  loop.getCountsMutable()[index.getArgNumber()].set(
      b.pick(isPaired, pairs, count));
  b.setInsertionPoint(steps);
  Value first = b.mul(index, size);
  steps.getBody()->front().setOperand(0, first);
  steps.setUpperBound(b.min(size, b.sub(count, first)));
}

} // namespace kiln::warp
