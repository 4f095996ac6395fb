// Stores that each warp passes through shared memory, one box at a time.

#include "GlobalAccess.h"
#include "TensorCopies.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"

using namespace mlir;

namespace kiln::device {

namespace {

/// One warp's layout within a box, and the digits that walk the boxes.
struct BoxedLayout {
  BoxedLayout(const Layout &layout, ArrayRef<int64_t> box) : within(layout) {
    layout::Digits inner;
    for (const Digit &digit : layout::primeDigits(layout.getRegisters()))
      (digit.stride < box[digit.axis] ? inner : boxes).push_back(digit);
    within = Layout(2, inner, layout.getLanes());
  }

  Layout within;
  layout::Digits boxes;
};

/// Whether TMA would store exactly the lanes that exist. It clips only at the
/// tensor's far edges, and refuses a negative start.
Value suitsTma(KernelLowering &k, warp::StoreOp op) {
  CodeBuilder &b = k.b;
  auto access = cast<tile::AccessOpInterface>(*op);
  Value suits;
  for (int64_t d = 0; d < op.getTensor().getType().getRank(); ++d) {
    Value start = k.scalar(op.getSubscripts()[d]);
    suits = b.both(suits, b.less(b.i64(-1), start));
    int axis = access.getAxis(d);
    int64_t extent = axis < 0 ? 1 : layoutOf(op.getValue()).getExtent(axis);
    if (axis < 0 || warp::endsAtEdge(access, d, extent))
      continue;
    Value left =
        b.sub(k.scalar(warp::viewOf(access).getDimensions()[d]), start);
    Value early = b.less(k.scalar(op.getLengths()[axis]), b.min(left, extent));
    suits = b.both(suits, b.bitXor(early, 1));
  }
  return suits;
}

/// Reads the box back in whole rows, and stores the lanes that exist.
void storeByLanes(KernelLowering &k, warp::StoreOp op, Buffer slot,
                  const Position &corner) {
  CodeBuilder &b = k.b;
  int64_t vector = warp::fullVectorOf(op);
  Layout rows =
      Layout::ofVectors(slot.type.getShape(), layout::kWarpSize, vector);
  Position position = k.threadPosition(rows);
  BufferAddresses addresses(b, slot, position);
  GlobalAccess target(
      k, op, {b.add(corner[0], position[0]), b.add(corner[1], position[1])});
  Value owner = k.isOwner(rows);
  forEachVector(rows, vector, [&](int64_t, const Coordinates &offset) {
    target.store(owner, offset, vector,
                 loadShared(k, addresses.at(offset), layout::kVectorBits / 8));
  });
}

void storeByTma(KernelLowering &k, warp::StoreOp op, Buffer slot,
                const Position &corner) {
  CodeBuilder &b = k.b;
  Registers coordinates = boxCoordinates(k, op, corner);
  b.when(k.elect(), [&] {
    NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
        b, k.scalar(op.getMap()), k.sharedPointer(slot.offset), coordinates,
        Value(), NVVM::TMAStoreMode::TILE, Value());
    NVVM::CpAsyncBulkCommitGroupOp::create(b);
  });
}

void storeBoxes(KernelLowering &k, warp::StoreOp op) {
  CodeBuilder &b = k.b;
  auto box = cast<warp::BufferType>(op.getBox());
  const Layout &layout = layoutOf(op.getValue());
  BoxedLayout boxed(layout, box.getShape());
  auto slots = static_cast<int64_t>(op.getSlots());
  Value firstSlot =
      b.add(b.mul(k.warp, slots * box.getBytes()), op.getOffset().value_or(0));
  Position origin = k.warpPosition(layout);
  bool byTma = static_cast<bool>(op.getMap());
  Value suits = byTma && !op.getExact() ? suitsTma(k, op) : Value();

  for (int64_t i = 0; i < op.countBoxes(); ++i) {
    if (std::cmp_not_equal(op.getPart().value_or(i), i))
      continue;
    Coordinates first = layout::offsetOf(boxed.boxes, 2, i);
    Registers values;
    forEachVector(boxed.within, 1, [&](int64_t, const Coordinates &offset) {
      values.push_back(
          k.at(op.getValue(), {first[0] + offset[0], first[1] + offset[1]}));
    });
    Buffer slot{box, b.add(firstSlot, i % slots * box.getBytes())};
    Position corner = {b.add(origin[0], first[0]), b.add(origin[1], first[1])};

    // The slot must have been read: by the last tile's stores, or by this
    // one's.
    if (byTma && (i == 0 || i >= slots))
      NVVM::CpAsyncBulkWaitGroupOp::create(b, i == 0 ? 0 : slots - 1,
                                           b.getUnitAttr());
    k.syncWarp();
    writeBuffer(k, slot, boxed.within, values);
    if (byTma)
      k.fenceProxy();
    k.syncWarp();
    if (!suits) {
      (byTma ? storeByTma : storeByLanes)(k, op, slot, corner);
      continue;
    }
    auto branch = scf::IfOp::create(b, suits, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(branch.thenYield());
    storeByTma(k, op, slot, corner);
    b.setInsertionPoint(branch.elseYield());
    storeByLanes(k, op, slot, corner);
  }
}

} // namespace

void lower(KernelLowering &k, warp::StoreOp op) {
  // A part stands in a loop, out of which LLVM would hoist its addresses.
  llvm::SmallMapVector<Value, Registers, 4> known;
  if (op.getPart())
    for (Value scalar : op->getOperands())
      if (isa<BlockArgument>(scalar) && scalar.getType().isInteger())
        known[scalar] = k.get(scalar);
  for (const auto &[scalar, held] : known)
    k.set(scalar, k.b.ptx("", held, {}));
  storeBoxes(k, op);
  for (const auto &[scalar, held] : known)
    k.set(scalar, held);
}

} // namespace kiln::device
