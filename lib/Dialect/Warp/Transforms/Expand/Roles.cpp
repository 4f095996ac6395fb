// Warp specialization: moves the filling of rings to their producers, and
// matmuls to the MMA role.

#include "Expansion.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"

using namespace mlir;

namespace kiln::warp {

/// Moves all but the scalars and declarations that every role shares.
static void moveToConsumers(gpu::GPUFuncOp kernel, Block &consumers) {
  auto isForConsumers = [&](Value value) {
    return tile::isTile(value) || value.getParentBlock() == &consumers;
  };
  for (Operation &op : llvm::make_early_inc_range(kernel.front())) {
    if (isa<RolesOp, RingOp, ChannelOp, GridOp, gpu::ReturnOp>(op))
      continue;
    if (!tile::isMovable(&op) ||
        llvm::any_of(op.getOperands(), isForConsumers) ||
        llvm::any_of(op.getResults(), tile::isTile))
      op.moveBefore(&consumers, consumers.end());
  }
}

/// Replaces `send`, and its value within `role`, by a receive.
static void receive(SendOp send, Block &role) {
  OpBuilder b(send);
  Value sent = send.getValue();
  auto received =
      ReceiveOp::create(b, send.getLoc(), sent.getType(), send.getChannel());
  received->setDiscardableAttrs(send->getDiscardableAttrDictionary());
  send.erase();
  sent.replaceUsesWithIf(received, [&](OpOperand &use) {
    return role.findAncestorOpInBlock(*use.getOwner());
  });
}

/// Builds the region of one producer from the consumers' code, in which the
/// fills still stand. Gives the ops that have moved.
static SmallVector<Operation *> buildProducer(RolesOp roles, uint64_t role) {
  Region &consumers = roles.getRoles().front();
  auto kernel = roles->getParentOfType<gpu::GPUFuncOp>();
  SmallVector<Operation *> fills;
  Slice slice(consumers, isSent);
  for (auto channel : kernel.getOps<ChannelOp>()) {
    RingOp ring = channel.getRing();
    ChannelUse use(channel);
    if (ring.getFiller() == role)
      fills.append(use.fill);
    if (ring.getReader() != role || !feedsMmaRole(ring))
      continue;
    for (Operation *user : use.wait->getUsers()) {
      slice.add(user);
      if (isa<ClearTailOp>(user))
        fills.push_back(user);
    }
    fills.append({use.wait, use.release});
  }
  for (Operation *op : fills)
    slice.add(op);
  SmallVector<SendOp> sends = collect<SendOp>(roles);
  assert((sends.empty() || roles.getWarps().size() == 2) &&
         "scalars pass between the consumers and a single producer");
  for (SendOp send : sends)
    slice.add(send.getOperation());

  Block &block = roles.getRoles()[role].emplaceBlock();
  OpBuilder b = OpBuilder::atBlockEnd(&block);
  IRMapping mapping;
  slice.clone(consumers.front(), b, mapping);
  block.walk([&](Operation *op) {
    op->removeAttr(kSlotAttr);
    op->removeAttr(kInFlightAttr);
  });
  for (SendOp send : sends) {
    if (ringOf(send.getChannel()).getFiller() == 0) {
      receive(cast<SendOp>(mapping.lookup(send.getOperation())), block);
    } else {
      fills.push_back(send.getValue().getDefiningOp());
      receive(send, consumers.front());
    }
  }

  // A producer must outlive its copies, and the releases that its peers or the
  // tensor cores send.
  for (auto ring : kernel.getOps<RingOp>())
    if (ring.getFiller() == role &&
        (ring.getMulticast() || ring.usesCpAsync() || feedsMmaRole(ring)))
      DrainOp::create(b, ring.getLoc(), ring.getChannels().front());
  return fills;
}

/// Takes out of the consumers' code what has been copied to the MMA role.
static void dropMatmuls(Region &consumers) {
  consumers.walk([](Operation *op) {
    if (isa<DotOp>(op) ? !isByMmaRole(cast<DotOp>(op))
                       : !isa<AccumulatorOp>(op))
      return;
    OpBuilder b(op);
    op->replaceAllUsesWith(arith::ConstantOp::create(
        b, op->getLoc(), b.getZeroAttr(op->getResult(0).getType())));
    op->erase();
  });
}

void expandRoles(gpu::GPUFuncOp kernel) {
  auto warps = cast<DenseI64ArrayAttr>(kernel->removeAttr(kRoleWarpsAttr));
  auto registers = cast_if_present<DenseI64ArrayAttr>(
      kernel->removeAttr(kRoleRegistersAttr));
  if (warps.size() == 1)
    return;
  OpBuilder b(kernel.front().getTerminator());
  auto roles =
      RolesOp::create(b, kernel.getLoc(), warps, registers, warps.size());
  moveToConsumers(kernel, roles.getRoles().front().emplaceBlock());
  SmallVector<Operation *> moved;
  for (int64_t role = 1; role < warps.size(); ++role)
    moved.append(buildProducer(roles, role));
  dropMatmuls(roles.getRoles().front());
  for (Operation *op : moved)
    op->erase();
}

} // namespace kiln::warp
