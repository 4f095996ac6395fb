// The pass that plans fused kernels.

#ifndef KILN_DIALECT_FUSION_TRANSFORMS_PASSES_H
#define KILN_DIALECT_FUSION_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace kiln::fusion {

#define GEN_PASS_DECL
#include "kiln/Dialect/Fusion/Transforms/Passes.h.inc"

} // namespace kiln::fusion

#endif // KILN_DIALECT_FUSION_TRANSFORMS_PASSES_H
