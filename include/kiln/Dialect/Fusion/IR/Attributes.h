// The attributes that the fusion dialect puts on the ops of other dialects.
// Fusion.td describes them.

#ifndef KILN_DIALECT_FUSION_IR_ATTRIBUTES_H
#define KILN_DIALECT_FUSION_IR_ATTRIBUTES_H

#include "llvm/ADT/StringRef.h"

namespace kiln::fusion {

inline constexpr llvm::StringLiteral kKernelAttr = "fusion.kernel";
inline constexpr llvm::StringLiteral kBaseAttr = "fusion.base";
inline constexpr llvm::StringLiteral kProgressAttr = "fusion.progress";
inline constexpr llvm::StringLiteral kOtherwiseAttr = "fusion.otherwise";

} // namespace kiln::fusion

#endif // KILN_DIALECT_FUSION_IR_ATTRIBUTES_H
