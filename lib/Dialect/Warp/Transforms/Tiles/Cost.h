// The cost model: how long a tiling takes, as a formula of the call's sizes.
//
// Four things can bound a kernel, and its time is a soft maximum of them, since
// two that are nearly equal get in each other's way:
//
// - the busiest SM, which runs its share of the tiles step by step;
// - L2, which every load and store passes;
// - global memory, which each byte passes once unless L2 has lost it;
// - power, which slows the matmuls down when all SMs run them.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_COST_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_COST_H

#include "Problems.h"

namespace kiln::warp {

struct Prediction {
  /// The fourth power of the microseconds after the launch, which orders
  /// tilings as the time does and takes no root. It is huge where the tiling
  /// cannot run.
  Formula rank;
  /// The blocks of a cluster. They share an iteration if the loops are split,
  /// and otherwise merely stand together, to read the same tiles.
  Formula parts;
  double launch;

  Formula getTime() const { return sqrt(sqrt(rank)) + launch; }
};

Prediction predict(const Tiling &tiling, const Problems &problems,
                   const Request &request);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_COST_H
