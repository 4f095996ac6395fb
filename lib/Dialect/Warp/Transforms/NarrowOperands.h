// Reorders the axes of a matmul so that its operands need not move in pieces.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_NARROWOPERANDS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_NARROWOPERANDS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// `mma.sync` gives a thread two neighbours along K of its left operand, and
/// rows that are 8 apart. Loaded as bytes and then widened, as from an fp8 KV
/// cache, those take a load for every one or two elements. A matmul stays the
/// same if both operands order K alike, or if the left one orders its rows as
/// the accumulator does. So this reorders whichever axis is contiguous in
/// memory, until each thread's elements are neighbours there. The reshapes and
/// transposes that say so only relabel registers.
///
/// WGMMA's operands of bytes or `tf32` gain likewise. A left operand that is
/// stored transposed gets neighbouring rows, and one that comes from an
/// accumulator keeps that accumulator's order along K.
void reorderNarrowOperands(mlir::gpu::GPUFuncOp kernel);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_NARROWOPERANDS_H
