// Computes a scalar of host code ahead of its entry's body, as the size of a
// workspace and the choice of a specialisation need.
//
// The value is traced through branches and loops result by result. Here `rows`
// needs `N`, but neither `x` nor `scale`, and its copy launches nothing:
//
//   rows = 1
//   while rows < N:
//       rows, scale = rows * 2, scale / 2
//       step(x, scale)

#ifndef KILN_DIALECT_TILE_TRANSFORMS_RECOMPUTE_H
#define KILN_DIALECT_TILE_TRANSFORMS_RECOMPUTE_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace kiln::tile {

/// What `value` is computed from, apart from constants: arguments, variables of
/// the loops around it, and what is read from memory or asked of the device.
llvm::SmallVector<mlir::Value> inputsOf(mlir::Value value);

/// Makes a result of a copied value and the ops that were copied for it.
using Finish = llvm::function_ref<mlir::Value(
    mlir::Value, llvm::ArrayRef<mlir::Operation *>)>;

/// Emits the value that `use` gets, with its inputs replaced as `given` says.
/// Null, with nothing emitted, if an input is not given.
///
/// The result is `unreached` where the given inputs show that the entry does
/// not get to the use, so a loop that the entry would skip is not run.
mlir::Value recompute(mlir::OpBuilder &builder, mlir::OpOperand &use,
                      const mlir::IRMapping &given, mlir::TypedAttr unreached,
                      Finish finish = {});

} // namespace kiln::tile

#endif // KILN_DIALECT_TILE_TRANSFORMS_RECOMPUTE_H
