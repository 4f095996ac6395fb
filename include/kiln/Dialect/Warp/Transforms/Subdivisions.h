// What a build asks of a plan that it makes again, since the first one did not
// fit its target.

#ifndef KILN_DIALECT_WARP_TRANSFORMS_SUBDIVISIONS_H
#define KILN_DIALECT_WARP_TRANSFORMS_SUBDIVISIONS_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// On a program: a dictionary for each target whose kernels may be subdivided.
/// It gives the first form that a kernel of that name may take, where form 0 is
/// the kernel as it was written. A tiling that it lists is passed over, and a
/// fused kernel that it lists is launched singly.
///
///   warp.subdivisions = {sm_120a = {mm_general = 2, "open m=192 n=128" = 1}}
inline constexpr llvm::StringLiteral kSubdivisionsAttr = "warp.subdivisions";

/// On a kernel: the number of its form, if it has or was asked for another than
/// 0.
inline constexpr llvm::StringLiteral kFormAttr = "warp.form";

/// The dictionary of the image that holds `kernel`. Null if there is none.
inline mlir::DictionaryAttr subdivisionsOf(mlir::Operation *kernel) {
  auto image = kernel->getParentOfType<mlir::gpu::GPUModuleOp>();
  auto program =
      llvm::dyn_cast_if_present<mlir::ModuleOp>(image->getParentOp());
  auto all =
      program ? program->getAttrOfType<mlir::DictionaryAttr>(kSubdivisionsAttr)
              : nullptr;
  return all ? all.getAs<mlir::DictionaryAttr>(image.getName()) : nullptr;
}

/// How such a dictionary lists a tiling of `variant`.
inline std::string keyOfTiling(llvm::StringRef variant, llvm::StringRef words) {
  return (variant + " " + words).str();
}

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_TRANSFORMS_SUBDIVISIONS_H
