// What one parallel iteration of a tiling takes of an SM, from the ops in it.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_WORK_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_WORK_H

#include "Problems.h"

namespace kiln::warp {

/// Times are in microseconds, whose fourth powers fit in an `f32`.
inline constexpr double kMicroseconds = 1e6;

/// What one run of a block of code takes.
struct Work {
  /// The time for which it keeps an SM busy, and that with its waits too.
  Formula busy, alone;
  /// The time of the tensor cores.
  Formula matmuls;
  /// The bytes that pass L2.
  Formula traffic;

  void add(const Work &other, Formula times) {
    busy += other.busy * times;
    alone += other.alone * times;
    matmuls += other.matmuls * times;
    traffic += other.traffic * times;
  }
};

/// Each access, with its bytes in one parallel iteration.
using AccessBytes =
    llvm::SmallVector<std::pair<tile::AccessOpInterface, Formula>>;

/// `scalars` must know the parts already.
std::pair<Work, AccessBytes> measureIteration(const Tiling &tiling,
                                              const Request &request,
                                              Scalars &scalars);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_WORK_H
