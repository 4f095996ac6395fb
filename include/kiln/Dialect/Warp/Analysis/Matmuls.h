// What several passes ask about matmuls and their operands.

#ifndef KILN_DIALECT_WARP_ANALYSIS_MATMULS_H
#define KILN_DIALECT_WARP_ANALYSIS_MATMULS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

target::OperandKind operandKindOf(mlir::Type element);

/// The first instruction of the table that the target has for `dot`'s type. The
/// plan may pass it over for a narrow tile.
const target::MatmulInstruction &
findFastestInstruction(tile::DotOp dot, const target::Architecture &target);

/// Whether some accumulator is reduced, or is an operand of another matmul.
bool isChained(llvm::ArrayRef<tile::DotOp> dots);

/// `tile` without the transposes that made it, and whether they swap two axes.
std::pair<mlir::Value, bool> stripTransposes(mlir::Value tile);

/// Whether a copy may make `load` ahead of time, since no store of the kernel
/// can come before it.
bool canLoadEarly(tile::LoadOp load);

/// The one user of `load`, if that rounds it to `tf32` and TMA could do so
/// while it copies. Null otherwise.
tile::ConvertOp findRounding(tile::LoadOp load);

/// What `load` gives, as a tile of at most two axes: the load itself, or its
/// one user if that reshapes all axes but the last into rows. Null otherwise.
mlir::Value findRows(tile::LoadOp load);

/// The load that gives `tile`, through transposes and such a rounding, if a
/// channel can carry it.
tile::LoadOp findCopyableLoad(mlir::Value tile);

/// Whether `dot` adds more terms than its instruction's own accumulator can be
/// trusted with, so that partial sums must be added in f32 on the way.
bool needsPromotion(DotOp dot);

/// Whether `dot` can be issued without waiting for its end.
bool canRunInBackground(DotOp dot);

/// Whether `last` gives the next value of the accumulator that `first` adds to,
/// round their loop, and nothing else uses either.
bool goesStraightRound(DotOp first, DotOp last);

/// The most columns of a WGMMA in this op's kernel. ptxas holds one
/// instruction's accumulators against the registers at launch, whatever
/// `setmaxnreg` adds.
int64_t mostWarpgroupColumns(mlir::Operation *op);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_MATMULS_H
