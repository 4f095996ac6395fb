// Loads and stores between registers and global memory.

#include "GlobalAccess.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Atomics.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::device {

using tile::SubscriptKind;

GlobalAccess::GlobalAccess(KernelLowering &k, tile::AccessOpInterface op,
                           Position position)
    : k(k), b(k.b), op(op), view(warp::viewOf(op)),
      bits(view.getType().getStorageBits()), streams(warp::isStreaming(op)),
      strides(k.getAll(view.getStrides())), first(b.i64(0)), shifted(position) {
  strides.push_back(b.i64(1));
  auto clip = [&](Value value, int axis) {
    return b.resize(b.clamp(value, 0, op.getCapacities()[axis]),
                    b.getI32Type());
  };
  for (int axis = 0; axis < std::ssize(position); ++axis)
    spans.push_back(clip(k.scalar(op.getLengths()[axis]), axis));

  Value own = b.i64(0);
  for (int64_t d = 0; d < view.getType().getRank(); ++d) {
    if (op.getKind(d) == SubscriptKind::Gather)
      continue;
    Value start = k.scalar(op.getSubscripts()[d]);
    Value size = k.scalar(view.getDimensions()[d]);
    first = b.add(b.mul(start, strides[d]), first);
    int axis = op.getAxis(d);
    if (axis < 0) {
      pointsExist = b.both(pointsExist, b.below(start, size));
      continue;
    }
    own =
        b.add(b.mul(b.resize(position[axis], b.getI64Type()), strides[d]), own);
    if (warp::endsWithin(op, d))
      continue;
    // A subtraction that wraps belongs to a start so far out that nothing
    // exists.
    Value low = clip(b.sub(b.i64(0), start), axis);
    Value high = b.min(clip(b.sub(size, start), axis), spans[axis]);
    shifted[axis] = b.sub(position[axis], low);
    spans[axis] = b.max(b.sub(high, low), 0);
  }
  first = b.add(own, first);
  if (!spans.empty())
    spans.front() =
        b.select(std::exchange(pointsExist, {}), spans.front(), b.i32(0));
}

Value GlobalAccess::gathered(int64_t dimension, const Coordinates &offset) {
  return k.at(
      op.getSubscripts()[dimension],
      ArrayRef(offset).slice(op.getAxis(dimension), op.getGatherRank()));
}

Value GlobalAccess::exists(const Coordinates &offset) {
  Value result = pointsExist;
  for (auto [axis, coordinate] : llvm::enumerate(offset)) {
    Value &known = onAxis[{axis, coordinate}];
    if (!known)
      known = b.below(b.add(shifted[axis], coordinate), spans[axis]);
    result = b.both(result, known);
  }
  for (int64_t d = 0; d < view.getType().getRank(); ++d)
    if (op.getKind(d) == SubscriptKind::Gather)
      result = b.both(result, b.below(gathered(d, offset),
                                      k.scalar(view.getDimensions()[d])));
  return result;
}

Value GlobalAccess::remaining(const Coordinates &offset) {
  return b.sub(b.sub(spans.back(), shifted.back()), offset.back());
}

std::pair<Value, int64_t> GlobalAccess::locate(Coordinates offset) {
  int64_t column = warp::isContiguous(op) ? std::exchange(offset.back(), 0) : 0;
  Value &row = rows[offset];
  if (row)
    return {row, column};
  row = first;
  for (int64_t d = 0; d < view.getType().getRank(); ++d) {
    if (op.getKind(d) == SubscriptKind::Gather)
      row = b.add(row, b.mul(gathered(d, offset), strides[d]));
    else if (op.getKind(d) == SubscriptKind::Range)
      row = b.add(row, b.mul(strides[d], offset[op.getAxis(d)]));
  }
  return {row, column};
}

/// How many bytes a gathered position adds to an address, if its lane exists.
/// The position then has 32 bits, and the product takes two instructions in
/// place of six, as long as LLVM cannot take the stride's bytes apart.
static Value gatheredBytes(CodeBuilder &b, Value position, Value dimension,
                           Value stride, int64_t bytes) {
  if (warp::rangeOf(dimension).getActiveBits() <= 32)
    position = b.resize(b.resize(position, b.getI32Type()), b.getI64Type());
  if (getConstantIntValue(stride))
    return b.mul(position, b.mul(stride, bytes));
  // LLVM hoists no inline PTX out of a loop.
  OpBuilder::InsertPoint here = b.saveInsertionPoint();
  b.setInsertionPointAfterValue(stride);
  Value hidden = b.purePtx("mul.lo.s64 $0, $1, " + std::to_string(bytes) + ";",
                           b.getI64Type(), stride);
  b.restoreInsertionPoint(here);
  return b.mul(position, hidden);
}

Value GlobalAccess::pointer(const Coordinates &offset) {
  Value address = k.scalar(view.getAddress());
  if (bits >= 8 && op.getGatherRank() > 0) {
    // LLVM sorts a sum of integers by how often its terms change.
    Value sum = b.add(LLVM::PtrToIntOp::create(b, b.getI64Type(), address),
                      b.mul(first, bits / 8));
    for (int64_t d = 0; d < view.getType().getRank(); ++d) {
      if (op.getKind(d) == SubscriptKind::Gather)
        sum = b.add(sum, gatheredBytes(b, gathered(d, offset),
                                       view.getDimensions()[d], strides[d],
                                       bits / 8));
      else if (op.getKind(d) == SubscriptKind::Range &&
               d + 1 < view.getType().getRank())
        sum = b.add(sum, b.mul(strides[d], offset[op.getAxis(d)] * bits / 8));
    }
    return b.advance(LLVM::IntToPtrOp::create(b, address.getType(), sum),
                     warp::isContiguous(op) ? offset.back() * bits / 8 : 0);
  }
  auto [row, column] = locate(offset);
  if (bits >= 8)
    return b.advance(b.advance(address, b.mul(row, bits / 8)),
                     column * bits / 8);
  Value byte = arith::ShRSIOp::create(b, b.add(row, column % 2), b.i64(1));
  return b.advance(b.advance(address, byte), column / 2);
}

Value GlobalAccess::bitInByte(const Coordinates &offset) {
  auto [row, column] = locate(offset);
  return b.mul(b.bitAnd(b.add(b.resize(row, b.getI32Type()), column), 1), 4);
}

Value GlobalAccess::existsWhole(Coordinates offset, int64_t count) {
  if (count > warp::wholeVectorOf(op))
    offset.back() += count - 1;
  return exists(offset);
}

Value GlobalAccess::existsInPart(const Coordinates &offset, int64_t count) {
  return b.both(exists(offset), b.bitXor(existsWhole(offset, count), 1));
}

Registers GlobalAccess::loadVector(Value predicate, Value address,
                                   int64_t count, const Registers &otherwise) {
  // What nobody writes while the kernel runs may go through the read-only
  // cache.
  bool changes =
      tile::isWrittenByKernel(op) || k.launch.getDependent() || k.isPhase;
  return b.loadIf(predicate,
                  streams   ? "ld.global.cs"
                  : changes ? "ld.global"
                            : "ld.global.nc",
                  address, llvm::divideCeilSigned(count * bits, 8), otherwise);
}

void GlobalAccess::storeVector(Value predicate, Value address, int64_t count,
                               ValueRange words) {
  b.storeIf(predicate, streams ? "st.global.cs" : "st.global", address,
            count * bits / 8, words);
}

Vectors GlobalAccess::load(ArrayRef<Coordinates> offsets, int64_t count,
                           bool exactly) {
  Vectors vectors(offsets.size(),
                  Registers(llvm::divideCeil(count * bits, 32), b.i32(0)));
  bool hasTails = count > warp::wholeVectorOf(op);
  // The loop over the tails holds all vectors at once, which leaves no room for
  // an accumulator of the same size. The tail of a pair needs no loop.
  constexpr int64_t kMostHeldWords = 64;
  bool takesTailsInline =
      hasTails && count == 2 && bits >= 32 &&
      std::ssize(offsets) * count * bits / 32 > kMostHeldWords;
  if (hasTails && !takesTailsInline)
    vectors = loadTails(offsets, count, vectors);
  Type type = registerType(view.getType().getValueType());
  for (auto [offset, words] : llvm::zip(offsets, vectors)) {
    if (takesTailsInline)
      llvm::copy(loadVector(existsInPart(offset, count), pointer(offset), 1,
                            Registers(bits / 32, b.i32(0))),
                 words.begin());
    words =
        loadVector(existsWhole(offset, count), pointer(offset), count, words);
    if (count * bits < 8)
      words.front() = b.shr(words.front(), bitInByte(offset));
    if (!exactly || hasTails || count == 1 ||
        warp::divisorOf(op.getLengths().back()) >= count)
      continue;
    Registers lanes = b.unpack(words, type, count);
    for (int64_t i = 1; i < count; ++i)
      lanes[i] =
          b.select(b.less(b.i32(i), remaining(offset)), lanes[i], b.zero(type));
    words = b.pack(lanes);
  }
  return vectors;
}

Registers GlobalAccess::loadExactly(const Coordinates &offset, int64_t count) {
  int64_t vector = std::gcd(warp::vectorOf(op), count);
  SmallVector<Coordinates> offsets(count / vector, offset);
  for (auto [i, each] : llvm::enumerate(offsets))
    each.back() += static_cast<int64_t>(i) * vector;
  Vectors vectors = load(offsets, vector, /*exactly=*/true);
  if (vector == count && count * bits >= 8)
    return vectors.front();
  Registers lanes;
  for (const Registers &words : vectors)
    lanes.append(
        b.unpack(words, registerType(view.getType().getValueType()), vector));
  return b.pack(lanes);
}

void GlobalAccess::store(Value predicate, ArrayRef<Coordinates> offsets,
                         int64_t count, const Vectors &vectors) {
  for (auto [offset, words] : llvm::zip(offsets, vectors)) {
    Value writes = b.both(predicate, existsWhole(offset, count));
    Value address = pointer(offset);
    if (count * bits >= 8) {
      storeVector(writes, address, count, words);
      continue;
    }
    // Another thread may be writing the other half of the byte.
    Value bit = bitInByte(offset);
    b.when(writes, [&] {
      updateField(k, address, bit, bits, [&](Value) { return words.front(); });
    });
  }
  if (count > warp::wholeVectorOf(op))
    storeTails(predicate, offsets, count, vectors);
}

void GlobalAccess::prefetch(ArrayRef<Coordinates> offsets, int64_t bytes) {
  // A shift stands for the division. It leaves no rows if the stride is larger
  // than the distance, zero or negative.
  Value stride = strides.front();
  Value zeros = LLVM::CountLeadingZerosOp::create(b, b.sub(stride, 1),
                                                  /*is_zero_poison=*/false);
  Value width = b.sub(b.i64(64), zeros);
  Value ahead = b.shr(b.i64(bytes * 8 / bits), b.min(width, 63));
  int64_t height = op.getAxis(0) < 0 ? 1 : op.getCapacities().front();
  Value end =
      b.add(b.add(k.scalar(op.getSubscripts().front()), ahead), height - 1);
  Value areThere = b.both(b.less(b.i64(0), ahead),
                          b.below(end, k.scalar(view.getDimensions().front())));
  Value distance = b.div(b.mul(b.mul(ahead, stride), bits), 8);
  for (const Coordinates &offset : offsets)
    b.ptx("@$0 prefetch.global.L2 [$1];", {},
          {b.both(areThere, exists(offset)),
           b.advance(pointer(offset), distance)});
}

void GlobalAccess::add(Value predicate, const Coordinates &offset,
                       ValueRange words) {
  Type element = view.getType().getValueType();
  auto count = std::min<size_t>(
      words.size(), warp::widestAddOf(element, k.getTarget()) * bits / 32);
  assert(count > 0 && "the target cannot add a whole word of this type");
  std::string text = "@$0 red.global.add";
  text += bits == 16 ? ".noftz" : "";
  text += count > 1 ? ".v" + std::to_string(count) : "";
  text += element.isInteger() ? ".u32"
          : element.isF32()   ? ".f32"
          : element.isF16()   ? ".f16x2"
                              : ".bf16x2";
  text += " [$1], " + (count > 1 ? operandList(2, count) : "$2") + ";";
  predicate = b.both(predicate, exists(offset));
  for (size_t first = 0; first < words.size(); first += count) {
    Registers inputs = {predicate, b.advance(pointer(offset), 4 * first)};
    llvm::append_range(inputs, words.slice(first, count));
    b.ptx(text, {}, inputs);
  }
}

void forEachVector(const Layout &layout, int64_t vector,
                   function_ref<void(int64_t, const Coordinates &)> visit) {
  for (int64_t i = 0; i < layout.countRegisters(); i += vector)
    visit(i, layout.getRegisterOffset(i));
}

SmallVector<Coordinates> offsetsOfVectors(const Layout &layout,
                                          int64_t vector) {
  SmallVector<Coordinates> offsets;
  forEachVector(layout, vector, [&](int64_t, const Coordinates &offset) {
    offsets.push_back(offset);
  });
  return offsets;
}

static int64_t vectorIn(const Layout &layout, tile::AccessOpInterface op) {
  return std::gcd(layout.getRun(layout.getRank() - 1), warp::vectorOf(op));
}

void lower(KernelLowering &k, tile::LoadOp op) {
  Type type = registerType(getElementTypeOrSelf(op.getType()));
  if (!tile::isTile(op)) {
    Vectors loaded =
        GlobalAccess(k, op, {}).load(Coordinates(), 1, /*exactly=*/false);
    return k.set(op, k.b.unpack(loaded.front(), type, 1));
  }
  const Layout &layout = layoutOf(op);
  GlobalAccess access(k, op, k.threadPosition(layout));
  int64_t vector = vectorIn(layout, op);
  bool zeroed = llvm::is_contained(op.getZeroed(), layout.getRank() - 1);
  Registers values;
  SmallVector<Coordinates> offsets = offsetsOfVectors(layout, vector);
  for (const Registers &words : access.load(offsets, vector, zeroed))
    values.append(k.b.unpack(words, type, vector));
  if (auto ahead = op->getAttrOfType<IntegerAttr>(warp::kAheadAttr))
    access.prefetch(offsets, ahead.getInt());
  k.set(op, values);
}

void lower(KernelLowering &k, tile::StoreOp op) {
  Registers values = k.get(op.getValue());
  if (!tile::isTile(op.getValue()))
    return GlobalAccess(k, op, {}).store(k.b.equal(k.thread, 0), Coordinates(),
                                         1, {k.b.pack(values)});
  const Layout &layout = layoutOf(op.getValue());
  GlobalAccess access(k, op, k.threadPosition(layout));
  int64_t vector = vectorIn(layout, op);
  Vectors vectors;
  // Lone 16-bit floats are still rounded in pairs, as `pack` does.
  bool isPaired = vector == 1 && values.size() % 2 == 0 && k.usesWgmma() &&
                  values.front().getType().isFloat(16);
  int64_t packed = isPaired ? 2 : vector;
  for (size_t i = 0; i < values.size(); i += packed) {
    vectors.push_back(k.b.pack(ArrayRef(values).slice(i, packed)));
    if (isPaired)
      vectors.push_back({k.b.shr(vectors.back().front(), 16)});
  }
  access.store(k.isOwner(layout), offsetsOfVectors(layout, vector), vector,
               vectors);
}

} // namespace kiln::device
