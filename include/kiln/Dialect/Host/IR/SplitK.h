// What split-K through the workspace leaves in an outlined program.

#ifndef KILN_DIALECT_HOST_IR_SPLITK_H
#define KILN_DIALECT_HOST_IR_SPLITK_H

#include "llvm/ADT/StringRef.h"

namespace kiln::host {

/// On a `tile.scratch`: if the workspace has no room for it, the call goes on,
/// and `host.unpack` gives 0 for its first dimension.
inline constexpr llvm::StringLiteral kOptionalAttr = "host.optional";

/// The two kernels are named after the one that they stand in for.
inline constexpr llvm::StringLiteral kPartialSuffix = "_partial";
inline constexpr llvm::StringLiteral kMergeSuffix = "_merge";

} // namespace kiln::host

#endif // KILN_DIALECT_HOST_IR_SPLITK_H
