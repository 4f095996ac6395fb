// How much of the scratch area each op needs.

#include "kiln/Dialect/Warp/Analysis/Scratch.h"

#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Parts.h"
#include "kiln/Dialect/Warp/Analysis/SharedExchange.h"
#include "kiln/Dialect/Warp/Analysis/SortingNetwork.h"
#include "kiln/Dialect/Warp/Analysis/Tables.h"

using namespace mlir;

namespace kiln::warp {

bool staysInThread(RankedTensorType from, RankedTensorType to) {
  auto threadsOf = [](RankedTensorType type) {
    return cast<LayoutAttr>(type.getEncoding()).getValue().getThreads();
  };
  return from.getShape() == to.getShape() && threadsOf(from) == threadsOf(to);
}

/// What a reduction or scan exchanges between the warps along its axis. A
/// reduction has one value left in each of them, and a scan one for each step
/// of the lowest.
static int64_t exchangedBytes(Value input, uint64_t axisNumber, bool isScan) {
  const layout::Layout &layout = layoutOf(input);
  auto axis = static_cast<int>(axisNumber);
  int64_t warps = 1, lowest = layout.getExtent(axis);
  for (const layout::Digit &digit : layout.getWarps()) {
    if (digit.axis == axis) {
      warps *= digit.size;
      lowest = std::min(lowest, digit.stride);
    }
  }
  if (warps == 1)
    return 0;
  int64_t values = isScan ? layout.getExtent(axis) / lowest : warps;
  for (int other = 0; other < layout.getRank(); ++other)
    if (other != axis)
      values *= layout.getExtent(other);
  return values * getElementTypeOrSelf(input).getIntOrFloatBitWidth() / 8;
}

int64_t scratchBytes(Operation *op) {
  if (auto relayout = dyn_cast<RelayoutOp>(op)) {
    RankedTensorType from = relayout.getInput().getType();
    return relayout.getShuffle() || staysInThread(from, relayout.getType())
               ? 0
               : SharedExchange::measure(from, relayout.getType());
  }
  if (auto parts = dyn_cast<ReducePartsOp>(op))
    return usesInboxes(op->getParentOfType<gpu::GPUFuncOp>())
               ? 0
               : parts.getBufferType().getBytes();
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return exchangedBytes(reduce.getInput(), reduce.getAxis(),
                          /*isScan=*/false);
  if (auto scan = dyn_cast<tile::ScanOp>(op))
    return exchangedBytes(scan.getInput(), scan.getAxis(), /*isScan=*/true);
  if (auto sort = dyn_cast<tile::SortOp>(op))
    return SortingNetwork(sort, layoutOf(sort.getInput())).countScratchBytes();
  if (auto gather = dyn_cast<tile::GatherOp>(op); gather && !isShuffle(gather))
    return Table(op, gather.getInput().getType()).countScratchBytes();
  if (auto histogram = dyn_cast<tile::HistogramOp>(op))
    return Table(op, histogram.getType()).countScratchBytes();
  // One thread makes an atomic access, and tells its replicas the result.
  if (tile::isAtomic(op) && !op->use_empty()) {
    auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
    return type ? SharedExchange::measure(type, type) : 8;
  }
  return 0;
}

} // namespace kiln::warp
