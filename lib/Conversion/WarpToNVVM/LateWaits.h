// Keeps the work that should overlap a WGMMA ahead of the wait for it.
//
// ptxas takes a wait for quick, and moves it as far up its basic block as it
// happens to fit. A warp then stalls with its softmax still to do. So a wait
// that follows other work begins a basic block of its own.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_LATEWAITS_H
#define KILN_LIB_CONVERSION_WARPTONVVM_LATEWAITS_H

#include "KernelLowering.h"

namespace kiln::device {

/// Ends the basic block before `wait`, if work stands between it and its
/// matmul.
void pinWait(KernelLowering &k, warp::DotWaitOp wait);

/// Moves as many exponentials ahead of each pinned wait as its matmul leaves
/// time for. The rest stay behind it, where the instructions that need the
/// matmul's result fill the gaps between them.
void fillTimeBeforeWaits(mlir::LLVM::LLVMFuncOp function);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_LATEWAITS_H
