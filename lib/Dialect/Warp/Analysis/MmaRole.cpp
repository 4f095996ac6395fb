// What the plan asks about the MMA role.

#include "kiln/Dialect/Warp/Analysis/MmaRole.h"

#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"

using namespace mlir;

namespace kiln::warp {

bool isByMmaRole(DotOp dot) {
  ChannelOp channel = channelOf(dot.getRhs());
  return channel && feedsMmaRole(channel.getRing());
}

bool isInTensorMemory(Value buffer) {
  ChannelOp channel = channelOf(buffer);
  return channel && channel.getRing().getTensorMemory();
}

SmallVector<RingOp> findAccumulatorRings(gpu::GPUFuncOp kernel) {
  return llvm::filter_to_vector(kernel.getOps<RingOp>(),
                                std::mem_fn(&RingOp::getTensorMemory));
}

BufferType chooseAccumulatorBuffer(RankedTensorType accumulator) {
  const layout::Layout &layout =
      cast<LayoutAttr>(accumulator.getEncoding()).getValue();
  auto extent = [&](int axis, int64_t unit) {
    return static_cast<int64_t>(llvm::alignTo(layout.getExtent(axis), unit));
  };
  return BufferType::get(accumulator.getContext(),
                         {extent(0, kTensorLanes), extent(1, kColumnAlignment)},
                         accumulator.getElementType(),
                         kColumnAlignment * sizeof(uint32_t),
                         /*swizzled=*/false);
}

int64_t countRingColumns(ArrayRef<RingOp> rings) {
  int64_t bytes = 0;
  for (RingOp ring : rings)
    bytes += ring.getBytes();
  return bytes / kColumnBytes;
}

} // namespace kiln::warp
