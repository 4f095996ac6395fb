// The statements of a `with fused()` block.
//
// Fusing changes no meaning, and what the block assigns is visible after it. So
// the block is no op with a region. Its kernels carry a hint instead, which all
// but outlining may ignore: the block's number, and how many host loops within
// the block lie round the kernel.
//
//   with fused():              scf.for ... {
//       for t in range(T):       tile.parallel ... {tile.fused = [0, 1]}
//           relax(u)           }
//       measure(u)             tile.parallel ... {tile.fused = [0, 0]}

#ifndef KILN_DIALECT_TILE_IR_FUSEDBLOCKS_H
#define KILN_DIALECT_TILE_IR_FUSEDBLOCKS_H

#include "kiln/Dialect/Tile/IR/Tile.h"

namespace kiln::tile {

inline constexpr llvm::StringLiteral kFusedAttr = "tile.fused";

/// Consecutive ops of host code, of which the first and the last hold kernels.
struct FusedBlock {
  mlir::Operation *first, *last;
  /// In the order of the text.
  llvm::SmallVector<ParallelOp> kernels;

  auto getOps() const {
    return llvm::make_range(first->getIterator(),
                            std::next(last->getIterator()));
  }
};

/// Makes one block of these ops of `function`, with any blocks within them.
void markFused(mlir::Operation *function,
               llvm::iterator_range<mlir::Block::iterator> ops);

llvm::SmallVector<FusedBlock, 0> findFusedBlocks(mlir::Operation *function);

} // namespace kiln::tile

#endif // KILN_DIALECT_TILE_IR_FUSEDBLOCKS_H
