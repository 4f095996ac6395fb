// The forms of a kernel with ever smaller tiles, all of which compute the same.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_SUBDIVIDE_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_SUBDIVIDE_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// What may be computed again for each piece that needs it. With anything,
/// stores are subdivided too.
enum class Repeats : uint8_t { Nothing, Operands, Loops };

/// How `subdivideSums` may go about it.
struct Stripping {
  Repeats repeats;
  /// The most elements that a piece should have.
  int64_t mostLanes;
};

/// Makes loops of the matmuls and reductions with larger operands than that.
/// Each step loads and computes one piece of them. Gives whether it made any.
bool subdivideSums(mlir::gpu::GPUFuncOp kernel, Stripping stripping);

/// Halves the heaviest axis along which the kernel combines nothing, so that
/// each half is a parallel iteration. Gives whether there was such an axis.
bool halveParallelAxis(mlir::gpu::GPUFuncOp kernel);

/// Calls `visit` with each form from number 1 on, until it gives true. Later
/// forms lose more speed. A form lives only as long as that call.
bool findSubdivision(
    mlir::gpu::GPUFuncOp kernel,
    llvm::function_ref<bool(mlir::gpu::GPUFuncOp, int64_t number)> visit);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_SUBDIVIDE_H
