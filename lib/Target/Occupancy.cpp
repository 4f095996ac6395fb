// Divides each resource of an SM by what a block takes of it.

#include "kiln/Target/Occupancy.h"

#include <algorithm>
#include <array>

namespace kiln::target {

Occupancy occupancyOf(const Limits &limits, int64_t threads, int64_t registers,
                      int64_t sharedBytes) {
  // The units in which an SM hands out its resources, as cuda_occupancy.h has
  // them for every architecture since Ampere.
  constexpr int64_t kRegisterUnit = 256;
  constexpr int64_t kSharedUnit = 128;
  constexpr int64_t kSchedulers = 4, kWarpSize = 32;
  auto roundUp = [](int64_t value, int64_t unit) {
    return (std::max<int64_t>(value, 1) + unit - 1) / unit * unit;
  };
  threads = roundUp(threads, kWarpSize);
  int64_t warpsByRegisters = limits.registersPerSm / kSchedulers /
                             roundUp(registers * kWarpSize, kRegisterUnit) *
                             kSchedulers;
  const std::array<std::pair<int64_t, const char *>, 4> bounds = {{
      {warpsByRegisters * kWarpSize / threads, "registers"},
      {limits.sharedPerSm /
           roundUp(sharedBytes + limits.sharedReserved, kSharedUnit),
       "shared memory"},
      {limits.threadsPerSm / threads, "threads"},
      {limits.blocksPerSm, "blocks"},
  }};
  Occupancy occupancy{limits.blocksPerSm, {}};
  for (auto [blocks, resource] : bounds)
    occupancy.blocksPerSm = std::min(occupancy.blocksPerSm, blocks);
  for (auto [blocks, resource] : bounds)
    if (blocks == occupancy.blocksPerSm)
      occupancy.limitedBy.emplace_back(resource);
  return occupancy;
}

} // namespace kiln::target
