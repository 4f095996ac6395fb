// One way to run a kernel with open sizes, and the steps that choose among
// such.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_TILING_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_TILING_H

#include "../WarpCounts.h"
#include "Forms.h"
#include "Formula.h"

namespace kiln::warp {

/// What a block takes of an SM.
struct Footprint {
  int64_t warps = 0;
  /// The steps of a loop whose loads are in flight at once.
  int64_t stages = 1;
  int64_t blocksPerSm = 1;
  /// Of its matmuls, once it has been planned.
  llvm::SmallVector<llvm::StringRef, 2> instructions = {};
};

struct Tiling {
  const Form *form;
  tile::Resizing sizes;
  /// The parts of a split form, or 0 if they follow from the call's sizes.
  int64_t parts = 0;
  Footprint footprint = {};

  mlir::gpu::GPUFuncOp getKernel() const { return form->kernel.get(); }
  llvm::SmallVector<int64_t> shapeOf(mlir::Value value) const;
  int64_t countLanes(mlir::Value value) const {
    return llvm::product_of(shapeOf(value));
  }
  /// The matmul as it will be issued.
  MatmulShape shapeOf(tile::DotOp dot,
                      const target::Architecture &target) const;
  /// A kernel with these sizes, outside any module.
  mlir::OwningOpRef<mlir::gpu::GPUFuncOp> instantiate() const;
};

/// What is asked of the choice.
struct Request {
  const target::Architecture &target;
  llvm::SmallVector<tile::OpenSize> sizes;
  size_t mostTilings;
  /// Whether the kernel assumes nothing of its tensors' alignment.
  bool isGeneral;
  /// Whether all tilings must give the same bits. That is possible where only
  /// matmuls combine lanes: they add in the order of K, whatever M and N are.
  bool needsSameBits;
};

/// The tilings that are worth predicting, with estimated footprints.
std::vector<Tiling> listTilings(llvm::ArrayRef<Form> forms,
                                const Request &request);

/// A rough footprint from the shapes alone. Nothing if the tiling wastes an
/// instruction's rows, or is far from fitting.
std::optional<Footprint> estimateFootprint(const Tiling &tiling,
                                           const target::Architecture &target);

/// The footprint of the real plan. Nothing if there is none, or if it spills.
std::optional<Footprint> planFootprint(const Tiling &tiling,
                                       const Request &request,
                                       mlir::gpu::GPUModuleOp module);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_TILING_H
