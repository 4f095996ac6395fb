// Copies a kernel's scalars and tensor maps into host code.

#include "KernelOnHost.h"

#include "kiln/Dialect/Host/IR/Host.h"

#include "kiln/Runtime/Abi.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace kiln {

static constexpr int64_t kTensorMapAlignment = 64;

KernelOnHost::KernelOnHost(OpBuilder &builder, gpu::GPUFuncOp kernel,
                           ArrayRef<Value> operands)
    : builder(builder), kernel(kernel) {
  onHost.map(kernel.getArguments(), operands);
}

Value KernelOnHost::tryToCompute(Value value) {
  if (onHost.contains(value))
    return onHost.lookupOrNull(value);
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() > 0 || !isMemoryEffectFree(op) ||
      isa<ShapedType>(value.getType()) ||
      !isa<arith::ArithDialect, math::MathDialect, tile::TileDialect>(
          op->getDialect()))
    return {};
  for (Value operand : op->getOperands())
    if (!tryToCompute(operand))
      return {};
  builder.clone(*op, onHost);
  return onHost.lookup(value);
}

Value KernelOnHost::compute(Value value) {
  Value result = tryToCompute(value);
  if (!result)
    emitError(value.getLoc(),
              "the launch depends on this value, which the "
              "host cannot compute from the kernel's arguments");
  return result;
}

Value KernelOnHost::emitTensorMap(warp::TensorMapOp map) {
  auto view = map.getTensor().getDefiningOp<tile::ViewOp>();
  if (!view) {
    map.emitOpError("needs the result of a tile.view");
    return {};
  }
  SmallVector<Value> pieces;
  for (Value operand : view->getOperands()) {
    pieces.push_back(compute(operand));
    if (!pieces.back())
      return {};
  }
  tile::TensorType type = view.getType();
  Type element =
      map.getRounds() ? builder.getTF32Type() : type.getElementType();
  return host::TensorMapOp::create(
      builder, map.getLoc(), pieces.front(),
      ArrayRef(pieces).slice(1, type.getRank()),
      ArrayRef(pieces).drop_front(1 + type.getRank()), type.getStorageBits(),
      map.getBox(), map.getSwizzle(),
      isa<Float16Type, BFloat16Type, FloatTF32Type, Float32Type>(element)
          ? TypeAttr::get(element)
          : TypeAttr(),
      map.getTail());
}

FailureOr<SmallVector<Value>> KernelOnHost::emitTensorMaps() {
  SmallVector<Value> maps;
  for (auto map : kernel.getOps<warp::TensorMapOp>())
    if (!maps.emplace_back(emitTensorMap(map)))
      return failure();
  return maps;
}

Type tensorMapType(MLIRContext *context) {
  return LLVM::LLVMArrayType::get(IntegerType::get(context, 8),
                                  KILN_TENSOR_MAP_BYTES);
}

Value addTensorMapArgument(gpu::GPUFuncOp kernel, Location location) {
  Builder builder(kernel.getContext());
  DictionaryAttr byValue = builder.getDictionaryAttr({
      {LLVM::LLVMDialect::getByValAttrName(),
       TypeAttr::get(tensorMapType(kernel.getContext()))},
      {LLVM::LLVMDialect::getAlignAttrName(),
       builder.getI64IntegerAttr(kTensorMapAlignment)},
  });
  unsigned index = kernel.getNumArguments();
  (void)kernel.insertArgument(index, builder.getType<LLVM::LLVMPointerType>(),
                              byValue, location);
  return kernel.getArgument(index);
}

} // namespace kiln
