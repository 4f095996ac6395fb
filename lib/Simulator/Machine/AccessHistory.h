// Finds races in one block's shared memory. For each byte it keeps the last
// write and each lane's last read since, and holds every new access against
// them.

#ifndef KILN_SIMULATOR_MACHINE_ACCESSHISTORY_H
#define KILN_SIMULATOR_MACHINE_ACCESSHISTORY_H

#include "Machine/Clock.h"

#include <optional>

namespace kiln::sim {

enum class Effect : uint8_t {
  Read,
  /// A volatile or atomic read, which may race with atomic writes.
  Poll,
  Write,
  /// A write of the value that is there. Several warps may store one value.
  Rewrite,
  Atomic,
};

inline bool writes(Effect effect) { return effect >= Effect::Write; }

struct Access {
  Agent agent;
  uint32_t time;
  /// PTX does not say which lane moves which bytes of a matrix, so such an
  /// access counts as made by them all.
  LaneMask lanes;
  /// The instruction's index in the kernel, and the warp's in the cluster.
  uint32_t instruction;
  uint16_t warp;
  Effect effect = Effect::Read;
  /// Made by a bulk copy or a warpgroup product.
  bool asyncProxy = false;
};

struct Conflict {
  /// `UnorderedLanes` if another lane of the earlier warp would be in order.
  enum Reason : uint8_t { Unordered, UnorderedLanes, Unfenced };
  Reason reason;
  /// With only the lanes that conflict.
  Access earlier;
  uint32_t offset;
};

class AccessHistory {
public:
  explicit AccessHistory(uint32_t bytes) : cells(bytes / cellBytes + 1) {}

  /// Records `access`, which `clock` is before.
  std::optional<Conflict> record(uint32_t offset, uint32_t size,
                                 const Access &access, const Clock &clock);

private:
  static constexpr uint32_t cellBytes = 16;
  struct Entry {
    Access access;
    /// A mask of the cell's bytes.
    uint16_t bytes;

    /// Gives up the lanes that `later` stands for as well.
    void yieldTo(Entry &later);
  };
  std::vector<std::vector<Entry>> cells;
};

} // namespace kiln::sim

#endif // KILN_SIMULATOR_MACHINE_ACCESSHISTORY_H
