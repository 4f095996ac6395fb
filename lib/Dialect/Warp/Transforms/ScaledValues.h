// Gives block-scaled values to the tensor cores, or decodes them in registers.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_SCALEDVALUES_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_SCALEDVALUES_H

#include "kiln/Dialect/Warp/Analysis/ScaledOperands.h"

namespace kiln::warp {

/// Replaces each `tile.scaled` that no instruction has taken by conversions and
/// a multiplication. One that is narrowed to `f16` or `bf16` at once is
/// computed in that type, two lanes at a time, if the type holds both factors.
void decodeScaledValues(mlir::gpu::GPUFuncOp kernel);

/// Makes `dot` multiply the codes of its `operands`, as `instruction` takes
/// them, and gives the scales of each side. Codes without any get scales of 1.
llvm::SmallVector<mlir::Value, 2>
takeCodes(tile::DotOp dot, const ScaledOperands &operands,
          const target::MatmulInstruction &instruction);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_SCALEDVALUES_H
