// The order in which one role fills, awaits and releases the stages of a ring.

#include "Paths.h"
#include "Verification.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kiln::warp {

namespace {

/// What a role has done with one ring.
struct RingState {
  /// The `warp.acquire` of the stage that is being filled, and its copies.
  Operation *acquire = nullptr;
  SmallVector<Operation *, 2> copies;
  /// The channels of the stages that the role holds, the oldest first.
  SmallVector<Value, 2> held;
  /// Whether a producer has started copies that it must outlive.
  bool needsDrain = false;

  // The rest is for rings that barriers guard, which one role fills and reads.

  /// The channels of the stages that are committed and not yet awaited.
  SmallVector<Value, 4> committed;
  /// The stages released since the last barrier, which a slower warp may still
  /// be reading.
  uint64_t lingering = 0;

  bool operator==(const RingState &) const = default;
};

class Protocol : public IgnoresValues {
public:
  /// Has an entry for each of `rings`, or fewer if the last are untouched.
  using State = SmallVector<RingState, 0>;

  explicit Protocol(gpu::GPUFuncOp kernel) : rings(kernel.getOps<RingOp>()) {}

  LogicalResult apply(Operation *op, State &state);
  LogicalResult finish(const State &state);

private:
  SmallVector<RingOp> rings;
};

LogicalResult advance(AcquireOp op, RingOp ring, RingState &state) {
  if (state.acquire)
    return op.emitOpError("comes before the last stage has been committed");
  state.acquire = op;
  if (ring.hasMbarriers())
    return success();
  uint64_t taken = state.committed.size() + state.held.size();
  if (taken >= ring.getStages())
    return op.emitOpError("finds no stage free, since all ")
           << ring.getStages() << " are full or held";
  if (taken + state.lingering >= ring.getStages())
    return op.emitOpError("is marked free, but no barrier has followed the "
                          "release of its stage");
  return success();
}

LogicalResult requireAcquired(Operation *op, Value channel,
                              const RingState &state) {
  if (!state.acquire || state.acquire->getOperand(0) != channel)
    return op->emitOpError("has no acquired stage of its channel");
  return success();
}

LogicalResult advance(CopyOp op, RingOp, RingState &state) {
  if (failed(requireAcquired(op, op.getChannel(), state)))
    return failure();
  auto rowsOf = [](CopyOp copy) {
    auto first = static_cast<int64_t>(copy.getFirstRow().value_or(0));
    return std::pair(first, first + copy.countRows());
  };
  for (CopyOp earlier : llvm::map_range(state.copies, llvm::CastTo<CopyOp>))
    if (earlier.getIndex() == op.getIndex() &&
        rowsOf(earlier).first < rowsOf(op).second &&
        rowsOf(op).first < rowsOf(earlier).second)
      return op.emitOpError("fills rows that another copy has filled");
  state.copies.push_back(op);
  return success();
}

LogicalResult advance(AccumulatorOp op, RingOp, RingState &state) {
  return requireAcquired(op, op.getChannel(), state);
}

LogicalResult advance(CommitOp op, RingOp ring, RingState &state) {
  if (failed(requireAcquired(op, op.getChannel(), state)))
    return failure();
  ArrayRef<BufferType> buffers = op.getChannel().getType().getBuffers();
  SmallVector<int64_t> rows(buffers.size());
  for (CopyOp copy : llvm::map_range(state.copies, llvm::CastTo<CopyOp>))
    rows[copy.getIndex()] += copy.countRows();
  for (auto [index, buffer] : llvm::enumerate(buffers))
    if (rows[index] != buffer.getRows() && !ring.getTensorMemory())
      return op.emitOpError("follows copies of ")
             << rows[index] << " of the " << buffer.getRows()
             << " rows of buffer " << index;
  state.acquire = nullptr;
  state.copies.clear();
  if (ring.hasMbarriers())
    state.needsDrain =
        ring.getMulticast() || ring.usesCpAsync() || feedsMmaRole(ring);
  else
    state.committed.push_back(op.getChannel());
  return success();
}

LogicalResult advance(WaitOp op, RingOp ring, RingState &state) {
  if (state.held.size() == ring.getStages())
    return op.emitOpError("never ends, since all ")
           << ring.getStages() << " stages of its ring may be held";
  state.held.push_back(op.getChannel());
  if (ring.hasMbarriers())
    return success();
  if (state.committed.empty() || state.committed.front() != op.getChannel())
    return op.emitOpError("may find no committed stage of its channel");
  state.committed.erase(state.committed.begin());
  if (state.committed.size() < op.getPending())
    return op.emitOpError("leaves ")
           << op.getPending() << " commits pending, but only "
           << state.committed.size() << " may have followed its stage's";
  return success();
}

LogicalResult advance(ReleaseOp op, RingOp ring, RingState &state) {
  if (op.getKeep() >= state.held.size())
    return success();
  if (state.held.empty() || state.held.front() != op.getChannel())
    return op.emitOpError("may find no held stage of its channel");
  state.held.erase(state.held.begin());
  if (!ring.hasMbarriers())
    state.lingering = std::min(state.lingering + 1, ring.getStages());
  return success();
}

LogicalResult advance(DrainOp op, RingOp ring, RingState &state) {
  if (state.acquire || !state.held.empty())
    return op.emitOpError("comes while a stage is being filled or is held");
  state.needsDrain = false;
  state.committed.clear();
  // Filling starts again at the first stage, which may be any that lingers.
  if (state.lingering > 0)
    state.lingering = ring.getStages();
  return success();
}

/// Whether the protocol itself has all consumer warps meet at `op`.
bool isBarrier(Operation *op) {
  if (auto acquire = dyn_cast<AcquireOp>(op); acquire && acquire.getFree())
    return false;
  if (isa<AcquireOp, WaitOp>(op))
    return !ringOf(op->getOperand(0)).hasMbarriers();
  return isa<BarrierOp>(op);
}

LogicalResult Protocol::apply(Operation *op, State &state) {
  state.resize(rings.size());
  if (isBarrier(op))
    for (RingState &each : state)
      each.lingering = 0;
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<AcquireOp, CopyOp, AccumulatorOp, CommitOp, WaitOp, ReleaseOp,
            DrainOp>([&](auto step) {
        RingOp ring = ringOf(step.getChannel());
        return advance(step, ring,
                       state[llvm::find(rings, ring) - rings.begin()]);
      })
      .Default(success());
}

LogicalResult Protocol::finish(const State &state) {
  for (auto [ring, last] : llvm::zip(rings, state)) {
    if (last.acquire)
      return last.acquire->emitOpError("may never be committed");
    if (!last.held.empty())
      return ring.emitOpError("may have a stage held when its reader ends");
    if (last.needsDrain || !last.committed.empty())
      return ring.emitOpError("may have copies in flight when its filler "
                              "ends, and so needs a warp.drain");
  }
  return success();
}

} // namespace

LogicalResult verifyProtocol(Block &role) {
  return Paths(Protocol(role.getParent()->getParentOfType<gpu::GPUFuncOp>()))
      .run(role);
}

} // namespace kiln::warp
