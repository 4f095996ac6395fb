// Finds the tiles whose layout is decided by how they are made.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_LAYOUTINFERENCE_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_LAYOUTINFERENCE_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// Values that control flow hands to one another, and so share a type.
struct CarriedValue {
  /// Block arguments and results.
  llvm::SmallVector<mlir::Value, 2> receivers;
  /// The operands that they receive, those from within a loop first.
  llvm::SmallVector<mlir::OpOperand *, 2> sources;
};

/// Those of an inner loop or branch come before those of an outer one.
llvm::SmallVector<CarriedValue> findCarriedValues(mlir::gpu::GPUFuncOp kernel);

using LayoutsByShape = llvm::DenseMap<llvm::ArrayRef<int64_t>, LayoutAttr>;

/// A tile is *fixed* when it comes from a matmul, a reduction, a scan, a sort,
/// a histogram, a stack, an atomic or control flow, or lane by lane from a
/// fixed one. Any other tile is *free*: it can be made in whatever layout is
/// asked for.
class LayoutInference {
public:
  /// The `chosen` layouts take the place of the coalesced ones.
  LayoutInference(mlir::gpu::GPUFuncOp kernel,
                  const target::Architecture &target,
                  LayoutsByShape chosen = LayoutsByShape());

  /// The layout of a fixed tile; null for a free one.
  LayoutAttr getFixed(mlir::Value tile) const { return fixed.lookup(tile); }
  /// The layout that suits global memory. It depends on the shape alone, so
  /// that the tiles of a kernel without matmuls rarely move.
  LayoutAttr getCoalesced(mlir::Value tile) const;
  LayoutAttr getPreferred(mlir::Value tile) const;

  llvm::ArrayRef<CarriedValue> getCarried() const { return carried; }

  /// The shape whose axes some reshape splits into `shape`, or else `shape`.
  llvm::ArrayRef<int64_t> getUnsplit(llvm::ArrayRef<int64_t> shape) const {
    return unsplit.lookup_or(shape, shape);
  }
  /// The most elements that an access of this shape moves at once.
  int64_t getVector(llvm::ArrayRef<int64_t> shape) const {
    return vectors.lookup_or(shape, 4);
  }

private:
  layout::Layout getCoalesced(llvm::ArrayRef<int64_t> shape) const;
  LayoutAttr suitAtomic(tile::AtomicOp atomic, LayoutAttr given) const;
  LayoutAttr infer(mlir::Operation *op, bool settle) const;
  /// Spreads layouts until nothing changes. With `settle`, ops that need a
  /// layout and have a free operand take the coalesced one.
  void propagate(bool settle);

  mlir::gpu::GPUFuncOp kernel;
  const target::Architecture &target;
  llvm::SmallVector<CarriedValue> carried;
  llvm::DenseMap<mlir::Value, LayoutAttr> fixed;
  /// For the free tiles that prefer another layout to the coalesced one.
  llvm::DenseMap<mlir::Value, LayoutAttr> suggested;
  llvm::DenseMap<llvm::ArrayRef<int64_t>, int64_t> vectors;
  llvm::DenseMap<llvm::ArrayRef<int64_t>, llvm::ArrayRef<int64_t>> unsplit;
  LayoutsByShape chosen;
};

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_LAYOUTINFERENCE_H
