// Finds the lanes of a long top-k by radix selection, and sorts only those.

#ifndef KILN_DIALECT_TILE_TRANSFORMS_RADIXSELECT_H
#define KILN_DIALECT_TILE_TRANSFORMS_RADIXSELECT_H

#include "kiln/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/PatternMatch.h"

namespace kiln::tile {

/// Rewrites a top-k, where that saves instructions. A sorting
/// network spends about log²(k) / 2 comparisons on every lane. Here a few
/// histograms find the k-th key, a scan packs the lanes up to it in their
/// order, and the network gets only those.
mlir::LogicalResult selectBeforeSorting(SortOp op,
                                        mlir::PatternRewriter &rewriter);

} // namespace kiln::tile

#endif // KILN_DIALECT_TILE_TRANSFORMS_RADIXSELECT_H
