// What reductions, scans and atomics share.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_COMBINING_H
#define KILN_LIB_CONVERSION_WARPTONVVM_COMBINING_H

#include "KernelLowering.h"

namespace kiln::device {

mlir::Value combine(CodeBuilder &b, tile::Combiner combiner, mlir::Value x,
                    mlir::Value y);
mlir::Value identityOf(CodeBuilder &b, tile::Combiner combiner,
                       mlir::Type type);

/// Slots in the scratch area: `width` for each position on the other axes.
class Slots {
public:
  Slots(KernelLowering &k, const Layout &layout, int axis, int64_t width,
        mlir::Type type);

  void write(mlir::Value predicate, llvm::ArrayRef<int64_t> offset,
             mlir::Value slot, mlir::Value value);
  mlir::Value read(llvm::ArrayRef<int64_t> offset, mlir::Value slot);

private:
  mlir::Value locate(llvm::ArrayRef<int64_t> offset, mlir::Value slot);

  KernelLowering &k;
  mlir::Type type;
  int64_t bytes;
  mlir::Value first;
  Coordinates weights;
};

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_COMBINING_H
