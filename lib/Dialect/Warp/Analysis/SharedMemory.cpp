// How much shared memory each op needs, and where it goes.

#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"

#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Parts.h"
#include "kiln/Dialect/Warp/Analysis/Scratch.h"
#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"

#include <map>

using namespace mlir;

namespace kiln::warp {

namespace {

/// When an allocation holds something. A producer's ring always does, since its
/// filler runs ahead into the next tile, and so does a store's staging area,
/// which TMA reads in its own time.
class LiveRanges {
public:
  explicit LiveRanges(gpu::GPUFuncOp kernel) {
    kernel.walk([&](Operation *op, const WalkStage &stage) {
      if (stage.isBeforeAllRegions())
        spans[op].first = ++clock;
      if (stage.isAfterAllRegions())
        spans[op].second = ++clock;
    });
  }

  bool overlap(Operation *a, Operation *b) const {
    auto [aStart, aEnd] = of(a, /*besideRing=*/isa<RingOp>(b));
    auto [bStart, bEnd] = of(b, /*besideRing=*/isa<RingOp>(a));
    return aStart <= bEnd && bStart <= aEnd;
  }

private:
  using Span = std::pair<int64_t, int64_t>;

  /// A range that enters a loop covers all of it, which leaves the scheduler
  /// free to move a matmul into the next step.
  Span widen(Operation *op) const {
    Operation *loop = findOutermostLoop(op);
    return spans.at(loop ? loop : op);
  }

  Span of(Operation *op, bool besideRing) const {
    if (auto share = dyn_cast<ShareOp>(op))
      return of(share, besideRing);
    auto ring = dyn_cast<RingOp>(op);
    if (!ring || ring.hasMbarriers())
      return {0, clock};
    Span range = {clock, 0};
    for (ChannelOp channel : ring.getChannels()) {
      for (Operation *user : channel->getUsers()) {
        // Outside a loop, the scheduler may move a matmul past a release.
        auto [start, end] =
            findOutermostLoop(user) ? widen(user) : Span(0, clock);
        range = {std::min(range.first, start), std::max(range.second, end)};
      }
    }
    return range;
  }

  /// Another share waits for the matmuls that read this one, but a ring does
  /// not. So beside a ring, the range lasts until their results are used.
  Span of(ShareOp share, bool besideRing) const {
    Span range = widen(share);
    SetVector<Operation *> users(llvm::from_range, share->getUsers());
    for (size_t i = 0; i < users.size(); ++i) {
      range.second = std::max(range.second, widen(users[i]).second);
      // Each iteration of a nested parallel loop reads it again.
      if (auto nested = users[i]->getParentOfType<tile::ParallelOp>();
          nested && !nested->isAncestor(share))
        range.second = std::max(range.second, spans.at(nested).second);
      if (besideRing && isa<DotOp>(users[i]))
        users.insert_range(users[i]->getUsers());
    }
    return range;
  }

  DenseMap<Operation *, Span> spans;
  int64_t clock = 0;
};

} // namespace

bool stageAlike(StoreOp a, StoreOp b) {
  return cast<BufferType>(a.getBox()).getBytes() ==
             cast<BufferType>(b.getBox()).getBytes() &&
         cast<BufferType>(a.getBox()).getAlignment() ==
             cast<BufferType>(b.getBox()).getAlignment() &&
         a.getSlots() == b.getSlots() && !a.getMap() == !b.getMap();
}

SmallVector<Allocation> findAllocations(gpu::GPUFuncOp kernel) {
  SmallVector<Allocation> all;
  kernel.walk([&](Operation *op) {
    if (auto ring = dyn_cast<RingOp>(op)) {
      auto stages = static_cast<int64_t>(ring.getStages());
      if (!ring.getTensorMemory())
        all.push_back({op, "offset", ring.getBytes(), ring.getAlignment()});
      if (ring.hasMbarriers())
        all.push_back(
            {op, "barriers", 2 * stages * kMbarrierBytes, kMbarrierBytes});
    } else if (auto share = dyn_cast<ShareOp>(op)) {
      BufferType type = share.getType();
      all.push_back({op, "offset", type.getBytes(), type.getAlignment()});
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      auto box = cast<BufferType>(store.getBox());
      int64_t slots =
          getComputeWarps(kernel) * static_cast<int64_t>(store.getSlots());
      all.push_back({op, "offset", slots * box.getBytes(), box.getAlignment()});
    }
  });
  if (usesInboxes(kernel))
    for (auto parts : collect<ReducePartsOp>(kernel))
      all.push_back(
          {parts, kInboxAttr, countInboxBytes(parts), kInboxHeaderBytes});
  if (!collectTensorDots(kernel).empty())
    all.push_back({kernel, kTensorControlAttr, TensorControl(kernel).getBytes(),
                   kMbarrierBytes});
  for (Allocation &each : all)
    if (auto known = each.op->getAttrOfType<IntegerAttr>(each.attribute))
      each.offset = known.getInt();
  // The strictest alignment goes first, which leaves the fewest gaps.
  std::multimap<int64_t, Allocation, std::greater<>> sorted;
  for (const Allocation &each : all)
    sorted.emplace(each.alignment, each);
  llvm::copy(llvm::make_second_range(sorted), all.begin());
  return all;
}

int64_t measureScratch(gpu::GPUFuncOp kernel) {
  int64_t scratch = 0;
  kernel.walk(
      [&](Operation *op) { scratch = std::max(scratch, scratchBytes(op)); });
  return scratch;
}

/// Gives each allocation the lowest offset that is free while it is live.
static int64_t layOut(gpu::GPUFuncOp kernel, bool record) {
  int64_t scratch = measureScratch(kernel);
  SmallVector<Allocation> all = findAllocations(kernel);
  std::optional<LiveRanges> ranges;
  auto conflict = [&](Operation *a, Operation *b) {
    if (isa<StoreOp>(a) && isa<StoreOp>(b))
      return !stageAlike(cast<StoreOp>(a), cast<StoreOp>(b));
    if (!isa<ShareOp, RingOp>(a) || !isa<ShareOp, RingOp>(b))
      return true;
    if (!ranges)
      ranges.emplace(kernel);
    return ranges->overlap(a, b);
  };

  int64_t total = scratch;
  for (Allocation &next : all) {
    if (!next.offset) {
      SmallVector<std::pair<int64_t, int64_t>> taken;
      for (const Allocation &other : all)
        if (other.offset && conflict(next.op, other.op))
          taken.emplace_back(*other.offset, *other.offset + other.bytes);
      llvm::sort(taken);
      auto align = [&](int64_t offset) {
        return static_cast<int64_t>(llvm::alignTo(offset, next.alignment));
      };
      int64_t offset = align(scratch);
      for (auto [start, end] : taken)
        if (start < offset + next.bytes)
          offset = std::max(offset, align(end));
      next.offset = offset;
      if (record)
        next.op->setAttr(next.attribute,
                         Builder(kernel).getI64IntegerAttr(offset));
    }
    total = std::max(total, *next.offset + next.bytes);
  }
  return total;
}

int64_t allocateShared(gpu::GPUFuncOp kernel) { return layOut(kernel, true); }

int64_t measureShared(gpu::GPUFuncOp kernel) { return layOut(kernel, false); }

bool isPadded(ShareOp share) {
  return llvm::any_of(
      llvm::enumerate(share.getType().getShape()), [&](auto axis) {
        return layoutOf(share.getValue())
                   .getExtent(static_cast<int>(axis.index())) < axis.value();
      });
}

bool overwrites(ShareOp share, Value buffer) {
  auto other = dyn_cast_if_present<ShareOp>(sourceOf(buffer));
  if (!other)
    return false;
  std::optional<uint64_t> start = share.getOffset(), from = other.getOffset();
  if (!start || !from)
    return true;
  return *start < *from + other.getType().getBytes() &&
         *from < *start + share.getType().getBytes();
}

} // namespace kiln::warp
