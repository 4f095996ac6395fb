// Lowers all that stands outside GPU modules to the LLVM dialect.
//
// Upstream's gpu-to-llvm cannot serve: it drops a launch's explicit stream, its
// launches give no status, and its modules load in a global constructor.

#include "Lowering.h"

#include "kiln/Conversion/HostPasses.h"
#include "kiln/Runtime/Abi.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace kiln::host;

namespace kiln {

#define GEN_PASS_DEF_CONVERTGPUHOSTTOLLVM
#include "kiln/Conversion/HostPasses.h.inc"

static LogicalResult checkOp(Operation *op) {
  if (isa<tile::ParallelOp>(op))
    return op->emitOpError("must be outlined first, by --outline-kernels");
  if (isa<gpu::LaunchOp>(op))
    return op->emitOpError("must be outlined first, by --gpu-kernel-outlining");
  if (op->hasAttr(kUnboundAttr))
    return op->emitOpError("has no shape yet; run --bind-launches first");
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op)) {
    Value stream = launch.getAsyncObject();
    if (stream &&
        stream.getType() != LLVM::LLVMPointerType::get(op->getContext()))
      return op->emitOpError("needs its stream as an !llvm.ptr");
    if (!SymbolTable::lookupNearestSymbolFrom(op, launch.getKernel()) &&
        !SymbolTable::lookupNearestSymbolFrom<gpu::BinaryOp>(
            op, launch.getKernelModuleName()))
      return op->emitOpError("names a kernel that does not exist");
    if (failed(checkKernelArguments(launch)))
      return failure();
  }
  if (isa<ModuleOp>(op))
    return op->emitOpError("cannot be nested in the program's module");
  if (isa<StreamOp>(op) &&
      !op->getParentOfType<FunctionOpInterface>()->hasAttr(tile::kEntryAttr))
    return op->emitOpError("must stand in an entry");
  if (auto name =
          op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
      name && name.strref().starts_with("kiln_") &&
      !op->hasAttr(tile::kEntryAttr))
    return op->emitOpError("has a name that starts with the reserved 'kiln_'");
  return checkMemoryOp(op);
}

static bool isExported(FunctionOpInterface function) {
  if (auto lowered = dyn_cast<LLVM::LLVMFuncOp>(*function);
      lowered && lowered.getLinkage() != LLVM::Linkage::External)
    return false;
  return !function.isExternal() &&
         (function.isPublic() || function->hasAttr(tile::kEntryAttr));
}

/// Each export becomes one or more C names, which must differ from all others.
static LogicalResult checkNames(ArrayRef<FunctionOpInterface> functions) {
  StringSet<> taken = {"init",
                       "prepare",
                       "finalize",
                       "watch_launches",
                       "KILN_prefer_tiling",
                       "KILN_time_phases",
                       "KILN_watch_scratch",
                       "context"};
  for (FunctionOpInterface function : functions) {
    StringRef name = function.getName();
    if (!llvm::all_of(name,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; }))
      return emitError(function.getLoc())
             << "'" << name << "' cannot be part of a C name; use only ASCII "
             << "letters, digits and underscores";
    for (StringRef suffix : {"", "_dl", "_workspace", "_packed", "_dl_packed",
                             "_workspace_packed"})
      if ((suffix.empty() || function->hasAttr(tile::kEntryAttr)) &&
          !taken.insert((name + suffix).str()).second)
        return emitError(function.getLoc())
               << "the library already exports a function that ends in '_"
               << name << suffix << "'; rename '" << name << "'";
  }
  return success();
}

/// A failed assert refuses the call, where upstream's would abort.
static void expandAssert(RuntimeSymbols &symbols, cf::AssertOp op) {
  OpBuilder builder(op);
  RuntimeBuilder runtime(symbols, builder, op.getLoc());
  Value holds = LLVM::ZExtOp::create(builder, op.getLoc(), runtime.wordType(),
                                     op.getArg());
  runtime.attempt("kiln_assert", {holds, runtime.string(op.getMsg())});
  op.erase();
}

static LogicalResult convertToLLVM(RuntimeSymbols &symbols,
                                   const KernelTable &kernels) {
  ModuleOp program = symbols.getProgram();
  MLIRContext *context = program.getContext();
  OpBuilder builder(context);
  RuntimeBuilder runtime(symbols, builder, program.getLoc());
  LLVMTypeConverter converter(context);
  addAddressSpaceConversion(converter);
  converter.addConversion(
      [&](gpu::AsyncTokenType) { return runtime.tokenType(); });
  // A tensor is a pointer to its record.
  converter.addConversion(
      [&](tile::TensorType) { return runtime.pointerType(); });

  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addLegalOp<ModuleOp, UnrealizedConversionCastOp, gpu::GPUModuleOp,
                    gpu::BinaryOp>();
  target.markOpRecursivelyLegal<gpu::GPUModuleOp>();

  RewritePatternSet structure(context);
  populateAffineToStdConversionPatterns(structure);
  populateSCFToControlFlowConversionPatterns(structure);
  ConversionTarget unstructured(*context);
  unstructured
      .addIllegalOp<scf::ExecuteRegionOp, scf::ForOp, scf::ForallOp, scf::IfOp,
                    scf::IndexSwitchOp, scf::ParallelOp, scf::WhileOp>();
  unstructured.addIllegalDialect("affine");
  unstructured.addLegalOp<gpu::GPUModuleOp>();
  unstructured.markOpRecursivelyLegal<gpu::GPUModuleOp>();
  unstructured.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  if (failed(
          applyPartialConversion(program, unstructured, std::move(structure))))
    return failure();

  // LLVM has no instruction for these, or loses digits in their place.
  walkHostCode<Operation *>(program, [&](Operation *op) {
    if (!isa<math::ErfOp, math::Log1pOp, math::ExpM1Op, math::SinhOp,
             math::AsinOp, math::AcosOp, math::AtanOp, math::Atan2Op>(op))
      return;
    builder.setInsertionPoint(op);
    Type type = op->getResult(0).getType();
    std::string name =
        op->getName().stripDialect().str() + (type.isF32() ? "f" : "");
    op->getResult(0).replaceAllUsesWith(
        runtime.call(name, type, op->getOperands()));
    op->erase();
  });

  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  memref::populateExpandStridedMetadataPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateLaunchPatterns(converter, {symbols, kernels}, patterns);
  populateMemoryPatterns(converter, {symbols, kernels}, patterns);
  populateStreamPatterns(converter, {symbols, kernels}, patterns);
  if (failed(applyFullConversion(program, target, std::move(patterns))))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts, remaining;
  walkHostCode<UnrealizedConversionCastOp>(
      program, [&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts, &remaining);
  if (!remaining.empty())
    return remaining.front().emitOpError("has no meaning in host code");
  return success();
}

/// Makes a failure unwind through every function up to the exported one.
static void propagateFailures(RuntimeSymbols &symbols) {
  ModuleOp program = symbols.getProgram();
  SymbolTable table(program);
  for (auto function : llvm::to_vector(program.getOps<LLVM::LLVMFuncOp>())) {
    if (function.isExternal() ||
        function.getName().starts_with(KILN_EXPORT_PREFIX))
      continue;
    SmallVector<LLVM::CallOp> calls;
    function.walk([&](LLVM::CallOp call) { calls.push_back(call); });
    for (LLVM::CallOp call : calls) {
      StringRef name = call.getCallee().value_or("");
      auto callee = table.lookup<LLVM::LLVMFuncOp>(name);
      // The runtime frees what a failure keeps the function from freeing.
      bool isTracked =
          callee && callee.isExternal() && (name == "malloc" || name == "free");
      if (isTracked)
        call.setCallee(symbols
                           .declare(name == "malloc" ? "kiln_allocate_host"
                                                     : "kiln_free_host",
                                    callee.getFunctionType())
                           .getName());
      if (callee && callee.isExternal() && name != "malloc")
        continue;
      OpBuilder builder(call->getNextNode());
      RuntimeBuilder(symbols, builder, call.getLoc()).attempt("kiln_failed");
    }
    returnOnFailure(function);
  }
}

static LogicalResult lowerProgram(ModuleOp program) {
  LogicalResult checked = success();
  walkHostCode<Operation *>(program, [&](Operation *op) {
    if (succeeded(checked))
      checked = checkOp(op);
  });
  auto functions =
      llvm::filter_to_vector(program.getOps<FunctionOpInterface>(), isExported);
  if (failed(checked) || failed(checkNames(functions)))
    return failure();

  RuntimeSymbols symbols(program);
  prepareTokens(symbols);
  std::vector<Export> exports;
  int64_t sideStreams = 0;
  for (FunctionOpInterface function : functions) {
    auto entry = dyn_cast<func::FuncOp>(*function);
    if (!entry || !entry->hasAttr(tile::kEntryAttr)) {
      if (std::optional<Export> description = exportFunction(symbols, function))
        exports.push_back(*description);
      continue;
    }
    FailureOr<Export> description = expandEntry(symbols, entry, sideStreams);
    if (failed(description))
      return failure();
    exports.push_back(*description);
  }
  walkHostCode<cf::AssertOp>(
      program, [&](cf::AssertOp op) { expandAssert(symbols, op); });
  KernelTable kernels(program);
  if (failed(expandScalarOps(program)) ||
      failed(convertToLLVM(symbols, kernels)))
    return failure();
  propagateFailures(symbols);
  kernels.emit(symbols, sideStreams);
  setExports(program, exports);
  return success();
}

namespace {

struct ConvertGpuHostToLLVMPass
    : impl::ConvertGpuHostToLLVMBase<ConvertGpuHostToLLVMPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    // Expanding a subview makes affine ops.
    memref::createExpandStridedMetadataPass()->getDependentDialects(registry);
  }
  void runOnOperation() override {
    if (!getOperation()->hasAttr(kExportsAttr) &&
        failed(lowerProgram(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln
