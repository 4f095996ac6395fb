// Walks a box of a tensor in the order in which it fills shared memory.

#include "Machine/TensorMap.h"

#include <algorithm>

namespace kiln::sim {

std::vector<Run> TensorMap::runs(const std::array<int32_t, maxRank> &corner,
                                 uint32_t shared) const {
  const auto each = int64_t(strides[0]);
  const auto rowBytes = uint32_t(box[0] * each);
  // A row that is narrower than the swizzle still takes its whole span.
  const uint32_t pitch = std::max<uint32_t>(rowBytes, swizzleSpan);

  std::vector<Run> result;
  std::array<int64_t, maxRank> within{};
  for (bool more = true; more; shared += pitch) {
    uint64_t row = address;
    bool rowInside = true;
    for (unsigned axis = 1; axis < rank; ++axis) {
      auto index = uint64_t(corner[axis] + within[axis]);
      rowInside &= index < sizes[axis];
      row += index * strides[axis];
    }
    for (uint32_t byte = 0; byte < rowBytes; byte += chunkBytes) {
      int64_t start = corner[0] * each + byte;
      int64_t left =
          rowInside && start >= 0 ? int64_t(sizes[0]) * each - start : 0;
      result.push_back({swizzle(shared + byte, swizzleSpan), chunkBytes,
                        uint32_t(std::clamp<int64_t>(left, 0, chunkBytes)),
                        row + start});
    }
    more = false;
    for (unsigned axis = 1; axis < rank && !more; ++axis) {
      within[axis] += steps[axis];
      more = within[axis] < box[axis];
      if (!more)
        within[axis] = 0;
    }
  }
  return result;
}

} // namespace kiln::sim
