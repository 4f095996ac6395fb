// Replaces each planned kernel by a function of one thread's code.

#include "FusedLowering.h"
#include "LateWaits.h"
#include "TensorMemory.h"
#include "kiln/Conversion/DevicePasses.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace kiln {

#define GEN_PASS_DEF_CONVERTWARPTONVVM
#define GEN_PASS_DEF_CONVERTSCALARSTOLLVM
#define GEN_PASS_REGISTRATION
#include "kiln/Conversion/DevicePasses.h.inc"

namespace {

/// The widest swizzle repeats after this many bytes.
constexpr uint64_t kSharedAlignment = 1024;

LLVM::GlobalOp declareSharedMemory(gpu::GPUModuleOp module) {
  constexpr StringLiteral kName = "kiln_shared";
  if (auto known = module.lookupSymbol<LLVM::GlobalOp>(kName))
    return known;
  OpBuilder b = OpBuilder::atBlockBegin(module.getBody());
  return LLVM::GlobalOp::create(
      b, module.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, kName, Attribute(),
      kSharedAlignment, static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
}

/// Whether an elementwise kernel has several loads, whose results all fit in
/// registers. To save a few of those, ptxas would wait for each in turn.
bool loadsTogether(gpu::GPUFuncOp kernel) {
  constexpr int64_t kLeastLoads = 3, kMostElements = 80;
  int64_t loads = 0, elements = 0;
  for (auto load : warp::collect<tile::LoadOp>(kernel)) {
    // The addresses of a gather take as many registers again.
    if (llvm::any_of(load.getSubscripts(), tile::isTile))
      return false;
    loads += tile::isTile(load) ? 1 : 0;
    elements += tile::isTile(load) ? warp::layoutOf(load).countRegisters() : 0;
  }
  return loads >= kLeastLoads && elements <= kMostElements &&
         llvm::none_of(warp::collect<Operation *>(kernel),
                       llvm::IsaPred<tile::ReduceOp, tile::ScanOp, tile::SortOp,
                                     warp::RingOp>);
}

LLVM::LLVMFuncOp declareFunction(gpu::GPUFuncOp kernel) {
  OpBuilder b(kernel);
  auto type = LLVM::LLVMFunctionType::get(
      LLVM::LLVMVoidType::get(b.getContext()),
      llvm::map_to_vector(kernel.getArgumentTypes(), device::registerType));
  auto function =
      LLVM::LLVMFuncOp::create(b, kernel.getLoc(), kernel.getName(), type);
  function.addEntryBlock(b);
  if (ArrayAttr attributes = kernel.getArgAttrsAttr())
    function.setArgAttrsAttr(attributes);
  // TMA reads a tensor map where it is, so LLVM must not copy it.
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    if (function.getArgAttr(i, LLVM::LLVMDialect::getByValAttrName()))
      function.setArgAttr(i, NVVM::NVVMDialect::getGridConstantAttrName(),
                          b.getUnitAttr());
  // With a variant's bounds, LLVM does more index arithmetic in 32 bits.
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    if (auto within =
            function.getArgAttrOfType<DenseI64ArrayAttr>(i, warp::kWithinAttr))
      function.setArgAttr(i, LLVM::LLVMDialect::getRangeAttrName(),
                          LLVM::ConstantRangeAttr::get(
                              b.getContext(), 64, within[0], within[1] + 1));
  for (NamedAttribute attribute : kernel->getDiscardableAttrs())
    if (attribute.getName().getValue().contains('.'))
      function->setAttr(attribute.getName(), attribute.getValue());

  auto launch = kernel->getAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr);
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    b.getUnitAttr());
  function->setAttr(
      NVVM::NVVMDialect::getMaxntidAttrName(),
      b.getDenseI32ArrayAttr({static_cast<int32_t>(launch.getThreads())}));
  // Without this bound ptxas aims at occupancy, and ignores `setmaxnreg`.
  if (!warp::collect<warp::DotOp>(kernel).empty() || loadsTogether(kernel) ||
      device::phasesMultiply(kernel))
    function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                      b.getI32IntegerAttr(
                          static_cast<int32_t>(warp::getBlocksPerSm(kernel))));
  return function;
}

LogicalResult lowerKernel(gpu::GPUFuncOp kernel,
                          const target::Architecture &target) {
  LLVM::LLVMFuncOp function = declareFunction(kernel);
  device::KernelLowering lowering(
      kernel, target, function,
      declareSharedMemory(kernel->getParentOfType<gpu::GPUModuleOp>()));
  std::optional<device::TensorMemory> tensorMemory;
  if (!warp::collectTensorDots(kernel).empty()) {
    auto plan = warp::TensorMemoryPlan::of(kernel);
    if (failed(plan))
      return failure();
    lowering.tensorMemory = &tensorMemory.emplace(lowering, std::move(*plan));
  }
  std::optional<device::FusedLowering> fused;
  if (kernel->hasAttr(fusion::kKernelAttr))
    fused.emplace(lowering);
  device::openInboxes(lowering);
  // With roles, the block first sets up its barriers.
  if (kernel.getOps<warp::RolesOp>().empty())
    device::followEarlierKernel(lowering);
  lowering.lowerBlock(kernel.front());
  device::fillTimeBeforeWaits(function);
  kernel.erase();
  return failure(lowering.hasFailed());
}

struct ConvertWarpToNVVM : impl::ConvertWarpToNVVMBase<ConvertWarpToNVVM> {
  void runOnOperation() override {
    if (failed(warp::forEachKernel(
            getOperation(), {.earliest = warp::Phase::Finished}, lowerKernel)))
      signalPassFailure();
    device::dissolvePhases(getOperation());
  }
};

struct ConvertScalarsToLLVM
    : impl::ConvertScalarsToLLVMBase<ConvertScalarsToLLVM> {
  void runOnOperation() override {
    LLVMTypeConverter types(&getContext());
    RewritePatternSet patterns(&getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    populateNVVMToLLVMConversionPatterns(patterns);
    populateMathToLLVMConversionPatterns(types, patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    LLVMConversionTarget legal(getContext());
    legal.addLegalOp<gpu::GPUModuleOp>();
    legal.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation *op) {
      auto spelled = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
      return !spelled || spelled.hasIntrinsic();
    });
    if (failed(applyFullConversion(getOperation(), legal, std::move(patterns),
                                   {.allowPatternRollback = false})))
      signalPassFailure();
  }
};

} // namespace

void buildWarpToNVVMPipeline(OpPassManager &pm) {
  pm.addPass(createConvertWarpToNVVM());
  pm.addPass(createConvertScalarsToLLVM());
}

void registerDeviceLowering() {
  registerDevicePasses();
  PassPipelineRegistration<>(
      "warp-to-nvvm", "Lowers planned kernels to the LLVM and NVVM dialects",
      [](OpPassManager &pm) {
        buildWarpToNVVMPipeline(pm.nest<gpu::GPUModuleOp>());
      });
}

} // namespace kiln
