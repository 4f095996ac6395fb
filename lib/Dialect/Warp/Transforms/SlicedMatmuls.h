// Sliced-K: the warps of a block share the K of a matmul whose result is small.
//
// Such a result has a fragment or two for each warp at most. Every warp would
// read, and perhaps compute, a whole operand, and wait for each `mma.sync` in
// turn. Instead each warp gets an accumulator of its own, along a third axis,
// and those are added after the loop:
//
//   %parts = scf.for ... -> tensor<16x8x4xf32> { warp.dot %w, %x, %acc }
//   %whole = tile.reduce add %parts axis 2

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_SLICEDMATMULS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_SLICEDMATMULS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// Whether a result of this shape is small enough.
bool suitsSlices(llvm::ArrayRef<int64_t> shape);

/// Slices the small matmuls whose accumulators go straight round a loop.
void sliceMatmuls(mlir::gpu::GPUFuncOp kernel);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_SLICEDMATMULS_H
