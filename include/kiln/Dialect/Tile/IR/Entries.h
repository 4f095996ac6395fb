// The entries of a program, and their parts.

#ifndef KILN_DIALECT_TILE_IR_ENTRIES_H
#define KILN_DIALECT_TILE_IR_ENTRIES_H

#include "kiln/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace kiln::tile {

/// A module's entries, in order.
llvm::SmallVector<mlir::func::FuncOp> entriesOf(mlir::ModuleOp module);

/// Whether `value` is an argument of an entry that stands for a size.
bool isSize(mlir::Value value);

/// An entry's sizes, in the order of the symbols of `tile.shape`.
llvm::SmallVector<mlir::BlockArgument> sizesOf(mlir::func::FuncOp entry);

/// The outermost parallel loops of an entry or of a part of one, in order.
llvm::SmallVector<ParallelOp> kernelsOf(mlir::Operation *root);

} // namespace kiln::tile

#endif // KILN_DIALECT_TILE_IR_ENTRIES_H
