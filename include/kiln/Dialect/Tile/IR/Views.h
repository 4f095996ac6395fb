// The ops that make views of tensors, and the way from a view to its memory.

#ifndef KILN_DIALECT_TILE_IR_VIEWS_H
#define KILN_DIALECT_TILE_IR_VIEWS_H

#include "kiln/Dialect/Tile/IR/Tile.h"

#define GET_OP_CLASSES
#include "kiln/Dialect/Tile/IR/TileViewOps.h.inc"

namespace kiln::tile {

/// On a kernel's `tile.view`: an array of numbers. Two views that have a number
/// in common may share elements.
inline constexpr llvm::StringLiteral kOverlapsAttr = "tile.overlaps";
/// On a kernel's `tile.view`: its rows would not be aligned to 16 bytes even if
/// the tensor that it was cut from were aligned and dense.
inline constexpr llvm::StringLiteral kUnalignedAttr = "tile.unaligned";
/// On a copy of a reshape that runs where the original might not: only the
/// original refuses a call.
inline constexpr llvm::StringLiteral kUncheckedAttr = "tile.unchecked";

/// Part of each `TensorReshapeOp::describeRefusal`, and of no other message.
inline constexpr llvm::StringLiteral kReshapeRefusal = "rule out the reshape";

inline bool makesView(mlir::Operation *op) {
  return llvm::isa_and_present<TensorSliceOp, TensorReshapeOp>(op);
}

/// The tensor that `tensor` is a slice or a reshape of; null if it is neither.
mlir::Value sourceOf(mlir::Value tensor);

/// The tensor that owns the elements: an argument or a scratch tensor.
mlir::Value rootOf(mlir::Value tensor);

/// The name that the root has in the source; null if it has none.
mlir::StringAttr rootNameOf(mlir::Value tensor);

/// The dimensions of a view or a scratch tensor; none for any other tensor.
mlir::ValueRange dimensionsOf(mlir::Value tensor);

/// `tensor`, its views, their views, and so on.
llvm::SmallVector<mlir::Value> withViews(mlir::Value tensor);

/// The ops that use `tensor` or a view of it, other than to make a view.
llvm::SmallVector<mlir::Operation *> usersThroughViews(mlir::Value tensor);

} // namespace kiln::tile

#endif // KILN_DIALECT_TILE_IR_VIEWS_H
