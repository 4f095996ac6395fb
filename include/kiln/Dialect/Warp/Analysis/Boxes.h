// What the plan tells lowering about the boxes of a TMA copy.

#ifndef KILN_DIALECT_WARP_ANALYSIS_BOXES_H
#define KILN_DIALECT_WARP_ANALYSIS_BOXES_H

#include "llvm/ADT/StringRef.h"

namespace kiln::warp {

/// On a copy: its map has a further, outermost dimension that steps from strip
/// to strip, so one box fills the buffer.
inline constexpr llvm::StringLiteral kWideAttr = "warp.wide";

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_BOXES_H
