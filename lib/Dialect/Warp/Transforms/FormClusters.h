// What all clusters have in common, whether they multicast or form a pair.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_FORMCLUSTERS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_FORMCLUSTERS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// Marks a parallel loop whose hint asks for clusters of one block, on a target
/// that would otherwise form pairs unasked.
inline constexpr llvm::StringLiteral kUnpairedAttr = "warp.unpaired";

/// A block past the last tile repeats a neighbour's work, but touches no tensor
/// that the kernel writes. That is safe only if no such tensor decides when one
/// of its loops ends.
bool canRepeatWork(tile::ParallelOp loop);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_FORMCLUSTERS_H
