// The forms that a kernel with open sizes can take, apart from the sizes.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_FORMS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_FORMS_H

#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// A copy of a kernel that still has its placeholders.
struct Form {
  mlir::OwningOpRef<mlir::gpu::GPUFuncOp> kernel;
  bool hasMatmuls = false;
  /// Whether a matmul's result is reduced, or is an operand of another.
  bool isChained = false;
  /// Whether the steps follow the last parallel index, as under a causal mask.
  bool isUneven = false;
  /// The number of steps that the blocks of a cluster share out, if they do.
  mlir::Value splitSteps = {};
  /// The steps of loops that have been replaced by their bodies. The form is
  /// right only if each block has exactly one of them.
  tile::CountOp wholeSteps = {};
};

/// The kernel as it was written, and then the other forms that it allows.
std::vector<Form> findForms(mlir::gpu::GPUFuncOp kernel, bool maySplit);

/// Split-K: shares the steps of `loops` among the blocks of a cluster. They are
/// the loops of one parallel iteration, and have the same steps. Fails, with
/// the kernel unchanged, if a step depends on another by more than
/// accumulating.
mlir::LogicalResult splitLoops(tile::ParallelOp iteration,
                               llvm::ArrayRef<mlir::scf::ForOp> loops);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_FORMS_H
