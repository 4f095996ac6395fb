// Moves tiles between registers and buffers in shared memory.

#include "SharedAccess.h"

#include "GlobalAccess.h"
#include "TensorMemory.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Layout/Fragments.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::device {

using layout::MatrixMove;

static constexpr int64_t kPieceBytes = 16;
static constexpr int64_t kSwizzleRows = 8;

Buffer bufferOf(KernelLowering &k, Value value) {
  return {cast<warp::BufferType>(value.getType()), k.scalar(value)};
}

Value BufferAddresses::at(const Coordinates &offset) {
  warp::BufferType type = buffer.type;
  int64_t strip = type.getStrip(), stripBytes = strip * type.getRows();
  int64_t perStrip = type.getStripElements(), bits = type.getElementBits();
  int64_t down = offset.size() == 2 ? offset[0] : 0, across = offset.back();
  Value &near = known[{down % kSwizzleRows, across % perStrip}];
  if (!near) {
    Value row =
        offset.size() == 2 ? b.add(position[0], down % kSwizzleRows) : b.i32(0);
    Value column = b.add(position.back(), across % perStrip);
    Value byte = bits < 8 ? b.div(column, 2) : b.mul(column, bits / 8);
    Value within = b.rem(byte, strip);
    if (type.getSwizzled()) {
      Value phase = b.rem(b.div(row, 128 / strip), strip / kPieceBytes);
      within = b.bitXor(within, b.mul(phase, kPieceBytes));
    }
    Value start =
        b.add(b.mul(b.div(byte, strip), stripBytes), b.mul(row, strip));
    near = b.add(b.add(start, within), buffer.offset);
  }
  return b.add(near, down / kSwizzleRows * kSwizzleRows * strip +
                         across / perStrip * stripBytes);
}

Registers loadShared(KernelLowering &k, Value offset, int64_t bytes) {
  CodeBuilder &b = k.b;
  Type i32 = b.getI32Type();
  Type type = bytes > 4 ? Type(VectorType::get(bytes / 4, i32))
                        : b.getIntegerType(8 * bytes);
  Value loaded = LLVM::LoadOp::create(b, type, k.sharedPointer(offset), bytes);
  if (bytes <= 4)
    return {b.resize(loaded, i32)};
  Registers words;
  for (int64_t i = 0; i < bytes / 4; ++i)
    words.push_back(LLVM::ExtractElementOp::create(b, loaded, b.i32(i)));
  return words;
}

void storeShared(KernelLowering &k, Value predicate, Value offset,
                 int64_t bytes, ValueRange words) {
  k.b.storeIf(predicate, "st.shared", k.sharedAddress(offset), bytes, words);
}

/// The shape of the part of a buffer that lies from `origin` on.
static Coordinates shapeFrom(warp::BufferType type, const Position &origin) {
  Coordinates shape(type.getShape());
  for (auto [size, start] : llvm::zip(shape, origin))
    size -= getConstantIntValue(start).value_or(0);
  return shape;
}

static bool fitsIn(const Layout &layout, ArrayRef<int64_t> shape) {
  for (int axis = 0; axis < layout.getRank(); ++axis)
    if (layout.getExtent(axis) > shape[axis])
      return false;
  return true;
}

static int64_t vectorIn(const Layout &layout, warp::BufferType type) {
  return std::gcd(layout.getRun(layout.getRank() - 1),
                  layout::kVectorBits / type.getElementBits());
}

static Position sum(CodeBuilder &b, Position position, const Position &other) {
  for (auto [coordinate, more] : llvm::zip(position, other))
    coordinate = b.add(coordinate, more);
  return position;
}

/// Calls `visit` for each `ldmatrix` or `stmatrix`, with this lane's pointer
/// and the registers that the instruction moves, in order.
static void
forEachMatrixMove(KernelLowering &k, Buffer buffer, const Layout &layout,
                  MatrixMove move, const Position &origin, int firstAxis,
                  function_ref<void(Value, ArrayRef<int64_t>)> visit) {
  // Up to two digits go inside one instruction, from different axes if
  // possible.
  layout::Digits inside;
  for (int axis : {firstAxis, 1 - firstAxis, firstAxis, 1 - firstAxis}) {
    auto *digit = llvm::find_if(move.matrices, [&](Digit candidate) {
      return candidate.axis == axis && candidate.size == 2;
    });
    if (inside.size() < 2 && digit != move.matrices.end()) {
      inside.push_back(*digit);
      move.matrices.erase(digit);
    }
  }
  move.rows.append(inside);
  move.word.append(inside);
  Position position = sum(k.b, k.warpPosition(layout), origin);
  k.addDigits(position, move.rows, k.lane);
  BufferAddresses addresses(k.b, buffer, position);

  int rank = layout.getRank();
  for (int64_t i = 0; i < layout::countOf(move.matrices); ++i) {
    Coordinates first = layout::offsetOf(move.matrices, rank, i);
    SmallVector<int64_t> registers;
    for (int64_t j = 0; j < layout::countOf(move.word); ++j) {
      Coordinates offset = layout::offsetOf(move.word, rank, j);
      for (int axis = 0; axis < rank; ++axis)
        offset[axis] += first[axis];
      registers.push_back(*layout.findRegister(offset));
    }
    visit(k.sharedPointer(addresses.at(first)), registers);
  }
}

static std::optional<MatrixMove>
findMove(KernelLowering &k, target::Capability needed, warp::BufferType type,
         const Layout &layout, const Position &origin = {}) {
  if (!k.has(needed) || !fitsIn(layout, shapeFrom(type, origin)))
    return std::nullopt;
  return layout::findMatrixMove(layout, type.getElementBits());
}

static NVVM::MMALayout orientationOf(const MatrixMove &move) {
  return move.transposed ? NVVM::MMALayout::col : NVVM::MMALayout::row;
}

static NVVM::LdStMatrixShapeAttr matrixShape(CodeBuilder &b) {
  return NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8);
}

/// The elements of a swizzle's piece, if the small steps of `layout` along a
/// row stay within one, and otherwise 1. Such steps only add a constant.
static int64_t unswizzledRun(const Layout &layout, Value origin, int64_t bits) {
  int64_t piece = kPieceBytes * 8 / bits, reach = 0;
  for (const Digit &digit :
       layout::primeDigits(llvm::to_vector(llvm::concat<const Digit>(
           layout.getRegisters(), layout.getThreads()))))
    if (digit.axis == layout.getRank() - 1 && digit.stride % piece != 0)
      reach += (digit.size - 1) * digit.stride;
  return reach < piece && getConstantIntValue(origin).value_or(1) % piece == 0
             ? piece
             : 1;
}

Registers readBuffer(KernelLowering &k, Buffer buffer, const Layout &layout,
                     const Position &origin, int firstAxis) {
  CodeBuilder &b = k.b;
  Type type = registerType(buffer.type.getElementType());
  int64_t bits = buffer.type.getElementBits();
  Registers values(layout.countRegisters());
  if (auto move = findMove(k, target::Capability::Ldmatrix, buffer.type, layout,
                           origin)) {
    forEachMatrixMove(
        k, buffer, layout, *move, origin, firstAxis,
        [&](Value pointer, ArrayRef<int64_t> registers) {
          size_t count = registers.size() * bits / 32;
          Registers words = b.fieldsOf(NVVM::LdMatrixOp::create(
              b, b.tupleOf(b.getI32Type(), count), pointer, count,
              orientationOf(*move), matrixShape(b),
              NVVM::LdStMatrixEltType::B16));
          for (auto [i, value] : llvm::zip(
                   registers, b.unpack(words, type, std::ssize(registers))))
            values[i] = value;
        });
    return values;
  }

  int64_t vector = vectorIn(layout, buffer.type);
  Position own = k.threadPosition(layout), position = sum(b, own, origin);
  Coordinates room = shapeFrom(buffer.type, origin);
  BufferAddresses addresses(b, buffer, position);
  int64_t run = unswizzledRun(layout, origin.back(), bits);
  forEachVector(layout, vector, [&](int64_t i, const Coordinates &offset) {
    Coordinates start = offset;
    int64_t bytes = offset.back() % run * bits / 8;
    start.back() -= bytes * 8 / bits;
    Value place = b.add(addresses.at(start), bytes);
    // Lanes in the overhang may hold anything, so they read the first element.
    if (!fitsIn(layout, room))
      place =
          b.select(k.isInside(layout, room, own, offset), place, buffer.offset);
    Registers words =
        loadShared(k, place, llvm::divideCeilSigned(vector * bits, 8));
    if (vector * bits < 8)
      words[0] = b.shr(
          words[0], b.mul(b.rem(b.add(position.back(), offset.back()), 2), 4));
    llvm::copy(b.unpack(words, type, vector), values.begin() + i);
  });
  return values;
}

void writeBuffer(KernelLowering &k, Buffer buffer, const Layout &layout,
                 const Registers &values) {
  CodeBuilder &b = k.b;
  Value owner = k.isOwner(layout);
  if (auto move =
          findMove(k, target::Capability::Stmatrix, buffer.type, layout)) {
    // The lanes of a matrix never replicate, so whole warps are owners.
    return b.when(owner, [&] {
      forEachMatrixMove(k, buffer, layout, *move,
                        Position(layout.getRank(), b.i32(0)), 0,
                        [&](Value pointer, ArrayRef<int64_t> registers) {
                          Registers some = llvm::map_to_vector(
                              registers, [&](int64_t i) { return values[i]; });
                          NVVM::StMatrixOp::create(
                              b, pointer, b.pack(some), orientationOf(*move),
                              matrixShape(b), NVVM::LdStMatrixEltType::B16);
                        });
    });
  }
  int64_t vector = vectorIn(layout, buffer.type);
  Position position = k.threadPosition(layout);
  BufferAddresses addresses(b, buffer, position);
  forEachVector(layout, vector, [&](int64_t i, const Coordinates &offset) {
    Value inside = k.isInside(layout, buffer.type.getShape(), position, offset);
    storeShared(k, b.both(owner, inside), addresses.at(offset),
                vector * buffer.type.getElementBits() / 8,
                b.pack(ArrayRef(values).slice(i, vector)));
  });
}

void lower(KernelLowering &k, warp::ReadOp op) {
  if (warp::isInTensorMemory(op.getBuffer()))
    return k.tensorMemory->lower(op);
  Position origin(op.getType().getRank(), k.b.i32(0));
  for (auto [place, given] :
       llvm::zip(origin, op.getOrigin().value_or(ArrayRef<int64_t>())))
    place = k.b.i32(given);
  bool transposed =
      llvm::all_of(op->getUsers(), llvm::IsaPred<tile::TransposeOp>);
  k.set(op, readBuffer(k, bufferOf(k, op.getBuffer()), layoutOf(op), origin,
                       /*firstAxis=*/transposed && origin.size() == 2 ? 1 : 0));
}

/// Makes the threads' writes to a buffer visible to whatever reads it next.
static void publish(KernelLowering &k) {
  if (k.has(target::Capability::Tma) || k.usesWgmma())
    k.fenceProxy();
  k.barrier();
}

/// Zeroes a buffer from `length` on along `axis`, 16 bytes a thread at a time.
static void clearFrom(KernelLowering &k, Buffer buffer, size_t axis,
                      Value length, int64_t warps) {
  CodeBuilder &b = k.b;
  warp::BufferType type = buffer.type;
  size_t rank = type.getShape().size();
  int64_t bits = type.getElementBits(),
          across = type.getRowBytes() / kPieceBytes;
  b.loop(k.thread, type.getBytes() / kPieceBytes, warps * layout::kWarpSize, {},
         [&](Value piece, const Registers &) {
           Position position = {
               b.mul(b.rem(piece, across), layout::kVectorBits / bits)};
           if (rank == 2)
             position.insert(position.begin(), b.div(piece, across));
           Value kept = b.mul(b.sub(length, position[axis]),
                              axis + 1 == rank ? bits : layout::kVectorBits);
           Value place =
               BufferAddresses(b, buffer, position).at(Coordinates(rank, 0));
           b.when(b.less(kept, layout::kVectorBits), [&] {
             Registers words = loadShared(k, place, kPieceBytes);
             for (auto [i, word] : llvm::enumerate(words)) {
               Value low = b.resize(b.clamp(b.sub(kept, 32 * i), 0, 32),
                                    b.getI64Type());
               word = b.bitAnd(word, b.resize(b.sub(b.shl(b.i64(1), low), 1),
                                              b.getI32Type()));
             }
             storeShared(k, {}, place, kPieceBytes, words);
           });
           return Registers();
         });
}

void lower(KernelLowering &k, warp::ShareOp op) {
  Buffer buffer{op.getType(),
                k.b.i32(static_cast<int64_t>(op.getOffset().value_or(0)))};
  const Layout &layout = layoutOf(op.getValue());
  ArrayRef<int64_t> shape = op.getValue().getType().getShape();
  // Slower warps may still be reading what the buffer held before.
  k.barrier();
  for (int axis = 0; axis < layout.getRank(); ++axis) {
    if (layout.getExtent(axis) < buffer.type.getShape()[axis]) {
      clearFrom(k, buffer, axis, k.b.i32(layout.getExtent(axis)), k.warps);
      k.barrier();
    }
  }
  writeBuffer(k, buffer, layout,
              clearOverhang(k, k.get(op.getValue()), layout, shape));
  publish(k);
  k.set(op, {buffer.offset});
}

void lower(KernelLowering &k, warp::ClearTailOp op) {
  warp::ChannelOp channel = warp::channelOf(op.getBuffer());
  bool byMmaRole = channel && warp::feedsMmaRole(channel.getRing());
  clearFrom(k, bufferOf(k, op.getBuffer()), op.getAxis(),
            k.b.resize(k.scalar(op.getLength()), k.b.getI32Type()),
            byMmaRole ? 1 : k.warps);
  if (!byMmaRole)
    return publish(k);
  k.fenceProxy();
  k.syncWarp();
}

} // namespace kiln::device
