// Moves registers between the consumers and the producer of a finished kernel.

#include "Steps.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

using namespace llvm;

namespace kiln::package {

/// Calls `visit` with the operand of each `setmaxnreg`, and with whether it is
/// the consumers'.
static void forEachRequest(Function &kernel,
                           function_ref<void(Use &, bool)> visit) {
  for (Instruction &instruction : instructions(kernel)) {
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    Intrinsic::ID id = call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
    bool grows = id == Intrinsic::nvvm_setmaxnreg_inc_sync_aligned_u32;
    if (grows || id == Intrinsic::nvvm_setmaxnreg_dec_sync_aligned_u32)
      visit(call->getArgOperandUse(0), grows);
  }
}

std::optional<RoleRegisters> readRoleRegisters(Function &kernel) {
  RoleRegisters shares;
  forEachRequest(kernel, [&](Use &count, bool isConsumer) {
    (isConsumer ? shares.consumer : shares.producer) =
        cast<ConstantInt>(count)->getSExtValue();
  });
  if (shares.consumer == 0 || shares.producer == 0)
    return std::nullopt;
  return shares;
}

void setRoleRegisters(Function &kernel, RoleRegisters shares) {
  forEachRequest(kernel, [&](Use &count, bool isConsumer) {
    count = ConstantInt::get(count->getType(),
                             isConsumer ? shares.consumer : shares.producer);
  });
}

} // namespace kiln::package
