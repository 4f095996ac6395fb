// The variants of a kernel, each of which falls back to the next.
//
// The first takes tensors whose rows begin on 16 bytes, and the general one
// any. Where code for rows that end within 16 bytes would slow the first one
// down, a ragged variant between the two has it instead.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_VARIANTS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_VARIANTS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

inline constexpr llvm::StringLiteral kRaggedAttr = "warp.ragged";

/// Adds the copies of `kernel` that are its fallbacks, and gives them. There
/// are none if the kernel has nothing to gain from aligned tensors.
llvm::SmallVector<mlir::gpu::GPUFuncOp>
addFallbacks(mlir::gpu::GPUFuncOp kernel, const target::Architecture &target);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_VARIANTS_H
