// `print` and `assert`, as calls of CUDA's `vprintf` and `__assertfail`.

#include "Printing.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace kiln::device {

/// The symbol `name` of the kernel's module, which `declare` adds if need be.
template <typename Op>
static Op findOrDeclare(KernelLowering &k, StringRef name,
                        function_ref<Op(OpBuilder &)> declare) {
  auto module = k.kernel->getParentOfType<gpu::GPUModuleOp>();
  if (auto known = module.lookupSymbol<Op>(name))
    return known;
  OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
  return declare(top);
}

static Value addressOfString(KernelLowering &k, StringRef text) {
  std::string name = "kiln_text_" + llvm::utohexstr(llvm::xxh3_64bits(text));
  auto global = findOrDeclare<LLVM::GlobalOp>(k, name, [&](OpBuilder &top) {
    return LLVM::GlobalOp::create(
        top, top.getUnknownLoc(),
        LLVM::LLVMArrayType::get(top.getI8Type(), text.size() + 1),
        /*isConstant=*/true, LLVM::Linkage::Internal, name,
        top.getStringAttr(text.str() + '\0'));
  });
  return LLVM::AddressOfOp::create(k.b, global);
}

static void callSystem(KernelLowering &k, StringRef name, Type result,
                       ValueRange arguments) {
  auto function = findOrDeclare<LLVM::LLVMFuncOp>(k, name, [&](OpBuilder &top) {
    return LLVM::LLVMFuncOp::create(
        top, top.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(result,
                                    llvm::to_vector(arguments.getTypes())));
  });
  LLVM::CallOp::create(k.b, function, arguments);
}

static std::string formatOf(tile::PrintOp op) {
  std::string format;
  for (auto [index, text] :
       llvm::enumerate(op.getTexts().getAsValueRange<StringAttr>())) {
    format += llvm::join(llvm::split(text, '%'), "%%");
    format += index < op.getValues().size()
                  ? tile::PrintOp::conversionOf(op.getValues()[index].getType())
                  : "\n";
  }
  return format;
}

static Value elementOf(CodeBuilder &b, Value array, Type type, Value index) {
  return LLVM::GEPOp::create(b, array.getType(), type, array,
                             ValueRange(index));
}

static void printLine(KernelLowering &k, tile::PrintOp op, Registers values) {
  CodeBuilder &b = k.b;
  // Each argument is a 64-bit integer, a double or a pointer.
  Value arguments = k.createVariable(
      LLVM::LLVMArrayType::get(b.getI64Type(), values.size() + 1));
  for (auto [index, value] : llvm::enumerate(values)) {
    if (value.getType().isF32())
      value = arith::ExtFOp::create(b, b.getF64Type(), value);
    else if (value.getType().isInteger(1))
      value = LLVM::SelectOp::create(b, value, addressOfString(k, "True"),
                                     addressOfString(k, "False"));
    LLVM::StoreOp::create(b, value,
                          elementOf(b, arguments, b.getI64Type(),
                                    b.i32(static_cast<int64_t>(index))));
  }
  callSystem(k, "vprintf", b.getI32Type(),
             {addressOfString(k, formatOf(op)), arguments});
  if (!op.getAssertion())
    return;
  auto place = op.getLoc()->findInstanceOf<FileLineColLoc>();
  StringRef file = place ? llvm::sys::path::filename(place.getFilename()) : "";
  callSystem(k, "__assertfail", LLVM::LLVMVoidType::get(b.getContext()),
             {addressOfString(k, *op.getAssertion()), addressOfString(k, file),
              b.i32(place ? place.getLine() : 0),
              addressOfString(k, k.kernel.getName()),
              /*bytes in a character=*/b.i64(1)});
}

/// Copies the registers to local memory and loops over them, since ptxas would
/// take very long over a call for each.
static void printElements(KernelLowering &k, tile::PrintOp op,
                          const Registers &wanted) {
  CodeBuilder &b = k.b;
  using Reader = std::function<Value(Value)>;
  auto spill = [&](const Registers &registers) -> Reader {
    if (llvm::all_equal(registers))
      return [value = registers.front()](Value) { return value; };
    Type type = registers.front().getType();
    Value array =
        k.createVariable(LLVM::LLVMArrayType::get(type, registers.size()));
    for (int64_t i = 0; i < std::ssize(registers); ++i)
      LLVM::StoreOp::create(b, registers[i],
                            elementOf(b, array, type, b.i32(i)));
    return [&b, array, type](Value index) -> Value {
      return LLVM::LoadOp::create(b, type, elementOf(b, array, type, index));
    };
  };
  Reader isWanted = spill(wanted);
  SmallVector<Reader> readers;
  for (Value value : op.getValues())
    readers.push_back(spill(k.get(value)));
  b.loop(b.i32(0), wanted.size(), 1, {}, [&](Value index, const Registers &) {
    b.when(isWanted(index), [&] {
      Registers values;
      for (const Reader &read : readers)
        values.push_back(read(index));
      printLine(k, op, values);
    });
    return Registers();
  });
}

void lower(KernelLowering &k, tile::PrintOp op) {
  CodeBuilder &b = k.b;
  Value condition = op.getCondition();
  if (!tile::isTile(condition))
    return b.when(b.both(b.equal(k.thread, 0), k.scalar(condition)),
                  [&] { printLine(k, op, k.getAll(op.getValues())); });
  const Layout &layout = layoutOf(condition);
  Position position = k.threadPosition(layout);
  Registers wanted = k.get(condition);
  Value any = b.zero(b.getI1Type());
  for (int64_t i = 0; i < std::ssize(wanted); ++i) {
    wanted[i] = b.both(k.isInside(layout, tile::shapeOf(condition.getType()),
                                  position, layout.getRegisterOffset(i)),
                       wanted[i]);
    any = b.bitOr(any, wanted[i]);
  }
  b.when(b.both(k.isOwner(layout), any), [&] { printElements(k, op, wanted); });
}

} // namespace kiln::device
