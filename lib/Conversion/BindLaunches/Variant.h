// A variant of a kernel, as a launch sees it: conditions on the arguments, and
// one or more tilings with the function that chooses among them.

#ifndef KILN_LIB_CONVERSION_BINDLAUNCHES_VARIANT_H
#define KILN_LIB_CONVERSION_BINDLAUNCHES_VARIANT_H

#include "kiln/Dialect/Warp/IR/Warp.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace kiln {

struct Variant {
  /// The variant whose first kernel has this name. Nothing if one of its
  /// symbols is missing, or it lies outside an image.
  static std::optional<Variant> find(mlir::SymbolTableCollection &symbols,
                                     mlir::Operation *user,
                                     mlir::SymbolRefAttr name);

  bool takes(mlir::TypeRange operands);

  /// Whether the launch's operands meet the conditions of all kernels. Null if
  /// there are none.
  mlir::Value emitGuard(mlir::ImplicitLocOpBuilder &b,
                        llvm::ArrayRef<mlir::Value> operands);

  /// Both are null without a chooser.
  struct Choice {
    mlir::Value number = {}, parts = {};
  };
  Choice emitChoice(mlir::ImplicitLocOpBuilder &b,
                    llvm::ArrayRef<mlir::Value> operands);
  /// The same, but the chooser runs only for operands that are new to the
  /// calling thread.
  Choice emitRememberedChoice(mlir::ImplicitLocOpBuilder &b,
                              llvm::ArrayRef<mlir::Value> operands);
  /// The time that the chooser predicts for its best tiling, in microseconds.
  mlir::Value emitLeastTime(mlir::ImplicitLocOpBuilder &b,
                            llvm::ArrayRef<mlir::Value> operands);

  llvm::SmallVector<mlir::gpu::GPUFuncOp> kernels;
  mlir::func::FuncOp chooser = {};
};

} // namespace kiln

#endif // KILN_LIB_CONVERSION_BINDLAUNCHES_VARIANT_H
