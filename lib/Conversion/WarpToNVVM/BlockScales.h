// The scales of block-scaled matmuls, as both kinds of instruction take them:
// four that follow one another along K, in the bytes of a word.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_BLOCKSCALES_H
#define KILN_LIB_CONVERSION_WARPTONVVM_BLOCKSCALES_H

#include "KernelLowering.h"
#include "kiln/Dialect/Warp/Analysis/ScaledOperands.h"

namespace kiln::device {

/// The sign bits of a word of `e4m3` scales.
inline constexpr int64_t kScaleSigns = 0x80808080;

/// The instruction's `.kind` with ".block_scale", such as "mxf4.block_scale".
llvm::StringRef scaledKindOf(const target::MatmulInstruction &instruction);

struct ScalePlace {
  int64_t word = 0;
  int64_t byte = 0;
};

/// Where the scales of the instruction at `depth` along K begin.
ScalePlace findScale(warp::DotOp op, int64_t depth);

/// The words of one operand's scales that a thread holds.
class ScaleWords {
public:
  ScaleWords(KernelLowering &k, warp::DotOp op, unsigned side);

  /// `row` is an offset among the thread's registers. A scale for a longer
  /// block than the instruction's is repeated.
  mlir::Value get(int64_t row, int64_t word) const;

private:
  CodeBuilder &b;
  warp::DotOp op;
  mlir::Value scales;
  Registers values;
};

/// What one `mma.sync` takes from one side. A plain one has no scales.
struct ScaledFragment {
  Registers codes;
  mlir::Value scales;
};

/// Gives `codes`, the fragment at the row or column `outer` and at `depth`,
/// its scales. Plain fp8 gets scales of 1, since the block-scaled form has
/// twice the rate on a GeForce card.
ScaledFragment scaleFragment(KernelLowering &k, warp::DotOp op, unsigned side,
                             Registers codes, int64_t outer, int64_t depth);

/// One block-scaled `mma.sync` on a 16 x 8 piece of the accumulator.
Registers multiplyScaled(CodeBuilder &b, warp::DotOp op,
                         const ScaledFragment &lhs, const ScaledFragment &rhs,
                         const Registers &accumulator);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_BLOCKSCALES_H
