// Split-K through the workspace, for a long loop with too few parallel tiles
// for even a cluster on each to fill the GPU.
//
//   if the tiles are few and the steps many:
//       sums = scratch([parts, M, N])          # optional
//       for p, m, n in parallel(parts, ...):   # the partial kernel
//           sums[p, m, n] = the loop over part p of the steps
//       for m, n in parallel(...):             # the merge kernel
//           the epilogue, on sums[:, m, n].sum(0)
//   otherwise, or if the workspace has no room:
//       the kernel as it was written
//
// The parts are added in a fixed order, so the bits repeat.

#ifndef KILN_LIB_CONVERSION_OUTLINEKERNELS_WORKSPACESPLIT_H
#define KILN_LIB_CONVERSION_OUTLINEKERNELS_WORKSPACESPLIT_H

#include "kiln/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace kiln {

struct WorkspaceSplit {
  tile::ParallelOp partial, merge;
};

/// Puts `kernel` into such a branch, if its sizes are open and its one loop
/// only accumulates. `images` are those that may run it.
std::optional<WorkspaceSplit>
splitThroughWorkspace(tile::ParallelOp kernel,
                      llvm::ArrayRef<mlir::gpu::GPUModuleOp> images);

} // namespace kiln

#endif // KILN_LIB_CONVERSION_OUTLINEKERNELS_WORKSPACESPLIT_H
