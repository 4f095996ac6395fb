// Stores that each warp passes through shared memory, one box at a time.

#include "GlobalAccess.h"
#include "TensorCopies.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"

using namespace mlir;

namespace kiln::device {

namespace {

/// How one warp's share of a tile is cut into boxes.
struct BoxedLayout {
  explicit BoxedLayout(warp::StoreOp op)
      : shape(op.getBoxShape()), within(layoutOf(op.getValue())) {
    layout::Digits inner;
    for (const Digit &digit : layout::primeDigits(within.getRegisters()))
      (digit.stride < shape[digit.axis] ? inner : boxes).push_back(digit);
    within = Layout(within.getRank(), inner, within.getLanes());
  }

  /// The same elements, by the rows and columns of the box's buffer.
  Layout flatten(const Layout &layout) const {
    int64_t columns = shape.back();
    return *layout.reshape(shape, {llvm::product_of(shape) / columns, columns});
  }

  SmallVector<int64_t> shape;
  /// The warp's layout within a box.
  Layout within;
  /// The digits that walk the boxes.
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
  BoxedLayout boxed(op);
  Layout rows = Layout::ofVectors(boxed.shape, layout::kWarpSize, vector);
  Layout flat = boxed.flatten(rows);
  BufferAddresses addresses(b, slot, k.threadPosition(flat));
  Position position = k.threadPosition(rows);
  for (auto [coordinate, start] : llvm::zip(position, corner))
    coordinate = b.add(start, coordinate);
  GlobalAccess target(k, op, position);
  Value owner = k.isOwner(rows);
  Vectors vectors;
  forEachVector(rows, vector, [&](int64_t i, const Coordinates &offset) {
    vectors.push_back(loadShared(k, addresses.at(flat.getRegisterOffset(i)),
                                 layout::kVectorBits / 8));
    if (op.getAccumulate())
      target.add(owner, offset, vectors.back());
  });
  if (!op.getAccumulate())
    target.store(owner, offsetsOfVectors(rows, vector), vector, vectors);
}

void storeByTma(KernelLowering &k, warp::StoreOp op, Buffer slot,
                const Position &corner) {
  CodeBuilder &b = k.b;
  Registers coordinates = boxCoordinates(k, op, corner);
  b.when(k.elect(), [&] {
    Value map = k.scalar(op.getMap()), box = k.sharedPointer(slot.offset);
    if (op.getAccumulate())
      NVVM::CpAsyncBulkTensorReduceOp::create(
          b, map, box, NVVM::TMAReduxKind::ADD, NVVM::TMAStoreMode::TILE,
          coordinates, Value());
    else
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          b, map, box, coordinates, Value(), NVVM::TMAStoreMode::TILE, Value());
    NVVM::CpAsyncBulkCommitGroupOp::create(b);
  });
}

/// Stores the box an element at a time, in a loop that needs few registers.
void storeByElements(KernelLowering &k, warp::StoreOp op, Buffer slot,
                     const Position &corner) {
  CodeBuilder &b = k.b;
  SmallVector<int64_t> shape = op.getBoxShape();
  b.loop(k.lane, llvm::product_of(shape), layout::kWarpSize, {},
         [&](Value element, const Registers &) {
           b.keepRolled();
           BufferAddresses addresses(
               b, slot,
               {b.div(element, shape.back()), b.rem(element, shape.back())});
           Position position = corner;
           for (auto [coordinate, size] :
                llvm::reverse(llvm::zip(position, shape))) {
             coordinate = b.add(coordinate, b.rem(element, size));
             element = b.div(element, size);
           }
           Registers words = loadShared(k, addresses.at({0, 0}),
                                        slot.type.getElementBits() / 8);
           GlobalAccess(k, op, position)
               .store({}, Coordinates(shape.size()), 1, {words});
           return Registers();
         });
  // The waits for a slot count one group for each box.
  b.when(k.elect(), [&] { NVVM::CpAsyncBulkCommitGroupOp::create(b); });
}

/// TMA clips a row only to 16 bytes, so it cannot take the box that holds the
/// tail of a ragged row.
void storeBox(KernelLowering &k, warp::StoreOp op, Buffer slot,
              const Position &corner) {
  CodeBuilder &b = k.b;
  Value width = warp::viewOf(op).getDimensions().back();
  int64_t vector = warp::fullVectorOf(op);
  if (warp::divisorOf(width) >= vector)
    return storeByTma(k, op, slot, corner);
  Value left = b.sub(b.resize(k.scalar(width), b.getI32Type()),
                     boxCoordinates(k, op, corner).front());
  Value holdsTail = b.both(b.below(left, op.getBoxShape().back()),
                           b.less(b.i32(0), b.rem(left, vector)));
  auto branch = scf::IfOp::create(b, holdsTail, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(branch.thenYield());
  storeByElements(k, op, slot, corner);
  b.setInsertionPoint(branch.elseYield());
  storeByTma(k, op, slot, corner);
}

/// Half a warp writes its pairs of 32-bit elements in one cycle, which is 32
/// bytes in each of four rows. The swizzle sends two neighbouring rows to the
/// same banks, so odd rows write the two halves of the box in the other order.
void writeBox(KernelLowering &k, Buffer slot, const Layout &layout,
              const Registers &values) {
  constexpr int64_t kHalf = 16;
  if (slot.type.getElementBits() != 32 || layout.getRun(1) != 2 ||
      layout.getExtent(1) != 2 * kHalf || !layout.findRegister({0, kHalf}) ||
      layout.getLanes()[2] != Digit{0, 2, 1})
    return writeBuffer(k, slot, layout, values);
  CodeBuilder &b = k.b;
  Position position = k.threadPosition(layout);
  Value odd = b.equal(b.rem(position[0], 2), 1);
  auto shifted = [&](int64_t columns) {
    Value shift = b.select(odd, b.i32(columns), b.i32(0));
    return BufferAddresses(b, slot, {position[0], b.add(position[1], shift)});
  };
  std::array<BufferAddresses, 2> halves = {shifted(kHalf), shifted(-kHalf)};
  forEachVector(layout, 2, [&](int64_t i, const Coordinates &offset) {
    int64_t other = *layout.findRegister({offset[0], offset[1] ^ kHalf});
    Registers pair = {b.select(odd, values[other], values[i]),
                      b.select(odd, values[other + 1], values[i + 1])};
    storeShared(k, {}, halves[offset[1] / kHalf].at(offset), 8, b.pack(pair));
  });
}

void storeBoxes(KernelLowering &k, warp::StoreOp op) {
  CodeBuilder &b = k.b;
  auto box = cast<warp::BufferType>(op.getBox());
  const Layout &layout = layoutOf(op.getValue());
  BoxedLayout boxed(op);
  auto slots = static_cast<int64_t>(op.getSlots());
  Value firstSlot =
      b.add(b.mul(k.warp, slots * box.getBytes()), op.getOffset().value_or(0));
  Position origin = k.warpPosition(layout);
  bool byTma = static_cast<bool>(op.getMap());
  Value suits = byTma && !op.getExact() ? suitsTma(k, op) : Value();
  // A barrier has followed the threads' loads of these elements, but it does
  // not order them with TMA.
  if (byTma && op.getPart().value_or(0) == 0 &&
      llvm::any_of(tile::usersOfElements(op.getTensor()),
                   llvm::IsaPred<tile::LoadOp, warp::CopyOp>))
    NVVM::FenceProxyOp::create(b, NVVM::ProxyKind::async_global,
                               NVVM::SharedSpaceAttr());

  for (int64_t i = 0; i < op.countBoxes(); ++i) {
    if (std::cmp_not_equal(op.getPart().value_or(i), i))
      continue;
    Coordinates first = layout::offsetOf(boxed.boxes, layout.getRank(), i);
    Registers values;
    forEachVector(boxed.within, 1, [&](int64_t, Coordinates offset) {
      for (auto [coordinate, start] : llvm::zip(offset, first))
        coordinate += start;
      values.push_back(k.at(op.getValue(), offset));
    });
    Buffer slot{box, b.add(firstSlot, i % slots * box.getBytes())};
    Position corner = origin;
    for (auto [coordinate, start] : llvm::zip(corner, first))
      coordinate = b.add(coordinate, start);

    // The slot must have been read: by the last tile's stores, or by this
    // one's.
    if (byTma && (i == 0 || i >= slots))
      NVVM::CpAsyncBulkWaitGroupOp::create(b, i == 0 ? 0 : slots - 1,
                                           b.getUnitAttr());
    k.syncWarp();
    writeBox(k, slot, boxed.flatten(boxed.within), values);
    if (byTma)
      k.fenceProxy();
    k.syncWarp();
    if (!suits) {
      (byTma ? storeBox : storeByLanes)(k, op, slot, corner);
      continue;
    }
    auto branch = scf::IfOp::create(b, suits, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(branch.thenYield());
    storeBox(k, op, slot, corner);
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
