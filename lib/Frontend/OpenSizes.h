// Gives the open tile sizes of one kernel their placeholders, and proves that
// the kernel is the same program for any other size.
//
// The proof needs to know no builtin. The kernel is built twice, with two sets
// of placeholders, and the two must differ in nothing else.

#ifndef KILN_LIB_FRONTEND_OPENSIZES_H
#define KILN_LIB_FRONTEND_OPENSIZES_H

#include "Emitter.h"

namespace kiln::frontend {

/// Whether `object` is the builtin `auto`.
bool isAuto(const Object &object);

class OpenSizes {
public:
  struct Size {
    mlir::StringAttr name;
    int64_t placeholder;
    /// What it was first asked for.
    mlir::Value start, stop;
    mlir::Location origin;
    bool isParallel;
  };

  /// Gives a size to the tiles from `start` to `stop`. Sequential loops over
  /// the same range get the same one, so that they can become a single pass.
  mlir::FailureOr<Size> assign(Emitter &emit, const Range &range,
                               mlir::Value start, mlir::Value stop,
                               llvm::StringRef name, bool isParallel);

  /// Calls `build` for a kernel, more than once if it has open sizes, and keeps
  /// one of the results.
  mlir::LogicalResult
  buildKernel(Emitter &emit,
              llvm::function_ref<mlir::FailureOr<tile::ParallelOp>()> build);

private:
  /// Each size's placeholder, and the other one that it has in the proof.
  using Pair = std::pair<int64_t, int64_t>;
  enum class Verdict : uint8_t { Same, Collides, Differs };

  Verdict compare(mlir::Type first, mlir::Type second);
  Verdict compare(mlir::Operation *first, mlir::Operation *second);
  mlir::LogicalResult checkParallelAxes(Emitter &emit, tile::ParallelOp kernel);

  /// The placeholders that no constant axis of the kernel is known to have.
  llvm::SmallVector<Pair> unused;
  llvm::SmallVector<Size> sizes;
  bool isProving = false;
};

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_OPENSIZES_H
