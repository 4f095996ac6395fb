// The copies by which TMA fills a buffer from global memory.

#include "TensorCopies.h"

#include "Tcgen05.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"

using namespace mlir;

namespace kiln::device {

Registers boxCoordinates(KernelLowering &k, tile::AccessOpInterface op,
                         const Position &position) {
  CodeBuilder &b = k.b;
  Registers coordinates;
  for (int64_t d = op.getTensor().getType().getRank() - 1; d >= 0; --d) {
    // Beyond these bounds the whole tile is outside the tensor anyway.
    Value start = b.resize(b.clamp(k.scalar(op.getSubscripts()[d]),
                                   -warp::kLargestMappedDimension,
                                   warp::kLargestMappedDimension),
                           b.getI32Type());
    int axis = op.getAxis(d);
    coordinates.push_back(axis < 0 ? start : b.add(start, position[axis]));
  }
  // TMA sees a four-bit tensor as bytes.
  if (op.getTensor().getType().getStorageBits() == 4)
    coordinates[0] = arith::ShRSIOp::create(b, coordinates[0], b.i32(1));
  return coordinates;
}

namespace {

/// The blocks of a cluster that share a copy.
struct Peers {
  Peers(KernelLowering &k, ArrayRef<int64_t> pairs) : own(k.b.i32(0)) {
    CodeBuilder &b = k.b;
    if (pairs.empty())
      return;
    Value rank = NVVM::ClusterId::create(b, b.getI32Type()), lowest = rank;
    int64_t pattern = 1;
    for (size_t i = 0; i < pairs.size(); i += 2) {
      int64_t size = pairs[i], stride = pairs[i + 1];
      Value place = b.rem(b.div(rank, stride), size);
      own = b.add(b.mul(place, count), own);
      lowest = b.sub(lowest, b.mul(place, stride));
      for (int64_t j = 1; j < size; ++j)
        pattern |= pattern << stride;
      count *= size;
    }
    mask = b.resize(b.shl(b.i32(pattern), lowest), b.getI16Type());
  }

  int64_t count = 1;
  /// This block's number among them.
  Value own;
  /// One bit for the rank of each; null without a cluster.
  Value mask;
};

} // namespace

/// The map that suits the tile. For the tensor's last one that is the tail map,
/// and the stage then does not wait for the rows that it leaves out.
static Value chooseMap(KernelLowering &k, warp::CopyOp op, Value barrier) {
  CodeBuilder &b = k.b;
  if (!op.getTail())
    return k.scalar(op.getMap());
  auto access = cast<tile::AccessOpInterface>(*op);
  int64_t dimension = 0, rows = op.countRows();
  while (access.getAxis(dimension) != 0)
    ++dimension;
  // A mapped dimension has 30 bits.
  Value size = k.scalar(warp::viewOf(access).getDimensions()[dimension]);
  Value left = b.add(b.rem(b.sub(b.resize(size, b.getI32Type()), 1), rows), 1);
  Value isTail =
      b.both(b.less(left, rows),
             b.equal(b.sub(size, k.scalar(op.getSubscripts()[dimension])),
                     b.resize(left, b.getI64Type())));
  // Rows that lie past the tensor, but within the tile's length, must be zeros.
  if (!warp::endsWithin(access, dimension))
    isTail = b.both(isTail, b.less(k.scalar(op.getLengths().front()),
                                   b.resize(b.add(left, 1), b.getI64Type())));
  b.ptx("@$2 mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [$0], $1;", {},
        {k.sharedAddress(barrier),
         b.mul(b.sub(b.i32(rows), left), op.getBufferType().getRowBytes()),
         isTail});
  return b.select(isTail, k.scalar(op.getTail()), k.scalar(op.getMap()));
}

/// Streamed weights are read once, and should not drive the activations and the
/// code of the kernels round them out of the L2.
static Value chooseCachePolicy(CodeBuilder &b, warp::CopyOp op) {
  // The encoding of `evict_first` for all accesses, as CUTLASS passes it.
  constexpr int64_t kEvictFirst = 0x12F0000000000000;
  return warp::ringOf(op.getChannel())->hasAttr(warp::kSteadyAttr)
             ? b.i64(kEvictFirst)
             : Value();
}

void copyInBulk(KernelLowering &k, warp::CopyOp op, Buffer buffer,
                Value barrier) {
  CodeBuilder &b = k.b;
  Peers peers(k, op.getPeers().value_or(ArrayRef<int64_t>()));
  warp::BufferType type = buffer.type;
  int64_t boxRows = warp::boxRowsOf(op), down = op.countRows() / boxRows;
  int64_t boxes = type.getRowBytes() / type.getStrip() * down;
  Value map = chooseMap(k, op, barrier);
  Value full = k.sharedPointer(barrier);
  NVVM::CTAGroupKindAttr pair;
  if (isPaired(k) && warp::feedsMmaRole(warp::ringOf(op.getChannel()))) {
    // Only the first block waits for the stage.
    full = LLVM::IntToPtrOp::create(
        b, full.getType(),
        b.purePtx("mapa.shared::cluster.u32 $0, $1, 0;", b.getI32Type(),
                  k.sharedAddress(barrier)));
    pair =
        NVVM::CTAGroupKindAttr::get(b.getContext(), NVVM::CTAGroupKind::CTA_2);
  }
  bool inCluster = peers.mask || pair;
  for (int64_t first = 0; first < boxes; first += peers.count) {
    Value box = b.add(peers.own, first);
    b.when(first + peers.count > boxes ? b.less(box, boxes) : Value(), [&] {
      Value strip = b.div(box, down), row = b.mul(b.rem(box, down), boxRows);
      // A box of more than two axes holds all rows.
      Position position(op.getCapacities().size(), row);
      position.back() = b.mul(strip, type.getStripElements());
      Value before = b.add(b.mul(strip, type.getRows()),
                           b.add(row, op.getFirstRow().value_or(0)));
      Value offset = b.add(buffer.offset, b.mul(before, type.getStrip()));
      Value target = k.sharedPointer(offset);
      if (inCluster)
        target = LLVM::IntToPtrOp::create(
            b,
            LLVM::LLVMPointerType::get(
                b.getContext(),
                static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster)),
            k.sharedAddress(offset));
      NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
          b, target, map, boxCoordinates(k, op, position), full, ValueRange(),
          peers.mask, chooseCachePolicy(b, op), NVVM::TMALoadMode::TILE,
          /*isCTAOnly=*/!inCluster, pair, Value());
    });
  }
}

} // namespace kiln::device
