// The host dialect's ops, and how it tells images from other GPU modules.

#include "kiln/Dialect/Host/IR/Host.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

#include "kiln/Dialect/Host/IR/HostDialect.cpp.inc"
#define GET_OP_CLASSES
#include "kiln/Dialect/Host/IR/HostOps.cpp.inc"

namespace kiln::host {

void HostDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "kiln/Dialect/Host/IR/HostOps.cpp.inc"
      >();
}

bool isImage(gpu::GPUModuleOp module) { return module->hasAttr("warp.target"); }

SmallVector<gpu::GPUModuleOp> imagesOf(ModuleOp program) {
  return llvm::to_vector(
      llvm::make_filter_range(program.getOps<gpu::GPUModuleOp>(), isImage));
}

std::string binaryNameOf(Operation *kernel) {
  auto module = kernel->getParentOfType<gpu::GPUModuleOp>();
  std::string name = SymbolTable::getSymbolName(kernel).str();
  if (!isImage(module))
    name = module.getName().str() + "_" + name;
  // PTX has no quoted names, and none that starts with a digit.
  std::string spelled = llvm::isDigit(name[0]) ? "_" : "";
  for (char letter : name)
    spelled += llvm::isAlnum(letter) || letter == '_'
                   ? std::string(1, letter)
                   : "_" + llvm::toHex(StringRef(&letter, 1));
  return spelled;
}

LogicalResult IsLoadedOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto module =
      symbols.lookupNearestSymbolFrom<gpu::GPUModuleOp>(*this, getImageAttr());
  if (!module || !isImage(module))
    return emitOpError("must name a gpu.module that has a warp.target");
  return success();
}

static LogicalResult verifyPlanned(Operation *op, SymbolRefAttr name,
                                   SymbolTableCollection &symbols) {
  Operation *kernel = symbols.lookupNearestSymbolFrom(op, name);
  if (!kernel || !isa<gpu::GPUModuleOp>(kernel->getParentOp()) ||
      !kernel->hasAttr("warp.launch"))
    return op->emitOpError("must name a kernel that has a warp.launch");
  return success();
}

LogicalResult CapacityOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyPlanned(*this, getKernelAttr(), symbols);
}

LogicalResult RecallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyPlanned(*this, getKernelAttr(), symbols);
}

LogicalResult RememberOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyPlanned(*this, getKernelAttr(), symbols);
}

void UnpackOp::build(OpBuilder &builder, OperationState &state, Value tensor) {
  int64_t rank = cast<tile::TensorType>(tensor.getType()).getRank();
  SmallVector<Type> dimensions(rank, builder.getI64Type());
  build(builder, state, LLVM::LLVMPointerType::get(builder.getContext(), 1),
        dimensions, ArrayRef(dimensions).drop_back(rank > 0 ? 1 : 0), tensor);
}

ParseResult UnpackOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand operand;
  tile::TensorType type;
  SmallVector<Value> tensor;
  if (parser.parseOperand(operand) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type) ||
      parser.resolveOperand(operand, type, tensor))
    return failure();
  OpBuilder builder(parser.getContext());
  build(builder, state, tensor.front());
  return success();
}

void UnpackOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getTensor();
  printer.printOptionalAttrDict((*this)->getAttrs(), {"resultSegmentSizes"});
  printer << " : " << Type(getTensor().getType());
}

LogicalResult UnpackOp::verify() {
  size_t rank = getTensor().getType().getShape().size();
  if (getDimensions().size() != rank ||
      getStrides().size() != std::max<size_t>(rank, 1) - 1)
    return emitOpError("must give every dimension, and all strides but one");
  return success();
}

LogicalResult TensorMapOp::verify() {
  size_t rank = getBox().size();
  if (rank < 1 || rank > 5 || getDimensions().size() != rank ||
      getStrides().size() + 1 != rank)
    return emitOpError("needs one to five dimensions, a box extent for each, "
                       "and a stride for each but the last");
  if (static_cast<int64_t>(getTail()) >= std::ssize(getBox()))
    return emitOpError("names a dimension that the tensor lacks");
  if (!llvm::is_contained<uint64_t>({4, 8, 16, 32, 64}, getBits()))
    return emitOpError("needs elements of 4, 8, 16, 32 or 64 bits");
  if (!llvm::is_contained<uint64_t>({0, 32, 64, 128}, getSwizzle()))
    return emitOpError("needs a swizzle of 0, 32, 64 or 128 bytes");
  if (std::optional<Type> element = getElement();
      element && !(element->isTF32() && getBits() == 32) &&
      !(isa<Float16Type, BFloat16Type, Float32Type>(*element) &&
        element->getIntOrFloatBitWidth() == getBits()))
    return emitOpError("adds f16, bf16 or f32, of the width that it states");
  return success();
}

} // namespace kiln::host
