// Gives a block two parallel iterations that share a costly operand.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_PAIREDITERATIONS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_PAIREDITERATIONS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// A matmul needs wider tiles than a plain one if an operand is computed, or is
/// gathered by `cp.async`, which takes more of the L2's bandwidth than TMA
/// does. This turns neighbouring iterations into the steps of a loop, if
/// `canJam` says that two such steps can share that operand. The loop has one
/// step in a call that has too few tiles to gain from pairs.
void pairIterations(mlir::gpu::GPUFuncOp kernel,
                    const target::Architecture &target,
                    llvm::function_ref<bool(tile::DotOp)> canJam);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_PAIREDITERATIONS_H
