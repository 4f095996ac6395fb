// Has each block bring a later block's rows into the L2.

#include "Workload.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"
#include "kiln/Target/Costs.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_PREFETCHROWS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Whether the first subscript of `load` steps evenly with the slowest index.
bool followsIterations(tile::LoadOp load, tile::ParallelOp loop) {
  auto access = cast<tile::AccessOpInterface>(*load);
  if (load.getTensor().getType().getRank() < 2 || !isContiguous(load) ||
      access.getGatherRank() > 0)
    return false;
  Value row = load.getSubscripts().front();
  if (auto scaled = row.getDefiningOp<arith::MulIOp>();
      scaled && rangeOf(scaled.getRhs()).isSingleElement())
    row = scaled.getLhs();
  return row == loop.getBody()->getArgument(0);
}

LogicalResult prefetchRows(gpu::GPUFuncOp kernel,
                           const target::Architecture &target) {
  auto loops = collect<tile::ParallelOp>(kernel);
  // Rows that a smaller L2 loses again would be read twice.
  if (!isBoundByOccupancy(kernel) || !kernel->hasAttr(kFallbackAttr) ||
      loops.size() != 1 || loops.front().getCounts().size() != 1 ||
      !target.costs.contains("cache_size"))
    return success();
  auto loads = llvm::filter_to_vector(
      loops.front().getBody()->getOps<tile::LoadOp>(), [&](tile::LoadOp load) {
        return followsIterations(load, loops.front());
      });
  target::Costs costs = target::costsOf(target);
  auto quarter = static_cast<int64_t>(costs.cacheSize * costs.smCount / 4);
  for (tile::LoadOp load : loads) {
    load->setAttr(kAheadAttr,
                  Builder(load).getI64IntegerAttr(quarter / std::ssize(loads)));
    Decision(load, "prefetch").choose("a later block's rows", "into the L2");
  }
  return success();
}

struct PrefetchRows : impl::PrefetchRowsBase<PrefetchRows> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::LaidOut, Phase::LaidOut},
                             prefetchRows)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
