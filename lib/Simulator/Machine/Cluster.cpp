// Interleaves the warps of a cluster, and notices when none can go on.

#include "Machine/Grid.h"

namespace kiln::sim {

/// Polls of memory, with nothing written, after which other clusters get a
/// turn.
constexpr uint64_t pollsPerTurn = 1000;
/// How often `try_wait` may fail, with nothing written, before it is a
/// deadlock.
constexpr unsigned timeOutLimit = 16;

Cluster::Cluster(Grid &grid, Dim3 position) : grid(grid), position(position) {
  Dim3 size = grid.launch.cluster;
  for (unsigned rank = 0; rank < size.volume(); ++rank) {
    Dim3 within = size.position(rank);
    blocks.push_back(std::make_unique<Block>(
        *this, rank,
        Dim3{position.x * size.x + within.x, position.y * size.y + within.y,
             position.z * size.z + within.z}));
    blocks.back()->startWarps();
    for (const std::unique_ptr<Warp> &warp : blocks.back()->warps)
      warps.push_back(warp.get());
  }
  liveThreads = size.volume() * grid.launch.block.volume();
  order = warps;
}

bool Cluster::runRound() {
  Random &random = grid.hardware.random;
  random.shuffle(order);
  bool ran = false;
  // Turns of very different lengths both mix warps finely and let one get far
  // ahead of the rest.
  for (Warp *warp : order)
    if (warp->live)
      ran |= warp->run(4U << random.below(11));
  return ran;
}

bool Cluster::run() {
  uint64_t progress = grid.progress;
  unsigned timeOuts = 0;
  polls = 0;
  while (liveThreads > 0) {
    bool ran = runRound();
    if (progress != grid.progress) {
      progress = grid.progress;
      polls = timeOuts = 0;
    }
    if ((ran && polls < pollsPerTurn) || landSomething())
      continue;
    bool timedOut = false;
    if (ran || ++timeOuts <= timeOutLimit)
      for (Warp *warp : warps)
        timedOut |= warp->timeOut();
    if (ran)
      return liveThreads == 0;
    if (!timedOut)
      reportDeadlock();
  }
  return true;
}

bool Cluster::landSomething() {
  if (transfers.empty())
    return false;
  std::vector<size_t> awaited;
  for (size_t index = 0; index < transfers.size(); ++index)
    if (transfers[index].barrier->awaited)
      awaited.push_back(index);
  land(awaited.empty() ? 0
                       : awaited[grid.hardware.random.below(awaited.size())]);
  return true;
}

void Cluster::land(size_t index) {
  Transfer transfer = std::move(transfers[index]);
  transfers.erase(transfers.begin() + ptrdiff_t(index));
  ++grid.progress;
  try {
    transfer.land();
  } catch (Fault &fault) {
    transfer.issuer->blame(fault, *transfer.origin);
    throw;
  }
}

void Cluster::finishTransfersTo(const Block &block) {
  for (size_t index = 0; index < transfers.size();) {
    Transfer transfer = transfers[index];
    if (transfer.destination != &block) {
      ++index;
      continue;
    }
    // Landing it may show a race, which says more than the report below.
    land(index);
    if (transfer.carriesData && grid.hardware.checksHazards)
      fail(FaultKind::Hazard,
           "the block exits while a copy into its shared memory is in "
           "flight\n  nobody has waited for the copy by ",
           transfer.issuer->name(), ", at ", transfer.origin->where());
  }
}

void Cluster::arrive(Warp &warp, LaneMask lanes) {
  for (unsigned lane : EachLane{lanes}) {
    if (warp.clusterPhases[lane])
      fail(FaultKind::Hazard, "lane ", lane,
           " arrives at the cluster's barrier twice without waiting");
    warp.clusterPhases[lane] = barrier.phase;
  }
  ++grid.progress;
  barrier.phase->clock.join(warp.clocks.release(lanes));
  barrier.phase->arrived += std::popcount(lanes);
  barrier.settle(liveThreads);
}

// The barrier waits for every thread that has not exited, so to exit is to
// arrive for good.
void Cluster::noteExit(Warp &warp, LaneMask lanes) {
  liveThreads -= std::popcount(lanes);
  for (unsigned lane : EachLane{lanes})
    if (warp.clusterPhases[lane] == barrier.phase)
      --barrier.phase->arrived;
  if (blocks.size() > 1)
    barrier.phase->clock.join(warp.clocks.release(lanes));
  barrier.settle(liveThreads);
}

void Cluster::reportDeadlock() const {
  std::string report =
      concat("deadlock in kernel ", grid.launch.kernel->name, ":");
  for (const std::unique_ptr<Block> &block : blocks) {
    // Warps that wait for one thing share a line.
    std::vector<std::pair<std::string, std::vector<unsigned>>> waits;
    for (const std::unique_ptr<Warp> &warp : block->warps) {
      for (const std::string &line : warp->describeWaits()) {
        if (waits.empty() || waits.back().first != line)
          waits.push_back({line, {}});
        waits.back().second.push_back(warp->index);
      }
    }
    for (const auto &[line, who] : waits) {
      report += concat("\n  block ", block->position.str(),
                       who.size() == 1 ? ", warp" : ", warps");
      for (unsigned warp : who)
        report += concat(" ", warp);
      report += concat(who.size() == 1 ? " waits " : " wait ", line);
    }
  }
  throw Fault{FaultKind::Deadlock, report};
}

} // namespace kiln::sim
