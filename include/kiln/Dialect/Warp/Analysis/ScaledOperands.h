// The operands of a matmul that a block-scaled instruction can take as they are
// stored, with codes and scales apart.

#ifndef KILN_DIALECT_WARP_ANALYSIS_SCALEDOPERANDS_H
#define KILN_DIALECT_WARP_ANALYSIS_SCALEDOPERANDS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// Floats of eight or four bits that were only scaled along K, transposed, and
/// widened to a type with the digits for every product.
struct ScaledOperand {
  mlir::Value codes;
  /// Whether `codes` is the operand's transpose.
  bool transposed;
  /// Null if the codes have no scales.
  tile::ScaledOp scaling;
};

struct ScaledOperands {
  /// Nothing unless both operands are such, and one has scales or both have
  /// four bits.
  static std::optional<ScaledOperands> find(tile::DotOp dot);

  /// The target's block-scaled instructions that have the types and the blocks
  /// for these operands, the fastest first. Those for fp8 take fp4 once it is
  /// widened.
  llvm::SmallVector<const target::MatmulInstruction *>
  findInstructions(const target::Architecture &target) const;

  std::array<ScaledOperand, 2> sides;
  int64_t depth;
};

/// Whether the scales are `e4m3`. The instruction takes them without a sign, so
/// the lowering has to apply that.
inline bool hasSignedScales(const target::MatmulInstruction &instruction) {
  return instruction.scaleBlock == 16;
}
mlir::Type scaleTypeOf(mlir::MLIRContext *context,
                       const target::MatmulInstruction &instruction);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_SCALEDOPERANDS_H
