// The passes of each stage.

#include "kiln/Pipelines/Pipelines.h"

#include "kiln/Conversion/DevicePasses.h"
#include "kiln/Conversion/HostPasses.h"
#include "kiln/Dialect/Fusion/Transforms/Passes.h"
#include "kiln/Dialect/Host/IR/Exports.h"
#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/Transforms/Passes.h"
#include "kiln/Dialect/Warp/IR/Warp.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"
#include "kiln/Pipelines/Dumps.h"
#include "kiln/Support/Progress.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace kiln {
namespace {

/// Runs a pipeline on the GPU modules that still need it. Each is a task of its
/// own, so the targets compile in parallel.
class OnModulesPass
    : public PassWrapper<OnModulesPass, OperationPass<gpu::GPUModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OnModulesPass)
  using Filter = bool (*)(gpu::GPUModuleOp);

  OnModulesPass(Filter filter, function_ref<void(OpPassManager &)> build)
      : filter(filter), pipeline(gpu::GPUModuleOp::getOperationName()) {
    build(pipeline);
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    pipeline.getDependentDialects(registry);
  }
  void runOnOperation() override {
    if (filter(getOperation()) && failed(runPipeline(pipeline, getOperation())))
      signalPassFailure();
  }

private:
  Filter filter;
  OpPassManager pipeline;
};

struct OutlineOptions : PassPipelineOptions<OutlineOptions> {
  ListOption<std::string> targets{*this, "targets",
                                  llvm::cl::desc("Architectures or devices")};
  ListOption<std::string> targetDirs{
      *this, "target-dirs", llvm::cl::desc("Further folders of documents")};
};

} // namespace

static void addOnModules(OpPassManager &pm, OnModulesPass::Filter filter,
                         function_ref<void(OpPassManager &)> build) {
  pm.addNestedPass<gpu::GPUModuleOp>(
      std::make_unique<OnModulesPass>(filter, build));
}

static bool needsPlan(gpu::GPUModuleOp module) {
  return host::isImage(module) &&
         llvm::any_of(module.getOps<gpu::GPUFuncOp>(), [](Operation *kernel) {
           return !kernel->hasAttr(warp::kLaunchAttr);
         });
}

static bool needsNVVM(gpu::GPUModuleOp module) {
  return host::isImage(module) && !module.getOps<gpu::GPUFuncOp>().empty();
}

static bool isHandWritten(gpu::GPUModuleOp module) {
  return !host::isImage(module);
}

static void buildHandWrittenPipeline(OpPassManager &pm) {
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createConvertGpuOpsToNVVMOps());
  pm.addPass(createReconcileUnrealizedCastsPass());
}

static void verifyStage(OpPassManager &pm, Stage stage) {
  pm.addPass(createVerifyStage({kStageNames[static_cast<int>(stage)].str()}));
}

void buildTileStage(OpPassManager &pm) { tile::buildSimplifyPipeline(pm); }

void buildOutlinedStage(OpPassManager &pm,
                        std::unique_ptr<Pass> outlineKernels) {
  pm.addPass(createGpuKernelOutliningPass());
  pm.addPass(std::move(outlineKernels));
  verifyStage(pm, Stage::Outlined);
}

void buildWarpStage(OpPassManager &pm) {
  addOnModules(pm, needsPlan, warp::buildPlanPipeline);
  pm.addNestedPass<gpu::GPUModuleOp>(fusion::createPlanFusion());
  pm.addPass(createBindLaunches());
  verifyStage(pm, Stage::Warp);
}

void buildNVVMStage(OpPassManager &pm) {
  addOnModules(pm, needsNVVM, buildWarpToNVVMPipeline);
  addOnModules(pm, isHandWritten, buildHandWrittenPipeline);
  verifyStage(pm, Stage::NVVM);
}

void buildLLVMStage(OpPassManager &pm) {
  pm.addPass(withVersionMark(createConvertGpuHostToLLVM()));
  verifyStage(pm, Stage::LLVM);
}

std::optional<Stage> stageNamed(StringRef name) {
  const auto *found = llvm::find(kStageNames, name);
  if (found == std::end(kStageNames))
    return std::nullopt;
  return static_cast<Stage>(found - std::begin(kStageNames));
}

Stage stageOf(ModuleOp program) {
  if (host::imagesOf(program).empty())
    return Stage::Tile;
  bool isUnbound = false;
  host::walkHostCode<gpu::LaunchFuncOp>(program, [&](gpu::LaunchFuncOp launch) {
    isUnbound |= launch->hasAttr(host::kUnboundAttr);
  });
  if (isUnbound)
    return Stage::Outlined;
  for (auto module : program.getOps<gpu::GPUModuleOp>())
    if (!module.getOps<gpu::GPUFuncOp>().empty())
      return host::isImage(module) ? Stage::Warp : Stage::Outlined;
  if (program->hasAttr(host::kExportsAttr))
    return Stage::LLVM;
  // A program without kernels is the same in both stages.
  return llvm::all_of(
             program.getOps<gpu::GPUModuleOp>(),
             [](gpu::GPUModuleOp module) { return module.getBody()->empty(); })
             ? Stage::Warp
             : Stage::NVVM;
}

LogicalResult lowerTo(Stage last, ModuleOp program,
                      ArrayRef<const target::Architecture *> targets) {
  Stage first = stageOf(program);
  if (last < first)
    return emitError(UnknownLoc::get(program.getContext()))
           << "the input is already past the stage '"
           << kStageNames[static_cast<int>(last)] << "'";
  auto isDue = [&](Stage stage) { return first < stage && stage <= last; };
  PassManager pm(program.getContext());
  if (first == Stage::Tile && !tile::entriesOf(program).empty())
    buildTileStage(pm);
  if (isDue(Stage::Outlined))
    buildOutlinedStage(pm, createOutlineKernelsFor(targets));
  if (isDue(Stage::Warp))
    buildWarpStage(pm);
  if (isDue(Stage::NVVM))
    buildNVVMStage(pm);
  if (isDue(Stage::LLVM))
    buildLLVMStage(pm);
  // The input may only look like its stage.
  if (first == last && first != Stage::Tile)
    verifyStage(pm, last);
  ProgressStep step("compiling to the stage '" +
                    kStageNames[static_cast<int>(last)].str() + "'");
  return pm.run(program);
}

void registerPipelines() {
  tile::registerPasses();
  warp::registerPasses();
  registerPass([] { return fusion::createPlanFusion(); });
  registerDeviceLowering();
  registerPass([] { return createOutlineKernels(); });
  registerPass([] { return createBindLaunches(); });
  registerPass([] { return withVersionMark(createConvertGpuHostToLLVM()); });
  registerPass([] { return createVerifyStage(); });
  PassPipelineRegistration<>("kiln-to-tile", "Simplifies a tile program",
                             buildTileStage);
  PassPipelineRegistration<OutlineOptions>(
      "kiln-to-outlined", "Splits host code from each target's kernels",
      [](OpPassManager &pm, const OutlineOptions &options) {
        buildOutlinedStage(
            pm, createOutlineKernels({llvm::to_vector(options.targets),
                                      llvm::to_vector(options.targetDirs)}));
      });
  PassPipelineRegistration<>("kiln-to-warp",
                             "Plans the kernels and binds their launches",
                             buildWarpStage);
  PassPipelineRegistration<>("kiln-to-nvvm", "Lowers the kernels to NVVM",
                             buildNVVMStage);
  PassPipelineRegistration<>("kiln-to-llvm", "Lowers the host code to LLVM",
                             buildLLVMStage);
}

} // namespace kiln
