// Repeats on the host what a kernel computes from its arguments alone.

#ifndef KILN_LIB_CONVERSION_BINDLAUNCHES_KERNELONHOST_H
#define KILN_LIB_CONVERSION_BINDLAUNCHES_KERNELONHOST_H

#include "kiln/Dialect/Warp/IR/Warp.h"

#include "mlir/IR/IRMapping.h"

namespace kiln {

class KernelOnHost {
public:
  /// An operand is null where the host does not know the argument.
  KernelOnHost(mlir::OpBuilder &builder, mlir::gpu::GPUFuncOp kernel,
               llvm::ArrayRef<mlir::Value> operands);

  /// Null if the scalar depends on something that the host does not know.
  mlir::Value tryToCompute(mlir::Value value);
  /// The same, with an error.
  mlir::Value compute(mlir::Value value);

  /// Encodes the kernel's tensor maps, in the order of their arguments.
  mlir::FailureOr<llvm::SmallVector<mlir::Value>> emitTensorMaps();

private:
  mlir::Value emitTensorMap(warp::TensorMapOp map);

  mlir::OpBuilder &builder;
  mlir::gpu::GPUFuncOp kernel;
  mlir::IRMapping onHost;
};

/// A tensor map, as a launch copies it.
mlir::Type tensorMapType(mlir::MLIRContext *context);

/// Gives the kernel a further argument that is a tensor map.
mlir::Value addTensorMapArgument(mlir::gpu::GPUFuncOp kernel,
                                 mlir::Location location);

} // namespace kiln

#endif // KILN_LIB_CONVERSION_BINDLAUNCHES_KERNELONHOST_H
