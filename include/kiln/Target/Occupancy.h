// How many blocks of a kernel an SM holds. This header needs no LLVM.

#ifndef KILN_TARGET_OCCUPANCY_H
#define KILN_TARGET_OCCUPANCY_H

#include "kiln/Target/Architecture.h"

namespace kiln::target {

struct Occupancy {
  int64_t blocksPerSm = 0;
  /// "registers", "shared memory", "threads" or "blocks".
  std::vector<std::string> limitedBy;
};

/// `registers` is for one thread, and `sharedBytes` for one block.
Occupancy occupancyOf(const Limits &limits, int64_t threads, int64_t registers,
                      int64_t sharedBytes);

} // namespace kiln::target

#endif // KILN_TARGET_OCCUPANCY_H
