// Which exchanges between the blocks of a cluster go through inboxes.

#include "kiln/Dialect/Warp/Analysis/Parts.h"

#include "kiln/Dialect/Warp/Analysis/Kernel.h"

using namespace mlir;

namespace kiln::warp {

bool usesInboxes(gpu::GPUFuncOp kernel) {
  SmallVector<ReducePartsOp> all = collect<ReducePartsOp>(kernel);
  // A kernel with matmuls may have producers, which meet no barrier of the
  // cluster.
  return !all.empty() && collect<DotOp>(kernel).empty() &&
         llvm::all_of(all, [](ReducePartsOp op) {
           return op.getRows().empty() && !op->hasAttr(kOrdersTensorsAttr) &&
                  op.getType().getNumElements() <= kMostInboxLanes;
         });
}

int64_t countInboxBytes(ReducePartsOp op) {
  return kInboxHeaderBytes +
         (targetOf(op).limits.clusterSize * op.getBufferType().getBytes());
}

} // namespace kiln::warp
