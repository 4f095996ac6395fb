// Turns parallel loops into a loop that strides over the grid.

#include "WalkOrders.h"
#include "Workload.h"
#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Indices.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_DISTRIBUTE
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// With 132 blocks in flight, bands this high make their tiles about a square.
constexpr int64_t kBandRows = 16;
/// Memory takes scattered reads better than scattered writes, so the blocks in
/// flight write long runs of a transposed tensor.
constexpr int64_t kTransposedBandRows = 128;
/// An outer loop with this many iterations for each cluster balances by itself.
constexpr int64_t kIterationsPerCluster = 8;
SmallVector<int64_t> clusterShapeOf(tile::ParallelOp loop) {
  if (loop.getCluster())
    return SmallVector<int64_t>(*loop.getCluster());
  return SmallVector<int64_t>(loop.getCounts().size(), 1);
}

/// How many clusters' worth of iterations each index has.
SmallVector<Value> countClusters(Counter &b, tile::ParallelOp loop) {
  SmallVector<Value> counts;
  for (auto [count, size] : llvm::zip(loop.getCounts(), clusterShapeOf(loop)))
    counts.push_back(b.div(b.add(count, b.number(size - 1)), b.number(size)));
  return counts;
}

/// Makes `access` only if `condition` holds. A load gives zeros otherwise.
void accessIf(Value condition, Operation *access) {
  ImplicitLocOpBuilder b(access->getLoc(), access);
  if (access->use_empty())
    return access->moveBefore(scf::IfOp::create(b, condition).thenYield());
  Value loaded = access->getResult(0);
  auto branch = scf::IfOp::create(b, loaded.getType(), condition,
                                  /*withElseRegion=*/true);
  loaded.replaceAllUsesWith(branch.getResult(0));
  b.setInsertionPointToEnd(branch.thenBlock());
  access->moveBefore(scf::YieldOp::create(b, loaded));
  b.setInsertionPointToEnd(branch.elseBlock());
  Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(loaded.getType()));
  scf::YieldOp::create(b, zeros);
}

/// Turns a cluster's indices into this block's. A block past the end repeats
/// the last iteration, since its peers need its copies, but keeps away from the
/// tensors that its neighbour writes.
void placeInCluster(Counter &b, tile::ParallelOp loop,
                    MutableArrayRef<Value> indices) {
  Value rank = BlockIndexOp::create(b);
  Value active = arith::ConstantIntOp::create(b, 1, 1);
  for (auto [index, count, extent] :
       llvm::zip(indices, loop.getCounts(), clusterShapeOf(loop))) {
    if (extent == 1)
      continue;
    Value size = b.number(extent);
    index = b.add(b.mul(index, size), b.rem(rank, size));
    rank = b.div(rank, size);
    active = b.createOrFold<arith::AndIOp>(active, b.less(index, count));
    index = b.min(index, b.sub(count, b.number(1)));
  }
  for (auto access : collect<tile::AccessOpInterface>(loop))
    if (tile::isWrittenByKernel(access) && !isa<CopyOp>(access))
      accessIf(active, access);
}

/// Whether the host leaves the calls with more than `kMostBlocks` iterations to
/// the general variant. Tilings with matmuls are spared that test, which each
/// would repeat.
bool isBounded(tile::ParallelOp loop) {
  auto kernel = dyn_cast<gpu::GPUFuncOp>(loop->getParentOp());
  return kernel && kernel->hasAttr(kFallbackAttr) &&
         (!kernel->hasAttr(kTilingAttr) || collect<DotOp>(kernel).empty()) &&
         collect<tile::ParallelOp>(kernel).size() == 1;
}

/// Whether a bounded loop gets a block for each iteration.
bool getsWholeGrid(tile::ParallelOp loop) {
  auto kernel = cast<gpu::GPUFuncOp>(loop->getParentOp());
  return !loop.getCluster() && !kernel->hasAttr(kPersistentAttr) &&
         !isLimitedToOneWave(kernel) &&
         llvm::none_of(kernel.getOps<RingOp>(),
                       std::mem_fn(&RingOp::hasMbarriers));
}

/// Where `share` begins in the loop that follows one of `total` iterations.
/// Most nested loops have none for a given cluster, and cost it no division.
Value carryOn(Counter &b, Share share, Value total) {
  auto hasSome = scf::IfOp::create(b, share.first.getType(),
                                   b.less(share.first, total), true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(hasSome.thenBlock());
  Value beyond =
      b.rem(b.sub(b.sub(total, share.first), b.number(1)), share.step);
  scf::YieldOp::create(b, b.sub(b.sub(share.step, b.number(1)), beyond));
  b.setInsertionPointToStart(hasSome.elseBlock());
  scf::YieldOp::create(b, b.sub(share.first, total));
  return hasSome.getResult(0);
}

/// Replaces `loop` by a `for` over a share of its iterations. Gives where that
/// share begins in a loop that carries on the numbering.
Value lower(tile::ParallelOp loop, Share share) {
  Counter b(loop.getLoc(), loop);
  SmallVector<Value> counts = countClusters(b, loop);
  Value total = b.product(counts);
  bool bounded = isBounded(loop);
  if (bounded) {
    total = b.atMost(total, kMostBlocks);
    for (Value &count : counts)
      count = b.atMost(count, kMostBlocks);
  }
  Block *body = loop.getBody();
  auto nested =
      body->empty() ? nullptr : dyn_cast<tile::ParallelOp>(body->back());

  // Unless this loop is long enough to share, every cluster walks all of it and
  // the iterations of the nested loop are dealt out.
  Share own = share, inner;
  if (nested) {
    Value isShort =
        b.less(total, b.mul(share.step, b.number(kIterationsPerCluster)));
    Value zero = b.number(0), one = b.number(1);
    own = {b.pick(isShort, zero, share.first),
           b.pick(isShort, one, share.step)};
    inner = {b.pick(isShort, share.first, zero),
             b.pick(isShort, share.step, one)};
    // Only the first of the clusters that walk the same iteration prints.
    for (auto print : collect<tile::PrintOp>(loop))
      if (!nested->isAncestor(print))
        accessIf(b.less(inner.first, one), print);
  }
  std::optional<size_t> rows = findSharingIndex(loop);
  int64_t band = kBandRows;
  if (!rows && (rows = findTransposingIndex(loop)))
    band = kTransposedBandRows;
  std::optional<Snake> snake;
  if (!nested && rows != counts.size() - 2 && isUneven(loop)) {
    snake.emplace(b, share);
    own = {b.number(0), b.number(1)};
  }
  auto steps = scf::ForOp::create(
      b, own.first, snake ? snake->countRounds(total) : total, own.step,
      nested ? ValueRange(inner.first) : ValueRange());
  steps->setAttr(kTilesAttr, b.getUnitAttr());
  // Clusters that split their loops always have an iteration each.
  bool isSplit = !collect<PartOp>(loop).empty();
  if ((bounded || isSplit) && !isUneven(loop) && getsWholeGrid(loop)) {
    Counter before(loop.getLoc(), steps);
    steps.setUpperBound(before.add(share.first, before.number(1)));
    steps.setStep(before.number(1));
  }
  Value next = carryOn(b, share, total);
  if (nested)
    next = b.pick(b.less(b.number(1), inner.step), steps.getResult(0), next);

  b.setInsertionPointToStart(steps.getBody());

  Value item = steps.getInductionVar();
  SmallVector<Value> indices =
      snake  ? snake->getIndices(item, counts)
      : rows ? unravelInBands(b, item, counts, *rows,
                              band / clusterShapeOf(loop)[*rows])
             : unravel(b, item, counts, 1);
  if (loop.getCluster())
    placeInCluster(b, loop, indices);
  for (auto [argument, index, count] :
       llvm::zip(body->getArguments(), indices, loop.getCounts()))
    argument.replaceAllUsesWith(
        b.atMost(index, rangeOf(count).getUnsignedMax().getZExtValue() - 1));
  steps.getBody()->getOperations().splice(b.getInsertionPoint(),
                                          body->getOperations());
  loop.erase();
  if (nested) {
    Value carried = lower(nested, {steps.getRegionIterArg(0), inner.step});
    b.setInsertionPointToEnd(steps.getBody());
    scf::YieldOp::create(b, carried);
  }
  return next;
}

LogicalResult distribute(gpu::GPUFuncOp kernel, const target::Architecture &) {
  auto loops = collect<tile::ParallelOp>(kernel);
  if (!llvm::hasSingleElement(kernel.getOps<tile::ParallelOp>()))
    return kernel.emitError("a kernel is one tile.parallel");
  int64_t blocks = llvm::product_of(clusterShapeOf(loops.back()));
  Counter b(loops.front().getLoc(), loops.front());
  kernel->setAttr(kClusterAttr, b.getI64IntegerAttr(blocks));
  if (skipsIterations(kernel))
    kernel->setAttr(kDynamicAttr, b.getUnitAttr());
  if (hasShortIterations(kernel) && collect<PartOp>(kernel).empty())
    kernel->setAttr(kPersistentAttr, b.getUnitAttr());
  Value size = b.number(blocks);
  if (loops.size() == 1) {
    auto grid = GridOp::create(
        b, b.mul(b.product(countClusters(b, loops.front())), size));
    if (isBounded(loops.front()))
      grid->setAttr(kWithinAttr, b.getDenseI64ArrayAttr({0, kMostBlocks}));
  }
  // The blocks that share an iteration count as one.
  if (!collect<PartOp>(kernel).empty())
    size = PartsOp::create(b);
  lower(loops.front(), {b.div(BlockIndexOp::create(b), size),
                        b.div(BlockCountOp::create(b), size)});
  tile::eraseDeadOps(kernel);
  return success();
}

struct Distribute : impl::DistributeBase<Distribute> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(),
                             {Phase::LaidOut, Phase::RingsSized}, distribute)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
