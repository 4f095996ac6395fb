// Loops whose steps only accumulate, and which split-K can therefore share out.

#ifndef KILN_DIALECT_TILE_TRANSFORMS_ACCUMULATION_H
#define KILN_DIALECT_TILE_TRANSFORMS_ACCUMULATION_H

#include "kiln/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::tile {

/// How the steps of a loop add to `carried`, if they do nothing else with it.
std::optional<Combiner> findAccumulation(mlir::scf::ForOp loop,
                                         mlir::BlockArgument carried);

/// Leaves `loop`, which counts from 0, only the steps of one of `parts` equal
/// parts. A sum gets its initial value in part 0 alone.
void shareSteps(mlir::scf::ForOp loop, mlir::Value part, mlir::Value parts);

} // namespace kiln::tile

#endif // KILN_DIALECT_TILE_TRANSFORMS_ACCUMULATION_H
