// Whether a kernel can be split through the workspace, and with which tiles.

#ifndef KILN_LIB_CONVERSION_OUTLINEKERNELS_SPLITPLAN_H
#define KILN_LIB_CONVERSION_OUTLINEKERNELS_SPLITPLAN_H

#include "kiln/Dialect/Tile/IR/OpenSizes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln {

struct SplitPlan {
  /// It walks an open range, and only accumulates. Each accumulator has one
  /// axis for each open parallel size, and no other.
  mlir::scf::ForOp loop;
  bool hasMatmuls = false;
  /// The sizes of the partial kernel, and of the merge kernel. They are fixed
  /// by rule, since the calls that take these kernels are all of one kind.
  tile::Resizing partial, merge;
};

std::optional<SplitPlan> planSplit(tile::ParallelOp kernel);

} // namespace kiln

#endif // KILN_LIB_CONVERSION_OUTLINEKERNELS_SPLITPLAN_H
