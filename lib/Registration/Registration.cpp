// Makes Kiln's dialects, passes and pipelines known to MLIR.

#include "kiln/Registration.h"

#include "kiln/Dialect/Fusion/IR/Fusion.h"
#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Tile/IR/Tile.h"
#include "kiln/Dialect/Warp/IR/Warp.h"
#include "kiln/Pipelines/Pipelines.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace kiln {

void registerDialects(DialectRegistry &registry) {
  registry
      .insert<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
              gpu::GPUDialect, LLVM::LLVMDialect, math::MathDialect,
              memref::MemRefDialect, NVVM::NVVMDialect, scf::SCFDialect>();
  registry.insert<fusion::FusionDialect, host::HostDialect, tile::TileDialect,
                  warp::WarpDialect>();
  registerHandWrittenDialects(registry);
}

void registerPasses() {
  registerTransformsPasses();
  registerPipelines();
}

} // namespace kiln
