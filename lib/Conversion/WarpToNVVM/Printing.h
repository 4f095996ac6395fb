// `print` and `assert`, as calls of CUDA's `vprintf` and `__assertfail`.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_PRINTING_H
#define KILN_LIB_CONVERSION_WARPTONVVM_PRINTING_H

#include "KernelLowering.h"
#include "kiln/Dialect/Tile/IR/DebugOps.h"

namespace kiln::device {

void lower(KernelLowering &k, tile::PrintOp op);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_PRINTING_H
