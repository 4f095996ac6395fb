// The fusion dialect: many parallel loops in one persistent kernel.

#ifndef KILN_DIALECT_FUSION_IR_FUSION_H
#define KILN_DIALECT_FUSION_IR_FUSION_H

#include "kiln/Dialect/Fusion/IR/Attributes.h"
#include "kiln/Runtime/Counters.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

#include "kiln/Dialect/Fusion/IR/FusionDialect.h.inc"
#define GET_OP_CLASSES
#include "kiln/Dialect/Fusion/IR/FusionOps.h.inc"

namespace kiln::fusion {

/// The addresses of the counters and of the timers.
inline constexpr unsigned kOwnArguments = 2;

/// The kind of the decisions about fusing that `kiln explain` shows.
inline constexpr llvm::StringLiteral kDecisionKind = "fusion";

/// The phases of a fused kernel, in the order of the text. Once there is a
/// streamer each stands twice, and these are the ones that the other warps run.
llvm::SmallVector<PhaseOp> phasesOf(mlir::Operation *kernel);

/// The argument of the fused kernel that `value` is. Null if the kernel
/// computes the value, which may then change from one step to the next.
mlir::BlockArgument asInvariant(mlir::Value value);

/// The arguments for tensor maps that the kernels of a phase share.
size_t countTensorMaps(PhaseOp phase);

/// Records on the kernel that runs a loop alone why the loop is not fused.
void recordRefusal(mlir::gpu::GPUFuncOp single, const llvm::Twine &reason);

} // namespace kiln::fusion

#endif // KILN_DIALECT_FUSION_IR_FUSION_H
