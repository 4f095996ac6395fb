// The instructions that can compute a matmul, each declared once with the
// capability that it needs. The plan picks among those that a document lists.

#ifndef KILN_TARGET_INSTRUCTIONS_H
#define KILN_TARGET_INSTRUCTIONS_H

#include "kiln/Target/Architecture.h"

#include <span>

namespace kiln::target {

/// Who issues an instruction together.
enum class Issuer : uint8_t { Thread, Warp, Warpgroup };

/// `Fp8` and `I8` stand for either format, on either side.
enum class OperandKind : uint8_t { F16, Bf16, Tf32, Fp8, Fp4, I8, Any };

struct MatmulInstruction {
  std::string_view name;
  Issuer issuer;
  OperandKind operands;
  /// None for an instruction that every GPU has.
  std::optional<Capability> needs;
  /// The K of one instruction.
  int depth;
  /// Whether it reads buffers that are contiguous along M or N, not only K.
  bool readsTransposed;
  /// How many terms it may add before the sum must move to `f32`, or 0 where
  /// its accumulator is as good as that.
  int trustedTerms;
  /// How many terms share a scale: 32 an `e8m0`, or 16 an `e4m3`. It is 0 for
  /// an instruction without block scaling.
  int scaleBlock = 0;

  /// Whether its accumulator lies in tensor memory, not in registers.
  bool usesTensorMemory() const {
    return needs == Capability::Tcgen05 || needs == Capability::Tcgen05I8;
  }
  /// Whether no hardware has run it, so that only targets which are built by
  /// name have it.
  bool isUnproven() const {
    return usesTensorMemory() || needs == Capability::MmaSyncScaled;
  }
};

/// Every instruction, the fastest first.
std::span<const MatmulInstruction> matmulInstructions();
const MatmulInstruction *findMatmulInstruction(std::string_view name);

} // namespace kiln::target

#endif // KILN_TARGET_INSTRUCTIONS_H
