// Binds the launch of a fused kernel.

#ifndef KILN_LIB_CONVERSION_BINDLAUNCHES_FUSEDLAUNCH_H
#define KILN_LIB_CONVERSION_BINDLAUNCHES_FUSEDLAUNCH_H

#include "kiln/Dialect/Fusion/IR/Fusion.h"

namespace kiln {

/// Replaces `attempt`, and adds the kernels of its phases to `bound`. The
/// single kernels must still have their choosers.
mlir::LogicalResult
bindFusedLaunch(fusion::TryLaunchOp attempt,
                mlir::SymbolTableCollection &symbols,
                llvm::SetVector<mlir::gpu::GPUFuncOp> &bound);

} // namespace kiln

#endif // KILN_LIB_CONVERSION_BINDLAUNCHES_FUSEDLAUNCH_H
