// Which registers of a tile lie within its length.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_MASKS_H
#define KILN_LIB_CONVERSION_WARPTONVVM_MASKS_H

#include "KernelLowering.h"

namespace kiln::device {

/// The tests that a `tile.mask` makes in one thread.
class MaskTests {
public:
  MaskTests(KernelLowering &k, tile::MaskOp op) : k(k), op(op) {}

  /// Whether the mask changes any lane of the tile.
  mlir::Value isRagged() const;
  /// How many neighbours along the axis share one test. A length that is a
  /// multiple of 8 cannot end within a vector of 8.
  int64_t getUnit() const;
  /// For each register, whether it keeps its value. Registers that share a test
  /// get the same condition.
  Registers findKept() const;
  Registers apply() const;

private:
  KernelLowering &k;
  mutable tile::MaskOp op;
};

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_MASKS_H
