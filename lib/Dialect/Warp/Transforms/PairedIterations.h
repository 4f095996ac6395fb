// Gives a block two parallel iterations that gather the same operand.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_PAIREDITERATIONS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_PAIREDITERATIONS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// `cp.async` takes more of the L2's bandwidth than TMA does, so a matmul with
/// a gathered operand needs wider tiles than a plain one. This turns
/// neighbouring iterations into the steps of a loop, if `canJam` says that two
/// such steps can share the operand. The loop has one step in a call that has
/// too few tiles to gain from pairs.
void pairIterations(mlir::gpu::GPUFuncOp kernel,
                    const target::Architecture &target,
                    llvm::function_ref<bool(tile::DotOp)> canJam);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_PAIREDITERATIONS_H
