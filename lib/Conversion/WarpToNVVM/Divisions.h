// Divides many integers by one that is known only at run time.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_DIVISIONS_H
#define KILN_LIB_CONVERSION_WARPTONVVM_DIVISIONS_H

#include "CodeBuilder.h"

namespace kiln::device {

/// Whether `op` gives the quotients or remainders of a tile and such a scalar,
/// as in `i.index // N`.
bool dividesByScalar(mlir::Operation *op);

/// The results of that `op`. Where all numbers lie below 2^31 and none is
/// negative, each takes a multiplication by the divisor's reciprocal and one
/// correction. Otherwise `divideEach` gives them.
Registers divideByScalar(CodeBuilder &b, mlir::Operation *op,
                         const Registers &dividends, mlir::Value divisor,
                         llvm::function_ref<Registers()> divideEach);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_DIVISIONS_H
