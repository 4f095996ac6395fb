// The copies by which the threads themselves fill a buffer from global memory.

#include "TensorCopies.h"

#include "GlobalAccess.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace kiln::device {

/// The bytes of the widest `cp.async`, and of the narrowest.
static constexpr int64_t kWidest = layout::kVectorBits / 8, kNarrowest = 4;

/// The bytes that one `cp.async` moves, to which its source must be aligned.
/// Rows as short as a few block scales are aligned only to their own size.
static int64_t pieceBytesOf(warp::CopyOp op) {
  int64_t bits =
      op.getCapacities().back() * op.getTensor().getType().getStorageBits();
  return (bits == 32 || bits == 64 ? bits : layout::kVectorBits) / 8;
}

namespace {

enum class Means : uint8_t {
  Registers,
  CpAsync,
  /// The same, where no vector reaches past the end of its row.
  WholeCpAsync,
};

/// Copies the vectors of `layout`, counted from `position`, one at a time. That
/// is all of the copy's layout, `whole`, or a part of its registers.
class VectorCopier {
public:
  VectorCopier(KernelLowering &k, warp::CopyOp op, Buffer buffer,
               const Layout &whole, const Layout &layout,
               const Position &position, int64_t vector)
      : k(k), b(k.b), op(op), whole(whole), position(position),
        source(k, op, position), targets(b, buffer, flatten(position)),
        owner(k.isOwner(layout)), vector(vector),
        bytes(vector * op.getTensor().getType().getStorageBits() / 8),
        offsets(offsetsOfVectors(layout, vector)) {}

  ArrayRef<Coordinates> getOffsets() const { return offsets; }

  void copy(const Coordinates &offset, Means means) {
    if (means == Means::Registers)
      return storeShared(k, writes(offset), target(offset), bytes,
                         source.loadExactly(offset, vector));
    // What `cp.async` does not read, it fills with zeros. Its last operand is a
    // count of bytes to read, or a predicate that says to read none.
    Value exists = source.exists(offset), limit = b.bitXor(exists, 1);
    if (means != Means::WholeCpAsync &&
        (warp::wholeVectorOf(op) < vector ||
         warp::divisorOf(op.getLengths().back()) < vector)) {
      Value lanes = b.min(source.remaining(offset), vector);
      limit = b.select(exists, b.div(b.mul(lanes, bytes), vector), b.i32(0));
    }
    // No L2 cache hint: with one, `ptxas` 13.0 makes code that stops on Hopper
    // with an illegal instruction.
    Value from = source.pointer(offset), to = k.sharedAddress(target(offset));
    b.when(writes(offset), [&] {
      if (int64_t piece = std::min(pieceBytesOf(op), bytes); piece < kWidest)
        for (int64_t first = 0; first < bytes; first += piece)
          b.ptx("cp.async.ca.shared.global [$0], [$1], " + Twine(piece) +
                    ", $2;",
                {}, {b.add(to, first), from, first == 0 ? limit : b.i32(0)});
      else
        b.ptx("cp.async.cg.shared.global [$0], [$1], 16, $2;", {},
              {to, from, limit});
    });
  }

private:
  /// The row and the column in the buffer, for a tile of any number of axes.
  Position flatten(Position place) {
    ArrayRef<int64_t> capacities = op.getCapacities();
    for (size_t axis = 1; axis + 1 < capacities.size(); ++axis) {
      place[1] = b.add(b.mul(place[0], capacities[axis]), place[1]);
      place.erase(place.begin());
    }
    return place;
  }

  Value target(Coordinates offset) {
    ArrayRef<int64_t> capacities = op.getCapacities();
    for (size_t axis = 1; axis + 1 < capacities.size(); ++axis) {
      offset[1] += offset[0] * capacities[axis];
      offset.erase(offset.begin());
    }
    return targets.at(offset);
  }

  Value writes(const Coordinates &offset) {
    ArrayRef<int64_t> shape = whole.getRank() > 2
                                  ? op.getCapacities()
                                  : op.getBufferType().getShape();
    Value inside = owner;
    for (auto [axis, size] : llvm::enumerate(shape))
      if (whole.getExtent(static_cast<int>(axis)) > size)
        inside = b.both(inside, b.less(position[axis], size - offset[axis]));
    return inside;
  }

  KernelLowering &k;
  CodeBuilder &b;
  warp::CopyOp op;
  Layout whole;
  Position position;
  GlobalAccess source;
  BufferAddresses targets;
  Value owner;
  int64_t vector, bytes;
  SmallVector<Coordinates> offsets;
};

} // namespace

static void deferVectors(KernelLowering &k, warp::CopyOp op, Buffer buffer) {
  const Layout &layout = op.getLayoutAttr().getValue();
  auto copier = std::make_shared<VectorCopier>(k, op, buffer, layout, layout,
                                               k.threadPosition(layout),
                                               warp::fullVectorOf(op));
  for (const Coordinates &offset : copier->getOffsets())
    k.deferCopy([copier, offset] { copier->copy(offset, Means::CpAsync); });
}

/// The same in a loop, which leaves the accumulators their registers.
static void copyInSteps(KernelLowering &k, warp::CopyOp op, Buffer buffer,
                        const Layout &layout, int64_t vector, Means means) {
  Position position = k.threadPosition(layout);
  // Loads into registers wait for one another, so many must be in flight. A
  // producer has fewer threads for that, and more registers to spare.
  bool byProducer = warp::ringOf(op.getChannel()).hasMbarriers();
  int64_t most = means != Means::Registers ? 8 * vector : byProducer ? 64 : 32;
  // A gather's subscripts are in registers, which a loop cannot index.
  auto isGathered = [&](Digit digit) {
    return cast<tile::AccessOpInterface>(*op).getGatherRank() > 0 &&
           (digit.axis + 1 < layout.getRank() || !warp::isContiguous(op));
  };
  layout::Digits digits = layout::primeDigits(layout.getRegisters());
  for (Digit digit : llvm::make_filter_range(digits, isGathered))
    most /= digit.size;

  layout::Digits unrolled, rolled;
  int64_t taken = 1;
  for (Digit digit : digits) {
    bool fits =
        !isGathered(digit) && taken * digit.size <= std::max(most, vector);
    taken *= fits ? digit.size : 1;
    (fits || isGathered(digit) ? unrolled : rolled).push_back(digit);
  }
  Layout some(layout.getRank(), unrolled, layout.getThreads());
  k.b.loop(k.b.i32(0), layout::countOf(rolled), 1, {},
           [&](Value step, const Registers &) {
             Position moved = position;
             k.addDigits(moved, rolled, step);
             VectorCopier copier(k, op, buffer, layout, some, moved, vector);
             for (const Coordinates &offset : copier.getOffsets())
               copier.copy(offset, means);
             return Registers();
           });
}

/// A number that is a multiple of a power of two if every row of the tile
/// begins and ends at such an address.
static Value mergeRowAddresses(KernelLowering &k, warp::CopyOp op) {
  CodeBuilder &b = k.b;
  tile::ViewOp view = warp::viewOf(op);
  Value start = k.scalar(op.getSubscripts().back());
  Value left = b.sub(k.scalar(view.getDimensions().back()), start);
  Value elements =
      b.bitOr(start, b.min(k.scalar(op.getLengths().back()), left));
  for (Value stride : view.getStrides())
    elements = b.bitOr(elements, k.scalar(stride));
  Value address =
      LLVM::PtrToIntOp::create(b, b.getI64Type(), k.scalar(view.getAddress()));
  return b.bitOr(address, b.mul(elements, view.getType().getStorageBits() / 8));
}

/// Takes the widest `cp.async` that the rows turn out to be aligned for, and
/// goes through registers if there is none.
static void copyAsAligned(KernelLowering &k, warp::CopyOp op, Buffer buffer) {
  CodeBuilder &b = k.b;
  const Layout &layout = op.getLayoutAttr().getValue();
  int64_t full = warp::fullVectorOf(op);
  // Narrower vectors have a layout of their own, so that a warp still reads
  // whole lines. A gather's subscripts have only the one layout.
  bool mayNarrow = cast<tile::AccessOpInterface>(*op).getGatherRank() == 0 &&
                   layout.getRank() == 2 && pieceBytesOf(op) == kWidest;
  Value addresses = mergeRowAddresses(k, op);
  OpBuilder::InsertionGuard guard(b);
  for (int64_t bytes = kWidest;
       bytes >= (mayNarrow ? std::max(kNarrowest, kWidest / full) : kWidest);
       bytes /= 2) {
    auto branch = scf::IfOp::create(
        b, b.equal(b.rem(addresses, std::min(bytes, pieceBytesOf(op))), 0),
        /*withElseRegion=*/true);
    b.setInsertionPoint(branch.thenYield());
    int64_t vector = full * bytes / kWidest;
    copyInSteps(k, op, buffer,
                vector == full
                    ? layout
                    : Layout::ofVectors(buffer.type.getShape(),
                                        layout::countOf(layout.getThreads()),
                                        vector),
                vector, Means::WholeCpAsync);
    b.setInsertionPoint(branch.elseYield());
  }
  // Elements of four bytes or more are always aligned for some `cp.async`.
  if (!mayNarrow || kWidest / full < kNarrowest)
    copyInSteps(k, op, buffer, layout, full, Means::Registers);
}

void copyByThreads(KernelLowering &k, warp::CopyOp op, Buffer buffer) {
  // Beside an accumulator there is no room to keep the addresses of unaligned
  // copies.
  llvm::SaveAndRestore thread(k.thread), lane(k.lane), number(k.warp);
  int64_t full = warp::fullVectorOf(op);
  if (warp::vectorOf(op) < full)
    k.forgetThread();
  if (!op.getAsynchronous())
    return copyInSteps(k, op, buffer, op.getLayoutAttr().getValue(), full,
                       Means::Registers);
  if (warp::vectorOf(op) == full)
    return deferVectors(k, op, buffer);
  // One unaligned tensor sends a call to the general variant, but not the
  // others.
  copyAsAligned(k, op, buffer);
}

} // namespace kiln::device
