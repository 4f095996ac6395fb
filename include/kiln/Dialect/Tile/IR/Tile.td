// The whole tile dialect, for mlir-tblgen.

#ifndef KILN_TILE_TD
#define KILN_TILE_TD

include "kiln/Dialect/Tile/IR/TileAccessOps.td"
include "kiln/Dialect/Tile/IR/TileControlOps.td"
include "kiln/Dialect/Tile/IR/TileDebugOps.td"
include "kiln/Dialect/Tile/IR/TileIndexOps.td"
include "kiln/Dialect/Tile/IR/TileValueOps.td"
include "kiln/Dialect/Tile/IR/TileViewOps.td"

#endif // KILN_TILE_TD
