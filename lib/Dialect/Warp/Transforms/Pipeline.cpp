// The order of the passes that plan a kernel.

#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_REGISTRATION
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

void buildPlanPipeline(OpPassManager &pm) {
  pm.addPass(createCSEPass());
  pm.addPass(createMakeVariants());
  pm.addPass(createChooseProducts());
  pm.addPass(createStageLoads());
  pm.addPass(createHoldOperands());
  pm.addPass(createFormClusters());
  pm.addPass(createOrderAccesses());
  pm.addPass(createAssignLayouts());
  pm.addPass(createStageStores());
  pm.addPass(createSizeRings());
  pm.addPass(createDistribute());
  pm.addPass(createPipelineLoops());
  pm.addPass(createSplitRoles());
  pm.addPass(createGuardSelects());
  pm.addPass(createPeelRaggedSteps());
  pm.addPass(createDeferFragments());
  pm.addPass(createRotateLoops());
  pm.addPass(createScheduleProducts());
  pm.addPass(createJoinProducts());
  pm.addPass(createDeferStores());
  pm.addPass(createCSEPass());
  pm.addPass(createFinishPlan());
}

void registerPasses() {
  registerWarpPasses();
  PassPipelineRegistration<>(
      "warp-plan", "Plans how a block runs each kernel of a gpu.module",
      [](OpPassManager &pm) {
        buildPlanPipeline(pm.nest(StringRef("gpu.module")));
      });
}

} // namespace kiln::warp
