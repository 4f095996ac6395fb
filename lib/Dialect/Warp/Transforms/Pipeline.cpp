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
  pm.addPass(createSimplifyGathers());
  pm.addPass(createChooseTiles());
  pm.addPass(createSubdivide());
  pm.addPass(createSimplifyGathers());
  pm.addPass(createNormalizeLoops());
  pm.addPass(createReverseRereads());
  pm.addPass(createMakeVariants());
  pm.addPass(createSimplifyExtrema());
  pm.addPass(createJamLoops());
  pm.addPass(createChooseProducts());
  pm.addPass(createStageLoads());
  pm.addPass(createFormClusters());
  pm.addPass(createFitLastBoxes());
  pm.addPass(createOrderAccesses());
  pm.addPass(createAssignLayouts());
  pm.addPass(createShareOperands());
  pm.addPass(createDeferReductions());
  pm.addPass(createStageStores());
  pm.addPass(createPlanRelayouts());
  pm.addPass(createPreload());
  pm.addPass(createPrefetchRows());
  pm.addPass(createFormMmaRole());
  pm.addPass(createFormPairs());
  pm.addPass(createSizeRings());
  pm.addPass(createDistribute());
  pm.addPass(createGuardSelects());
  pm.addPass(createSchedule());
  pm.addPass(createExpand());
  pm.addPass(createPeelRaggedSteps());
  pm.addPass(createJoinProducts());
  pm.addPass(createCSEPass());
  pm.addPass(createFinishPlan());
}

void registerPasses() {
  registerWarpPasses();
  registerRetiredPasses();
  PassPipelineRegistration<>(
      "warp-plan", "Plans how a block runs each kernel of a gpu.module",
      [](OpPassManager &pm) {
        buildPlanPipeline(pm.nest(StringRef("gpu.module")));
      });
}

} // namespace kiln::warp
