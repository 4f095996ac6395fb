// Emits the C function that calls a public, hand-written function.

#include "Lowering.h"

#include "kiln/Runtime/Abi.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"

using namespace mlir;

namespace kiln::host {

namespace {

/// Builds the exported form of a hand-written function, argument by argument.
class FunctionExporter {
public:
  FunctionExporter(RuntimeSymbols &symbols, FunctionOpInterface function)
      : function(function), location(function.getLoc()),
        builder(function.getContext()), runtime(symbols, builder, location),
        converter(function.getContext()),
        description{.name = function.getName().str()} {
    addAddressSpaceConversion(converter);
  }

  std::optional<Export> build();

private:
  Value take(Type type, Parameter parameter);
  Value castTo(Type type, Value value) {
    return UnrealizedConversionCastOp::create(builder, location, type, value)
        .getResult(0);
  }
  Value takeScalar(Type type, const std::string &name);
  Value takeMemRef(MemRefType type, const std::string &name);
  Value takeArgument(BlockArgument argument);
  LogicalResult emitCall(ValueRange operands);
  std::nullopt_t giveUp(StringRef verb, Type type);

  FunctionOpInterface function;
  Location location;
  OpBuilder builder;
  RuntimeBuilder runtime;
  LLVMTypeConverter converter;
  Export description;
  LLVM::LLVMFuncOp exported;
};

} // namespace

Value FunctionExporter::take(Type type, Parameter parameter) {
  description.parameters.push_back(std::move(parameter));
  return exported.front().addArgument(type, location);
}

Value FunctionExporter::takeScalar(Type type, const std::string &name) {
  if (isa<LLVM::LLVMPointerType>(type))
    return take(type, {.name = name, .kind = "pointer", .cType = "void *"});
  auto element = describeElement(type);
  if (!element || element->cName.empty())
    return {};
  Value value = take(converter.convertType(type), {.name = name,
                                                   .kind = "scalar",
                                                   .type = element->name,
                                                   .cType = element->cName});
  return value.getType() == type ? value : castTo(type, value);
}

/// A memref comes as its address and then what its type leaves open: the
/// offset, the dimensions and the strides.
Value FunctionExporter::takeMemRef(MemRefType type, const std::string &name) {
  auto lowered =
      dyn_cast_if_present<LLVM::LLVMStructType>(converter.convertType(type));
  if (!lowered)
    return {};
  auto takeOpen = [&](int64_t known, const Twine &part) {
    return ShapedType::isStatic(known)
               ? runtime.word(known)
               : takeScalar(runtime.wordType(), (name + part).str());
  };
  auto [strides, offset] = type.getStridesAndOffset();
  Value address = takeScalar(lowered.getBody().front(), name);
  auto descriptor = MemRefDescriptor::poison(builder, location, lowered);
  descriptor.setAllocatedPtr(builder, location, address);
  descriptor.setAlignedPtr(builder, location, address);
  descriptor.setOffset(builder, location, takeOpen(offset, "_offset"));
  for (auto [index, extent] : llvm::enumerate(type.getShape()))
    descriptor.setSize(builder, location, index,
                       takeOpen(extent, "_size" + Twine(index)));
  if (!type.getLayout().isIdentity()) {
    for (auto [index, stride] : llvm::enumerate(strides))
      descriptor.setStride(builder, location, index,
                           takeOpen(stride, "_stride" + Twine(index)));
    return castTo(type, descriptor);
  }
  Value stride = runtime.word(1);
  for (size_t index = strides.size(); index-- > 0;) {
    descriptor.setStride(builder, location, index, stride);
    stride = LLVM::MulOp::create(builder, location, stride,
                                 descriptor.size(builder, location, index));
  }
  return castTo(type, descriptor);
}

Value FunctionExporter::takeArgument(BlockArgument argument) {
  std::string name = "arg" + std::to_string(argument.getArgNumber());
  if (auto memref = dyn_cast<MemRefType>(argument.getType()))
    return takeMemRef(memref, name);
  if (!isa<gpu::AsyncTokenType>(argument.getType()))
    return takeScalar(argument.getType(), name);
  bool isStream = isUsedAsStream(argument);
  Value handle = take(
      runtime.pointerType(),
      {.name = name, .kind = isStream ? "stream" : "event", .cType = "void *"});
  Value mark = runtime.word(isStream ? KILN_TOKEN_STREAM : KILN_TOKEN_EVENT);
  return castTo(argument.getType(), runtime.token(handle, mark));
}

/// Calls the function, and stores each result through a further pointer.
LogicalResult FunctionExporter::emitCall(ValueRange operands) {
  Operation *call = nullptr;
  if (auto callee = dyn_cast<func::FuncOp>(*function))
    call = func::CallOp::create(builder, location, callee, operands);
  else
    call = LLVM::CallOp::create(builder, location,
                                cast<LLVM::LLVMFuncOp>(*function), operands);
  for (OpResult result : call->getResults()) {
    if (isa<gpu::AsyncTokenType>(result.getType())) {
      Value token = castTo(runtime.tokenType(), result);
      runtime.call("kiln_settle", Type(),
                   runtime.array(runtime.tokenType(), token));
      continue;
    }
    auto element = describeElement(result.getType());
    bool isPointer = isa<LLVM::LLVMPointerType>(result.getType());
    if (!isPointer && (!element || element->cName.empty())) {
      giveUp("return", result.getType());
      return failure();
    }
    Value place =
        take(runtime.pointerType(),
             {.name = "result" + std::to_string(result.getResultNumber()),
              .kind = "result",
              .type = isPointer ? "" : element->name,
              .cType = isPointer ? "void **" : element->cName + " *"});
    Value value = castTo(converter.convertType(result.getType()), result);
    if (value.getType().isInteger(1))
      value =
          LLVM::ZExtOp::create(builder, location, builder.getI8Type(), value);
    runtime.call("kiln_give", Type(),
                 {place, runtime.array(runtime.wordType(), value),
                  runtime.word(isPointer ? 8 : element->bits / 8)});
  }
  return success();
}

std::nullopt_t FunctionExporter::giveUp(StringRef verb, Type type) {
  emitWarning(location) << "'" << description.name << "' is not exported, "
                        << "since a C function cannot " << verb << " a " << type
                        << "; make it private, or change its type";
  exported.erase();
  return std::nullopt;
}

std::optional<Export> FunctionExporter::build() {
  exported = addExport(builder, function, description.name,
                       runtime.statusType(), {runtime.pointerType()});
  SmallVector<Value> operands;
  for (BlockArgument argument : function.getArguments()) {
    operands.push_back(takeArgument(argument));
    if (!operands.back())
      return giveUp("take", argument.getType());
  }
  Value state = runtime.allocate(runtime.wordType(), KILN_CALL_WORDS);
  Value code = runtime.call(
      "kiln_enter", builder.getI32Type(),
      {state, exported.getArgument(0), runtime.string(description.name)});
  Block *body = exported.addBlock();
  Block *exit = exported.addBlock();
  Value entered = LLVM::ICmpOp::create(
      builder, location, LLVM::ICmpPredicate::eq, code,
      LLVM::ConstantOp::create(builder, location, code.getType(), 0));
  LLVM::CondBrOp::create(builder, location, entered, body, exit);

  builder.setInsertionPointToStart(body);
  if (failed(emitCall(operands)))
    return std::nullopt;
  LLVM::BrOp::create(builder, location, exit);
  builder.setInsertionPointToStart(exit);
  LLVM::ReturnOp::create(
      builder, location,
      runtime.call("kiln_leave", runtime.statusType(), state));
  exported.setFunctionType(LLVM::LLVMFunctionType::get(
      runtime.statusType(),
      llvm::to_vector(exported.front().getArgumentTypes())));
  return description;
}

std::optional<Export> exportFunction(RuntimeSymbols &symbols,
                                     FunctionOpInterface function) {
  return FunctionExporter(symbols, function).build();
}

} // namespace kiln::host
