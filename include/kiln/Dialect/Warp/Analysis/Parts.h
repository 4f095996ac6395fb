// How the blocks of a cluster that share an iteration exchange their results.
//
// A large tile stays in its block's scratch area, and the others read it there
// between two barriers of the cluster. A small one, such as the sums of a few
// rows, is instead sent to an *inbox* in every block: an mbarrier, and then a
// slot for each part. That takes one trip in place of three.

#ifndef KILN_DIALECT_WARP_ANALYSIS_PARTS_H
#define KILN_DIALECT_WARP_ANALYSIS_PARTS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// On a `warp.reduce_parts`: the offset of its inbox in shared memory.
inline constexpr llvm::StringLiteral kInboxAttr = "warp.inbox";
/// On one that must also order all parts' earlier accesses to global memory
/// before what follows it. Otherwise it orders only shared memory.
inline constexpr llvm::StringLiteral kOrdersTensorsAttr = "warp.orders_tensors";

/// The elements of the largest tile that goes through inboxes.
inline constexpr int64_t kMostInboxLanes = 64;
/// The bytes of an inbox before its first slot.
inline constexpr int64_t kInboxHeaderBytes = 16;

/// Whether the kernel has a `warp.reduce_parts`, and all of them use inboxes.
/// Each inbox is used once, so a block then takes only one iteration.
bool usesInboxes(mlir::gpu::GPUFuncOp kernel);

int64_t countInboxBytes(ReducePartsOp op);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_PARTS_H
