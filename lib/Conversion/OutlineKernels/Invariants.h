// What stays the same throughout a fused block, and so can be passed to its
// kernel.
//
// A view such as `w[l]` does not, but the host must check its alignment and
// encode its tensor map before the launch. So a phase gets it as the view of
// the first step, with a leading dimension for each offset that changes:
//
//   tile.load %w_l[%n +: %rows, %k +: %depth]       alone
//   tile.load %w[%l, %n +: %rows, %k +: %depth]     as a phase

#ifndef KILN_CONVERSION_OUTLINEKERNELS_INVARIANTS_H
#define KILN_CONVERSION_OUTLINEKERNELS_INVARIANTS_H

#include "KernelBuilder.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Tile/IR/FusedBlocks.h"

namespace kiln {

class Invariants {
public:
  explicit Invariants(const tile::FusedBlock &block)
      : block(block), builder(block.first) {}

  bool contains(mlir::Value value);

  /// An invariant value, computed before the block.
  mlir::Value hoist(mlir::Value value);

  /// The nearest invariant tensor that holds all elements of `tensor`.
  mlir::Value enclosingTensor(mlir::Value tensor);

  /// Makes the addresses, dimensions and strides of a kernel's tensors
  /// invariant, and appends the arguments that this takes. Gives a tensor for
  /// which that cannot be done, or null.
  mlir::Value liftViews(OutlinedKernel &kernel);

  /// Stands just before the block.
  mlir::OpBuilder &getBuilder() { return builder; }

private:
  bool isBefore(mlir::Value value) const;
  mlir::Value findEqual(mlir::Value value, mlir::Value within, int depth);
  bool hasInvariantShape(mlir::Value tensor);
  /// The view with zero for each offset that changes.
  mlir::Value firstOf(mlir::Value tensor);
  host::UnpackOp unpack(mlir::Value tensor);
  void liftView(OutlinedKernel &kernel, tile::ViewOp view, mlir::Value tensor);

  const tile::FusedBlock &block;
  mlir::OpBuilder builder;
  llvm::DenseMap<mlir::Value, bool> isInvariant;
  llvm::DenseMap<mlir::Value, mlir::Value> equals, hoisted, firsts;
  llvm::DenseMap<mlir::Value, host::UnpackOp> unpacked;
};

/// The host's tensor that a view of the kernel stands for.
mlir::Value hostTensorOf(const OutlinedKernel &kernel, tile::ViewOp view);

} // namespace kiln

#endif // KILN_CONVERSION_OUTLINEKERNELS_INVARIANTS_H
