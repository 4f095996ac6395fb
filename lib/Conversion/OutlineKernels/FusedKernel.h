// Turns a `with fused()` block into a fused kernel and the code of its phases.

#ifndef KILN_CONVERSION_OUTLINEKERNELS_FUSEDKERNEL_H
#define KILN_CONVERSION_OUTLINEKERNELS_FUSEDKERNEL_H

#include "kiln/Dialect/Tile/IR/FusedBlocks.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace kiln {

/// The name of the single kernel of each loop of an entry, in order.
using KernelNames = llvm::MapVector<mlir::Operation *, std::string>;

/// Adds the fused kernel to each image, and tries to launch it before the
/// block, whose loops then run only where that does not happen. If the block
/// cannot be fused, this only notes the reason on one of its loops.
mlir::LogicalResult outlineFused(const tile::FusedBlock &block,
                                 llvm::StringRef name,
                                 const KernelNames &singles,
                                 llvm::ArrayRef<mlir::gpu::GPUModuleOp> images);

} // namespace kiln

#endif // KILN_CONVERSION_OUTLINEKERNELS_FUSEDKERNEL_H
