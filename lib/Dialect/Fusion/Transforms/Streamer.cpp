// Finds the loads of a phase that can run ahead, and gives them a producer of
// their own.

#include "Planning.h"

#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"

#include <cmath>

using namespace mlir;

namespace kiln::fusion {

/// A streamer keeps this many times the bytes in flight that would just cover
/// the latency of memory. More would only hold up the loads that the current
/// phase is waiting for.
static constexpr double kInFlightMargin = 2.5;

/// Removes the fills of the steady rings from a producer, or those of the rest.
static void removeFills(Region &producer, bool areSteady) {
  producer.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (isa<warp::ChannelType>(operand.getType()) &&
          warp::ringOf(operand)->hasAttr(kSteadyAttr) == areSteady)
        return op->erase();
  });
}

/// If the first producer fills both kinds of ring, moves the steady ones to a
/// new role, so that they need not wait with the others.
static void splitProducer(gpu::GPUFuncOp kernel, warp::RolesOp roles) {
  SmallVector<warp::RingOp> steady, others;
  for (auto ring : kernel.getOps<warp::RingOp>())
    if (ring.getFiller() == 1)
      (ring->hasAttr(kSteadyAttr) ? steady : others).push_back(ring);
  SmallVector<int64_t> warps(roles.getWarps());
  // A scalar is sent to one producer.
  if (steady.empty() || others.empty() ||
      std::ssize(warps) > layout::kWarpsPerGroup ||
      !warp::collect<warp::SendOp>(kernel).empty())
    return;
  for (warp::RingOp ring : steady)
    ring.setFiller(warps.size());
  warps.push_back(1);

  OpBuilder b(roles);
  auto split =
      warp::RolesOp::create(b, roles.getLoc(), b.getDenseI64ArrayAttr(warps),
                            DenseI64ArrayAttr(), warps.size());
  IRMapping mapping;
  roles.getRoles()[1].cloneInto(&split.getRoles().back(), mapping);
  for (auto [to, from] : llvm::zip(split.getRoles(), roles.getRoles()))
    to.takeBody(from);
  roles.erase();
  removeFills(split.getRoles()[1], /*areSteady=*/true);
  removeFills(split.getRoles().back(), /*areSteady=*/false);
  tile::eraseDeadOps(kernel);
}

/// Whether `op` gives the same results however far the other phases have come.
static bool isSteady(Operation *op) {
  if (auto access = dyn_cast<tile::AccessOpInterface>(op))
    return warp::viewOf(access)->hasAttr(kSteadyAttr);
  return !isa<warp::SendOp, warp::ReceiveOp>(op);
}

/// The first producer that needs nothing of the phases before, or 0.
static int64_t findStreamer(gpu::GPUFuncOp kernel) {
  SmallVector<warp::RolesOp> roles = warp::collect<warp::RolesOp>(kernel);
  if (roles.empty())
    return 0;
  SmallVector<bool> isHeldBack(roles.front().getWarps().size());
  for (Operation *op : warp::collect<Operation *>(kernel)) {
    if (isSteady(op))
      continue;
    // Every role runs what stands before the roles.
    if (!roles.front()->isAncestor(op))
      return 0;
    for (Region &role : roles.front().getRoles())
      isHeldBack[role.getRegionNumber()] |=
          role.isAncestor(op->getParentRegion());
  }
  for (int64_t role = 1; role < std::ssize(isHeldBack); ++role)
    if (!isHeldBack[role])
      return role;
  return 0;
}

void markStreamer(gpu::GPUFuncOp kernel, const target::Costs &costs) {
  for (warp::RolesOp roles : warp::collect<warp::RolesOp>(kernel))
    splitProducer(kernel, roles);
  int64_t role = findStreamer(kernel);
  if (role == 0)
    return;
  Builder b(kernel);
  kernel->setAttr(kStreamerAttr, b.getI64IntegerAttr(role));
  double bytes = kInFlightMargin * costs.memoryRate * costs.loadLatency;
  for (auto ring : kernel.getOps<warp::RingOp>()) {
    int64_t stages = std::max<int64_t>(
        std::llround(bytes / static_cast<double>(ring.getStageBytes())), 2);
    if (std::cmp_equal(ring.getFiller(), role) &&
        std::cmp_less(stages, ring.getStages()))
      ring->setAttr(kInFlightAttr, b.getI64IntegerAttr(stages));
  }
}

int64_t countStepWarps(gpu::GPUFuncOp kernel) {
  auto roles = kernel.getOps<warp::RolesOp>();
  return roles.empty()
             ? warp::getComputeWarps(kernel)
             : (*roles.begin()).countWarps() - (streamerOf(kernel) ? 1 : 0);
}

} // namespace kiln::fusion
