// Makes each launch follow the plan of its kernel.

#include "FusedLaunch.h"
#include "KernelOnHost.h"
#include "Variant.h"

#include "kiln/Conversion/HostPasses.h"
#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace kiln {

#define GEN_PASS_DEF_BINDLAUNCHES
#include "kiln/Conversion/HostPasses.h.inc"

namespace {

/// Emits the host code that launches one kernel.
class KernelBinder {
public:
  /// `chosenCluster` is null unless the kernel has a chooser.
  KernelBinder(OpBuilder &builder, gpu::LaunchFuncOp unbound,
               gpu::GPUFuncOp kernel, Value chosenCluster)
      : builder(builder), location(unbound.getLoc()), unbound(unbound),
        kernel(kernel), isSplit(!warp::collect<warp::PartsOp>(kernel).empty()),
        chosenCluster(chosenCluster), operands(unbound.getKernelOperands()),
        onHost(builder, kernel, operands) {}

  LogicalResult emitLaunch();

private:
  Value constant(int64_t value, unsigned width = 64) {
    return arith::ConstantIntOp::create(builder, location, value, width);
  }
  Value compare(arith::CmpIPredicate predicate, Value value, int64_t bound) {
    return arith::CmpIOp::create(builder, location, predicate, value,
                                 constant(bound));
  }
  target::Limits getLimits() const { return warp::targetOf(kernel).limits; }
  Value emitGrid(warp::LaunchAttr shape);

  OpBuilder &builder;
  Location location;
  gpu::LaunchFuncOp unbound;
  gpu::GPUFuncOp kernel;
  bool isSplit;
  Value chosenCluster;
  SmallVector<Value> operands;
  KernelOnHost onHost;
};

} // namespace

Value KernelBinder::emitGrid(warp::LaunchAttr shape) {
  auto grids = kernel.getOps<warp::GridOp>();
  int64_t cluster = shape.getCluster();
  Value cap;
  if (shape.getPersistent() || grids.empty()) {
    cap = host::CapacityOp::create(
        builder, location,
        SymbolRefAttr::get(unbound.getKernelModuleName(),
                           {FlatSymbolRefAttr::get(kernel)}));
    // The room for a second block on an SM is the next kernel's.
    if (warp::streamerOf(kernel))
      cap = arith::MinUIOp::create(
          builder, location, cap,
          tile::MultiprocessorsOp::create(builder, location));
  } else {
    target::Limits limits = getLimits();
    // A cluster that splits its loops takes only one iteration, so the launch
    // of too many must fail.
    cap = constant(isSplit ? limits.gridX : limits.gridX / cluster * cluster);
  }
  if (grids.empty())
    return cap;
  Value blocks = onHost.compute((*grids.begin()).getBlocks());
  if (!blocks)
    return {};
  // Unsigned, so that a count which wrapped is capped rather than skipped.
  blocks = arith::MinUIOp::create(builder, location, blocks, cap);
  if (isSplit)
    return arith::MulIOp::create(builder, location, blocks, chosenCluster);
  if (cluster == 1 && !chosenCluster)
    return blocks;
  Value size = chosenCluster ? chosenCluster : constant(cluster);
  return arith::MulIOp::create(
      builder, location,
      arith::CeilDivUIOp::create(builder, location, blocks, size), size);
}

LogicalResult KernelBinder::emitLaunch() {
  auto shape = kernel->getAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr);
  if (!shape || shape.getCluster() < 1)
    return kernel.emitOpError("needs a warp.launch before it can be launched");
  if (isSplit && !chosenCluster)
    return kernel.emitOpError("splits its loops, so it needs a warp.chooser");
  // Blocks that merely stand together must not mind the grid's being rounded.
  if (!isSplit && chosenCluster &&
      (!shape.getPersistent() || shape.getCluster() > 1 ||
       getLimits().clusterSize == 1 || kernel.getOps<warp::GridOp>().empty()))
    chosenCluster = {};
  Value blocks = emitGrid(shape);
  if (!blocks)
    return failure();
  OpBuilder::InsertionGuard restore(builder);
  auto hasWork = scf::IfOp::create(
      builder, location, compare(arith::CmpIPredicate::ne, blocks, 0));
  builder.setInsertionPoint(hasWork.thenYield());

  FailureOr<SmallVector<Value>> maps = onHost.emitTensorMaps();
  if (failed(maps))
    return failure();
  operands.append(*maps);
  Value one = constant(1);
  std::optional<gpu::KernelDim3> cluster;
  if (chosenCluster || shape.getCluster() > 1)
    cluster = {chosenCluster ? chosenCluster : constant(shape.getCluster()),
               one, one};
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
  ImplicitLocOpBuilder b(unbound.getLoc(), builder);
  Variant::Choice choice = variant.emitRememberedChoice(
      b, llvm::to_vector(unbound.getKernelOperands()));
  for (auto [number, kernel] : llvm::enumerate(variant.kernels)) {
    OpBuilder inside = builder;
    if (variant.kernels.size() > 1) {
      Value isChosen = arith::CmpIOp::create(
          b, arith::CmpIPredicate::eq, choice.number,
          arith::ConstantIntOp::create(b, static_cast<int64_t>(number), 64));
      inside = scf::IfOp::create(b, isChosen).getThenBodyBuilder();
    }
    if (failed(
            KernelBinder(inside, unbound, kernel, choice.parts).emitLaunch()))
      return failure();
  }
  return success();
}

/// Replaces the launch by one for each variant, and adds their kernels to
/// `bound`.
static LogicalResult bindLaunch(gpu::LaunchFuncOp unbound,
                                SymbolTableCollection &symbols,
                                SetVector<gpu::GPUFuncOp> &bound) {
  ImplicitLocOpBuilder builder(unbound.getLoc(), unbound);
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
    Value guard = variant->emitGuard(
        builder, llvm::to_vector(unbound.getKernelOperands()));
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
  for (auto map : llvm::to_vector(kernel.getOps<warp::TensorMapOp>())) {
    map.replaceAllUsesWith(addTensorMapArgument(kernel, map.getLoc()));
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
    SmallVector<fusion::TryLaunchOp> attempts;
    host::walkHostCode<fusion::TryLaunchOp>(
        getOperation(),
        [&](fusion::TryLaunchOp attempt) { attempts.push_back(attempt); });
    for (fusion::TryLaunchOp attempt : attempts)
      if (failed(bindFusedLaunch(attempt, symbols, bound)))
        return signalPassFailure();
    for (gpu::LaunchFuncOp launch : launches)
      if (failed(bindLaunch(launch, symbols, bound)))
        return signalPassFailure();
    for (gpu::GPUFuncOp kernel : bound)
      stripHostWork(kernel);
  }
};

} // namespace
} // namespace kiln
