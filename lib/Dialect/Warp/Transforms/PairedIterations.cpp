// Gives a block two parallel iterations that gather the same operand.

#include "PairedIterations.h"

#include "WalkOrders.h"
#include "kiln/Dialect/Fusion/IR/Attributes.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Target/Costs.h"

using namespace mlir;

namespace kiln::warp {

/// Whether the left operand of `dot` is gathered row by row, and is the same
/// along the last index of `loop`.
static bool sharesGather(tile::DotOp dot, tile::ParallelOp loop) {
  // A thinner matmul waits for its weights, and needs all the blocks it has.
  constexpr int64_t kLeastRows = 64;
  tile::LoadOp load = findCopyableLoad(dot.getLhs());
  if (!load || cast<tile::AccessOpInterface>(*load).getGatherRank() == 0 ||
      findPages(load) ||
      *llvm::min_element(dot.getType().getShape()) < kLeastRows)
    return false;
  Slice slice(loop.getRegion());
  slice.add(load.getResult());
  return !slice.contains(loop.getBody()->getArguments().back());
}

/// Puts what depends on the last index of `loop` in a loop of one step.
static scf::ForOp wrapInLoop(tile::ParallelOp loop) {
  Block &body = *loop.getBody();
  Counter b(loop.getLoc(), loop);
  Value zero = b.number(0), one = b.number(1);
  b.setInsertionPointToEnd(&body);
  auto steps = scf::ForOp::create(b, zero, one, one);
  b.setInsertionPointToStart(steps.getBody());
  Value given = body.getArguments().back();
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
static Value arePairsFaster(Counter &b, tile::ParallelOp loop, Value pairs,
                            int64_t sms) {
  Value others = b.product(loop.getCounts().drop_back());
  if (auto outer = loop->getParentOfType<tile::ParallelOp>())
    others = b.mul(others, b.product(outer.getCounts()));
  auto timeOf = [&](Value count, int64_t halves) {
    return b.mul(b.divUp(b.mul(others, count), b.number(sms)),
                 b.number(halves));
  };
  return b.less(timeOf(pairs, 3), timeOf(loop.getCounts().back(), 2));
}

void pairIterations(gpu::GPUFuncOp kernel, const target::Architecture &target,
                    function_ref<bool(tile::DotOp)> canJam) {
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(kernel);
  // The model of tilings has chosen its width, and a phase's blocks wait for
  // single iterations.
  if (dots.size() != 1 || kernel->hasAttr(kTilingAttr) ||
      kernel->getParentOp()->hasAttr(fusion::kPhaseAttr))
    return;
  tile::DotOp dot = dots.front();
  auto loop = dyn_cast<tile::ParallelOp>(dot->getParentOp()->getParentOp());
  if (!loop || loop.getCounts().empty() || loop.getCluster() ||
      loop.getStages() || !loop.getBody()->getOps<tile::ParallelOp>().empty() ||
      !sharesGather(dot, loop))
    return;
  scf::ForOp steps = wrapInLoop(loop);
  if (!canJam(dot)) {
    IRRewriter rewriter(steps);
    (void)steps.promoteIfSingleIteration(rewriter);
    return;
  }

  Counter b(loop.getLoc(), loop);
  Value count = loop.getCounts().back(), two = b.number(2);
  Value pairs = b.divUp(count, two);
  Value isPaired = arePairsFaster(
      b, loop, pairs, static_cast<int64_t>(target::costsOf(target).smCount));
  Value size = b.pick(isPaired, two, b.number(1));
  loop.getCountsMutable()[loop.getCounts().size() - 1].set(
      b.pick(isPaired, pairs, count));
  b.setInsertionPoint(steps);
  Value first = b.mul(loop.getBody()->getArguments().back(), size);
  steps.getBody()->front().setOperand(0, first);
  steps.setUpperBound(b.min(size, b.sub(count, first)));
}

} // namespace kiln::warp
