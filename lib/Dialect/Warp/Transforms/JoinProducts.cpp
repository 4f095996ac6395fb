// Lets one WGMMA serve two matmuls that share their left operand.

#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_JOINPRODUCTS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// A joined pair is one matmul to a wait, so none may fall between the two.
void joinWithin(Block &block) {
  auto dots = llvm::to_vector(block.getOps<DotOp>());
  if (llvm::any_of(block.getOps<DotWaitOp>(), [&](DotWaitOp wait) {
        return wait.getPending() != 0 && wait.getPending() != dots.size();
      }))
    return;
  size_t issued = 0;
  for (size_t i = 0; i < dots.size(); ++i, ++issued)
    if (dots[i].canJoinNext() &&
        2 * cast<BufferType>(dots[i].getRhs().getType()).getRows() <=
            mostWarpgroupColumns(dots[i]))
      dots[i++].setJoined(true);
  for (auto wait : block.getOps<DotWaitOp>())
    if (wait.getPending() != 0)
      wait.setPending(issued);
}

LogicalResult joinProducts(gpu::GPUFuncOp kernel,
                           const target::Architecture &) {
  kernel.walk([](Block *block) { joinWithin(*block); });
  return success();
}

struct JoinProducts : impl::JoinProductsBase<JoinProducts> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(),
                             {Phase::Distributed, Phase::Expanded},
                             joinProducts)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
