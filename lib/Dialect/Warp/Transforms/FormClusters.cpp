// Multicasts the tiles that the blocks of a cluster share.

#include "FormClusters.h"

#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_FORMCLUSTERS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

bool canRepeatWork(tile::ParallelOp loop) {
  Slice bounds(loop.getRegion());
  loop.walk([&](Operation *op) {
    if (isLoop(op))
      bounds.add(op);
  });
  return llvm::none_of(collect<Operation *>(loop),
                       [](Operation *op) {
                         return tile::isAtomic(op) && !op->use_empty();
                       }) &&
         llvm::none_of(collect<tile::LoadOp>(loop), [&](tile::LoadOp load) {
           return bounds.contains(load.getOperation()) &&
                  tile::isWrittenByKernel(load);
         });
}

namespace {

/// The blocks that make the same `copy`, as pairs of count and stride in rank.
/// None if the blocks of the cluster may not all reach it equally often.
SmallVector<int64_t> findPeers(CopyOp copy, tile::ParallelOp loop,
                               ArrayRef<int64_t> shape) {
  Slice control(loop.getRegion()), position(loop.getRegion());
  control.addControlOf(copy);
  for (Value subscript : copy.getSubscripts())
    position.add(subscript);
  // Each block's consumers compute their own value of a scalar that they send.
  if (llvm::any_of(control.getValues(), isSent) ||
      llvm::any_of(position.getValues(), isSent))
    return {};
  SmallVector<int64_t> peers;
  int64_t stride = 1;
  for (auto [index, count] : llvm::zip(loop.getBody()->getArguments(), shape)) {
    if (count > 1 && control.contains(index))
      return {};
    if (count > 1 && !position.contains(index))
      peers.append({count, stride});
    stride *= count;
  }
  return peers;
}

/// Marks the copies that a cluster of `shape` shares; false if there are none.
bool multicast(tile::ParallelOp loop, ArrayRef<int64_t> shape) {
  bool any = false;
  for (auto copy : collect<CopyOp>(loop)) {
    SmallVector<int64_t> peers = findPeers(copy, loop, shape);
    if (!copy.getMap() || peers.empty())
      continue;
    copy.setPeers(peers);
    giveTensorMap(copy);
    ringOf(copy.getChannel()).setMulticast(true);
    any = true;
  }
  return any;
}

LogicalResult formClusters(gpu::GPUFuncOp kernel,
                           const target::Architecture &target) {
  auto loops = collect<tile::ParallelOp>(kernel);
  for (tile::ParallelOp loop : loops) {
    if (!loop.getCluster())
      continue;
    ArrayRef<int64_t> shape = *loop.getCluster();
    std::string hint;
    llvm::raw_string_ostream text(hint);
    llvm::interleaveComma(shape, text << "cluster=(");
    text << ')';
    int64_t limit = target.limits.clusterSize, blocks = 1;
    for (int64_t count : shape)
      blocks = std::min(blocks, limit + 1) * std::min(count, limit + 1);

    Decision decision(loop, "hint");
    bool formed =
        blocks > 1 &&
        decision.require(target, target::Capability::Multicast, hint) &&
        decision.require(blocks <= limit, hint,
                         "a cluster has at most " + Twine(limit) + " blocks") &&
        decision.require(loop == loops.back(), hint,
                         "only the innermost parallel loop forms clusters") &&
        decision.require(canRepeatWork(loop), hint,
                         "the loop uses an atomic's result, or takes a bound "
                         "from a tensor that it writes") &&
        decision.require(!tile::prints(kernel), hint,
                         "the kernel prints, or has run-time checks") &&
        decision.require(multicast(loop, shape), hint,
                         "its blocks make no TMA copy in common");
    decision.choose(formed ? hint : "no cluster");
    if (!formed)
      loop.removeClusterAttr();
    if (blocks == 1 && target.has(target::Capability::Tcgen05))
      loop->setAttr(kUnpairedAttr, UnitAttr::get(loop.getContext()));
  }
  tile::eraseDeadOps(kernel);
  return success();
}

struct FormClusters : impl::FormClustersBase<FormClusters> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(),
                             {Phase::LoadsStaged, Phase::LaidOut},
                             formClusters)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
