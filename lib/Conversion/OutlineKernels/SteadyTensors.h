// Finds the tensors that a kernel may load while earlier kernels still run.
//
// The first kernel of a call waits for all before it, and only then lets the
// next one start. The later ones therefore overlap only kernels of the same
// call. A tensor is *steady* for a kernel if none of those can be writing it:
//
//   for b in parallel(B): lengths[b] += 1
//   for l in range(L):
//       matmul(x, w[l], qkv)                  # nothing writes w
//       attend(qkv, cache[l], lengths, x)     # other steps write other layers
//
// `lengths` is steady too, because its writer is *awaited*: the runtime treats
// the launch after it as the first of a call. That pays once before a loop.

#ifndef KILN_CONVERSION_OUTLINEKERNELS_STEADYTENSORS_H
#define KILN_CONVERSION_OUTLINEKERNELS_STEADYTENSORS_H

#include "KernelBuilder.h"

namespace kiln {

class SteadyTensors {
public:
  /// `loops` are all of an entry's, in the order of the text.
  explicit SteadyTensors(llvm::ArrayRef<tile::ParallelOp> loops);

  /// Puts what was found on a kernel that does the work of loop `number`.
  void mark(size_t number, const OutlinedKernel &kernel) const;

private:
  struct Launch {
    tile::ParallelOp loop;
    llvm::SmallVector<mlir::Value> steady = {};
    bool isAwaited = false;
  };

  void study(Launch &reader, mlir::Value tensor);

  llvm::SmallVector<Launch, 0> launches;
};

} // namespace kiln

#endif // KILN_CONVERSION_OUTLINEKERNELS_STEADYTENSORS_H
