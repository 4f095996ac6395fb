// Commit groups, which each thread counts for itself.

#include "Machine/CopyQueue.h"

#include "Machine/Warp.h"

#include <algorithm>

namespace kiln::sim {

void CopyQueue::push(LaneMask lanes, const Warp &warp, Landing land) {
  copies.push_back(
      {++count, lanes, &warp, &warp.instruction(), std::move(land)});
}

void CopyQueue::commit(LaneMask lanes) {
  for (unsigned lane : EachLane{lanes})
    groups[lane].push_back(count);
}

uint32_t CopyQueue::landGroups(LaneMask lanes, uint32_t allowed) {
  auto lastOf = [&](unsigned lane) {
    const std::vector<uint32_t> &ends = groups[lane];
    return ends.size() > allowed ? ends[ends.size() - allowed - 1] : 0;
  };
  uint32_t newest = 0;
  forEachAlike(lanes, lastOf, [&](LaneMask alike, unsigned first) {
    landThrough(alike, lastOf(first));
    newest = std::max(newest, lastOf(first));
  });
  return newest;
}

void CopyQueue::landThrough(LaneMask lanes, uint32_t last) {
  for (Copy &copy : copies) {
    if (copy.number > last)
      break;
    if (LaneMask due = copy.lanes & lanes) {
      copy.lanes &= ~due;
      try {
        copy.land(due);
      } catch (Fault &fault) {
        copy.warp->blame(fault, *copy.origin);
        throw;
      }
    }
  }
  while (!copies.empty() && copies.front().lanes == 0)
    copies.pop_front();
}

const Instruction *CopyQueue::oldest() const {
  return copies.empty() ? nullptr : copies.front().origin;
}

} // namespace kiln::sim
