// Moves the filling of bulk channels to a producer thread.

#include "RegisterCounts.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SPLITROLES
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

LogicalResult splitRoles(gpu::GPUFuncOp kernel,
                         const target::Architecture &target) {
  SmallVector<Operation *> fills;
  for (auto channel : collect<ChannelOp>(kernel))
    if (channel.getBulk())
      fills.append(ChannelUse(channel).fill);
  if (fills.empty())
    return success();

  Operation *loop = kernel.front().findAncestorOpInBlock(*fills.front());
  OpBuilder b(loop);
  RegisterShares shares =
      shareRegisters(kernel, target, estimateRegisters(kernel));
  auto roles = RolesOp::create(
      b, loop->getLoc(),
      shares.traded ? b.getDenseI64ArrayAttr({shares.producer, shares.consumer})
                    : DenseI64ArrayAttr());
  Block &consumers = roles.getConsumers().emplaceBlock();
  // Tiles made above the loop, and what follows from them, are the consumers'
  // too.
  auto isForConsumers = [&](Value value) {
    return tile::isTile(value) || value.getParentBlock() == &consumers;
  };
  for (Operation &op : llvm::make_early_inc_range(kernel.front()))
    if (&op == loop || llvm::any_of(op.getOperands(), isForConsumers) ||
        llvm::any_of(op.getResults(), tile::isTile))
      op.moveBefore(&consumers, consumers.end());

  Slice slice(roles.getConsumers());
  for (Operation *op : fills)
    slice.add(op);
  b.setInsertionPointToStart(&roles.getProducer().emplaceBlock());
  IRMapping mapping;
  slice.clone(consumers, b, mapping);
  // A block must outlive the releases that its peers send to it.
  for (auto channel : kernel.getOps<ChannelOp>())
    if (channel.getMulticast())
      DrainOp::create(b, channel.getLoc(), channel);
  for (Operation *op : fills)
    op->erase();
  tile::eraseDeadOps(kernel);
  return success();
}

struct SplitRoles : impl::SplitRolesBase<SplitRoles> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {kComputeWarpsAttr, kClusterAttr},
                             splitRoles)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
