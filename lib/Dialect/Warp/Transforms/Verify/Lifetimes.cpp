// How long buffers keep their contents, and how long matmuls stay in flight.

#include "Paths.h"
#include "Verification.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"

using namespace mlir;

namespace kiln::warp {

namespace {

/// A held stage, the contents of a `warp.share`, or the result of an
/// asynchronous matmul that has not yet passed through a `warp.dot_wait`.
struct Resource {
  /// The ring, the share or the matmul.
  Operation *home;
  /// The values that stand for it and still have uses ahead.
  SmallVector<Value, 2> names;
  /// While a matmul that reads or writes it is in flight, how many others have
  /// been issued since.
  std::optional<uint64_t> pending = {};

  bool operator==(const Resource &) const = default;
};

class Lifetimes {
public:
  struct State {
    /// The oldest first.
    SmallVector<Resource, 4> resources;
    /// The last matmul, unless a wait has left nothing pending.
    Operation *inFlight = nullptr;
    /// The rings that the consumers fill ahead, and have not drained.
    SmallVector<Operation *, 1> prefetched;

    Resource *find(Value name) {
      auto *found = llvm::find_if(resources, [&](const Resource &each) {
        return llvm::is_contained(each.names, name);
      });
      return found == resources.end() ? nullptr : found;
    }
    bool operator==(const State &) const = default;
  };

  explicit Lifetimes(Block &role) {
    role.walk([&](DotWaitOp wait) {
      mostPending = std::max(mostPending, wait.getPending());
    });
  }

  LogicalResult apply(Operation *op, State &state) const;
  static void pass(ValueRange from, ValueRange to, State &state);
  void forget(Operation *op, State &state);
  static LogicalResult finish(const State &state) {
    if (state.inFlight)
      return state.inFlight->emitOpError(
          "may still be in flight when its role ends");
    return success();
  }

private:
  void issue(DotOp dot, State &state) const;
  Operation *findLastUse(Value value);

  /// No wait tells larger counts apart, so counting stops here.
  uint64_t mostPending = 0;
  DenseMap<Value, Operation *> lastUses;
};

using State = Lifetimes::State;

LogicalResult verifyUse(OpOperand &use, State &state) {
  Operation *op = use.getOwner();
  bool isKnown = state.find(use.get());
  if (isa<BufferType>(use.get().getType())) {
    if (isKnown)
      return success();
    return op->emitOpError(
        isa_and_present<ShareOp>(sourceOf(use.get()))
            ? "uses a buffer that a later warp.share or ring may "
              "have overwritten"
            : "uses a buffer whose stage may have been "
              "released");
  }
  auto dot = dyn_cast<DotOp>(op);
  if (!isKnown || isa<DotWaitOp>(op) ||
      (dot && dot.getAsynchronous() && use == dot.getAddendMutable()))
    return success();
  return op->emitOpError("uses the result of an asynchronous matmul that has "
                         "not passed through a warp.dot_wait");
}

/// Ends all matmuls but the last `pending`.
void retire(uint64_t pending, State &state) {
  for (Resource &resource : state.resources)
    if (resource.pending >= pending)
      resource.pending.reset();
  if (pending == 0)
    state.inFlight = nullptr;
}

LogicalResult await(DotWaitOp wait, State &state) {
  retire(wait.getPending(), state);
  for (Value input : wait.getInputs())
    if (Resource *result = state.find(input); result && result->pending)
      return wait.emitOpError("gives the result of a matmul that it leaves "
                              "pending");
  return success();
}

LogicalResult release(ReleaseOp op, State &state) {
  auto isStage = [ring = ringOf(op.getChannel())](const Resource &each) {
    return each.home == ring;
  };
  if (op.getKeep() >=
      static_cast<uint64_t>(llvm::count_if(state.resources, isStage)))
    return success();
  Resource *oldest = llvm::find_if(state.resources, isStage);
  assert(oldest != state.resources.end() && "the protocol has been verified");
  if (oldest->pending)
    return op.emitOpError("frees a stage that a matmul in flight may read");
  state.resources.erase(oldest);
  return success();
}

/// The first byte of a share or a ring, and the one after its last.
std::pair<uint64_t, uint64_t> bytesOf(Operation *home) {
  if (auto share = dyn_cast<ShareOp>(home))
    return {*share.getOffset(),
            *share.getOffset() + share.getType().getBytes()};
  auto ring = dyn_cast<RingOp>(home);
  if (!ring || ring.hasMbarriers())
    return {};
  return {*ring.getOffset(), *ring.getOffset() + ring.getBytes()};
}

/// Ends the contents of whatever else lies in the bytes of `home`, which
/// `writer` is about to fill.
LogicalResult overwrite(Operation *writer, Operation *home, State &state) {
  auto isOverwritten = [home, own = bytesOf(home)](Operation *other) {
    auto [start, end] = bytesOf(other);
    return (other != home || isa<ShareOp>(home)) && start < own.second &&
           own.first < end;
  };
  bool isRingLive = llvm::any_of(state.prefetched, isOverwritten);
  for (const Resource &resource : state.resources) {
    if (resource.pending && isOverwritten(resource.home))
      return writer->emitOpError(
          "overwrites a buffer that a matmul in flight may read");
    isRingLive |= isa<RingOp>(resource.home) && isOverwritten(resource.home);
  }
  if (isRingLive)
    return writer->emitOpError("overwrites a ring that may be in use");
  llvm::erase_if(state.resources, [&](const Resource &each) {
    return isOverwritten(each.home);
  });
  return success();
}

LogicalResult write(ShareOp share, State &state) {
  if (failed(overwrite(share, share, state)))
    return failure();
  state.resources.push_back({share, {share.getResult()}});
  return success();
}

LogicalResult fill(AcquireOp acquire, State &state) {
  Operation *ring = ringOf(acquire.getChannel());
  if (acquire.getFree() && !llvm::is_contained(state.prefetched, ring))
    state.prefetched.push_back(ring);
  return overwrite(acquire, ring, state);
}

void Lifetimes::issue(DotOp dot, State &state) const {
  if (!dot.getAsynchronous()) {
    if (dot.getDeclaration().issuer == target::Issuer::Warpgroup)
      retire(0, state);
    return;
  }
  // A joined pair is one matmul to a wait.
  auto before = dyn_cast_if_present<DotOp>(dot->getPrevNode());
  if (!before || !before.getJoined())
    for (Resource &resource : state.resources)
      if (resource.pending)
        resource.pending = std::min(*resource.pending + 1, mostPending);
  for (Value operand : {dot.getLhs(), dot.getRhs()})
    if (Resource *buffer = state.find(operand))
      buffer->pending = 0;
  state.resources.push_back({dot, {dot.getResult()}, 0});
  state.inFlight = dot;
}

LogicalResult Lifetimes::apply(Operation *op, State &state) const {
  for (OpOperand &use : op->getOpOperands())
    if (failed(verifyUse(use, state)))
      return failure();
  if (auto wait = dyn_cast<WaitOp>(op))
    state.resources.push_back(
        {ringOf(wait.getChannel()), ValueRange(wait.getBuffers())});
  else if (auto dot = dyn_cast<DotOp>(op))
    issue(dot, state);
  else if (auto wait = dyn_cast<DotWaitOp>(op))
    return await(wait, state);
  else if (auto share = dyn_cast<ShareOp>(op))
    return write(share, state);
  else if (auto acquire = dyn_cast<AcquireOp>(op))
    return fill(acquire, state);
  else if (auto drain = dyn_cast<DrainOp>(op))
    llvm::erase(state.prefetched, ringOf(drain.getChannel()));
  else if (auto last = dyn_cast<ReleaseOp>(op))
    return release(last, state);
  return success();
}

void Lifetimes::pass(ValueRange from, ValueRange to, State &state) {
  for (Resource &resource : state.resources) {
    SmallVector<Value, 2> names;
    llvm::copy_if(resource.names, std::back_inserter(names),
                  [&](Value name) { return !llvm::is_contained(to, name); });
    for (auto [source, name] : llvm::zip(from, to))
      if (llvm::is_contained(resource.names, source))
        names.push_back(name);
    resource.names = std::move(names);
  }
}

/// The op of the value's own block after which nothing uses it.
Operation *Lifetimes::findLastUse(Value value) {
  Operation *&last = lastUses[value];
  if (last)
    return last;
  Block *block = value.getParentBlock();
  last = value.getDefiningOp() ? value.getDefiningOp() : &block->front();
  for (Operation *user : value.getUsers())
    if (Operation *top = block->findAncestorOpInBlock(*user);
        last->isBeforeInBlock(top))
      last = top;
  return last;
}

/// Drops what can no longer matter, so that paths which differed in it merge.
void Lifetimes::forget(Operation *op, State &state) {
  for (Resource &resource : state.resources)
    llvm::erase_if(resource.names,
                   [&](Value name) { return findLastUse(name) == op; });
  llvm::erase_if(state.resources, [](const Resource &each) {
    return each.names.empty() && !isa<RingOp>(each.home) &&
           (isa<DotOp>(each.home) || !each.pending);
  });
}

} // namespace

LogicalResult verifyLifetimes(Block &role) {
  return Paths(Lifetimes(role)).run(role);
}

} // namespace kiln::warp
