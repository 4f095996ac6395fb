// Routes loads through channels, so that they can run ahead of their use.

#include "Copies.h"
#include "StagingBuffers.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_STAGELOADS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// All producers have this number until the scheduler shares out their rings.
constexpr int64_t kProducer = 1;

/// Moves what `load` needs above `first`, if it does not depend on anything
/// that must stay below.
bool hoistOperands(tile::LoadOp load, Operation *first,
                   ArrayRef<StagedLoad> all) {
  Slice slice(*load->getParentRegion());
  for (Value operand : load->getOperands())
    slice.add(operand);
  SmallVector<Operation *> moved;
  for (Operation *op = first; op != load; op = op->getNextNode()) {
    if (!slice.contains(op))
      continue;
    if (!tile::isMovable(op) ||
        llvm::any_of(
            all, [&](const StagedLoad &staged) { return staged.load == op; }))
      return false;
    moved.push_back(op);
  }
  for (Operation *op : moved)
    op->moveBefore(first);
  return true;
}

using Group = SmallVector<StagedLoad>;

/// Whether `matmul` takes its left operand from `group`.
bool takesLeftFrom(Operation *matmul, ArrayRef<StagedLoad> group) {
  auto dot = dyn_cast<DotOp>(matmul);
  return dot && llvm::any_of(group, [&](const StagedLoad &staged) {
           return staged.load == findCopyableLoad(dot.getLhs());
         });
}

/// Whether ptxas could interleave two matmuls if no wait stood between them.
bool canInterleave(Operation *first, Operation *second) {
  auto dot = dyn_cast<DotOp>(second);
  if (!dot || dot.getDeclaration().issuer != target::Issuer::Warp)
    return false;
  Slice operands(*dot->getParentRegion());
  operands.add(dot.getLhs());
  operands.add(dot.getRhs());
  return !operands.contains(first);
}

/// Whether a loop stands between two ops of one block.
bool straddleLoop(Operation *first, Operation *second) {
  return std::any_of(first->getIterator(), second->getIterator(),
                     [](Operation &op) { return isLoop(&op); });
}

int64_t bitsOf(tile::LoadOp load) {
  return llvm::product_of(load.getCapacities()) *
         load.getTensor().getType().getStorageBits();
}

/// Whether a load arrives so soon that a stage of its own would only cost a
/// wait.
bool isSmall(tile::LoadOp load) {
  constexpr int64_t kSmallBits = int64_t{8} * 1024;
  return bitsOf(load) <= kSmallBits;
}

bool isStreamed(const StagedLoad &staged) {
  return staged.byProducer && staged.engine == Engine::Tma &&
         suitsStreamer(staged.load);
}

/// Whether a producer's threads gather the same few rows of two tensors, as for
/// keys and values. One stage then spares them half of their work on addresses.
bool gatherAlike(StagedLoad a, StagedLoad b) {
  constexpr int64_t kMostBits = int64_t{8} * 16384;
  return a.engine == Engine::CpAsync && b.engine == Engine::CpAsync &&
         llvm::any_of(a.load.getSubscripts(), tile::isTile) &&
         llvm::equal(a.load.getSubscripts(), b.load.getSubscripts()) &&
         a.load.getType() == b.load.getType() && bitsOf(a.load) <= kMostBits;
}

/// Loads share a stage to share its synchronisation. A producer's stage is kept
/// to matmuls that start together, so that none waits for a later one's loads.
bool canJoin(ArrayRef<StagedLoad> group, const StagedLoad &next) {
  const StagedLoad &first = group.front();
  if (first.load->getBlock() != next.load->getBlock() ||
      first.byProducer != next.byProducer ||
      isStreamed(first) != isStreamed(next))
    return false;
  if (!first.matmul || !next.matmul || (next.byProducer && isSmall(next.load)))
    return !straddleLoop(first.load, next.load);
  return !next.byProducer || first.matmul == next.matmul ||
         gatherAlike(first, next) || takesLeftFrom(next.matmul, group) ||
         canInterleave(first.matmul, next.matmul);
}

SmallVector<Group> groupLoads(ArrayRef<StagedLoad> loads) {
  SmallVector<Group> groups;
  for (const StagedLoad &staged : loads) {
    auto reversed = llvm::reverse(groups);
    auto group = llvm::find_if(
        reversed, [&](Group &candidate) { return canJoin(candidate, staged); });
    if (group != reversed.end() &&
        hoistOperands(staged.load, group->front().load, loads))
      group->push_back(staged);
    else
      groups.push_back({staged});
  }
  return groups;
}

/// How far along an axis of its tile `load` must hold zeros past its length.
int64_t findZeroedExtent(tile::LoadOp load, int axis,
                         ArrayRef<BufferUse> uses) {
  int64_t capacity = load.getCapacities()[axis];
  int64_t extent = llvm::is_contained(load.getZeroed(), axis) ? capacity : 0;
  for (BufferUse use : uses)
    if (!use.origin && load.getCapacities().size() == 2 &&
        use.getDepthAxis() == axis &&
        std::cmp_less(capacity, use.dot.getDepth()))
      extent = std::max<int64_t>(extent, use.dot.getDepth());
  return extent;
}

/// Zeroes what TMA copied from past the tile's end but before the tensor's.
void clearTails(ImplicitLocOpBuilder &b, tile::LoadOp load, Value buffer,
                ArrayRef<BufferUse> uses) {
  auto access = cast<tile::AccessOpInterface>(*load);
  auto rank = static_cast<int>(load.getCapacities().size());
  for (int axis = 0; axis < rank; ++axis) {
    int64_t d = 0, extent = findZeroedExtent(load, axis, uses);
    while (access.getAxis(d) != axis)
      ++d;
    bool isRange = access.getKind(d) == tile::SubscriptKind::Range;
    if (extent == 0 || (isRange && endsAtEdge(access, d, extent)))
      continue;
    assert((rank <= 2 || axis == rank - 1) && "rows of a reshape are not cut");
    Value length = load.getLengths()[axis];
    Value copied = isRange ? Value(tile::LengthOp::create(
                                 b, load.getSubscripts()[d],
                                 viewOf(access).getDimensions()[d], extent))
                           : arith::ConstantIntOp::create(b, extent, 64);
    Value early = b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt,
                                                length, copied);
    if (matchPattern(early, m_Zero()))
      continue;
    OpBuilder inner = scf::IfOp::create(b, early).getThenBodyBuilder();
    ClearTailOp::create(inner, b.getLoc(), buffer, std::min(axis, 1), length);
  }
}

/// The tile that the buffer of `staged` holds.
Value contentsOf(const StagedLoad &staged) {
  tile::ConvertOp rounding = findRounding(staged.load);
  if (rounding && staged.engine == Engine::Tma)
    return rounding;
  return findRows(staged.load);
}

/// The operands that can be read straight from the buffer of `staged`. One that
/// is a view must lie within the tile, with all that its instructions read.
SmallVector<BufferUse> findDirectUses(const StagedLoad &staged) {
  Value rows = contentsOf(staged);
  SmallVector<BufferUse> uses = findBufferUses(rows);
  for (View view : staged.views) {
    for (BufferUse use : findBufferUses(view.load)) {
      int depth = use.getDepthAxis();
      int64_t across =
          use.dot.getLayout().getValue().getExtent(static_cast<int>(use.side));
      use.origin = view.origin;
      if (std::cmp_equal(use.dot.getDepth(),
                         view.load.getCapacities()[depth]) &&
          view.origin[1 - depth] + across <=
              tile::shapeOf(rows.getType())[1 - depth])
        uses.push_back(use);
    }
  }
  return uses;
}

/// The zeros that a view needs past its lengths are zeros of the whole tile.
void inheritZeros(StagedLoad &staged) {
  SetVector<int64_t> zeroed(llvm::from_range, staged.load.getZeroed());
  for (View view : staged.views)
    zeroed.insert_range(view.load.getZeroed());
  staged.load.setZeroed(zeroed.getArrayRef());
}

ChannelOp createChannel(gpu::GPUFuncOp kernel, Location loc,
                        ArrayRef<BufferType> buffers, int64_t filler,
                        int64_t reader) {
  ImplicitLocOpBuilder b(
      loc,
      &*llvm::find_if_not(kernel.front(), llvm::IsaPred<RingOp, ChannelOp>));
  auto ring =
      RingOp::create(b, b.getType<RingType>(), /*stages=*/1, filler, reader,
                     /*multicast=*/false, IntegerAttr(), IntegerAttr());
  return ChannelOp::create(b, ChannelType::get(b.getContext(), buffers), ring);
}

void stage(gpu::GPUFuncOp kernel, Group &group) {
  SmallVector<SmallVector<BufferUse>> uses;
  SmallVector<BufferType> buffers;
  for (StagedLoad &staged : group) {
    inheritZeros(staged);
    uses.push_back(findDirectUses(staged));
    buffers.push_back(chooseBuffer(contentsOf(staged), uses.back()));
  }
  ImplicitLocOpBuilder b(group.front().load.getLoc(), group.front().load);
  ChannelOp channel =
      createChannel(kernel, b.getLoc(), buffers,
                    group.front().byProducer ? kProducer : 0, /*reader=*/0);
  if (isStreamed(group.front()))
    channel.getRing()->setAttr(kSteadyAttr, b.getUnitAttr());
  createFill(b, channel, group);
  auto wait = WaitOp::create(
      b, SmallVector<Type>(buffers.begin(), buffers.end()), channel);

  for (auto [staged, buffer, direct] :
       llvm::zip(group, wait.getBuffers(), uses)) {
    b.setLoc(staged.load.getLoc());
    b.setInsertionPoint(staged.load);
    if (staged.engine == Engine::Tma)
      clearTails(b, staged.load, buffer, direct);
    for (BufferUse use : direct)
      use.bind(buffer);
    Value rows = contentsOf(staged);
    rows.replaceAllUsesWith(
        ReadOp::create(b, rows.getType(), buffer, DenseI64ArrayAttr()));
    for (View view : staged.views) {
      b.setInsertionPoint(view.load);
      view.load.replaceAllUsesWith(
          ReadOp::create(b, view.load.getType(), buffer,
                         b.getDenseI64ArrayAttr(view.origin))
              .getResult());
    }
  }
}

/// Whether the producer can make the atomic that gives `value`, and so run
/// ahead with it, as it should with the counter of a work queue: the atomic
/// opens its parallel iteration, and nothing else touches its tensor.
bool canProducerDraw(Value value) {
  auto atomic = value.getDefiningOp<tile::AtomicOp>();
  if (!atomic || !isa<tile::ParallelOp>(atomic->getParentOp()) ||
      tile::usersOfElements(atomic.getTensor()).size() > 1)
    return false;
  auto kernel = atomic->getParentOfType<gpu::GPUFuncOp>();
  Slice inputs(kernel.getBody(), isBeyondProducer);
  inputs.addInputsOf(atomic);
  return llvm::none_of(inputs.getValues(), isBeyondProducer) &&
         std::all_of(atomic->getBlock()->begin(), atomic->getIterator(),
                     [](Operation &op) { return tile::isMovable(&op); }) &&
         !hasGatheringProducer(kernel);
}

/// Passes on each scalar that the producer needs and only one role can compute.
void sendScalars(gpu::GPUFuncOp kernel) {
  Slice needed(kernel.getBody(), isBeyondProducer);
  for (auto copy : collect<CopyOp>(kernel))
    if (ringOf(copy.getChannel()).hasMbarriers())
      needed.addInputsOf(copy);
  for (Value value :
       llvm::make_filter_range(needed.getValues(), isBeyondProducer)) {
    OpBuilder b(kernel.getContext());
    b.setInsertionPointAfterValue(value);
    int64_t sender = canProducerDraw(value) ? kProducer : 0;
    SendOp::create(b, value.getLoc(), value,
                   createChannel(kernel, value.getLoc(),
                                 BufferType::holding({1}, b.getI64Type()),
                                 sender, kProducer - sender));
  }
}

/// Releases the stage after the last op that uses one of its buffers.
void release(WaitOp wait) {
  Operation *last = wait;
  for (Operation *user : wait->getUsers()) {
    Operation *top = wait->getBlock()->findAncestorOpInBlock(*user);
    if (last->isBeforeInBlock(top))
      last = top;
  }
  OpBuilder b(last->getBlock(), std::next(last->getIterator()));
  ReleaseOp::create(b, wait.getLoc(), wait.getChannel(), IntegerAttr());
}

LogicalResult stageLoads(gpu::GPUFuncOp kernel,
                         const target::Architecture &target) {
  for (Group &group : groupLoads(chooseEngines(kernel, target)))
    stage(kernel, group);
  shareComputedOperands(kernel);
  tile::eraseDeadOps(kernel);
  sendScalars(kernel);
  for (auto wait : collect<WaitOp>(kernel))
    release(wait);
  return success();
}

struct StageLoads : impl::StageLoadsBase<StageLoads> {
  void runOnOperation() override {
    if (failed(forEachKernel(
            getOperation(),
            {Phase::InstructionsChosen, Phase::InstructionsChosen},
            stageLoads)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
