// The chains along which an accumulator can stay in tensor memory.
//
// A chain passes only from one `tcgen05` matmul to the next, through waits and
// round loops. Its links are the results of those ops within one block, and a
// link that is a loop holds a chain of its own.

#ifndef KILN_DIALECT_WARP_ANALYSIS_ACCUMULATORS_H
#define KILN_DIALECT_WARP_ANALYSIS_ACCUMULATORS_H

#include "kiln/Dialect/Warp/Analysis/Loop.h"

namespace kiln::warp {

/// Whether `op` is a matmul that accumulates in tensor memory.
bool isTensorDot(mlir::Operation *op);
llvm::SmallVector<DotOp> collectTensorDots(mlir::Operation *root);

/// What the user of a tile makes of it without leaving tensor memory: the
/// result of a matmul, a wait or a loop. Null if there is none.
mlir::Value findSuccessor(mlir::OpOperand &use);
/// The same if `tile` has only one use, in its own block.
mlir::Value findSuccessor(mlir::Value tile);

/// A matmul of `loop`, if the tile that it carries at `index` goes round
/// without leaving tensor memory. Null otherwise.
DotOp findCarrier(Loop loop, unsigned index);

/// Where the accumulator of `dot` enters its outermost chain, as the operand of
/// a matmul or a loop. It does not look through waits.
mlir::OpOperand &findChainStart(DotOp dot);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_ACCUMULATORS_H
