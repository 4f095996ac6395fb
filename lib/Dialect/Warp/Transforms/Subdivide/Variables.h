// The tiles that loops carry and branches give.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_VARIABLES_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_VARIABLES_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// The values that are the same variable as `value`, which is a result or an
/// argument of the loop or branch `op`. Those that reach it come last, in the
/// order of the program.
llvm::SmallVector<mlir::Value> followVariable(mlir::Operation *op,
                                              mlir::Value value);

/// Erases the tiles that reach no write and no scalar, also where they go round
/// a loop.
void eraseDeadTiles(mlir::gpu::GPUFuncOp kernel);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_VARIABLES_H
