// How the passes of the plan walk a kernel, and what all of them read from it.

#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include "kiln/Dialect/Warp/Analysis/Accesses.h"

using namespace mlir;

namespace kiln::warp {

/// The pass that brings a kernel to each phase.
static constexpr StringLiteral kPassOfPhase[] = {
    "outline-kernels",     "warp-choose-products", "warp-stage-loads",
    "warp-assign-layouts", "warp-size-rings",      "warp-distribute",
    "warp-schedule",       "warp-expand",          "warp-finish-plan"};

namespace {

/// What a kernel shows of its phase. A pass that finds nothing to do leaves no
/// trace, so a kernel without tiles, for example, may or may not be laid out.
struct Progress {
  explicit Progress(gpu::GPUFuncOp kernel);

  void note(Phase phase, bool isShown) {
    reached = isShown ? std::max(reached, phase) : reached;
  }

  /// The last phase that has left a trace.
  Phase reached = Phase::Outlined;
  /// The phases whose work is missing, in their order.
  SmallVector<Phase> missing;
};

} // namespace

Progress::Progress(gpu::GPUFuncOp kernel) {
  bool hasAllLayouts = true;
  kernel.walk([&](Operation *op) {
    note(Phase::LoadsStaged, isa<RingOp, ShareOp>(op));
    note(Phase::RingsSized,
         isa<RingOp, ShareOp, StoreOp>(op) && op->hasAttr("offset"));
    for (Type type : op->getResultTypes()) {
      auto tile = dyn_cast<RankedTensorType>(type);
      bool hasLayout = tile && isa_and_present<LayoutAttr>(tile.getEncoding());
      note(Phase::LaidOut, hasLayout);
      hasAllLayouts &= hasLayout || !tile;
    }
  });
  bool hasWarps = kernel->hasAttrOfType<IntegerAttr>(kComputeWarpsAttr);
  bool hasCluster = kernel->hasAttrOfType<IntegerAttr>(kClusterAttr);
  note(Phase::InstructionsChosen, hasWarps);
  note(Phase::Distributed, hasCluster);
  note(Phase::Scheduled,
       kernel->hasAttrOfType<DenseI64ArrayAttr>(kRoleWarpsAttr));
  note(Phase::Expanded, kernel->hasAttr(kExpandedAttr));
  note(Phase::Finished, kernel->hasAttrOfType<LaunchAttr>(kLaunchAttr));

  if (!hasWarps)
    missing.push_back(Phase::InstructionsChosen);
  if (!hasAllLayouts)
    missing.push_back(Phase::LaidOut);
  if (!hasCluster && reached != Phase::Finished)
    missing.push_back(Phase::Distributed);
  for (Phase phase : {Phase::Scheduled, Phase::Expanded, Phase::Finished})
    if (reached < phase)
      missing.push_back(phase);
}

static LogicalResult verifyPhase(gpu::GPUFuncOp kernel, PhaseRange phases) {
  Progress progress(kernel);
  if (progress.reached > phases.latest)
    return kernel.emitError("this pass comes too late: the kernel has been "
                            "through '")
           << kPassOfPhase[llvm::to_underlying(progress.reached)]
           << "' already";
  if (!progress.missing.empty() && progress.missing.front() <= phases.earliest)
    return kernel.emitError("this pass comes too early: the kernel has not "
                            "been through '")
           << kPassOfPhase[llvm::to_underlying(progress.missing.front())]
           << "'; run the earlier passes of 'warp-plan' first";
  return success();
}

target::Architecture targetOf(Operation *op) {
  if (!isa<gpu::GPUModuleOp>(op))
    op = op->getParentOfType<gpu::GPUModuleOp>();
  return op->getAttrOfType<TargetAttr>(kTargetAttr).getArchitecture();
}

LogicalResult forEachKernel(
    gpu::GPUModuleOp module, PhaseRange phases,
    function_ref<LogicalResult(gpu::GPUFuncOp, const target::Architecture &)>
        action) {
  auto attribute = module->getAttrOfType<TargetAttr>(kTargetAttr);
  if (!attribute)
    return module.emitError("this module names no target in '")
           << kTargetAttr << "'; outlining gives it one";
  target::Architecture target = attribute.getArchitecture();
  for (auto kernel : llvm::to_vector(module.getOps<gpu::GPUFuncOp>())) {
    if (failed(verifyPhase(kernel, phases)))
      return failure();
    for (auto access : collect<tile::AccessOpInterface>(kernel))
      if (!viewOf(access))
        return access->emitError(
            "a kernel's tensors must be made by tile.view");
    if (failed(action(kernel, target)))
      return failure();
  }
  return success();
}

int64_t getComputeWarps(gpu::GPUFuncOp kernel) {
  return kernel->getAttrOfType<IntegerAttr>(kComputeWarpsAttr).getInt();
}

int64_t getComputeThreads(gpu::GPUFuncOp kernel) {
  return getComputeWarps(kernel) * layout::kWarpSize;
}

const layout::Layout &layoutOf(Value tile) {
  return cast<LayoutAttr>(cast<RankedTensorType>(tile.getType()).getEncoding())
      .getValue();
}

} // namespace kiln::warp
