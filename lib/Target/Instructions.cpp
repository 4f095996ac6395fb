// The table of instructions.

#include "kiln/Target/Instructions.h"

#include <array>

namespace kiln::target {

using enum Capability;
using enum Issuer;
using enum OperandKind;

static constexpr auto kMatmuls = std::to_array<MatmulInstruction>({
    {"wgmma.f16", Warpgroup, F16, Wgmma, 16, true, 0},
    {"wgmma.bf16", Warpgroup, Bf16, Wgmma, 16, true, 0},
    {"wgmma.tf32", Warpgroup, Tf32, Wgmma, 8, false, 0},
    {"wgmma.fp8", Warpgroup, Fp8, Wgmma, 32, false, 128},
    {"wgmma.i8", Warpgroup, I8, Wgmma, 32, false, 0},
    {"tcgen05.f16", Warpgroup, F16, Tcgen05, 16, true, 0},
    {"tcgen05.bf16", Warpgroup, Bf16, Tcgen05, 16, true, 0},
    {"tcgen05.tf32", Warpgroup, Tf32, Tcgen05, 8, false, 0},
    {"tcgen05.fp8", Warpgroup, Fp8, Tcgen05, 32, false, 0},
    {"tcgen05.mxfp8", Warpgroup, Fp8, Tcgen05, 32, false, 0, 32},
    {"tcgen05.mxfp4", Warpgroup, Fp4, Tcgen05, 64, false, 0, 32},
    {"tcgen05.nvfp4", Warpgroup, Fp4, Tcgen05, 64, false, 0, 16},
    {"tcgen05.i8", Warpgroup, I8, Tcgen05I8, 32, false, 0},
    {"mma.sync.f16", Warp, F16, MmaSyncF16, 16, true, 0},
    {"mma.sync.bf16", Warp, Bf16, MmaSyncBf16, 16, true, 0},
    {"mma.sync.tf32", Warp, Tf32, MmaSyncTf32, 8, true, 0},
    {"mma.sync.mxfp8", Warp, Fp8, MmaSyncScaled, 32, true, 128, 32},
    {"mma.sync.mxfp4", Warp, Fp4, MmaSyncScaled, 64, true, 0, 32},
    {"mma.sync.nvfp4", Warp, Fp4, MmaSyncScaled, 64, true, 0, 16},
    {"mma.sync.fp8", Warp, Fp8, MmaSyncFp8, 32, true, 128},
    {"mma.sync.i8", Warp, I8, MmaSyncI8, 32, true, 0},
    {"fma", Thread, Any, std::nullopt, 1, true, 0},
});

std::span<const MatmulInstruction> matmulInstructions() { return kMatmuls; }

const MatmulInstruction *findMatmulInstruction(std::string_view name) {
  for (const MatmulInstruction &instruction : kMatmuls)
    if (instruction.name == name)
      return &instruction;
  return nullptr;
}

} // namespace kiln::target
