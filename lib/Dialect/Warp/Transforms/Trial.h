// Plans a kernel by itself, to learn whether and how it fits.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_TRIAL_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_TRIAL_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

struct Trial {
  /// Runs the plan on `given`, for the target of `image`, and shows none of its
  /// diagnostics.
  Trial(mlir::OwningOpRef<mlir::gpu::GPUFuncOp> given,
        mlir::gpu::GPUModuleOp image);

  mlir::OwningOpRef<mlir::gpu::GPUModuleOp> module;
  /// The planned kernel, or null with the first error.
  mlir::gpu::GPUFuncOp kernel;
  std::string error;
};

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_TRIAL_H
