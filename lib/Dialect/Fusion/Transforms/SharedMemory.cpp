// Lays the phases of a fused kernel out in shared memory.
//
// A phase's buffers live from the moment that its streamer begins until the
// phase ends. Without streamers, all phases therefore lie on the same bytes.
// Otherwise each phase with a streamer changes sides, so that its loads can run
// during the phases before it:
//
//   | qkv, attention | out  | mbarriers of all phases | progress |
//   | gate and up    | down |
//
// The mbarriers stay valid throughout, since a ring runs on from one run of its
// phase to the next.

#include "Planning.h"

#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"

using namespace mlir;

namespace kiln::fusion {

/// The widest swizzle repeats after this many bytes.
static constexpr int64_t kAlignment = 1024;
/// Room for the mbarriers of about 16 rings.
static constexpr int64_t kControlBytes = 2048;

static int64_t alignUp(int64_t bytes) {
  return llvm::divideCeilSigned(bytes, kAlignment) * kAlignment;
}

static int64_t alignDown(int64_t bytes) {
  return bytes / kAlignment * kAlignment;
}

int64_t mostOfShared(const target::Limits &limits) {
  return alignDown(limits.sharedOptIn - kControlBytes);
}

int64_t halfOfShared(const target::Limits &limits) {
  return alignDown(mostOfShared(limits) / 2);
}

namespace {

struct Placement {
  SmallVector<gpu::GPUFuncOp> kernels;
  int64_t bytes = 0, base = 0;
  bool isHigh = false;

  bool overlaps(const Placement &other) const {
    return std::max(base, other.base) <
           std::min(base + bytes, other.base + other.bytes);
  }
};

} // namespace

/// Gives the end of the mbarriers. A launch runs only one kernel of a phase, so
/// they all use the same ones.
static int64_t placeBarriers(const Placement &phase, int64_t start) {
  int64_t end = start;
  for (gpu::GPUFuncOp kernel : phase.kernels) {
    int64_t next = start;
    for (auto ring : kernel.getOps<warp::RingOp>()) {
      if (!ring.hasMbarriers())
        continue;
      ring.setBarriers(next - phase.base);
      next += 2 * ring.getStagesAttr().getInt() * warp::kMbarrierBytes;
    }
    end = std::max(end, next);
  }
  return end;
}

int64_t allocateShared(FunctionOpInterface kernel,
                       const target::Limits &limits) {
  SmallVector<PhaseOp> phases = phasesOf(kernel);
  SmallVector<Placement> places;
  int64_t lowBytes = 0;
  bool isHigh = false;
  for (PhaseOp phase : phases) {
    Placement &place = places.emplace_back(Placement{phase.getKernels()});
    for (Operation *code : place.kernels)
      place.bytes = std::max(
          place.bytes,
          code->getAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr).getShared());
    isHigh ^= llvm::any_of(place.kernels, streamerOf);
    place.isHigh = isHigh;
    if (!isHigh)
      lowBytes = std::max(lowBytes, place.bytes);
  }

  Builder b(kernel);
  int64_t end = 0;
  for (Placement &place : places) {
    if (place.isHigh)
      place.base = std::min(alignUp(lowBytes),
                            alignDown(mostOfShared(limits) - place.bytes));
    end = std::max(end, place.base + place.bytes);
    for (gpu::GPUFuncOp code : place.kernels)
      code->setAttr(kBaseAttr, b.getI64IntegerAttr(place.base));
  }
  end = static_cast<int64_t>(llvm::alignTo(end, warp::kMbarrierBytes));
  for (const Placement &place : places)
    end = placeBarriers(place, end);
  kernel->setAttr(kProgressAttr, b.getI64IntegerAttr(end));

  SmallVector<int64_t> distances =
      findDistances(kernel, [&](size_t earlier, size_t later) {
        return places[earlier].overlaps(places[later]);
      });
  for (auto [phase, distance] : llvm::zip(phases, distances))
    phase.setReuse(distance);
  return end + static_cast<int64_t>(sizeof(int64_t));
}

} // namespace kiln::fusion
