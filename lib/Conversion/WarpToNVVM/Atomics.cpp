// Atomic updates of global memory.

#include "kiln/Dialect/Warp/Analysis/Atomics.h"
#include "Combining.h"
#include "GlobalAccess.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"

using namespace mlir;

namespace kiln::device {

using tile::Combiner;

/// Parallel iterations share nothing else, so no ordering is needed.
static constexpr auto kRelaxed = LLVM::AtomicOrdering::monotonic;
static constexpr StringLiteral kScope = "device";

/// Gives what was there. LLVM would widen a swap of 16 bits to the word round
/// it, which may reach past the tensor.
static Value compareAndSwap(CodeBuilder &b, Value pointer, Value expected,
                            Value value) {
  if (value.getType().isInteger(16))
    return b
        .ptx("atom.relaxed.gpu.global.cas.b16 $0, [$1], $0, $2;", expected,
             {pointer, value})
        .front();
  return b
      .fieldsOf(LLVM::AtomicCmpXchgOp::create(b, pointer, expected, value,
                                              kRelaxed, kRelaxed, kScope))
      .front();
}

/// Replaces the integer at `pointer` by compare-and-swap, and gives what it
/// was. LLVM's own loop begins with a plain load, which races with other
/// blocks.
static Value updateWord(CodeBuilder &b, Value pointer, Type type,
                        function_ref<Value(Value)> update) {
  auto first =
      LLVM::LoadOp::create(b, type, pointer, type.getIntOrFloatBitWidth() / 8);
  first.setOrdering(kRelaxed);
  first.setSyncscope(kScope);
  auto retry = scf::WhileOp::create(b, TypeRange(type), first->getResults());
  OpBuilder::InsertionGuard guard(b);
  Value guess =
      b.createBlock(&retry.getBefore(), {}, type, b.getLoc())->getArgument(0);
  Value held = compareAndSwap(b, pointer, guess, update(guess));
  scf::ConditionOp::create(b, b.bitXor(b.equal(held, guess), 1), held);
  scf::YieldOp::create(
      b,
      b.createBlock(&retry.getAfter(), {}, type, b.getLoc())->getArguments());
  return retry.getResult(0);
}

Value updateField(KernelLowering &k, Value pointer, Value bit, int64_t bits,
                  function_ref<Value(Value)> update) {
  CodeBuilder &b = k.b;
  Type i32 = b.getI32Type();
  Value byte = b.bitAnd(LLVM::PtrToIntOp::create(b, i32, pointer), 1);
  Value word = b.advance(pointer, b.sub(b.i32(0), byte));
  Value shift = b.add(b.mul(byte, 8), bit);
  int64_t ones = (int64_t{1} << bits) - 1;
  auto fieldOf = [&](Value whole) {
    return b.bitAnd(b.shr(b.resize(whole, i32), shift), ones);
  };
  return fieldOf(updateWord(b, word, b.getI16Type(), [&](Value whole) {
    Value field = fieldOf(whole);
    Value flips = b.shl(b.bitAnd(b.bitXor(update(field), field), ones), shift);
    return b.bitXor(whole, b.resize(flips, whole.getType()));
  }));
}

static LLVM::AtomicBinOp nativeOperation(Combiner combiner, bool isFloat) {
  using LLVM::AtomicBinOp;
  switch (combiner) {
  case Combiner::Sum:
    return isFloat ? AtomicBinOp::fadd : AtomicBinOp::add;
  case Combiner::Max:
    return AtomicBinOp::max;
  case Combiner::Min:
    return AtomicBinOp::min;
  case Combiner::UnsignedMax:
    return AtomicBinOp::umax;
  case Combiner::UnsignedMin:
    return AtomicBinOp::umin;
  }
  return AtomicBinOp::add;
}

/// Combines `value` into one element, and gives what was there.
static Value update(KernelLowering &k, tile::AtomicOp op, Value pointer,
                    Value bit, Value value) {
  CodeBuilder &b = k.b;
  Type element = getElementTypeOrSelf(op.getValue());
  bool isFloat = isa<FloatType>(element);
  int64_t bits = storageBits(element);
  if (warp::isNative(op, k.getTarget()))
    return LLVM::AtomicRMWOp::create(b,
                                     nativeOperation(op.getCombiner(), isFloat),
                                     pointer, value, kRelaxed, kScope);
  if (bits >= 32) {
    Type type = value.getType(), word = b.getIntegerType(bits);
    Value old = updateWord(b, pointer, word, [&](Value held) {
      return b.bitcast(
          combine(b, op.getCombiner(), b.bitcast(held, type), value), word);
    });
    return b.bitcast(old, type);
  }

  // Narrow types are widened, combined and narrowed again, as the language
  // says.
  Number narrow{element,
                op.getTensor().getType().getElementType().isUnsignedInteger()};
  Number wide{isFloat ? Type(b.getF32Type()) : b.getI32Type()};
  auto decode = [&](Value field) {
    return b.unpack(field, value.getType(), 1).front();
  };
  return decode(updateField(k, pointer, bit, bits, [&](Value field) {
    Registers pair = convert(k, {decode(field), value}, narrow, wide);
    Value result = combine(b, op.getCombiner(), pair[0], pair[1]);
    return b.pack(convert(k, {result}, wide, narrow)).front();
  }));
}

/// Replaces one element by `value`, if it has the bits of `expected` or that is
/// null. Gives what was there.
static Value exchange(KernelLowering &k, Value pointer, Value bit, Value value,
                      Value expected) {
  CodeBuilder &b = k.b;
  Type type = value.getType();
  int64_t bits = storageBits(type);
  if (bits < 32) {
    auto decode = [&](Value field) { return b.unpack(field, type, 1).front(); };
    auto encode = [&](Value element) { return b.pack(element).front(); };
    return decode(updateField(k, pointer, bit, bits, [&](Value field) {
      Value matches =
          expected ? b.equal(encode(decode(field)), encode(expected)) : Value();
      return b.select(matches, encode(value), field);
    }));
  }
  Type word = b.getIntegerType(bits);
  value = b.bitcast(value, word);
  Value old = expected
                  ? compareAndSwap(b, pointer, b.bitcast(expected, word), value)
                  : LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::xchg,
                                              pointer, value, kRelaxed, kScope);
  return b.bitcast(old, type);
}

/// Makes an atomic access element by element. `change` takes the number of a
/// register, and the element's pointer and bit; it gives what was there.
static void lowerEach(KernelLowering &k, tile::AccessOpInterface op,
                      function_ref<Value(int64_t, Value, Value)> change) {
  CodeBuilder &b = k.b;
  Value result = op->getResult(0);
  Type type = registerType(getElementTypeOrSelf(result));
  auto changeIf = [&](GlobalAccess &access, Value owner, int64_t i,
                      const Coordinates &offset) {
    Value pointer = access.pointer(offset);
    Value bit = type.isInteger(4) ? access.bitInByte(offset) : b.i32(0);
    return b
        .when(b.both(owner, access.exists(offset)), {b.zero(type)},
              [&] { return Registers{change(i, pointer, bit)}; })
        .front();
  };

  if (auto tile = dyn_cast<RankedTensorType>(result.getType())) {
    const Layout &layout = layoutOf(result);
    GlobalAccess access(k, op, k.threadPosition(layout));
    Value owner = k.isOwner(layout);
    Registers values;
    forEachVector(layout, 1, [&](int64_t i, const Coordinates &offset) {
      values.push_back(changeIf(access, owner, i, offset));
    });
    return k.set(result, owner && !result.use_empty()
                             ? passThroughScratch(k, values, tile, tile)
                             : values);
  }
  GlobalAccess access(k, op, {});
  Value owner = k.isSingleThread() ? Value() : b.equal(k.thread, 0);
  Value old = changeIf(access, owner, 0, {});
  if (result.use_empty() || k.isSingleThread())
    return k.set(result, {old});
  Registers words = b.pack(old);
  auto bytes = static_cast<int64_t>(4 * words.size());
  Value slot = k.sharedAddress(b.i32(0));
  k.barrier();
  b.storeIf(owner, "st.shared", slot, bytes, words);
  k.barrier();
  k.set(result,
        b.unpack(b.loadIf({}, "ld.shared", slot, bytes, words), type, 1));
}

void lower(KernelLowering &k, tile::AtomicOp op) {
  Registers values = k.get(op.getValue());
  int64_t vector = 1;
  if (tile::isTile(op))
    vector = std::gcd(layoutOf(op).getRun(layoutOf(op).getRank() - 1),
                      warp::atomicVectorOf(op, k.getTarget()));
  if (vector == 1)
    return lowerEach(k, op, [&](int64_t i, Value pointer, Value bit) {
      return update(k, op, pointer, bit, values[i]);
    });
  const Layout &layout = layoutOf(op);
  GlobalAccess access(k, op, k.threadPosition(layout));
  Value owner = k.isOwner(layout);
  forEachVector(layout, vector, [&](int64_t i, const Coordinates &offset) {
    access.add(owner, offset, k.b.pack(ArrayRef(values).slice(i, vector)));
  });
}

void lower(KernelLowering &k, tile::ExchangeOp op) {
  Registers values = k.get(op.getValue());
  Registers expected =
      op.getExpected() ? k.get(op.getExpected()) : Registers(values.size());
  lowerEach(k, op, [&](int64_t i, Value pointer, Value bit) {
    return exchange(k, pointer, bit, values[i], expected[i]);
  });
}

} // namespace kiln::device
