// Combines the partial results of a cluster through distributed shared memory.

#include "kiln/Dialect/Warp/Analysis/Parts.h"
#include "Combining.h"
#include "GlobalAccess.h"
#include "SharedAccess.h"
#include "kiln/Dialect/Warp/Analysis/Scratch.h"

using namespace mlir;

namespace kiln::device {

static Value countParts(CodeBuilder &b, int64_t most) {
  return NVVM::ClusterDim::create(
      b, b.getI32Type(),
      LLVM::ConstantRangeAttr::get(b.getContext(), 32, 1, most + 1));
}

void lower(KernelLowering &k, warp::PartsOp op) {
  k.set(op, {k.b.resize(countParts(k.b, k.getTarget().limits.clusterSize),
                        k.b.getI64Type())});
}

void lower(KernelLowering &k, warp::PartOp op) {
  k.set(op, {k.b.resize(NVVM::ClusterId::create(k.b, k.b.getI32Type()),
                        k.b.getI64Type())});
}

/// Threads that have ended, as a producer's have, are not waited for. A release
/// of all memory takes a trip to L2, which one of shared memory alone does not.
static void meetParts(CodeBuilder &b, bool releasesAll) {
  if (releasesAll) {
    NVVM::ClusterArriveOp::create(b, UnitAttr());
  } else {
    b.ptx(kReleaseSharedToCluster, {}, {});
    NVVM::ClusterArriveRelaxedOp::create(b, UnitAttr());
  }
  NVVM::ClusterWaitOp::create(b, UnitAttr());
}

/// Where the shared memory of a block of the cluster begins.
static Value sharedAddressIn(KernelLowering &k, Value part) {
  return k.b.purePtx("mapa.shared::cluster.u32 $0, $1, $2;", k.b.getI32Type(),
                     {k.sharedAddress(k.b.i32(0)), part});
}

/// Reads and combines the tiles of at least `fewest` parts, which are at
/// `bases`. All loads are predicated and none stands in a branch, so that they
/// are in flight together.
static Registers gatherParts(KernelLowering &k, warp::ReducePartsOp op,
                             Value parts, int64_t fewest, StringRef load,
                             const Registers &bases) {
  CodeBuilder &b = k.b;
  const Layout &layout = layoutOf(op);
  ArrayRef<int64_t> shape = op.getType().getShape();
  Type type = op.getType().getElementType();
  Position own = k.threadPosition(layout), position = own;
  Value rows;
  int64_t mostRows = shape.front();
  if (!op.getRows().empty()) {
    Registers given = k.getAll(op.getRows());
    position[0] = b.add(own[0], b.resize(given[0], b.getI32Type()));
    rows = b.resize(given[1], b.getI32Type());
    mostRows = llvm::divideCeilSigned(mostRows, fewest);
  }
  BufferAddresses addresses(b, {op.getBufferType(), b.i32(0)}, position);

  Value identity = identityOf(b, op.getCombiner(), type);
  Registers values(layout.countRegisters(), identity);
  int64_t vector = std::gcd<int64_t>(layout.getRun(layout.getRank() - 1), 4);
  SmallVector<std::pair<int64_t, Registers>> loaded;
  forEachVector(layout, vector, [&](int64_t i, const Coordinates &offset) {
    if (offset.front() >= mostRows)
      return;
    Value exists = k.isInside(layout, shape, own, offset);
    if (rows)
      exists = b.both(exists, b.less(b.add(own[0], offset.front()), rows));
    for (int64_t part = 0; part < std::ssize(bases); ++part)
      loaded.emplace_back(
          i,
          b.loadIf(part < fewest ? exists
                                 : b.both(exists, b.less(b.i32(part), parts)),
                   load, b.add(bases[part], addresses.at(offset)), 4 * vector,
                   b.pack(Registers(vector, identity))));
  });
  for (const auto &[first, words] : loaded)
    for (auto [j, term] : llvm::enumerate(b.unpack(words, type, vector))) {
      Value &value = values[first + j];
      value =
          value == identity ? term : combine(b, op.getCombiner(), value, term);
    }
  return values;
}

/// Whether `op` is the last to use the scratch area, in a block that has only
/// one iteration.
static bool endsUseOfScratch(warp::ReducePartsOp op) {
  return llvm::none_of(
      llvm::make_range(std::next(op->getIterator()), op->getBlock()->end()),
      [](Operation &later) {
        return llvm::any_of(warp::collect<Operation *>(&later),
                            warp::scratchBytes);
      });
}

static Registers reduceInScratch(KernelLowering &k, warp::ReducePartsOp op) {
  CodeBuilder &b = k.b;
  // Slower warps may still be reading what the scratch area held before.
  k.barrier();
  writeBuffer(k, {op.getBufferType(), b.i32(0)}, layoutOf(op.getInput()),
              k.get(op.getInput()));
  meetParts(b, op->hasAttr(warp::kOrdersTensorsAttr));
  int64_t limit = k.getTarget().limits.clusterSize;
  Value parts = countParts(b, limit);
  Registers values(layoutOf(op).countRegisters(),
                   b.zero(op.getType().getElementType()));
  // With more parts a block has fewer rows, so each range of counts has its own
  // code, which loads about one tile in all.
  for (int64_t fewest = 2; fewest <= limit;) {
    int64_t most =
        op.getRows().empty() ? limit : std::min(2 * fewest - 2, limit);
    values =
        b.when(b.below(b.sub(parts, fewest), most - fewest + 1), values, [&] {
          Registers bases;
          for (int64_t part = 0; part < most; ++part)
            bases.push_back(
                sharedAddressIn(k, b.min(b.i32(part), b.sub(parts, 1))));
          return gatherParts(k, op, parts, fewest, "ld.shared::cluster", bases);
        });
    fewest = most + 1;
  }
  // No block may write its scratch area again, or end, while another reads it.
  meetParts(b, /*releasesAll=*/!endsUseOfScratch(op));
  return values;
}

static int64_t inboxOf(warp::ReducePartsOp op) {
  return op->getAttrOfType<IntegerAttr>(warp::kInboxAttr).getInt();
}

static SmallVector<warp::ReducePartsOp> findInboxes(KernelLowering &k) {
  return llvm::filter_to_vector(
      warp::collect<warp::ReducePartsOp>(k.kernel),
      [](Operation *op) { return op->hasAttr(warp::kInboxAttr); });
}

void openInboxes(KernelLowering &k) {
  if (findInboxes(k).empty())
    return;
  CodeBuilder &b = k.b;
  Value parts = countParts(b, k.getTarget().limits.clusterSize);
  b.when(b.equal(k.thread, 0), [&] {
    for (warp::ReducePartsOp op : findInboxes(k)) {
      Value barrier = b.i32(inboxOf(op));
      NVVM::MBarrierInitOp::create(b, k.sharedPointer(barrier), b.i32(1),
                                   Value());
      b.ptx("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", {},
            {k.sharedAddress(barrier),
             b.mul(parts, 4 * op.getType().getNumElements())});
    }
    NVVM::FenceMbarrierInitOp::create(b);
  });
  // The first exchange waits for this, by when the block has loaded its data.
  NVVM::ClusterArriveRelaxedOp::create(b, UnitAttr());
}

/// A block ends only after all parts have reached it, and nobody reads its
/// memory, so no barrier follows.
static Registers reduceInInboxes(KernelLowering &k, warp::ReducePartsOp op) {
  CodeBuilder &b = k.b;
  if (op == findInboxes(k).front())
    NVVM::ClusterWaitOp::create(b, UnitAttr());
  int64_t limit = k.getTarget().limits.clusterSize, inbox = inboxOf(op);
  Value parts = countParts(b, limit);
  auto slotOf = [&](Value part) {
    return b.add(b.mul(part, op.getBufferType().getBytes()),
                 inbox + warp::kInboxHeaderBytes);
  };

  const Layout &layout = layoutOf(op.getInput());
  Position position = k.threadPosition(layout);
  b.when(k.isOwner(layout), [&] {
    BufferAddresses addresses(
        b,
        {op.getBufferType(),
         slotOf(NVVM::ClusterId::create(b, b.getI32Type()))},
        position);
    for (int64_t part = 0; part < limit; ++part) {
      Value there = sharedAddressIn(k, b.min(b.i32(part), b.sub(parts, 1)));
      for (auto [i, value] : llvm::enumerate(k.get(op.getInput()))) {
        Coordinates offset = layout.getRegisterOffset(static_cast<int64_t>(i));
        Value sends = b.both(
            b.less(b.i32(part), parts),
            k.isInside(layout, op.getType().getShape(), position, offset));
        b.ptx("@$0 st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 "
              "[$1], $2, [$3];",
              {},
              {sends, b.add(there, addresses.at(offset)), b.pack(value).front(),
               b.add(there, inbox)});
      }
    }
  });

  waitForPhase(k, b.i32(inbox), b.i32(0), ".relaxed.cluster");
  b.ptx(kAcquireSharedFromCluster, {}, {});
  Registers bases;
  for (int64_t part = 0; part < limit; ++part)
    bases.push_back(k.sharedAddress(slotOf(b.i32(part))));
  return gatherParts(k, op, parts, 2, "ld.shared", bases);
}

void lower(KernelLowering &k, warp::ReducePartsOp op) {
  k.set(op, op->hasAttr(warp::kInboxAttr) ? reduceInInboxes(k, op)
                                          : reduceInScratch(k, op));
}

} // namespace kiln::device
