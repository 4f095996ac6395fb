// Allocates shared memory and states the shape of the launch.

#include "Phases.h"
#include "Workload.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"
#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_FINISHPLAN
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

LogicalResult verifyLayouts(gpu::GPUFuncOp kernel) {
  WalkResult result = kernel.walk([](Operation *op) -> WalkResult {
    if (isa<tile::ParallelOp, tile::DotOp>(op))
      return op->emitOpError("is left over after planning");
    for (Value value : op->getResults())
      if (tile::isTile(value) &&
          !isa_and_present<LayoutAttr>(
              cast<RankedTensorType>(value.getType()).getEncoding()))
        return op->emitOpError("has no layout after planning");
    return success();
  });
  return failure(result.wasInterrupted());
}

namespace {

LogicalResult finishPlan(gpu::GPUFuncOp kernel,
                         const target::Architecture &target) {
  if (failed(verifyLayouts(kernel)))
    return failure();
  // A pipeline that lists only the retired passes has done neither.
  if (!kernel->removeAttr(kExpandedAttr)) {
    if (!kernel->hasAttr(kRoleWarpsAttr))
      schedule(kernel, target);
    expand(kernel);
    kernel->removeAttr(kExpandedAttr);
  }
  markEarlyLoads(kernel);
  int64_t shared = allocateShared(kernel);
  if (shared > target.limits.sharedOptIn)
    return kernel.emitError("the plan takes ")
           << shared << " bytes of shared memory, and " << target.name
           << " has " << target.limits.sharedOptIn;
  if (failed(reserveTensorMemory(kernel, target.limits, shared)))
    return failure();
  auto roles = kernel.getOps<RolesOp>();
  int64_t warps =
      roles.empty() ? getComputeWarps(kernel) : (*roles.begin()).countWarps();
  // A producer loads a block's next tile during this one's epilogue.
  bool isDynamic = kernel->removeAttr(kDynamicAttr) != nullptr;
  bool persistent = kernel->removeAttr(kPersistentAttr) ||
                    (!roles.empty() && !isDynamic) ||
                    kernel.getOps<GridOp>().empty();
  // One that splits its loops ends before the consumers combine their parts.
  persistent &= collect<PartsOp>(kernel).empty();
  int64_t cluster = kernel->getAttrOfType<IntegerAttr>(kClusterAttr).getInt();
  kernel->removeAttr(kClusterAttr);
  kernel->setAttr(
      kLaunchAttr,
      LaunchAttr::get(kernel.getContext(), warps * layout::kWarpSize, shared,
                      cluster, persistent,
                      target.has(target::Capability::DependentLaunch)));
  kernel->getParentOp()->setAttr(kVersionMark,
                                 UnitAttr::get(kernel.getContext()));
  return verifyPlan(kernel);
}

struct FinishPlan : impl::FinishPlanBase<FinishPlan> {
  void runOnOperation() override {
    if (failed(forEachKernel(
            getOperation(), {Phase::Distributed, Phase::Expanded}, finishPlan)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
