// How many warps a kernel gets, and how they share each matmul.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_WARPCOUNTS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_WARPCOUNTS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// A matmul as it will be issued, after any transposition.
struct MatmulShape {
  target::Issuer issuer;
  int64_t rows;
  int64_t columns;
  /// The outermost sequential loop round it, if there is one.
  mlir::Operation *loop = nullptr;

  int64_t getWarpsPerUnit() const;
  /// The size of the accumulator, with the rows and columns that instructions
  /// round to.
  int64_t getPaddedArea() const;
};

/// `chained` says that a result is reduced or multiplied again, which is
/// cheapest when each warp holds whole rows.
int64_t chooseWarps(mlir::gpu::GPUFuncOp kernel,
                    const target::Architecture &target,
                    llvm::ArrayRef<MatmulShape> matmuls, bool chained);

/// The same before any hint or limit. `lanes` is the size of the largest tile.
int64_t warpsForMatmuls(llvm::ArrayRef<MatmulShape> matmuls, bool chained);
int64_t warpsWithoutMatmuls(mlir::gpu::GPUFuncOp kernel, int64_t lanes);

layout::Layout chooseAccumulatorLayout(MatmulShape matmul, int64_t warps,
                                       bool chained);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_WARPCOUNTS_H
