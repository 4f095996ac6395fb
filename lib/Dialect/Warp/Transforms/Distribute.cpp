// Turns parallel loops into a loop that strides over the grid.

#include "Workload.h"
#include "kiln/Dialect/Fusion/IR/Attributes.h"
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
/// A grid has room for this many blocks, and their indices have 32 bits.
constexpr int64_t kMostBlocks = INT32_MAX;

/// Arithmetic on counts and indices, none of which is negative.
struct Counter : ImplicitLocOpBuilder {
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Value number(int64_t value) {
    return arith::ConstantIntOp::create(*this, value, 64);
  }
  Value add(Value a, Value b) { return createOrFold<arith::AddIOp>(a, b); }
  Value sub(Value a, Value b) { return createOrFold<arith::SubIOp>(a, b); }
  Value mul(Value a, Value b) { return createOrFold<arith::MulIOp>(a, b); }
  Value div(Value a, Value b) { return createOrFold<arith::DivUIOp>(a, b); }
  Value rem(Value a, Value b) { return createOrFold<arith::RemUIOp>(a, b); }
  Value min(Value a, Value b) { return createOrFold<arith::MinUIOp>(a, b); }
  Value max(Value a, Value b) { return createOrFold<arith::MaxUIOp>(a, b); }
  Value divUp(Value a, Value b) { return div(add(a, sub(b, number(1))), b); }
  Value less(Value a, Value b) {
    return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, a, b);
  }
  Value pick(Value condition, Value a, Value b) {
    return createOrFold<arith::SelectOp>(condition, a, b);
  }
  Value product(ValueRange values) {
    Value result = number(1);
    for (Value value : values)
      result = mul(result, value);
    return result;
  }
  /// `value`, which is known not to exceed `highest`, in a form that shows
  /// that.
  Value atMost(Value value, uint64_t highest) {
    uint64_t mask = llvm::maskTrailingOnes<uint64_t>(llvm::bit_width(highest));
    if (highest > kMostBlocks || rangeOf(value).getUnsignedMax().ule(mask))
      return value;
    return createOrFold<arith::AndIOp>(value,
                                       number(static_cast<int64_t>(mask)));
  }
};

/// The indices of iteration `item`, the last fastest. With `band`, the last two
/// are walked in bands of that many rows, the rows fastest.
SmallVector<Value> unravel(Counter &b, Value item, ArrayRef<Value> counts,
                           int64_t band) {
  SmallVector<Value> indices(counts.size());
  size_t left = counts.size();
  auto take = [&](Value count, size_t axes) {
    left -= axes;
    if (left == 0)
      return item;
    Value low = b.rem(item, count);
    item = b.div(item, count);
    return low;
  };
  if (band > 1) {
    Value rows = counts[left - 2], columns = counts[left - 1];
    Value place = take(b.mul(rows, columns), 2), height = b.number(band);
    Value area = b.mul(height, columns), within = b.rem(place, area);
    Value top = b.mul(b.div(place, area), height);
    height = b.min(height, b.sub(rows, top));
    indices[left] = b.add(top, b.rem(within, height));
    indices[left + 1] = b.div(within, height);
  }
  while (left > 0) {
    Value index = take(counts[left - 1], 1);
    indices[left] = index;
  }
  return indices;
}

/// The same, in bands of the last index and of an earlier one, `rows`.
SmallVector<Value> unravelInBands(Counter &b, Value item,
                                  SmallVector<Value> counts, size_t rows,
                                  int64_t band) {
  std::rotate(counts.begin() + rows, counts.begin() + rows + 1,
              counts.end() - 1);
  SmallVector<Value> indices = unravel(b, item, counts, band);
  std::rotate(indices.begin() + rows, indices.end() - 2, indices.end() - 1);
  return indices;
}

/// Which iterations of a loop are this cluster's: `first`, and each `step` on.
struct Share {
  Value first;
  Value step;
};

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

/// Balances iterations whose length follows the last index. They are sorted by
/// that index and dealt out in rounds, every second of which runs backwards.
///
/// Sorting all of them would leave the blocks in flight nothing to share in the
/// L2, so the rows (the combinations of the earlier indices) are cut into
/// sections of about two rounds. These are sorted up and down in turn, so that
/// the length never jumps, and the last ends with its shortest iterations.
class Snake {
public:
  Snake(Counter &b, Share share) : b(b), share(share) {}

  /// How many of `total` iterations are this cluster's.
  Value countRounds(Value total) const {
    Value whole = b.div(total, share.step);
    return b.pick(b.less(placeIn(whole), b.rem(total, share.step)),
                  b.add(whole, b.number(1)), whole);
  }

  SmallVector<Value> getIndices(Value round, ArrayRef<Value> counts) const {
    Value one = b.number(1), extent = counts.back();
    Value item = b.add(b.mul(round, share.step), placeIn(round));
    // There are more rows than whole ones before the item. Saying so keeps LLVM
    // from hoisting what follows, which would hold registers through the
    // matmuls.
    Value row = b.div(item, extent);
    Value rows = b.max(b.product(counts.drop_back()), b.add(row, one));
    Value sections = b.div(b.add(b.mul(rows, extent), share.step),
                           b.mul(share.step, b.number(2)));
    Value height = b.divUp(rows, b.max(sections, one));
    Value top = b.sub(row, b.rem(row, height)), left = b.sub(rows, top);
    Value own = b.min(height, left), within = b.sub(item, b.mul(top, extent));
    Value index = b.div(within, own);
    SmallVector<Value> indices =
        unravel(b, b.add(top, b.rem(within, own)), counts.drop_back(), 1);
    indices.push_back(b.pick(isOdd(b.divUp(left, height)),
                             b.sub(extent, b.add(index, one)), index));
    return indices;
  }

private:
  Value isOdd(Value number) const {
    return b.less(b.number(0), b.rem(number, b.number(2)));
  }
  Value placeIn(Value round) const {
    Value mirrored = b.sub(share.step, b.add(share.first, b.number(1)));
    return b.pick(isOdd(round), mirrored, share.first);
  }

  Counter &b;
  Share share;
};

/// Whether the host leaves the calls with more than `kMostBlocks` iterations to
/// the general variant. Tilings are spared that test, which each would repeat.
bool isBounded(tile::ParallelOp loop) {
  auto kernel = dyn_cast<gpu::GPUFuncOp>(loop->getParentOp());
  return kernel && kernel->hasAttr(kFallbackAttr) &&
         !kernel->hasAttr(kTilingAttr) &&
         collect<tile::ParallelOp>(kernel).size() == 1;
}

/// Whether a bounded loop gets a block for each iteration. A phase gets those
/// of its fused kernel.
bool getsWholeGrid(tile::ParallelOp loop) {
  auto kernel = cast<gpu::GPUFuncOp>(loop->getParentOp());
  return !loop.getCluster() && !kernel->hasAttr(kPersistentAttr) &&
         !kernel->getParentOp()->hasAttr(fusion::kPhaseAttr) &&
         llvm::none_of(kernel.getOps<RingOp>(),
                       std::mem_fn(&RingOp::hasMbarriers));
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
  if (bounded && !isUneven(loop) && getsWholeGrid(loop)) {
    Counter before(loop.getLoc(), steps);
    steps.setUpperBound(before.add(share.first, before.number(1)));
    steps.setStep(before.number(1));
  }
  Value rest = b.rem(total, share.step);
  Value next = b.sub(b.pick(b.less(share.first, rest),
                            b.add(share.first, share.step), share.first),
                     rest);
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
  if (hasShortIterations(kernel))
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
