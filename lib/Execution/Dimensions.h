// Goes from sizes to a declared dimension, such as `E + 1`, and back.

#ifndef KILN_LIB_EXECUTION_DIMENSIONS_H
#define KILN_LIB_EXECUTION_DIMENSIONS_H

#include "mlir/IR/AffineExpr.h"
#include "llvm/ADT/ArrayRef.h"

#include <optional>

namespace kiln::execution {

/// Nothing where a size is unknown, or the value overflows.
std::optional<int64_t> evaluate(mlir::AffineExpr expression,
                                llvm::ArrayRef<std::optional<int64_t>> sizes);

/// Finds the one unknown size of `expression == value`, through + and *.
bool solve(mlir::AffineExpr expression, int64_t value,
           llvm::MutableArrayRef<std::optional<int64_t>> sizes);

} // namespace kiln::execution

#endif // KILN_LIB_EXECUTION_DIMENSIONS_H
