// The parts of the pass that turns regular gathers into ranges.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_GATHERS_GATHERS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_GATHERS_GATHERS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

// Progressions.cpp

/// Position `i` of a tile with one long axis is `start + step * (i / repeats)`.
struct Progression {
  /// Builds the start with `b`. Nothing unless `positions` are an iota to which
  /// scalars were added, and which was scaled or divided by constants.
  static std::optional<Progression> find(mlir::ImplicitLocOpBuilder &b,
                                         mlir::Value positions);

  mlir::Value start;
  int64_t step = 1;
  int64_t repeats = 1;
};

/// Makes a gathered dimension a range from `start`, of the same length.
void setRange(tile::AccessOpInterface access, int64_t dimension,
              mlir::Value start);

/// An access of which only one dimension is gathered, by a progression.
struct RegularGather : Progression {
  static std::optional<RegularGather> find(tile::AccessOpInterface access);

  int getAxis() { return access.getAxis(dimension); }
  mlir::Value getLength() { return access.getLengths()[getAxis()]; }

  /// Makes `access` reach a range in place of its positions, and gives it.
  mlir::Operation *reachRange(mlir::Value first, mlir::Value length);

  tile::AccessOpInterface access;
  int64_t dimension;
};

// Interleaving.cpp

/// Makes one access of whole rows from those that each take every second, third
/// or fourth element of them.
void mergeInterleaved(mlir::Block &block);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_GATHERS_GATHERS_H
