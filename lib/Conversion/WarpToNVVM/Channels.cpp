// Rings of buffers, guarded by mbarriers between roles and by barriers within
// one.

#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "TensorCopies.h"
#include "TensorMemory.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"

using namespace mlir;

namespace kiln::device {

namespace {

/// Each of these walks the ring on its own.
enum Walker : uint8_t { Filling, Waiting, Releasing, WalkerCount };

/// A ring's registers are variables: a stage and a parity for each walker, and
/// last how many stages its reader holds.
constexpr size_t kHeldVariable = size_t{2} * WalkerCount;

/// The place of one walker in the ring of a channel.
class Cursor {
public:
  Cursor(KernelLowering &k, Value channel, Walker walker)
      : k(k), b(k.b), channel(channel.getDefiningOp<warp::ChannelOp>()),
        ring(this->channel.getRing()),
        stages(static_cast<int64_t>(ring.getStages())),
        stageVariable(k.get(ring)[size_t{2} * walker]),
        parityVariable(k.get(ring)[size_t{2} * walker + 1]),
        stage(LLVM::LoadOp::create(b, b.getI32Type(), stageVariable)),
        parity(LLVM::LoadOp::create(b, b.getI32Type(), parityVariable)) {
    if (stages == 1)
      stage = b.i32(0);
  }

  Buffer buffer(size_t index) {
    return {
        channel.getType().getBuffers()[index],
        b.add(b.mul(stage, ring.getStageBytes()),
              ring.getOffset().value_or(0) + channel.getBufferOffset(index))};
  }
  Value fullBarrier() { return barrierAt(0, stage); }
  Value emptyBarrier() { return barrierAt(stages, stage); }

  void waitUntilFull() { waitForPhase(k, fullBarrier(), parity); }
  /// That is the phase of the lap before. A new mbarrier counts as having
  /// completed the phase before its first.
  void waitUntilEmpty() {
    bool inCluster = ring.getMulticast();
    waitForPhase(k, emptyBarrier(), b.bitXor(parity, 1),
                 inCluster ? ".relaxed.cluster" : "");
    if (inCluster)
      b.ptx(kAcquireSharedFromCluster, {}, {});
  }

  /// Waits until the stage so many before this one is full. In the first lap,
  /// one that was never filled counts as full, as for `waitUntilEmpty`.
  void waitUntilFullBehind(int64_t distance) {
    Value wraps = b.less(stage, distance);
    Value earlier = b.add(
        stage, b.select(wraps, b.i32(stages - distance), b.i32(-distance)));
    waitForPhase(k, barrierAt(0, earlier),
                 b.bitXor(parity, b.resize(wraps, b.getI32Type())));
  }

  Value getPlace() { return b.add(b.mul(stage, 2), parity); }
  void moveTo(Value place) {
    LLVM::StoreOp::create(b, b.shr(place, 1), stageVariable);
    LLVM::StoreOp::create(b, b.bitAnd(place, 1), parityVariable);
  }

  void advance() {
    Value next = b.add(stage, 1), wraps = b.equal(next, stages);
    LLVM::StoreOp::create(b, b.select(wraps, b.i32(0), next), stageVariable);
    LLVM::StoreOp::create(b, b.bitXor(parity, b.resize(wraps, b.getI32Type())),
                          parityVariable);
  }

private:
  Value barrierAt(int64_t first, Value index) {
    return b.add(b.mul(index, warp::kMbarrierBytes),
                 ring.getBarriers().value_or(0) + first * warp::kMbarrierBytes);
  }

  KernelLowering &k;
  CodeBuilder &b;
  warp::ChannelOp channel;
  warp::RingOp ring;
  int64_t stages;
  Value stageVariable, parityVariable, stage, parity;
};

warp::ChannelOp declarationOf(Value channel) {
  return channel.getDefiningOp<warp::ChannelOp>();
}

Value loadHeld(KernelLowering &k, Value channel) {
  return LLVM::LoadOp::create(k.b, k.b.getI32Type(),
                              k.get(warp::ringOf(channel))[kHeldVariable]);
}

void addToHeld(KernelLowering &k, Value channel, int64_t change) {
  LLVM::StoreOp::create(k.b, k.b.add(loadHeld(k, channel), change),
                        k.get(warp::ringOf(channel))[kHeldVariable]);
}

void arrive(KernelLowering &k, Value barrier, Value predicate) {
  k.b.ptx("@$1 mbarrier.arrive.shared::cta.b64 _, [$0];", {},
          {k.sharedAddress(barrier), predicate});
}

/// One lane speaks for its warp. If the first `blocks` of a cluster wait for
/// it, lane r tells the block of rank r.
void arriveAsWarp(KernelLowering &k, Value barrier, int64_t blocks = 0) {
  CodeBuilder &b = k.b;
  if (k.isSingleThread())
    return arrive(k, barrier, b.integer(b.getI1Type(), 1));
  k.syncWarp();
  if (blocks == 0)
    return arrive(k, barrier, b.equal(k.lane, 0));
  // The peer's scope must be the cluster. A release at that scope would wait
  // for the thread's global stores too, so a fence releases only shared memory.
  b.ptx("{\n.reg .b32 remote;\n" + kReleaseSharedToCluster +
            "\n@$2 mapa.shared::cluster.u32 remote, $0, $1;\n"
            "@$2 mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, "
            "[remote];\n}",
        {}, {k.sharedAddress(barrier), k.lane, b.less(k.lane, blocks)});
}

/// The warp elects the same lane each time, so that one has issued the matmuls.
/// The election also keeps the other lanes from missing a phase.
void commitAsRole(KernelLowering &k, Value barrier, warp::RingOp ring) {
  k.asLeader([&] { commitMatmuls(k, barrier, ring.getMulticast()); });
}

/// An unaligned copy may turn out to need plain stores, which only an arrival
/// of the thread itself releases.
void arriveAfterCopies(KernelLowering &k, warp::ChannelOp channel,
                       Value barrier) {
  bool mayStore = llvm::any_of(channel->getUsers(), [](Operation *user) {
    auto copy = dyn_cast<warp::CopyOp>(user);
    return copy && !copy.getMap() &&
           warp::vectorOf(copy) < warp::fullVectorOf(copy);
  });
  k.b.ptx(Twine("cp.async.mbarrier.arrive") + (mayStore ? "" : ".noinc") +
              ".shared::cta.b64 [$0];",
          {}, k.sharedAddress(barrier));
  if (mayStore)
    arrive(k, barrier, k.b.integer(k.b.getI1Type(), 1));
}

int64_t countBytesOfTma(warp::ChannelOp channel) {
  llvm::SmallSetVector<uint64_t, 4> filled;
  for (Operation *user : channel->getUsers())
    if (auto copy = dyn_cast<warp::CopyOp>(user); copy && copy.getMap())
      filled.insert(copy.getIndex());
  int64_t bytes = 0;
  for (uint64_t index : filled)
    bytes += channel.getType().getBuffers()[index].getBytes();
  return bytes;
}

} // namespace

void waitForPhase(KernelLowering &k, Value barrier, Value parity,
                  StringRef order) {
  k.b.ptx("{\n.reg .pred ready;\nKILN_WAIT:\nmbarrier.try_wait.parity" + order +
              ".shared::cta.b64 ready, [$0], $1;\n@!ready bra KILN_WAIT;\n}",
          {}, {k.sharedAddress(barrier), parity});
}

void createCursors(KernelLowering &k, warp::RingOp op) {
  CodeBuilder &b = k.b;
  Registers variables;
  for (size_t i = 0; i <= kHeldVariable; ++i) {
    variables.push_back(k.createVariable(b.getI32Type()));
    LLVM::StoreOp::create(b, b.i32(0), variables.back());
  }
  k.set(op, variables);
}

Value findPlace(KernelLowering &k, warp::RingOp op, size_t role) {
  return Cursor(k, op.getChannels().front(),
                op.getFiller() == role ? Filling : Waiting)
      .getPlace();
}

void moveCursors(KernelLowering &k, warp::RingOp op, Value place) {
  for (Walker walker : {Filling, Waiting, Releasing})
    Cursor(k, op.getChannels().front(), walker).moveTo(place);
}

void initializeBarriers(KernelLowering &k, warp::RingOp op) {
  CodeBuilder &b = k.b;
  // A stage is full once each thread that copies with `cp.async` has arrived,
  // and the one that announces TMA's bytes or sends a scalar. It is empty after
  // one arrival from each warp that it was filled for. A pair has one MMA role.
  ArrayRef<int64_t> warps =
      (*k.kernel.getOps<warp::RolesOp>().begin()).getWarps();
  int64_t fillers =
      !op.usesCpAsync()
          ? 1
          : warps[op.getFiller()] * layout::kWarpSize + (op.usesTma() ? 1 : 0);
  int64_t readers =
      warps[op.getReader()] * (op.getMulticast() ? k.launch.getCluster() : 1);
  if (isPaired(k) && warp::feedsMmaRole(op))
    readers = 1;
  b.when(b.equal(k.thread, 0), [&] {
    for (uint64_t i = 0; i < 2 * op.getStages(); ++i) {
      auto offset = op.getBarriers().value_or(0) + i * warp::kMbarrierBytes;
      NVVM::MBarrierInitOp::create(
          b, k.sharedPointer(b.i32(static_cast<int64_t>(offset))),
          b.i32(i < op.getStages() ? fillers : readers), Value());
    }
  });
}

void lower(KernelLowering &k, warp::RingOp op) {
  createCursors(k, op);
  if (op.hasMbarriers())
    initializeBarriers(k, op);
}

void lower(KernelLowering &k, warp::AcquireOp op) {
  warp::ChannelOp channel = declarationOf(op.getChannel());
  if (!channel.getRing().hasMbarriers()) {
    if (!op.getFree())
      k.barrier();
    return;
  }
  Cursor cursor(k, channel, Filling);
  if (channel.getRing().getTensorMemory()) {
    cursor.waitUntilEmpty();
    return fenceAfterSync(k);
  }
  // A thread that the stage does not wait for could miss a whole phase.
  if (channel.usesCpAsync())
    cursor.waitUntilEmpty();
  if (!channel.usesTma())
    return;
  k.asLeader([&] {
    if (!channel.usesCpAsync())
      cursor.waitUntilEmpty();
    if (auto most = channel.getRing()->getAttrOfType<IntegerAttr>(
            warp::kMostLoadingAttr))
      cursor.waitUntilFullBehind(most.getInt());
    // The copies of both blocks of a pair report to the first.
    bool forPair = isPaired(k) && warp::feedsMmaRole(channel.getRing());
    k.b.when(forPair ? leadsPair(k) : Value(), [&] {
      NVVM::MBarrierArriveExpectTxOp::create(
          k.b, Type(), k.sharedPointer(cursor.fullBarrier()),
          k.b.i32(countBytesOfTma(channel) * (forPair ? 2 : 1)),
          NVVM::MemScopeKind::CTA, /*relaxed=*/false, Value());
    });
  });
}

void lower(KernelLowering &k, warp::AccumulatorOp op) {
  k.tensorMemory->start(
      op, Cursor(k, op.getChannel(), Filling).buffer(op.getIndex()));
}

void lower(KernelLowering &k, warp::CopyOp op) {
  Cursor cursor(k, op.getChannel(), Filling);
  Buffer buffer = cursor.buffer(op.getIndex());
  if (op.getMap())
    k.asLeader([&] { copyInBulk(k, op, buffer, cursor.fullBarrier()); });
  else
    copyByThreads(k, op, buffer);
}

void lower(KernelLowering &k, warp::CommitOp op) {
  warp::ChannelOp channel = declarationOf(op.getChannel());
  Cursor cursor(k, channel, Filling);
  if (channel.getRing().getTensorMemory())
    commitAsRole(k, cursor.fullBarrier(), channel.getRing());
  else if (channel.usesCpAsync() && channel.getRing().hasMbarriers())
    arriveAfterCopies(k, channel, cursor.fullBarrier());
  else if (channel.usesCpAsync())
    NVVM::CpAsyncCommitGroupOp::create(k.b);
  cursor.advance();
}

void lower(KernelLowering &k, warp::DrainOp op) {
  CodeBuilder &b = k.b;
  warp::RingOp ring = warp::ringOf(op.getChannel());
  if (ring.usesCpAsync() && ring.hasMbarriers())
    NVVM::CpAsyncCommitGroupOp::create(b);
  if (ring.usesCpAsync())
    NVVM::CpAsyncWaitGroupOp::create(b, 0);
  if (!ring.hasMbarriers())
    for (Value variable : k.get(ring))
      LLVM::StoreOp::create(b, b.i32(0), variable);
  if (ring.getMulticast() || warp::feedsMmaRole(ring))
    k.asLeader([&] {
      b.loop(b.i32(0), ring.getStages(), 1, {}, [&](Value, const Registers &) {
        Cursor cursor(k, op.getChannel(), Filling);
        cursor.waitUntilEmpty();
        cursor.advance();
        return Registers();
      });
    });
}

/// Whether threads write the stages of `channel`, and WGMMA reads them.
static bool crossesProxies(warp::ChannelOp channel) {
  return (!channel.getRing().hasMbarriers() || channel.usesCpAsync()) &&
         warp::findReaders(channel).async;
}

/// Whether another wait with a proxy fence follows before any matmul, so that
/// its fence serves both.
static bool precedesFence(warp::WaitOp wait) {
  for (Operation *op = wait->getNextNode(); op; op = op->getNextNode()) {
    if (auto next = dyn_cast<warp::WaitOp>(op))
      return crossesProxies(declarationOf(next.getChannel()));
    if (!isPure(op) || !warp::collect<warp::DotOp>(op).empty())
      break;
  }
  return false;
}

void lower(KernelLowering &k, warp::WaitOp op) {
  warp::ChannelOp channel = declarationOf(op.getChannel());
  bool hasMbarriers = channel.getRing().hasMbarriers();
  Cursor cursor(k, channel, Waiting);
  if (hasMbarriers)
    cursor.waitUntilFull();
  else if (channel.usesCpAsync())
    NVVM::CpAsyncWaitGroupOp::create(k.b, op.getPending());
  if (crossesProxies(channel) && !(hasMbarriers && precedesFence(op)))
    k.fenceProxy();
  if (!hasMbarriers)
    k.barrier();
  if (channel.getRing().getTensorMemory() ||
      warp::feedsMmaRole(channel.getRing()))
    fenceAfterSync(k);
  for (auto [i, buffer] : llvm::enumerate(op.getBuffers()))
    k.set(buffer, {cursor.buffer(i).offset});
  cursor.advance();
  addToHeld(k, channel, 1);
}

void lower(KernelLowering &k, warp::ReleaseOp op) {
  warp::ChannelOp channel = declarationOf(op.getChannel());
  warp::RingOp ring = channel.getRing();
  if (!ring.hasMbarriers())
    return;
  Value holdsMore;
  if (std::optional<uint64_t> keep = op.getKeep())
    holdsMore =
        k.b.less(k.b.i32(static_cast<int64_t>(*keep)), loadHeld(k, channel));
  k.b.when(holdsMore, [&] {
    // Threads have read the stage, and TMA is about to overwrite it. Their
    // reads may still be in flight, and the mbarrier alone would not wait for
    // them. `clear_tail` has a fence of its own.
    if (ring.usesTma() && warp::findReaders(channel).generic)
      k.fenceProxy();
    Cursor cursor(k, channel, Releasing);
    int64_t blocks = ring.getMulticast() ? k.launch.getCluster() : 0;
    if (ring.getTensorMemory()) {
      fenceBeforeSync(k);
      // Only the first block of a pair refills it.
      blocks = isPaired(k) ? 1 : 0;
    }
    if (warp::feedsMmaRole(ring))
      commitAsRole(k, cursor.emptyBarrier(), ring);
    else
      arriveAsWarp(k, cursor.emptyBarrier(), blocks);
    cursor.advance();
    addToHeld(k, channel, -1);
  });
}

static int64_t bytesOf(Value scalar) {
  return llvm::divideCeilSigned(storageBits(scalar.getType()), 8);
}

void lower(KernelLowering &k, warp::SendOp op) {
  CodeBuilder &b = k.b;
  Cursor cursor(k, op.getChannel(), Filling);
  b.when(k.isSingleThread() ? Value() : b.equal(k.thread, 0), [&] {
    cursor.waitUntilEmpty();
    storeShared(k, {}, cursor.buffer(0).offset, bytesOf(op.getValue()),
                b.pack(k.get(op.getValue())));
    arrive(k, cursor.fullBarrier(), b.integer(b.getI1Type(), 1));
  });
  if (!k.isSingleThread())
    k.syncWarp();
  cursor.advance();
}

void lower(KernelLowering &k, warp::ReceiveOp op) {
  Cursor cursor(k, op.getChannel(), Waiting);
  cursor.waitUntilFull();
  k.set(op, k.b.unpack(loadShared(k, cursor.buffer(0).offset, bytesOf(op)),
                       registerType(op.getType()), 1));
  arriveAsWarp(k, cursor.emptyBarrier());
  cursor.advance();
}

} // namespace kiln::device
