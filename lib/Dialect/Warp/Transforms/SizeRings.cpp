// Gives rings the stages that shared memory has room for.

#include "StageStores.h"
#include "Workload.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"
#include "kiln/Layout/Fragments.h"

#include <map>

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SIZERINGS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

constexpr uint64_t kMostHintedStages = 32;
/// With this many, a second block on the SM hides more than a further stage.
constexpr uint64_t kEnoughStages = 3;
/// The rings of a kernel without matmuls leave room for this many on an SM.
constexpr int64_t kStreamingThreads = 768;

/// The innermost loop round the use of `channel`, or null.
Operation *loopOf(ChannelOp channel) {
  WaitOp wait = ChannelUse(channel).wait;
  return wait ? findEnclosingLoop(wait) : nullptr;
}

/// Whether `a` is never live together with `b`, and needs the same barriers.
bool canTakeTurns(ChannelOp a, ChannelOp b) {
  Operation *first = loopOf(a), *second = loopOf(b);
  return first && second && !first->isAncestor(second) &&
         !second->isAncestor(first) &&
         a.getRing()->getAttrDictionary() == b.getRing()->getAttrDictionary() &&
         a.usesTma() == b.usesTma() && a.usesCpAsync() == b.usesCpAsync();
}

/// Puts the channels of loops that follow one another into the same rings, the
/// largest together.
void mergeRings(gpu::GPUFuncOp kernel) {
  std::multimap<int64_t, ChannelOp, std::greater<>> channels;
  for (auto channel : kernel.getOps<ChannelOp>())
    channels.emplace(channel.getBytes(), channel);
  SmallVector<RingOp> rings;
  for (ChannelOp channel : llvm::make_second_range(channels)) {
    RingOp own = channel.getRing();
    auto *ring = llvm::find_if(rings, [&](RingOp candidate) {
      return llvm::all_of(candidate.getChannels(), [&](ChannelOp other) {
        return canTakeTurns(channel, other);
      });
    });
    if (ring == rings.end()) {
      rings.push_back(own);
      continue;
    }
    if (own->isBeforeInBlock(*ring))
      (*ring)->moveBefore(own);
    channel.getStorageMutable().assign(*ring);
    own.erase();
  }
}

/// The depth past which a ring hides no more of this channel's latency.
uint64_t usefulStages(ChannelOp channel, std::optional<uint64_t> hint) {
  bool byProducer = channel.getRing().hasMbarriers();
  if (!byProducer && !Lookahead::find(channel))
    return 1;
  // Only a producer runs on into the block's next tile.
  if (!byProducer && loopOf(channel) && takesAtMost(loopOf(channel), 1))
    return 1;
  // Such a ring advances once a tile: a second stage takes the next tile's.
  if (!loopOf(channel))
    return 2;
  if (hint)
    return std::clamp<uint64_t>(*hint, 1, kMostHintedStages);
  if (byProducer || collect<DotOp>(loopOf(channel)).empty())
    return 8;
  return channel.usesCpAsync() ? 4 : 2;
}

/// Whether the tensor cores idle while a lone warpgroup makes an operand, from
/// the result of another matmul or by decoding four-bit numbers.
bool isBoundByLatency(gpu::GPUFuncOp kernel) {
  Slice operands(kernel.getBody());
  SmallVector<DotOp> dots = collect<DotOp>(kernel);
  for (auto share : collect<ShareOp>(kernel))
    operands.add(share.getValue());
  for (DotOp dot : dots)
    operands.add(dot.getLhs());
  auto decodes = [](Operation *op) {
    auto convert = dyn_cast<tile::ConvertOp>(op);
    return convert &&
           getElementTypeOrSelf(convert.getInput()).getIntOrFloatBitWidth() ==
               4;
  };
  return getComputeWarps(kernel) == layout::kWarpsPerGroup &&
         (llvm::any_of(operands.getOps(), decodes) ||
          llvm::any_of(dots, [&](DotOp dot) {
            return operands.contains(dot.getResult());
          }));
}

/// A thin matmul waits for memory, and does better with deep rings. An MMA role
/// needs no second block to keep the tensor cores busy.
bool hasWideWgmma(gpu::GPUFuncOp kernel) {
  return llvm::any_of(collect<DotOp>(kernel), [](DotOp dot) {
    return dot.getDeclaration().issuer == target::Issuer::Warpgroup &&
           *llvm::min_element(dot.getType().getShape()) >= 64 &&
           !isByMmaRole(dot);
  });
}

/// Whether a lone warpgroup computes a wide matmul's operand, or works on its
/// result, before the next can start. The model of tilings does not expect
/// that.
bool pausesBetweenMatmuls(gpu::GPUFuncOp kernel) {
  return getComputeWarps(kernel) == layout::kWarpsPerGroup &&
         hasWideWgmma(kernel) && !kernel->hasAttr(kTilingAttr) &&
         llvm::any_of(collect<DotOp>(kernel), [](DotOp dot) {
           return !isa<BufferType>(dot.getLhs().getType()) ||
                  !llvm::all_of(dot->getUsers(),
                                llvm::IsaPred<scf::YieldOp, DotOp>);
         });
}

/// Bounds the registers so that two blocks with producers fit on an SM, unless
/// the consumers need more, or their WGMMAs would have to be narrower. They
/// should have `spare` registers beyond the estimate.
bool halveRegisters(gpu::GPUFuncOp kernel, const target::Architecture &target,
                    int64_t spare) {
  auto findColumns = [&] {
    return llvm::map_to_vector(collect<DotOp>(kernel), [](DotOp dot) {
      return dot.getDeclaration().issuer == target::Issuer::Warpgroup
                 ? layout::warpgroupColumns(dot.getLayout().getValue(),
                                            mostWarpgroupColumns(dot))
                 : 0;
    });
  };
  SmallVector<int64_t> columns = findColumns();
  int64_t wanted = estimateRegisters(kernel) + spare;
  kernel->setAttr(kBlocksPerSmAttr, Builder(kernel).getI64IntegerAttr(2));
  if (wanted <= shareRegisters(kernel, target, wanted).consumer &&
      columns == findColumns())
    return true;
  kernel->removeAttr(kBlocksPerSmAttr);
  return false;
}

/// Hands out shared memory in steps, keeping each step that fits.
class Budget {
public:
  Budget(gpu::GPUFuncOp kernel, int64_t limit) : kernel(kernel), limit(limit) {}

  bool fits() const { return measureShared(kernel) <= limit; }

  /// Shrinks the budget, if what has been handed out allows it and `agrees`
  /// does.
  void shrink(int64_t share, function_ref<bool()> agrees) {
    if (share < limit && measureShared(kernel) <= share && agrees())
      limit = share;
  }
  /// The same, so that `blocks` fit on an SM.
  void divide(int64_t blocks, const target::Limits &limits,
              function_ref<bool()> agrees) {
    shrink(limits.sharedPerSm / blocks - limits.sharedReserved, agrees);
  }

  /// Deepens the rings in turn, up to `depth` and to what each can use.
  void deepen(ArrayRef<std::pair<RingOp, uint64_t>> rings,
              uint64_t depth) const {
    for (uint64_t stages = 2; stages <= depth; ++stages) {
      for (auto [ring, useful] : rings) {
        if (stages > useful || ring.getStages() + 1 != stages)
          continue;
        ring.setStages(stages);
        if (!fits())
          ring.setStages(stages - 1);
      }
    }
  }

  /// Only TMA reads one slot while the warp writes the next. Stores with equal
  /// slots share them, so all get another if they can.
  void addSlot(ArrayRef<StoreOp> stores) const {
    auto grow = [&](ArrayRef<StoreOp> some) {
      SmallVector<uint64_t> before;
      for (StoreOp store : some) {
        uint64_t slots = before.emplace_back(store.getSlots());
        store.setSlots(slots == 0 || store.getMap() ? slots + 1 : slots);
      }
      if (fits())
        return true;
      for (auto [store, slots] : llvm::zip(some, before))
        StoreOp(store).setSlots(slots);
      return false;
    };
    if (!grow(stores))
      for (StoreOp store : stores)
        grow(store);
  }

private:
  gpu::GPUFuncOp kernel;
  int64_t limit;
};

LogicalResult sizeRings(gpu::GPUFuncOp kernel,
                        const target::Architecture &target) {
  tile::ParallelOp hinted;
  for (auto loop : collect<tile::ParallelOp>(kernel))
    if (loop.getStages())
      hinted = loop;
  std::optional<uint64_t> hint = hinted ? hinted.getStages() : std::nullopt;
  mergeRings(kernel);
  SmallVector<std::pair<RingOp, uint64_t>> inner, outer;
  bool hasProducer = false;
  for (auto ring : kernel.getOps<RingOp>()) {
    if (ring.getTensorMemory())
      continue;
    uint64_t useful = 1;
    for (ChannelOp channel : ring.getChannels())
      useful = std::max(useful, usefulStages(channel, hint));
    (loopOf(ring.getChannels().front()) ? inner : outer)
        .emplace_back(ring, useful);
    hasProducer |= ring.hasMbarriers();
  }
  SmallVector<StoreOp> stores = collect<StoreOp>(kernel);
  for (StoreOp store : stores)
    store.setSlots(0);

  Budget budget(kernel, target.limits.sharedOptIn);
  if (!budget.fits())
    return emitError(kernel.getLoc())
           << "this kernel's tiles need " << measureShared(kernel)
           << " bytes of shared memory, and " << target.name << " has "
           << target.limits.sharedOptIn
           << "; use smaller tiles, or leave that target out with --target";
  budget.deepen(inner, hint ? kMostHintedStages : 2);
  budget.addSlot(stores);
  if (hasProducer && !hint &&
      (isBoundByLatency(kernel) || pausesBetweenMatmuls(kernel)))
    budget.divide(2, target.limits,
                  [&] { return halveRegisters(kernel, target, 0); });
  budget.deepen(inner, kEnoughStages);
  if (hasProducer && !hint && hasWideWgmma(kernel) && leavesGaps(kernel))
    budget.divide(2, target.limits, [&] {
      return halveRegisters(kernel, target, 2 * kRegisterStep);
    });
  // The rest is for the next kernel that streams, and a small one between them.
  if (!hint && hasSteadyRing(kernel) &&
      target.has(target::Capability::DependentLaunch))
    budget.shrink(target.limits.sharedPerSm * 7 / 16,
                  [&] { return halveRegisters(kernel, target, 0); });
  // Blocks without matmuls need few registers, and hide each other's prologues.
  int64_t threads = getComputeThreads(kernel);
  int64_t most =
      collect<DotOp>(kernel).empty() ? kStreamingThreads / threads : 2;
  int64_t registers = threads * estimateRegisters(kernel);
  for (int64_t blocks = 2; blocks <= most && !hint && !hasProducer; ++blocks)
    budget.divide(blocks, target.limits, [&] {
      return blocks * registers <= target.limits.registersPerSm;
    });
  budget.deepen(inner, 4);
  budget.addSlot(stores);
  budget.deepen(outer, 2);
  budget.deepen(inner, kMostHintedStages);

  for (StoreOp store : stores)
    if (store.getSlots() == 0)
      unstage(store);
  if (hint) {
    uint64_t reached = inner.empty() ? 1 : inner.back().first.getStages();
    Decision decision(hinted, "hint");
    decision.require(reached == *hint, "stages=" + std::to_string(*hint),
                     "no ring can be that deep here");
    decision.choose("stages=" + Twine(reached));
  }
  tile::eraseDeadOps(kernel);
  // The expander copies a loop's step. Placed now, the copies share its
  // buffers.
  allocateShared(kernel);
  return success();
}

struct SizeRings : impl::SizeRingsBase<SizeRings> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::LaidOut, Phase::LaidOut},
                             sizeRings)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
