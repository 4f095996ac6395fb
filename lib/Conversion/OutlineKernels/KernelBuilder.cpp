// Turns one outermost tile.parallel into a function of addresses and scalars.

#include "KernelBuilder.h"

#include "kiln/Dialect/Fusion/IR/Fusion.h"
#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Tile/Transforms/Sums.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kiln {
namespace {

/// Bounds the searches through expressions, which unrolling makes long. What
/// lies deeper is computed by the host.
constexpr int kSearchDepth = 256;
constexpr int kMostTerms = 256;

class KernelBuilder {
public:
  KernelBuilder(tile::ParallelOp loop, StringRef name);
  FailureOr<OutlinedKernel> build();

private:
  AffineExpr formulaOf(Value value, int depth = 0);
  bool belongsOnDevice(Value value, int depth = 0);
  Value pass(Value value, Location location);
  Value import(Value value, int depth = 0);
  Value importDimension(Value tensor, unsigned dimension, Value unpacked);
  void importTensor(TypedValue<tile::TensorType> tensor);
  void recordOverlaps(ArrayRef<Value> tensors);
  void shareDimensions();

  tile::ParallelOp loop;
  func::FuncOp entry;
  SmallVector<BlockArgument> sizes;
  OutlinedKernel kernel;
  OpBuilder builder;
  IRMapping inKernel;
  DenseMap<Value, AffineExpr> formulas;
  DenseMap<Value, bool> onDevice;
  /// The kernel's value for each dimension that is a formula of the sizes.
  DenseMap<AffineExpr, Value> dimensions;
};

} // namespace

KernelBuilder::KernelBuilder(tile::ParallelOp loop, StringRef name)
    : loop(loop), entry(loop->getParentOfType<func::FuncOp>()),
      sizes(tile::sizesOf(entry)), builder(loop.getContext()) {
  kernel.function = gpu::GPUFuncOp::create(builder, loop.getLoc(), name,
                                           builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(&kernel.function->front());
}

/// The value as a formula of the sizes, in the terms of `tile.shape`, or null.
AffineExpr KernelBuilder::formulaOf(Value value, int depth) {
  if (!value.getType().isInteger(64))
    return {};
  if (auto known = formulas.find(value); known != formulas.end())
    return known->second;
  if (const auto *size = llvm::find(sizes, value); size != sizes.end())
    return builder.getAffineSymbolExpr(size - sizes.begin());
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return builder.getAffineConstantExpr(constant.getSExtValue());
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumOperands() != 2 || depth > kSearchDepth)
    return {};
  AffineExpr lhs = formulaOf(op->getOperand(0), depth + 1);
  AffineExpr rhs = formulaOf(op->getOperand(1), depth + 1);
  if (!lhs || !rhs)
    return formulas[value] = {};
  AffineExpr formula =
      TypeSwitch<Operation *, AffineExpr>(op)
          .Case([&](arith::AddIOp) { return lhs + rhs; })
          .Case([&](arith::SubIOp) { return lhs - rhs; })
          .Case([&](arith::MulIOp) { return lhs * rhs; })
          .Case([&](arith::FloorDivSIOp) { return lhs.floorDiv(rhs); })
          .Case([&](arith::CeilDivSIOp) { return lhs.ceilDiv(rhs); })
          .Default(AffineExpr());
  int terms = 0;
  if (formula)
    formula.walk([&](AffineExpr) { ++terms; });
  return formulas[value] = terms > kMostTerms ? AffineExpr() : formula;
}

static bool isArithmeticType(Type type) {
  return type.isSignlessInteger(1) || type.isSignlessInteger(32) ||
         type.isSignlessInteger(64) || type.isF32() || type.isF64();
}

/// Whether the kernel computes this host value itself. Tiles have no form on
/// the host, narrow types no instructions, and the library does without the
/// math library.
bool KernelBuilder::belongsOnDevice(Value value, int depth) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() > 0 || !isMemoryEffectFree(op) ||
      isa<tile::TensorType>(value.getType()) ||
      (depth > kSearchDepth && value.getType().isIntOrFloat()))
    return false;
  if (auto known = onDevice.find(value); known != onDevice.end())
    return known->second;
  bool result = !isArithmeticType(value.getType()) || isa<arith::RemFOp>(op) ||
                isa<math::MathDialect>(op->getDialect()) ||
                llvm::any_of(op->getOperands(), [&](Value operand) {
                  return belongsOnDevice(operand, depth + 1);
                });
  return onDevice[value] = result;
}

Value KernelBuilder::pass(Value value, Location location) {
  // An argument is whole bytes, which four bits and `tf32` are not.
  if (Type type = value.getType();
      type.isInteger(4) || type.isFloat(4) || type.isTF32()) {
    OpBuilder onHost(loop);
    Type wide =
        type.isFloat() ? Type(onHost.getF32Type()) : onHost.getI32Type();
    return tile::ConvertOp::create(
        builder, location, type,
        pass(tile::ConvertOp::create(onHost, location, wide, value), location));
  }
  kernel.operands.push_back(value);
  return kernel.function->front().addArgument(value.getType(), location);
}

Value KernelBuilder::import(Value value, int depth) {
  if (Value known = inKernel.lookupOrNull(value))
    return known;
  if (Value dimension = dimensions.lookup(formulaOf(value))) {
    inKernel.map(value, dimension);
    return dimension;
  }
  // The plan reasons about constants, multiples and pieces, so it has to see
  // them.
  Operation *op = value.getDefiningOp();
  bool informsPlan =
      isa_and_present<tile::CountOp, tile::LengthOp>(op) ||
      (op && op->getNumRegions() == 0 && warp::divisorOf(value) > 1);
  if (matchPattern(value, m_Constant()) ||
      (informsPlan && depth <= kSearchDepth) || belongsOnDevice(value, depth)) {
    for (Value operand : op->getOperands())
      import(operand, depth + 1);
    builder.clone(*op, inKernel);
  } else {
    inKernel.map(value, pass(value, value.getLoc()));
  }
  return inKernel.lookup(value);
}

static Attribute attributeOf(Value tensor, func::FuncOp entry, StringRef name) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (!argument || argument.getOwner() != &entry.front())
    return {};
  return entry.getArgAttr(argument.getArgNumber(), name);
}

Value KernelBuilder::importDimension(Value tensor, unsigned dimension,
                                     Value unpacked) {
  int64_t extent =
      cast<tile::TensorType>(tensor.getType()).getShape()[dimension];
  if (ShapedType::isStatic(extent))
    return arith::ConstantIntOp::create(builder, tensor.getLoc(), extent, 64);

  Value value = unpacked;
  AffineExpr formula;
  if (ValueRange given = tile::dimensionsOf(tensor); !given.empty()) {
    value = given[dimension];
    formula = formulaOf(value);
  } else if (auto shape = dyn_cast_if_present<AffineMapAttr>(
                 attributeOf(tensor, entry, tile::kShapeAttr));
             shape && dimension < shape.getValue().getNumResults()) {
    formula = shape.getValue().getResult(dimension);
    if (auto size = dyn_cast<AffineSymbolExpr>(formula);
        size && size.getPosition() < sizes.size())
      value = sizes[size.getPosition()];
  }
  if (Value known = dimensions.lookup(formula))
    return known;
  if (!inKernel.contains(value))
    inKernel.map(value, pass(value, tensor.getLoc()));
  if (formula)
    dimensions[formula] = inKernel.lookup(value);
  return inKernel.lookup(value);
}

/// Whether the view's rows are off 16 bytes where those of its root are on
/// them, as for `x[:, 1:]`, or because the root's rows have an odd constant
/// length.
static bool isCutUnaligned(Value tensor) {
  int64_t vector = layout::kVectorBits /
                   cast<tile::TensorType>(tensor.getType()).getStorageBits();
  SmallVector<tile::Term> start;
  while (auto slice = tensor.getDefiningOp<tile::TensorSliceOp>()) {
    start.push_back({1, {slice.getOffsets().back()}});
    tensor = slice.getSource();
  }
  if (start.empty())
    return false;
  tile::SumFacts offset = tile::analyzeSum(start);
  ArrayRef<int64_t> shape = cast<tile::TensorType>(tensor.getType()).getShape();
  return (offset.modulus % vector == 0 && offset.constant % vector != 0) ||
         (shape.size() > 1 && ShapedType::isStatic(shape.back()) &&
          shape.back() % vector != 0);
}

void KernelBuilder::importTensor(TypedValue<tile::TensorType> tensor) {
  Location location = tensor.getLoc();
  OpBuilder onHost(loop);
  auto parts = host::UnpackOp::create(onHost, location, tensor);
  Value address = pass(parts.getAddress(), location);
  SmallVector<Value> extents, strides;
  for (auto [index, extent] : llvm::enumerate(parts.getDimensions()))
    extents.push_back(importDimension(tensor, index, extent));
  for (Value stride : parts.getStrides())
    strides.push_back(pass(stride, location));

  auto view = tile::ViewOp::create(builder, location, tensor.getType(), address,
                                   extents, strides, tile::rootNameOf(tensor));
  if (isCutUnaligned(tensor))
    view->setAttr(tile::kUnalignedAttr, builder.getUnitAttr());
  inKernel.map(Value(tensor), view);
}

/// Gives each pair of tensors that may share elements a number.
void KernelBuilder::recordOverlaps(ArrayRef<Value> tensors) {
  SmallVector<SmallVector<int64_t>> numbers(tensors.size());
  int64_t pairs = 0;
  for (auto [index, tensor] : llvm::enumerate(tensors)) {
    for (size_t other = index + 1; other < tensors.size(); ++other) {
      if (!tile::mayOverlap(tensor, tensors[other]))
        continue;
      numbers[index].push_back(pairs);
      numbers[other].push_back(pairs++);
    }
    if (!numbers[index].empty())
      inKernel.lookup(tensor).getDefiningOp()->setAttr(
          tile::kOverlapsAttr, builder.getDenseI64ArrayAttr(numbers[index]));
  }
}

/// Where the body computes a dimension again, as in `tiles(2 * N, 64)`, uses
/// the view's own value, so that the plan sees a tile end at the tensor's edge.
void KernelBuilder::shareDimensions() {
  loop.getBody()->walk([&](Operation *op) {
    if (op->getNumResults() != 1)
      return;
    if (Value dimension = dimensions.lookup(formulaOf(op->getResult(0))))
      inKernel.lookup(op->getResult(0)).replaceAllUsesWith(dimension);
  });
}

FailureOr<OutlinedKernel> KernelBuilder::build() {
  SetVector<Value> captured(llvm::from_range, loop.getCounts());
  getUsedValuesDefinedAbove(loop.getRegion(), captured);
  auto tensors = llvm::filter_to_vector(
      captured, llvm::IsaPred<TypedValue<tile::TensorType>>);
  for (Value tensor : tensors)
    importTensor(cast<TypedValue<tile::TensorType>>(tensor));
  recordOverlaps(tensors);
  for (Value value : captured)
    import(value);
  for (Value operand : kernel.operands)
    if (isa<ShapedType>(operand.getType()))
      return emitError(operand.getLoc(),
                       "host code cannot carry a tile through a loop or a "
                       "branch; compute it inside the parallel loop");
  builder.clone(*loop, inKernel);
  shareDimensions();
  gpu::ReturnOp::create(builder, loop.getLoc());

  gpu::GPUFuncOp function = *kernel.function;
  function.setFunctionType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function->setAttr(host::kEntryAttr, entry.getNameAttr());
  if (auto reason = loop->getAttrOfType<StringAttr>(fusion::kOtherwiseAttr))
    fusion::recordRefusal(function, reason.getValue());
  return std::move(kernel);
}

FailureOr<OutlinedKernel> buildKernel(tile::ParallelOp loop, StringRef name) {
  return KernelBuilder(loop, name).build();
}

} // namespace kiln
