// Checks that a kernel is one accumulating loop and an epilogue, and sizes the
// tiles of its two halves.

#include "SplitPlan.h"

#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/Transforms/Accumulation.h"
#include "kiln/Dialect/Tile/Transforms/Recompute.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using kiln::warp::collect;

namespace kiln {

/// Every target has room for such a step, and for such accumulators.
static constexpr int64_t kMostStepBytes = 32768, kMostMatmulLanes = 128 * 128,
                         kMostStreamedLanes = 8192;
static constexpr int64_t kWidestTile = 128, kLeastMatmulTile = 32;

static bool hasHints(tile::ParallelOp kernel) {
  return kernel.getCluster() || kernel.getStages() || kernel.getWarps() ||
         kernel->hasAttr(tile::kSizesAttr) || kernel->hasAttr(tile::kSplitAttr);
}

/// The only op of the kernel that has a region and stands before a write.
static scf::ForOp findMainLoop(tile::ParallelOp kernel) {
  auto writes = [](Operation *op) {
    return hasEffect<MemoryEffects::Write>(op);
  };
  auto first = llvm::find_if(*kernel.getBody(), [&](Operation &op) {
    return op.getNumRegions() > 0 || writes(&op);
  });
  auto loop =
      first == kernel.getBody()->end() ? nullptr : dyn_cast<scf::ForOp>(*first);
  if (!loop || !tile::asOpenCount(loop.getUpperBound()) ||
      loop.getNumResults() == 0 ||
      llvm::any_of(collect<Operation *>(loop), writes))
    return {};
  // The merge kernel's tiles are too thin for a matmul or a further loop.
  for (Operation *op : collect<Operation *>(kernel))
    if (isa<tile::DotOp, tile::ParallelOp, LoopLikeOpInterface>(op) &&
        op != kernel && !loop->isAncestor(op))
      return {};
  return loop;
}

/// The size of the workspace must follow from the entry's sizes, and each
/// kernel must be able to fix its open sizes for itself.
static bool suitsHost(tile::ParallelOp kernel, scf::ForOp loop) {
  SmallVector<Value> counts(kernel.getCounts());
  llvm::append_range(counts,
                     loop.getUpperBound().getDefiningOp()->getOperands());
  for (Value count : counts)
    if (kernel.getRegion().isAncestor(count.getParentRegion()) ||
        !llvm::all_of(tile::inputsOf(count), tile::isSize))
      return false;
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(kernel.getRegion(), captured);
  return llvm::none_of(captured, [](Value value) {
    Operation *op = value.getDefiningOp();
    return isa<RankedTensorType>(value.getType()) ||
           (op && op->hasAttr(tile::kOpenAttr));
  });
}

static bool fits(const SplitPlan &plan) {
  auto lanesOf = [&](Value value) {
    int64_t lanes = 1;
    for (int64_t size : tile::shapeOf(value.getType()))
      lanes *= plan.partial.lookup_or(size, size);
    return lanes;
  };
  int64_t carried = 0, largest = 0, bytes = 0;
  for (Value result : plan.loop->getResults())
    carried += lanesOf(result);
  plan.loop->walk([&](Operation *op) {
    for (Value result : op->getResults())
      largest = std::max(largest, lanesOf(result));
    if (auto load = dyn_cast<tile::LoadOp>(op))
      bytes += lanesOf(load) * load.getTensor().getType().getStorageBits() / 8;
  });
  return bytes <= kMostStepBytes &&
         std::max(carried, largest) <=
             (plan.hasMatmuls ? kMostMatmulLanes : kMostStreamedLanes);
}

/// Halves the largest size, the latest of equal ones, until the loop fits.
static bool sizeTiles(SplitPlan &plan, ArrayRef<tile::OpenSize> sizes) {
  auto isContiguous = [&](int64_t placeholder) {
    return llvm::any_of(collect<tile::LoadOp>(plan.loop), [&](auto load) {
      return warp::isContiguous(load) &&
             load.getCapacities().back() == placeholder;
    });
  };
  for (const tile::OpenSize &size : sizes) {
    int64_t streamed = !size.isParallel                 ? kMostStreamedLanes
                       : isContiguous(size.placeholder) ? kWidestTile
                                                        : 1;
    plan.partial[size.placeholder] = plan.hasMatmuls ? kWidestTile : streamed;
  }
  while (!fits(plan)) {
    int64_t *largest = nullptr;
    for (const tile::OpenSize &size : sizes)
      if (int64_t &own = plan.partial[size.placeholder];
          !largest || own >= *largest)
        largest = &own;
    if (*largest <= (plan.hasMatmuls ? kLeastMatmulTile : 1))
      return false;
    *largest /= 2;
  }
  for (const tile::OpenSize &size : sizes)
    plan.merge[size.placeholder] = 1;
  if (ArrayRef<int64_t> shape = tile::shapeOf(plan.loop.getResult(0).getType());
      !shape.empty())
    plan.merge[shape.back()] = kWidestTile;
  return true;
}

std::optional<SplitPlan> planSplit(tile::ParallelOp kernel) {
  scf::ForOp loop = findMainLoop(kernel);
  if (!loop || hasHints(kernel) || tile::prints(kernel) ||
      !suitsHost(kernel, loop))
    return std::nullopt;
  SmallVector<tile::OpenSize> sizes = tile::findOpenSizes(kernel);
  SmallVector<int64_t> axes;
  for (Value count : kernel.getCounts())
    if (tile::CountOp open = tile::asOpenCount(count))
      axes.push_back(open.getStepAttr().getInt());
  if (sizes.size() != axes.size() + 1 || sizes.back().isParallel)
    return std::nullopt;
  for (BlockArgument carried : loop.getRegionIterArgs())
    if (!tile::findAccumulation(loop, carried) ||
        !std::ranges::is_permutation(tile::shapeOf(carried.getType()), axes))
      return std::nullopt;
  SplitPlan plan;
  plan.loop = loop;
  plan.hasMatmuls = !collect<tile::DotOp>(loop).empty();
  return sizeTiles(plan, sizes) ? std::optional(plan) : std::nullopt;
}

} // namespace kiln
