// The ops that show what a kernel computes.

#ifndef KILN_DIALECT_TILE_IR_DEBUGOPS_H
#define KILN_DIALECT_TILE_IR_DEBUGOPS_H

#include "kiln/Dialect/Tile/IR/Tile.h"

#define GET_OP_CLASSES
#include "kiln/Dialect/Tile/IR/TileDebugOps.h.inc"

namespace kiln::tile {

/// Whether `op` prints, or holds an op that does. A transformation that repeats
/// such work in a second block would repeat the lines.
bool prints(mlir::Operation *op);

} // namespace kiln::tile

#endif // KILN_DIALECT_TILE_IR_DEBUGOPS_H
