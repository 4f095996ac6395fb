// Makes each launch follow the plan of its kernel.

#include "Variant.h"

#include "kiln/Conversion/HostPasses.h"
#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Warp/IR/Warp.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace kiln {

#define GEN_PASS_DEF_BINDLAUNCHES
#include "kiln/Conversion/HostPasses.h.inc"

static constexpr int64_t kTensorMapBytes = 128;
static constexpr int64_t kTensorMapAlignment = 64;

namespace {

/// Emits the host code that launches one kernel.
class KernelBinder {
public:
  /// `parts` is the size of the cluster, for a kernel that splits its loops.
  KernelBinder(OpBuilder &builder, gpu::LaunchFuncOp unbound,
               gpu::GPUFuncOp kernel, Value parts)
      : builder(builder), location(unbound.getLoc()), unbound(unbound),
        kernel(kernel), parts(parts) {
    onHost.map(kernel.getArguments(), unbound.getKernelOperands());
  }

  LogicalResult emitLaunch();
  /// Adds to `guard`, which may be null, the kernel's condition on its grid.
  LogicalResult guardGrid(Value &guard);

private:
  Value constant(int64_t value, unsigned width = 64) {
    return arith::ConstantIntOp::create(builder, location, value, width);
  }
  Value compare(arith::CmpIPredicate predicate, Value value, int64_t bound) {
    return arith::CmpIOp::create(builder, location, predicate, value,
                                 constant(bound));
  }
  Value computeOnHost(Value value);
  Value emitGrid(warp::LaunchAttr shape);
  Value emitTensorMap(warp::TensorMapOp map);

  OpBuilder &builder;
  Location location;
  gpu::LaunchFuncOp unbound;
  gpu::GPUFuncOp kernel;
  Value parts;
  IRMapping onHost;
};

} // namespace

/// Repeats on the host the kernel's computation of a scalar.
Value KernelBinder::computeOnHost(Value value) {
  if (Value known = onHost.lookupOrNull(value))
    return known;
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() > 0 || !isMemoryEffectFree(op) ||
      isa<ShapedType>(value.getType()) ||
      !isa<arith::ArithDialect, math::MathDialect, tile::TileDialect>(
          op->getDialect())) {
    emitError(value.getLoc(),
              "the launch depends on this value, which the "
              "host cannot compute from the kernel's arguments");
    return {};
  }
  for (Value operand : op->getOperands())
    if (!computeOnHost(operand))
      return {};
  builder.clone(*op, onHost);
  return onHost.lookup(value);
}

LogicalResult KernelBinder::guardGrid(Value &guard) {
  for (auto grid : kernel.getOps<warp::GridOp>()) {
    auto bounds = grid->getAttrOfType<DenseI64ArrayAttr>(warp::kWithinAttr);
    if (!bounds || bounds.size() != 2)
      continue;
    Value blocks = computeOnHost(grid.getBlocks());
    if (!blocks)
      return failure();
    Value fits = compare(arith::CmpIPredicate::ule, blocks, bounds[1]);
    guard =
        guard ? arith::AndIOp::create(builder, location, guard, fits) : fits;
  }
  return success();
}

Value KernelBinder::emitGrid(warp::LaunchAttr shape) {
  auto grids = kernel.getOps<warp::GridOp>();
  int64_t cluster = shape.getCluster();
  Value cap;
  if (shape.getPersistent() || grids.empty()) {
    cap = host::CapacityOp::create(
        builder, location,
        SymbolRefAttr::get(unbound.getKernelModuleName(),
                           {FlatSymbolRefAttr::get(kernel)}));
  } else {
    auto target = kernel->getParentOp()->getAttrOfType<warp::TargetAttr>(
        warp::kTargetAttr);
    target::Limits limits = target.getArchitecture().limits;
    cap = constant(parts ? limits.gridX / limits.clusterSize
                         : limits.gridX / cluster * cluster);
  }
  if (grids.empty())
    return cap;
  Value blocks = computeOnHost((*grids.begin()).getBlocks());
  if (!blocks)
    return {};
  // Unsigned, so that a count which wrapped is capped rather than skipped.
  blocks = arith::MinUIOp::create(builder, location, blocks, cap);
  if (parts)
    return arith::MulIOp::create(builder, location, blocks, parts);
  if (cluster == 1)
    return blocks;
  Value size = constant(cluster);
  return arith::MulIOp::create(
      builder, location,
      arith::CeilDivUIOp::create(builder, location, blocks, size), size);
}

Value KernelBinder::emitTensorMap(warp::TensorMapOp map) {
  auto view = map.getTensor().getDefiningOp<tile::ViewOp>();
  if (!view) {
    map.emitOpError("needs the result of a tile.view");
    return {};
  }
  SmallVector<Value> pieces;
  for (Value operand : view->getOperands()) {
    pieces.push_back(computeOnHost(operand));
    if (!pieces.back())
      return {};
  }
  tile::TensorType type = view.getType();
  Type element = type.getElementType();
  return host::TensorMapOp::create(
      builder, map.getLoc(), pieces.front(),
      ArrayRef(pieces).slice(1, type.getRank()),
      ArrayRef(pieces).drop_front(1 + type.getRank()), type.getStorageBits(),
      map.getBox(), map.getSwizzle(),
      isa<Float16Type, BFloat16Type, Float32Type>(element)
          ? TypeAttr::get(element)
          : TypeAttr(),
      map.getTail());
}

LogicalResult KernelBinder::emitLaunch() {
  auto shape = kernel->getAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr);
  if (!shape || shape.getCluster() < 1)
    return kernel.emitOpError("needs a warp.launch before it can be launched");
  Value blocks = emitGrid(shape);
  if (!blocks)
    return failure();
  OpBuilder::InsertionGuard restore(builder);
  auto hasWork = scf::IfOp::create(
      builder, location, compare(arith::CmpIPredicate::ne, blocks, 0));
  builder.setInsertionPoint(hasWork.thenYield());

  SmallVector<Value> operands(unbound.getKernelOperands());
  for (auto map : kernel.getOps<warp::TensorMapOp>()) {
    operands.push_back(emitTensorMap(map));
    if (!operands.back())
      return failure();
  }
  Value one = constant(1);
  std::optional<gpu::KernelDim3> cluster;
  if (parts || shape.getCluster() > 1)
    cluster = {parts ? parts : constant(shape.getCluster()), one, one};
  Value threads = constant(shape.getThreads());
  Value shared = constant(shape.getShared(), 32);
  auto launch = gpu::LaunchFuncOp::create(
      builder, location, kernel, {blocks, one, one}, {threads, one, one},
      shared, operands, builder.getType<gpu::AsyncTokenType>(), {}, cluster);
  launch.getAsyncObjectMutable().assign(unbound.getAsyncObject());
  return success();
}

/// Launches the kernel of `variant` that its chooser picks.
static LogicalResult emitLaunches(OpBuilder &builder, gpu::LaunchFuncOp unbound,
                                  Variant &variant) {
  Variant::Choice choice = variant.emitChoice(builder, unbound);
  for (auto [number, kernel] : llvm::enumerate(variant.kernels)) {
    OpBuilder inside = builder;
    if (variant.kernels.size() > 1) {
      ImplicitLocOpBuilder b(unbound.getLoc(), builder);
      Value isChosen = arith::CmpIOp::create(
          b, arith::CmpIPredicate::eq, choice.number,
          arith::ConstantIntOp::create(b, static_cast<int64_t>(number), 64));
      inside = scf::IfOp::create(b, isChosen).getThenBodyBuilder();
    }
    bool isSplit =
        kernel.walk([](warp::PartsOp) { return WalkResult::interrupt(); })
            .wasInterrupted();
    if (isSplit && !choice.parts)
      return kernel.emitOpError("splits its loops, so it needs a warp.chooser");
    if (failed(KernelBinder(inside, unbound, kernel,
                            isSplit ? choice.parts : Value())
                   .emitLaunch()))
      return failure();
  }
  return success();
}

/// Replaces the launch by one for each variant, and adds their kernels to
/// `bound`.
static LogicalResult bindLaunch(gpu::LaunchFuncOp unbound,
                                SymbolTableCollection &symbols,
                                SetVector<gpu::GPUFuncOp> &bound) {
  OpBuilder builder(unbound);
  SetVector<gpu::GPUFuncOp> leaders;
  SymbolRefAttr name = unbound.getKernel();
  for (Operation *user = unbound; name; user = leaders.back()) {
    std::optional<Variant> variant = Variant::find(symbols, user, name);
    if (!variant || !leaders.insert(variant->kernels.front()) ||
        !unbound.getAsyncObject() ||
        !variant->takes(unbound.getKernelOperands().getTypes()))
      return user->emitOpError("must name a further variant, in an image, "
                               "that takes the launch's operands");
    bound.insert_range(variant->kernels);
    name =
        leaders.back()->getAttrOfType<FlatSymbolRefAttr>(warp::kFallbackAttr);
    Value guard = variant->emitGuard(builder, unbound);
    for (gpu::GPUFuncOp kernel : variant->kernels)
      if (failed(
              KernelBinder(builder, unbound, kernel, Value()).guardGrid(guard)))
        return failure();
    if (guard && !name)
      return leaders.back()->emitOpError(
          "has conditions, so it needs a warp.fallback");
    if (!name) {
      if (failed(emitLaunches(builder, unbound, *variant)))
        return failure();
      break;
    }
    auto choice = scf::IfOp::create(
        builder, unbound.getLoc(),
        guard ? guard
              : arith::ConstantIntOp::create(builder, unbound.getLoc(), 1, 1),
        /*withElseRegion=*/true);
    builder.setInsertionPoint(choice.thenYield());
    if (failed(emitLaunches(builder, unbound, *variant)))
      return failure();
    builder.setInsertionPoint(choice.elseYield());
  }
  unbound.erase();
  return success();
}

/// Removes from a kernel what the host now does for it.
static void stripHostWork(gpu::GPUFuncOp kernel) {
  if (auto chooser = dyn_cast_if_present<FlatSymbolRefAttr>(
          kernel->removeAttr(warp::kChooserAttr)))
    SymbolTable::lookupNearestSymbolFrom(kernel, chooser)->erase();
  Builder builder(kernel.getContext());
  DictionaryAttr byValue = builder.getDictionaryAttr({
      {LLVM::LLVMDialect::getByValAttrName(),
       TypeAttr::get(
           LLVM::LLVMArrayType::get(builder.getI8Type(), kTensorMapBytes))},
      {LLVM::LLVMDialect::getAlignAttrName(),
       builder.getI64IntegerAttr(kTensorMapAlignment)},
  });
  for (auto map : llvm::to_vector(kernel.getOps<warp::TensorMapOp>())) {
    unsigned index = kernel.getNumArguments();
    (void)kernel.insertArgument(index, map.getType(), byValue, map.getLoc());
    map.replaceAllUsesWith(Value(kernel.getArgument(index)));
    map.erase();
  }
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(kernel.front())))
    if (isa<warp::GridOp>(op) || isOpTriviallyDead(&op))
      op.erase();
}

namespace {

struct BindLaunchesPass : impl::BindLaunchesBase<BindLaunchesPass> {
  void runOnOperation() override {
    SmallVector<gpu::LaunchFuncOp> launches;
    host::walkHostCode<gpu::LaunchFuncOp>(
        getOperation(), [&](gpu::LaunchFuncOp launch) {
          if (launch->hasAttr(host::kUnboundAttr))
            launches.push_back(launch);
        });
    SymbolTableCollection symbols;
    SetVector<gpu::GPUFuncOp> bound;
    for (gpu::LaunchFuncOp launch : launches)
      if (failed(bindLaunch(launch, symbols, bound)))
        return signalPassFailure();
    for (gpu::GPUFuncOp kernel : bound)
      stripHostWork(kernel);
  }
};

} // namespace
} // namespace kiln
