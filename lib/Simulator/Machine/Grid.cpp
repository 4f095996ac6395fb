// Runs a launch's clusters, and checks their accesses to global memory.

#include "Machine/Grid.h"

#include <cfenv>
#include <numeric>

namespace kiln::sim {
namespace {

/// Turns in which every resident cluster only polls, before it is a deadlock.
constexpr unsigned idleTurnLimit = 500;

/// Shields a kernel from the rounding and flushing modes of the host program.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  DefaultFloatEnvironment &operator=(const DefaultFloatEnvironment &) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved{};
};

} // namespace

Grid::Grid(Launch planned, const Hardware &hardware)
    : launch(std::move(planned)), hardware(hardware),
      warpsPerBlock((launch.block.volume() + warpSize - 1) / warpSize),
      sharedStart(hardware.limits.sharedReserved),
      dynamicStart(alignUp(sharedStart + launch.kernel->staticShared,
                           launch.kernel->dynamicSharedAlignment)),
      sharedEnd(dynamicStart + launch.dynamicShared) {}

// One cluster runs at a time. More become resident only while those that are
// running poll memory, as they do when blocks wait for each other.
void Grid::run() {
  DefaultFloatEnvironment environment;
  // Stepping by a number coprime to the count visits each cluster once.
  const uint64_t count = launch.clusters().volume();
  uint64_t next = hardware.random.below(count);
  uint64_t step = 1 + hardware.random.below(count);
  while (std::gcd(step, count) != 1)
    ++step;

  std::vector<std::unique_ptr<Cluster>> resident;
  unsigned idleTurns = 0;
  for (uint64_t started = 0; started < count || !resident.empty();) {
    if (started < count && resident.size() < launch.residentClusters) {
      resident.push_back(
          std::make_unique<Cluster>(*this, launch.clusters().position(next)));
      next = (next + step) % count;
      ++started;
    }
    uint64_t before = progress;
    std::erase_if(resident, [](const auto &cluster) { return cluster->run(); });
    idleTurns = progress == before ? idleTurns + 1 : 0;
    if (idleTurns > idleTurnLimit)
      resident.front()->reportDeadlock();
  }
}

Lanes *Grid::borrowRegisters() {
  if (freeFiles.empty()) {
    // calloc leaves alone the pages of registers that a warp never uses.
    auto *file = static_cast<Lanes *>(
        std::calloc(launch.kernel->registers.size(), sizeof(Lanes)));
    if (!file)
      throw std::bad_alloc();
    files.emplace_back(file, &std::free);
    freeFiles.reserve(files.size());
    return file;
  }
  Lanes *file = freeFiles.back();
  freeFiles.pop_back();
  return file;
}

Footprint &Grid::footprintOf(uint64_t address, uint64_t size, bool writes) {
  for (Footprint &footprint : footprints)
    if (footprint.allocation.holds(address, size))
      return footprint;
  const Allocation *near = hardware.memory.findBefore(address);
  if (near && near->holds(address, size))
    return footprints.emplace_back(Footprint{*near, {}, {}});

  constexpr uint64_t nearby = 1 << 20;
  std::string place = "in no allocation";
  if ((near = hardware.memory.findBefore(address + nearby)) &&
      address < near->address + near->size + nearby)
    place = concat("at offset ", int64_t(address - near->address),
                   " of an allocation of ", near->size, " bytes");
  fail(FaultKind::IllegalAddress, "out of bounds: a ",
       writes ? "write" : "read", " of ", size, " bytes at global address ",
       Hex{address}, ", which is ", place);
}

void Grid::checkOverlap(uint64_t address, uint64_t size, bool writes) const {
  auto touches = [&](Footprint::Span span) {
    return address < span.end && address + size > span.begin;
  };
  for (const Footprint &other : launch.overlapped)
    if (touches(other.written) || (writes && touches(other.read)))
      fail(FaultKind::Hazard, "race with the previous kernel: a ",
           writes ? "write" : "read", " of global address ", Hex{address},
           "\n  the launch may overlap that kernel, and no "
           "griddepcontrol.wait comes first");
}

uint8_t *Grid::accessGlobal(uint64_t address, uint64_t size, bool writes,
                            const Clock &clock) {
  Footprint &footprint = footprintOf(address, size, writes);
  Footprint::Span &span = writes ? footprint.written : footprint.read;
  span = {std::min(span.begin, address), std::max(span.end, address + size)};
  if (!launch.overlapped.empty() && hardware.checksHazards &&
      !clock.seen(previousKernel, 1))
    checkOverlap(address, size, writes);
  return footprint.allocation.bytes + (address - footprint.allocation.address);
}

} // namespace kiln::sim
