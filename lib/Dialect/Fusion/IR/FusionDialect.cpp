// The fusion dialect's ops, and the questions that its users ask of them.

#include "kiln/Dialect/Fusion/IR/Fusion.h"

#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

using namespace mlir;

#include "kiln/Dialect/Fusion/IR/FusionDialect.cpp.inc"
#define GET_OP_CLASSES
#include "kiln/Dialect/Fusion/IR/FusionOps.cpp.inc"

namespace kiln::fusion {

void FusionDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "kiln/Dialect/Fusion/IR/FusionOps.cpp.inc"
      >();
}

gpu::GPUModuleOp PhaseOp::getModule() {
  return SymbolTable::lookupNearestSymbolFrom<gpu::GPUModuleOp>(*this,
                                                                getCodeAttr());
}

SmallVector<gpu::GPUFuncOp> PhaseOp::getKernels() {
  return llvm::to_vector(getModule().getOps<gpu::GPUFuncOp>());
}

LogicalResult PhaseOp::verify() {
  auto kernel = (*this)->getParentOfType<FunctionOpInterface>();
  if (!kernel || !kernel->hasAttr(kKernelAttr))
    return emitOpError("must stand in a fused kernel");
  if (!asInvariant(getChoice()))
    return emitOpError("needs an argument of its kernel as its choice");
  for (uint64_t distance : {getWait(), getReuse()})
    if (distance < 1 || distance > KILN_COUNTERS)
      return emitOpError("needs distances from 1 to ") << +KILN_COUNTERS;
  if (!getModule() || getKernels().empty())
    return emitOpError("must name a gpu.module with a kernel");
  for (gpu::GPUFuncOp code : getKernels())
    if (!llvm::equal(code.getArgumentTypes(),
                     getInputs().take_front(code.getNumArguments()).getTypes()))
      return emitOpError("must give what each of its kernels takes");
  return success();
}

SmallVector<PhaseOp> phasesOf(Operation *kernel) {
  SmallVector<warp::RolesOp> roles = warp::collect<warp::RolesOp>(kernel);
  SmallVector<PhaseOp> phases;
  (roles.empty() ? kernel : roles.front())
      ->getRegion(0)
      .walk([&](PhaseOp phase) { phases.push_back(phase); });
  return phases;
}

BlockArgument asInvariant(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && argument.getOwner()->getParentOp()->hasAttr(kKernelAttr)
             ? argument
             : BlockArgument();
}

size_t countTensorMaps(PhaseOp phase) {
  size_t most = 0;
  for (gpu::GPUFuncOp kernel : phase.getKernels())
    most = std::max(most, llvm::range_size(kernel.getOps<warp::TensorMapOp>()));
  return most;
}

void recordRefusal(gpu::GPUFuncOp single, const Twine &reason) {
  warp::Decision decision(single, kDecisionKind);
  decision.reject("fused", reason);
  decision.choose("the loops of its block are launched singly");
}

} // namespace kiln::fusion
