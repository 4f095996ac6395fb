// Learns from ptxas which kernels spill, and asks the next plan for smaller
// tiles.

#ifndef KILN_LIB_SPECIALIZE_SPILLS_H
#define KILN_LIB_SPECIALIZE_SPILLS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

#include <map>

namespace kiln::specialize {

/// The value of `warp.subdivisions`, by target and then by key.
using Subdivisions = std::map<std::string, std::map<std::string, int64_t>>;

class SpillSearch {
public:
  /// Assembles those kernels of `planned` that it has not seen, and asks for
  /// the next form of each that spills. A kernel whose forms have run out
  /// returns to its best. Gives whether `asked` has changed.
  bool revise(mlir::ModuleOp planned, Subdivisions &asked);

  /// From now on, takes the best form of each kernel and tries no further one.
  void settle() { isSettled = true; }

private:
  /// A kernel's form with the fewest bytes of spills so far.
  struct Best {
    int64_t form, bytes;
    bool isFinal = false;
  };

  void measure(mlir::ModuleOp planned);
  void revise(mlir::gpu::GPUFuncOp kernel, int64_t bytes,
              std::map<std::string, int64_t> &asked);

  /// The bytes that a kernel spills, by a hash of its target and its text.
  llvm::DenseMap<uint64_t, int64_t> spills;
  std::map<std::pair<std::string, std::string>, Best> bests;
  bool isSettled = false;
};

} // namespace kiln::specialize

#endif // KILN_LIB_SPECIALIZE_SPILLS_H
