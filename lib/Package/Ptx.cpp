// Translates the GPU modules of one target to PTX, with line directives.

#include "Steps.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Package/Tools.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir;

namespace kiln::package {

/// Gives the function a scope, without which LLVM drops its locations. Asking
/// only for directives keeps ptxas from building debug code.
static void addLineTable(LLVM::LLVMFuncOp function, DistinctAttr unitId,
                         LLVM::DICompileUnitAttr &unit,
                         const SourceNames &names) {
  auto start = function.getLoc()->findInstanceOf<FileLineColLoc>();
  if (!start || function.isExternal())
    return;
  MLIRContext *context = function.getContext();
  auto fileOf = [&](FileLineColLoc line) {
    return LLVM::DIFileAttr::get(context, names.nameOf(line.getFilename()), "");
  };
  if (!unit)
    unit = LLVM::DICompileUnitAttr::get(
        unitId, llvm::dwarf::DW_LANG_C, fileOf(start),
        StringAttr::get(context, "Kiln"), /*isOptimized=*/true,
        LLVM::DIEmissionKind::DebugDirectivesOnly);
  auto scope = LLVM::DISubprogramAttr::get(
      context, DistinctAttr::create(UnitAttr::get(context)), unit,
      fileOf(start), function.getNameAttr(), StringAttr(), fileOf(start),
      start.getLine(), start.getLine(),
      LLVM::DISubprogramFlags::Definition | LLVM::DISubprogramFlags::Optimized,
      LLVM::DISubroutineTypeAttr::get(context, {}), {}, {});
  function.getBody().walk([&](Operation *op) {
    // Within an inlined helper this finds the helper's own line.
    auto line = op->getLoc()->findInstanceOf<FileLineColLoc>();
    if (!line)
      op->setLoc(FileLineColLoc::get(start.getFilename(), 0, 0));
    else if (line.getFilename() == start.getFilename())
      op->setLoc(line);
    else
      op->setLoc(FusedLoc::get(
          context, {line},
          LLVM::DILexicalBlockFileAttr::get(context, scope, fileOf(line), 0)));
  });
  function->setLoc(FusedLoc::get(context, {start}, scope));
}

/// The translation warns of argument attributes that it does not know.
static void dropPlanAttributes(LLVM::LLVMFuncOp function) {
  for (unsigned index = 0; index < function.getNumArguments(); ++index)
    for (NamedAttribute attribute :
         llvm::to_vector(function_interface_impl::getArgAttrs(function, index)))
      if (!attribute.getName().strref().starts_with("llvm.") &&
          !attribute.getName().strref().starts_with("nvvm."))
        function.removeArgAttr(index, attribute.getName());
}

/// Upstream defines dynamic shared memory as an empty array, which ptxas would
/// lay over the static arrays. Only a declaration stands for the launch's
/// bytes.
static void declareDynamicShared(llvm::Module &module) {
  for (llvm::GlobalVariable &global : module.globals()) {
    if (global.getAddressSpace() != llvm::NVPTXAS::ADDRESS_SPACE_SHARED ||
        !global.getValueType()->isEmptyTy())
      continue;
    global.setInitializer(nullptr);
    global.setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
}

static std::unique_ptr<llvm::Module> translate(gpu::GPUModuleOp original,
                                               BackEnd &backEnd,
                                               const SourceNames &names) {
  OwningOpRef<gpu::GPUModuleOp> module = original.clone();
  LLVM::DICompileUnitAttr unit;
  auto unitId = DistinctAttr::create(UnitAttr::get(original.getContext()));
  SmallVector<std::pair<std::string, std::string>> kernelNames;
  for (auto function : module->getOps<LLVM::LLVMFuncOp>()) {
    dropPlanAttributes(function);
    addLineTable(function, unitId, unit, names);
    if (function->hasAttr(gpu::GPUDialect::getKernelFuncAttrName()))
      kernelNames.emplace_back(function.getName(),
                               host::binaryNameOf(function));
  }
  std::unique_ptr<llvm::Module> result =
      backEnd.translate(*module, original.getName());
  if (!result)
    return nullptr;
  declareDynamicShared(*result);
  // Modules may use one name for different things.
  for (llvm::GlobalValue &value : result->global_values())
    if (!value.isDeclaration() && !value.hasAppendingLinkage())
      value.setLinkage(llvm::GlobalValue::InternalLinkage);
  SmallVector<llvm::Function *> kernels;
  for (const auto &[name, binaryName] : kernelNames) {
    kernels.push_back(result->getFunction(name));
    kernels.back()->setName("");
  }
  for (auto [kernel, binaryName] :
       llvm::zip(kernels, llvm::make_second_range(kernelNames))) {
    if (llvm::GlobalValue *other = result->getNamedValue(binaryName))
      other->setName(binaryName + "_");
    kernel->setName(binaryName);
    kernel->setLinkage(llvm::GlobalValue::ExternalLinkage);
    kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  }
  return result;
}

static std::optional<Failure> linkLibdevice(BackEnd &backEnd,
                                            llvm::Module &module) {
  if (llvm::none_of(module, [](const llvm::Function &function) {
        return function.isDeclaration() &&
               function.getName().starts_with("__nv_");
      }))
    return std::nullopt;
  Result<std::string> path = findTool(Tool::Libdevice);
  if (!path)
    return path.failure();
  auto file = llvm::MemoryBuffer::getFile(*path);
  if (!file)
    return Failure{"cannot read " + *path + ": " + file.getError().message()};
  backEnd.linkBitcode(module, (*file)->getBuffer(), /*all=*/false);
  for (llvm::Function &function : module)
    if (!function.isDeclaration() &&
        function.getCallingConv() != llvm::CallingConv::PTX_Kernel)
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  return std::nullopt;
}

static std::optional<Failure> selectGpu(BackEnd &backEnd,
                                        const target::Architecture &gpu) {
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string version = "ptx" + std::to_string(gpu.ptxVersion);
  // LLVM would only warn of a name that it does not know, and carry on.
  std::string reason;
  if (const auto *target = llvm::TargetRegistry::lookupTarget(triple, reason)) {
    std::unique_ptr<llvm::MCSubtargetInfo> known(
        target->createMCSubtargetInfo(triple, "", ""));
    if (!known->isCPUStringValid(gpu.ptxTarget) ||
        llvm::none_of(
            known->getAllProcessorFeatures(),
            [&](const auto &feature) { return feature.Key == version; }))
      return Failure{
          "LLVM " LLVM_VERSION_STRING " does not know the PTX target " +
          gpu.ptxTarget + " or the PTX version that the document of " +
          gpu.name + " asks for"};
  }
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Fast;
  return backEnd.selectMachine(triple, gpu.ptxTarget, "+" + version, options,
                               llvm::CodeGenOptLevel::Aggressive);
}

DeviceCode::DeviceCode(const target::Architecture &architecture)
    : architecture(architecture),
      backEnd("the kernels for " + architecture.name) {}

LogicalResult DeviceCode::compile(ArrayRef<gpu::GPUModuleOp> modules,
                                  const SourceNames &names) {
  MLIRContext *context = modules.front()->getContext();
  if (std::optional<Failure> trouble = selectGpu(backEnd, architecture))
    return report(context, *trouble);
  for (gpu::GPUModuleOp module : modules) {
    std::unique_ptr<llvm::Module> part = translate(module, backEnd, names);
    if (!part)
      return failure();
    if (whole)
      backEnd.link(*whole, std::move(part), /*all=*/true);
    else
      whole = std::move(part);
  }
  if (std::optional<Failure> trouble = linkLibdevice(backEnd, *whole))
    return report(context, *trouble);
  backEnd.optimize(*whole, llvm::OptimizationLevel::O3);
  llvm::for_each(*whole, narrowIndices);
  llvm::for_each(*whole, expandDivisions);
  return success();
}

Result<std::string> DeviceCode::emit(const Remedies &remedies) {
  std::unique_ptr<llvm::Module> module = llvm::CloneModule(*whole);
  for (llvm::Function &kernel : *module) {
    if (auto found = remedies.find(kernel.getName()); found != remedies.end()) {
      rematerialize(kernel, found->second.extent);
      if (std::optional<RoleRegisters> shares = found->second.registers)
        setRoleRegisters(kernel, *shares);
      if (found->second.givesUpOccupancy)
        kernel.addFnAttr(NVVM::NVVMDialect::getMinctasmAttrName(), "1");
    } else if (kernel.getCallingConv() == llvm::CallingConv::PTX_Kernel) {
      kernel.deleteBody();
    }
  }
  llvm::for_each(*module, protectInvariantOperands);
  Result<std::string> ptx =
      backEnd.emit(*module, llvm::CodeGenFileType::AssemblyFile);
  if (!ptx)
    return ptx;
  return escapeQuotesInFileNames(*ptx);
}

} // namespace kiln::package
