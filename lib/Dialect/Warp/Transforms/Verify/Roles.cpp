// What each role may do, and how the consumers' warpgroups take turns.

#include "../Schedule/Scheduling.h"
#include "Paths.h"
#include "Verification.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"

using namespace mlir;

namespace kiln::warp {

SmallVector<Block *> findRoles(gpu::GPUFuncOp kernel) {
  auto roles = kernel.getOps<RolesOp>();
  if (roles.empty())
    return {&kernel.front()};
  return llvm::map_to_vector((*roles.begin()).getRoles(),
                             [](Region &region) { return &region.front(); });
}

/// The one role that can run `op`, if any one has to.
static std::optional<uint64_t> findOwner(Operation *op) {
  for (Value operand : op->getOperands())
    if (isa<ChannelType>(operand.getType()))
      return isa<WaitOp, ReleaseOp, ReceiveOp>(op)
                 ? ringOf(operand).getReader()
                 : ringOf(operand).getFiller();
  if (auto dot = dyn_cast<DotOp>(op); dot && isByMmaRole(dot))
    return channelOf(dot.getRhs()).getRing().getReader();
  if (auto clear = dyn_cast<ClearTailOp>(op);
      clear && channelOf(clear.getBuffer()))
    return channelOf(clear.getBuffer()).getRing().getReader();
  if (isa<DotOp, DotWaitOp, ShareOp, ReadOp, StoreOp, TakeTurnOp, PassTurnOp>(
          op))
    return 0;
  return std::nullopt;
}

/// Whether `tile` is a link of a chain of matmuls, or the zeros that start one.
static bool isAccumulator(OpResult tile) {
  Operation *op = tile.getOwner();
  if (std::optional<Loop> loop = Loop::of(op))
    return findCarrier(*loop, tile.getResultNumber());
  return isa<AccumulatorOp, DotOp>(op);
}

/// The MMA role has no registers for operands or for an addend.
static LogicalResult verifyIssuer(DotOp dot) {
  if (!isByMmaRole(dot))
    return success();
  ChannelOp left = channelOf(dot.getLhs());
  if (!isTensorDot(dot) || !left || !feedsMmaRole(left.getRing()) ||
      !dot.getScales().empty() ||
      !findChainStart(dot).get().getDefiningOp<AccumulatorOp>())
    return dot.emitOpError("is the MMA role's, and so adds the product of two "
                           "of its stages to a warp.accumulator");
  return success();
}

static LogicalResult verifyProducerOp(Operation *op, int64_t warps) {
  // A lone thread has nobody to tell the result of its atomic, and the MMA
  // role clears a tail within its warp.
  bool isLoneAtomic = warps == 1 && isa<tile::AtomicOp>(op);
  if (op->getNumRegions() == 0 && !isLoneAtomic && !isa<ClearTailOp>(op) &&
      synchronizes(op))
    return op->emitOpError("needs a barrier or the scratch area, which a "
                           "producer lacks");
  // The tiles of the MMA role lie in tensor memory.
  if (warps == 1 && llvm::any_of(op->getResults(), [](OpResult result) {
        return tile::isTile(result) && !isAccumulator(result);
      }))
    return op->emitOpError("gives a tile in a producer of one thread");
  return success();
}

/// Checks that the roles are those of the launch and of the rings.
static LogicalResult verifyDeclarations(gpu::GPUFuncOp kernel, RolesOp roles) {
  int64_t consumers = getComputeWarps(kernel);
  if (roles && roles.getWarps().front() != consumers)
    return roles.emitOpError("needs the kernel's ")
           << consumers << " compute warps for its consumers";
  int64_t threads =
      (roles ? roles.countWarps() : consumers) * layout::kWarpSize;
  if (kernel->getAttrOfType<LaunchAttr>(kLaunchAttr).getThreads() != threads)
    return kernel.emitOpError("must be launched with the ")
           << threads << " threads of its roles";
  for (auto ring : kernel.getOps<RingOp>())
    if (std::max(ring.getFiller(), ring.getReader()) >=
        (roles ? roles.getRoles().size() : 1))
      return ring.emitOpError("names a role that the kernel lacks");
  return success();
}

LogicalResult verifyRoles(gpu::GPUFuncOp kernel) {
  SmallVector<Block *> blocks = findRoles(kernel);
  auto roles = dyn_cast<RolesOp>(blocks.front()->getParentOp());
  if (failed(verifyDeclarations(kernel, roles)))
    return failure();
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    if (isa<RingOp, RolesOp>(op) &&
        (op->getParentOp() != kernel || (isa<RolesOp>(op) && op != roles)))
      return op->emitOpError(
          "must be declared once, in the kernel's own block");
    uint64_t role = llvm::find_if(blocks,
                                  [&](Block *block) {
                                    return block->findAncestorOpInBlock(*op);
                                  }) -
                    blocks.begin();
    if (std::optional<uint64_t> owner = findOwner(op); owner && owner != role)
      return op->emitOpError("must stand in role ") << *owner;
    if (auto dot = dyn_cast<DotOp>(op); dot && failed(verifyIssuer(dot)))
      return failure();
    if (auto read = dyn_cast<ReadOp>(op);
        read && isInTensorMemory(read.getBuffer()) &&
        (read.getOrigin() || !TensorShare::of(layoutOf(read))))
      return op->emitOpError("reads tensor memory only from its start, in the "
                             "layout of an accumulator");
    if (isa<TakeTurnOp>(op) &&
        (!roles || getComputeWarps(kernel) <= layout::kWarpsPerGroup))
      return op->emitOpError("needs roles, with several consumer warpgroups");
    if (role == 0 || role == blocks.size())
      return success();
    return verifyProducerOp(op, roles.getWarps()[role]);
  });
  return failure(result.wasInterrupted());
}

namespace {

struct Turns : IgnoresValues {
  /// The `warp.take_turn` whose turn has not been passed, or null.
  using State = Operation *;

  static LogicalResult apply(Operation *op, State &taken) {
    if (isa<TakeTurnOp>(op) && std::exchange(taken, op))
      return op->emitOpError(
          "may come before the warp.pass_turn of the one before");
    if (isa<PassTurnOp>(op) && !std::exchange(taken, nullptr))
      return op->emitOpError("may have no warp.take_turn before it");
    if (taken && synchronizes(op))
      return op->emitOpError("holds a barrier within a ping-pong section, "
                             "which the other warpgroups cannot reach");
    return success();
  }

  static LogicalResult finish(State taken) {
    if (taken)
      return taken->emitOpError("may have no warp.pass_turn after it");
    return success();
  }
};

} // namespace

LogicalResult verifyTurns(Block &consumers) {
  return Paths(Turns()).run(consumers);
}

} // namespace kiln::warp
