// The chains along which an accumulator can stay in tensor memory.
//
// A chain passes only from one `tcgen05` matmul to the next, through waits and
// round loops. Its links are the results of those ops within one block, and a
// link that is a loop holds a chain of its own. So do both sides of a branch,
// such as that of a peeled last step.

#ifndef KILN_DIALECT_WARP_ANALYSIS_ACCUMULATORS_H
#define KILN_DIALECT_WARP_ANALYSIS_ACCUMULATORS_H

#include "kiln/Dialect/Warp/Analysis/Loop.h"

namespace kiln::warp {

/// Whether `op` is a matmul that accumulates in tensor memory.
bool isTensorDot(mlir::Operation *op);
llvm::SmallVector<DotOp> collectTensorDots(mlir::Operation *root);

/// Whether a chain may pass through a branch. The MMA role takes none that
/// does.
enum class Branches : uint8_t { Avoided, Crossed };

/// What the user of a tile makes of it without leaving tensor memory: the
/// result of a matmul, a wait or a loop. Null if there is none.
mlir::Value findSuccessor(mlir::OpOperand &use,
                          Branches branches = Branches::Avoided);
/// The same if `tile` has only one use, in its own block, or one on each side
/// of a branch.
mlir::Value findSuccessor(mlir::Value tile,
                          Branches branches = Branches::Avoided);

/// A matmul of `loop`, if the tile that it carries at `index` goes round
/// without leaving tensor memory. Null otherwise.
DotOp findCarrier(Loop loop, unsigned index,
                  Branches branches = Branches::Avoided);

/// Where the accumulator of `dot` enters its outermost chain, as the operand of
/// a matmul or a loop. It does not look through waits.
mlir::OpOperand &findChainStart(DotOp dot);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_ACCUMULATORS_H
