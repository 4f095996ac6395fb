// Reads a loop's fixed left operand into registers once.

#include "RegisterCounts.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Products.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_HOLDOPERANDS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Whether the left operand of `dot` is a whole buffer that TMA filled before
/// the product's loop, and that nothing else uses.
bool hasFixedOperand(DotOp dot) {
  Value buffer = dot.getLhs();
  auto wait = buffer.getDefiningOp<WaitOp>();
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  return wait && loop && wait->getBlock() == loop->getBlock() &&
         wait.getChannel().getDefiningOp<ChannelOp>().getBulk() &&
         buffer.hasOneUse() && canRunInBackground(dot) &&
         !dot.getLhsTransposed();
}

void hold(DotOp dot) {
  auto buffer = cast<BufferType>(dot.getLhs().getType());
  auto type = RankedTensorType::get(
      {dot.getType().getDimSize(0), static_cast<int64_t>(dot.getDepth())},
      buffer.getElementType());
  OpBuilder b(dot->getParentOp());
  dot.getLhsMutable().assign(
      ReadOp::create(b, dot.getLoc(), type, dot.getLhs(), DenseI64ArrayAttr()));
}

LogicalResult holdOperands(gpu::GPUFuncOp kernel,
                           const target::Architecture &target) {
  for (auto dot : collect<DotOp>(kernel)) {
    if (!hasFixedOperand(dot))
      continue;
    int64_t wanted = estimateRegisters(kernel) + countLhsRegisters(dot);
    if (wanted <= shareRegisters(kernel, target, wanted).consumer)
      hold(dot);
  }
  return success();
}

struct HoldOperands : impl::HoldOperandsBase<HoldOperands> {
  void runOnOperation() override {
    if (failed(
            forEachKernel(getOperation(), {kComputeWarpsAttr}, holdOperands)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
