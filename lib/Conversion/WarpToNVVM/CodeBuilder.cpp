// Builds the scalar code of one thread, briefly.

#include "CodeBuilder.h"

#include "kiln/Dialect/Warp/IR/Warp.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace kiln::device {

Type registerType(Type element) {
  if (isa<warp::BufferType>(element))
    return IntegerType::get(element.getContext(), 32);
  if (element.isFloat(8) || element.isFloat(4))
    return IntegerType::get(element.getContext(),
                            element.getIntOrFloatBitWidth());
  return element.isTF32() ? Float32Type::get(element.getContext()) : element;
}

int64_t storageBits(Type element) {
  return element.isInteger(1) ? 8
                              : registerType(element).getIntOrFloatBitWidth();
}

CodeBuilder::CodeBuilder(Location loc, Block *entry)
    : ImplicitLocOpBuilder(loc, entry, entry->end()), entry(entry) {}

Value CodeBuilder::constant(TypedAttr attribute) {
  Value &known = constants[attribute];
  if (!known) {
    OpBuilder top = OpBuilder::atBlockBegin(entry);
    known = LLVM::ConstantOp::create(top, getLoc(), attribute);
  }
  return known;
}

Value CodeBuilder::integer(Type type, int64_t value) {
  return constant(getIntegerAttr(
      type, APInt(64, value).zextOrTrunc(type.getIntOrFloatBitWidth())));
}

Value CodeBuilder::real(Type type, double value) {
  return constant(getFloatAttr(type, value));
}

Value CodeBuilder::valueOf(Int number, Type type) {
  return number.value ? number.value : integer(type, number.literal);
}

template <typename Op>
Value CodeBuilder::binary(Value a, Int b) {
  return createOrFold<Op>(a, valueOf(b, a.getType()));
}

Value CodeBuilder::add(Value a, Int b) { return binary<arith::AddIOp>(a, b); }
Value CodeBuilder::sub(Value a, Int b) { return binary<arith::SubIOp>(a, b); }
Value CodeBuilder::mul(Value a, Int b) { return binary<arith::MulIOp>(a, b); }
Value CodeBuilder::div(Value a, Int b) { return binary<arith::DivUIOp>(a, b); }
Value CodeBuilder::rem(Value a, Int b) { return binary<arith::RemUIOp>(a, b); }
Value CodeBuilder::shr(Value a, Int b) { return binary<arith::ShRUIOp>(a, b); }
Value CodeBuilder::shl(Value a, Int b) { return binary<arith::ShLIOp>(a, b); }
Value CodeBuilder::bitAnd(Value a, Int b) {
  return binary<arith::AndIOp>(a, b);
}
Value CodeBuilder::bitOr(Value a, Int b) { return binary<arith::OrIOp>(a, b); }
Value CodeBuilder::bitXor(Value a, Int b) {
  return binary<arith::XOrIOp>(a, b);
}
Value CodeBuilder::min(Value a, Int b) { return binary<arith::MinSIOp>(a, b); }
Value CodeBuilder::max(Value a, Int b) { return binary<arith::MaxSIOp>(a, b); }

Value CodeBuilder::clamp(Value a, Int low, Int high) {
  return min(max(a, low), high);
}

Value CodeBuilder::compare(arith::CmpIPredicate how, Value a, Int b) {
  return createOrFold<arith::CmpIOp>(how, a, valueOf(b, a.getType()));
}

Value CodeBuilder::less(Value a, Int b) {
  return compare(arith::CmpIPredicate::slt, a, b);
}

Value CodeBuilder::below(Value a, Int b) {
  return compare(arith::CmpIPredicate::ult, a, b);
}

Value CodeBuilder::equal(Value a, Int b) {
  return compare(arith::CmpIPredicate::eq, a, b);
}

Value CodeBuilder::both(Value predicate, Value other) {
  if (!predicate || !other)
    return predicate ? predicate : other;
  return bitAnd(predicate, other);
}

Value CodeBuilder::select(Value predicate, Value a, Value b) {
  return predicate ? createOrFold<arith::SelectOp>(predicate, a, b) : a;
}

Value CodeBuilder::resize(Value value, Type type, bool isSigned) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() > type.getIntOrFloatBitWidth())
    return createOrFold<arith::TruncIOp>(type, value);
  return isSigned ? createOrFold<arith::ExtSIOp>(type, value)
                  : createOrFold<arith::ExtUIOp>(type, value);
}

Value CodeBuilder::bitcast(Value value, Type type) {
  return createOrFold<LLVM::BitcastOp>(type, value);
}

/// Two 16-bit elements as a vector. Two that are rounded from `f32` become one
/// conversion, which LLVM cannot tear apart: ptxas serializes all WGMMAs if a
/// lone element of an accumulator is converted.
static Value makePair(CodeBuilder &b, ValueRange elements) {
  auto gather = [&](ValueRange scalars) {
    Value pair = LLVM::PoisonOp::create(
        b, VectorType::get(2, scalars.front().getType()));
    for (auto [i, scalar] : llvm::enumerate(scalars))
      pair = LLVM::InsertElementOp::create(b, pair, scalar,
                                           b.i32(static_cast<int64_t>(i)));
    return pair;
  };
  auto low = elements[0].getDefiningOp<arith::TruncFOp>(),
       high = elements[1].getDefiningOp<arith::TruncFOp>();
  if (!low || !high || low->getBlock() != high->getBlock())
    return gather(elements);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfter(low->isBeforeInBlock(high) ? high : low);
  return arith::TruncFOp::create(b, VectorType::get(2, low.getType()),
                                 gather({low.getIn(), high.getIn()}));
}

Registers CodeBuilder::pack(ValueRange elements) {
  Type type = elements.front().getType(), word = getI32Type();
  int64_t bits = storageBits(type);
  auto bitsOf = [&](Value element) {
    return bitcast(element, getIntegerType(type.getIntOrFloatBitWidth()));
  };
  Registers words;
  if (bits == 64) {
    for (Value element : elements)
      words.append({resize(bitsOf(element), word),
                    resize(shr(bitsOf(element), 32), word)});
    return words;
  }
  size_t perWord = 32 / bits;
  for (size_t first = 0; first < elements.size(); first += perWord) {
    ValueRange some = elements.drop_front(first).take_front(perWord);
    Value packed;
    if (bits == 16 && some.size() == 2) {
      packed = makePair(*this, some);
    } else {
      packed = i32(0);
      for (auto [i, element] : llvm::enumerate(some))
        packed = bitOr(shl(resize(bitsOf(element), word), i * bits), packed);
    }
    words.push_back(bitcast(packed, word));
  }
  return words;
}

Registers CodeBuilder::unpack(ValueRange words, Type type, int64_t count) {
  int64_t bits = storageBits(type);
  Registers elements;
  for (int64_t i = 0; i < count; ++i) {
    Value word = words[i * bits / 32], element;
    if (bits == 64) {
      element = bitOr(shl(resize(words[2 * i + 1], getI64Type()), 32),
                      resize(word, getI64Type()));
    } else if (bits == 16 && count > 1) {
      element = LLVM::ExtractElementOp::create(
          *this, bitcast(word, VectorType::get(2, type)), i32(i % 2));
    } else {
      element = resize(shr(word, i * bits % 32), getIntegerType(bits));
    }
    // Any byte but zero is true.
    elements.push_back(type.isInteger(1)
                           ? compare(arith::CmpIPredicate::ne, element, 0)
                           : bitcast(element, type));
  }
  return elements;
}

Registers CodeBuilder::fieldsOf(Value value) {
  auto tuple = dyn_cast<LLVM::LLVMStructType>(value.getType());
  if (!tuple)
    return {value};
  Registers fields;
  for (int64_t i = 0; i < std::ssize(tuple.getBody()); ++i)
    fields.push_back(LLVM::ExtractValueOp::create(*this, value, i));
  return fields;
}

Type CodeBuilder::tupleOf(Type type, size_t count) {
  return count == 1 ? type
                    : LLVM::LLVMStructType::getLiteral(
                          getContext(), SmallVector<Type>(count, type));
}

void CodeBuilder::when(Value predicate, function_ref<void()> body) {
  when(predicate, {}, [&] {
    body();
    return Registers();
  });
}

Registers CodeBuilder::when(Value predicate, const Registers &otherwise,
                            function_ref<Registers()> body) {
  if (!predicate)
    return body();
  auto branch =
      scf::IfOp::create(*this, ValueRange(otherwise).getTypes(), predicate,
                        /*addThenBlock=*/true, !otherwise.empty());
  InsertionGuard guard(*this);
  setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(*this, body());
  if (!otherwise.empty()) {
    setInsertionPointToEnd(branch.elseBlock());
    scf::YieldOp::create(*this, otherwise);
  }
  return branch.getResults();
}

Registers
CodeBuilder::loop(Value first, Int end, Int step, const Registers &initial,
                  function_ref<Registers(Value, const Registers &)> body) {
  Type type = first.getType();
  auto steps = scf::ForOp::create(
      *this, first, valueOf(end, type), valueOf(step, type), initial,
      [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(steps.getBody());
  scf::YieldOp::create(*this, body(steps.getInductionVar(),
                                   Registers(steps.getRegionIterArgs())));
  return steps.getResults();
}

Value CodeBuilder::intrinsic(const Twine &name, Type result,
                             ValueRange arguments) {
  return LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name),
                                       arguments)
      .getResult(0);
}

static char constraintOf(Type type) {
  if (type.isF32() || type.isF64())
    return type.isF32() ? 'f' : 'd';
  unsigned bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 64;
  return bits == 1 ? 'b' : bits == 16 ? 'h' : bits == 32 ? 'r' : 'l';
}

Value CodeBuilder::purePtx(StringRef text, Type result, ValueRange inputs) {
  std::string constraints = {'=', constraintOf(result)};
  for (Value input : inputs)
    constraints += {',', constraintOf(input.getType())};
  return LLVM::InlineAsmOp::create(*this, result, inputs, getStringAttr(text),
                                   getStringAttr(constraints), UnitAttr(),
                                   UnitAttr(), LLVM::TailCallKindAttr(),
                                   LLVM::AsmDialectAttr(), ArrayAttr())
      .getRes();
}

Registers CodeBuilder::ptx(const Twine &text, ValueRange updated,
                           ValueRange inputs) {
  std::string constraints;
  for (Value value : updated)
    constraints += {'=', constraintOf(value.getType()), ','};
  for (Value value : inputs)
    constraints += {constraintOf(value.getType()), ','};
  for (size_t i = 0; i < updated.size(); ++i)
    constraints += std::to_string(i) + ',';
  Registers operands(inputs);
  llvm::append_range(operands, updated);

  Type result;
  if (updated.size() == 1)
    result = updated.front().getType();
  else if (!updated.empty())
    result = LLVM::LLVMStructType::getLiteral(
        getContext(), llvm::to_vector(updated.getTypes()));
  auto op = LLVM::InlineAsmOp::create(
      *this, result, operands, getStringAttr(text),
      getStringAttr(constraints + "~{memory}"), getUnitAttr(), UnitAttr(),
      LLVM::TailCallKindAttr(), LLVM::AsmDialectAttr(), ArrayAttr());
  return result ? fieldsOf(op.getRes()) : Registers();
}

std::string operandList(size_t first, size_t count) {
  std::string list = "{";
  for (size_t i = 0; i < count; ++i)
    list += (i ? ", $" : "$") + std::to_string(first + i);
  return list + "}";
}

/// "@$3 st.global.v2.b32", where operand `guard` is the predicate.
static std::string accessText(Value predicate, size_t guard,
                              StringRef instruction, int64_t bytes) {
  std::string text = predicate ? formatv("@${0} ", guard).str() : "";
  text += instruction;
  if (bytes > 4)
    text += formatv(".v{0}", bytes / 4);
  return text + (bytes < 4 ? formatv(".u{0}", 8 * bytes).str() : ".b32");
}

Registers CodeBuilder::loadIf(Value predicate, StringRef instruction,
                              Value address, int64_t bytes,
                              const Registers &otherwise) {
  size_t count = otherwise.size();
  Registers inputs = {address};
  if (predicate)
    inputs.push_back(predicate);
  return ptx(accessText(predicate, count + 1, instruction, bytes) + " " +
                 (count > 1 ? operandList(0, count) : "$0") + ", [$" +
                 Twine(count) + "];",
             otherwise, inputs);
}

void CodeBuilder::storeIf(Value predicate, StringRef instruction, Value address,
                          int64_t bytes, ValueRange words) {
  size_t count = words.size();
  Registers inputs = {address};
  llvm::append_range(inputs, words);
  if (predicate)
    inputs.push_back(predicate);
  ptx(accessText(predicate, count + 1, instruction, bytes) + " [$0], " +
          (count > 1 ? operandList(1, count) : "$1") + ";",
      {}, inputs);
}

Value CodeBuilder::advance(Value pointer, Int bytes) {
  if (!bytes.value && bytes.literal == 0)
    return pointer;
  return LLVM::GEPOp::create(*this, pointer.getType(), getI8Type(), pointer,
                             ValueRange(valueOf(bytes, getI32Type())));
}

} // namespace kiln::device
