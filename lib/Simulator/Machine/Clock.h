// Vector clocks, which say what is ordered before what.
//
// An agent is anything that accesses shared memory in an order of its own: a
// warp, a warp's `cp.async` copies, a warpgroup's products, or the copies that
// complete on one mbarrier. Each numbers its accesses with a rising time. A
// lane's clock holds, for each agent, the latest time that barriers and waits
// have put before the lane's present. An access that is later than that could
// as well happen after it, whatever order this run chose.
//
// The lanes of a warp are one agent and share its time, but a lane vouches only
// for its own accesses. Say a warp passes `bar.warp.sync` at time 3, and lane 0
// alone arrives at an mbarrier at time 5. Whoever waits there is then after all
// 32 lanes up to time 3, and after lane 0 up to time 5. That is a `Horizon`.

#ifndef KILN_SIMULATOR_MACHINE_CLOCK_H
#define KILN_SIMULATOR_MACHINE_CLOCK_H

#include "Ptx/Kernel.h"

#include <algorithm>

namespace kiln::sim {

using Agent = uint32_t;
/// The kernel that a dependent launch may overlap. It ends at time 1.
constexpr Agent previousKernel = 0;

/// How far the lanes of one agent are covered: all up to one time, and some up
/// to a later one. Lanes that are ahead by different amounts all count as the
/// furthest, which can hide a race but never invents one.
class Horizon {
public:
  Horizon() = default;
  Horizon(LaneMask lanes, uint32_t time)
      : all(lanes == allLanes ? time : 0), furthest(time),
        ahead(lanes == allLanes ? 0 : lanes) {}

  /// The lanes that are covered up to `time`.
  LaneMask lanesAt(uint32_t time) const {
    if (time <= all)
      return allLanes;
    return time <= furthest ? ahead : 0;
  }

  void join(const Horizon &other) {
    uint32_t common = std::max(all, other.all);
    ahead = lanesAt(common + 1) | other.lanesAt(common + 1);
    furthest = std::max(furthest, other.furthest);
    all = common;
    if (ahead == allLanes)
      *this = {allLanes, furthest};
  }

  void intersect(const Horizon &other) {
    uint32_t common = std::min(all, other.all);
    ahead = lanesAt(common + 1) & other.lanesAt(common + 1);
    furthest = ahead ? std::min(furthest, other.furthest) : common;
    all = common;
  }

  bool operator==(const Horizon &) const = default;

private:
  uint32_t all = 0;
  uint32_t furthest = 0;
  LaneMask ahead = 0;
};

class Clock {
public:
  /// A clock that knows only of `agent`, up to `time`.
  static Clock after(Agent agent, uint32_t time) {
    Clock clock;
    clock.advance(agent, time);
    return clock;
  }

  /// The lanes of `agent` whose accesses up to `time` are before this clock.
  LaneMask seen(Agent agent, uint32_t time) const {
    return agent < times.size() ? times[agent].seen.lanesAt(time) : 0;
  }
  /// Those that a proxy fence has also been put after.
  LaneMask fenced(Agent agent, uint32_t time) const {
    return agent < times.size() ? times[agent].fenced.lanesAt(time) : 0;
  }
  /// The time up to which each lane that holds this clock is after its own part
  /// of `agent`, though not after its neighbours'. Only `vouchFor` passes it
  /// on.
  uint32_t own(Agent agent) const {
    return agent < times.size() ? times[agent].own : 0;
  }

  void advance(Agent agent, uint32_t time, LaneMask lanes = allLanes) {
    timesOf(agent).seen.join({lanes, time});
  }
  void advanceOwn(Agent agent, uint32_t time) {
    timesOf(agent).own = std::max(own(agent), time);
  }

  /// Adds what `lanes`, which hold this clock, know of their own accesses.
  void vouchFor(LaneMask lanes) {
    for (Times &entry : times)
      if (entry.own)
        entry.seen.join({lanes, entry.own});
  }

  /// A proxy fence by `lanes`, which hold this clock.
  void fenceProxy(LaneMask lanes) {
    for (Times &entry : times) {
      entry.fenced.join(entry.seen);
      entry.fenced.join({lanes, entry.own});
    }
  }

  /// Adds what `other` knows.
  void join(const Clock &other) {
    times.resize(std::max(times.size(), other.times.size()));
    for (size_t agent = 0; agent < other.times.size(); ++agent) {
      times[agent].seen.join(other.times[agent].seen);
      times[agent].fenced.join(other.times[agent].fenced);
    }
  }

  /// Keeps only what `other` knows too.
  void intersect(const Clock &other) {
    times.resize(std::min(times.size(), other.times.size()));
    for (size_t agent = 0; agent < times.size(); ++agent) {
      times[agent].seen.intersect(other.times[agent].seen);
      times[agent].fenced.intersect(other.times[agent].fenced);
    }
  }

  bool operator==(const Clock &) const = default;

private:
  struct Times {
    Horizon seen;
    Horizon fenced;
    uint32_t own = 0;
    bool operator==(const Times &) const = default;
  };

  Times &timesOf(Agent agent) {
    if (agent >= times.size())
      times.resize(agent + 1);
    return times[agent];
  }

  std::vector<Times> times;
};

} // namespace kiln::sim

#endif // KILN_SIMULATOR_MACHINE_CLOCK_H
