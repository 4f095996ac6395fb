// Where the allocations of a finished plan lie in shared memory.

#include "Verification.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"

using namespace mlir;

namespace kiln::warp {

/// Whether two allocations may have the same bytes. `verifyLifetimes` checks
/// that two shares, or rings that the consumers fill, are then never live
/// together.
static bool mayOverlap(Operation *a, Operation *b) {
  if (isa<StoreOp>(a) && isa<StoreOp>(b))
    return stageAlike(cast<StoreOp>(a), cast<StoreOp>(b)) &&
           cast<StoreOp>(a).getOffset() == cast<StoreOp>(b).getOffset();
  auto isTransient = [](Operation *op) {
    auto ring = dyn_cast<RingOp>(op);
    return ring ? !ring.hasMbarriers() : isa<ShareOp>(op);
  };
  return isTransient(a) && isTransient(b);
}

LogicalResult verifyAllocations(gpu::GPUFuncOp kernel) {
  int64_t total = kernel->getAttrOfType<LaunchAttr>(kLaunchAttr).getShared();
  int64_t scratch = measureScratch(kernel);
  if (scratch > total)
    return kernel.emitOpError("needs a scratch area of ")
           << scratch << " bytes, and is launched with " << total;
  SmallVector<Allocation> all = findAllocations(kernel);
  for (auto [i, next] : llvm::enumerate(all)) {
    auto complain = [&next = next] {
      return next.op->emitOpError("has '") << next.attribute << "' ";
    };
    if (!next.offset)
      return next.op->emitOpError("lacks '") << next.attribute << "'";
    int64_t start = *next.offset;
    if (start % next.alignment != 0)
      return complain() << "off a multiple of " << next.alignment << " bytes";
    if (start < scratch)
      return complain() << "before the end of the scratch area, at " << scratch;
    if (start > total - next.bytes)
      return complain() << "too high for " << next.bytes
                        << " bytes, since the launch has " << total;
    for (const Allocation &other : ArrayRef(all).take_front(i)) {
      if (start >= *other.offset + other.bytes ||
          *other.offset >= start + next.bytes || mayOverlap(next.op, other.op))
        continue;
      InFlightDiagnostic error = complain()
                                 << "in bytes that are live in another "
                                    "allocation";
      error.attachNote(other.op->getLoc()) << "the other allocation";
      return error;
    }
  }
  return success();
}

} // namespace kiln::warp
