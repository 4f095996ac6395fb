// Tells the checks which calls take split-K through the workspace.

#ifndef KILN_CONVERSION_SPLITLENGTH_H
#define KILN_CONVERSION_SPLITLENGTH_H

#include "kiln/Dialect/Tile/IR/Tile.h"

namespace kiln {

struct SplitLength {
  /// Where the range of the kernel's loop ends.
  mlir::Value stop;
  /// A call with few tiles is split on every target if the range is this long.
  int64_t length;
};

std::optional<SplitLength> findSplitLength(tile::ParallelOp kernel);

} // namespace kiln

#endif // KILN_CONVERSION_SPLITLENGTH_H
