// Removes what a rewrite has left unused.

#ifndef KILN_DIALECT_TILE_TRANSFORMS_DEADOPS_H
#define KILN_DIALECT_TILE_TRANSFORMS_DEADOPS_H

#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace kiln::tile {

/// Erases the ops whose results are unused and that write nothing.
inline void eraseDeadOps(mlir::FunctionOpInterface function) {
  function.getFunctionBody()
      .walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>(
          [](mlir::Operation *op) {
            if (mlir::isOpTriviallyDead(op))
              op->erase();
          });
}

} // namespace kiln::tile

#endif // KILN_DIALECT_TILE_TRANSFORMS_DEADOPS_H
