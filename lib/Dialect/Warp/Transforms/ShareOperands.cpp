// Lets WGMMA read from shared memory a left operand that is bound to pass
// through it.

#include "StagingBuffers.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Scratch.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SHAREOPERANDS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

bool isLeftOfWgmma(OpOperand &use) {
  auto dot = dyn_cast<DotOp>(use.getOwner());
  // A thread may hold only half of a byte of four-bit codes.
  return dot && use.getOperandNumber() == 0 &&
         dot.getDeclaration().operands != target::OperandKind::Fp4 &&
         dot.getDeclaration().issuer == target::Issuer::Warpgroup;
}

/// Replaces `relayout` by a buffer, if that takes no more than `room` bytes.
void share(RelayoutOp relayout, int64_t &room) {
  auto [tile, transposed] = stripTransposes(relayout.getInput());
  SmallVector<BufferUse> uses;
  for (Operation *user : relayout->getUsers())
    uses.push_back({cast<DotOp>(user), /*side=*/0, transposed});
  if (transposed && !uses.front().dot.getDeclaration().readsTransposed) {
    tile = relayout.getInput();
    for (BufferUse &use : uses)
      use.transposed = false;
  }
  BufferType type = chooseBuffer(tile, uses);
  if (type.getBytes() > room)
    return;
  room -= type.getBytes();
  OpBuilder b(relayout);
  Value buffer =
      ShareOp::create(b, relayout.getLoc(), type, tile, IntegerAttr());
  for (BufferUse use : uses)
    use.bind(buffer);
}

LogicalResult shareOperands(gpu::GPUFuncOp kernel,
                            const target::Architecture &target) {
  // Each ring that a loop reads should keep room for a second stage.
  int64_t room = target.limits.sharedOptIn - measureShared(kernel);
  for (auto wait : collect<WaitOp>(kernel))
    if (findEnclosingLoop(wait))
      room -= ringOf(wait.getChannel()).getStageBytes();
  SmallVector<RelayoutOp> candidates;
  int64_t scratch = 0, remaining = 0;
  kernel.walk([&](Operation *op) {
    auto relayout = dyn_cast<RelayoutOp>(op);
    scratch = std::max(scratch, scratchBytes(op));
    if (relayout && scratchBytes(op) > 0 && !op->use_empty() &&
        relayout.getInput().getType().getShape() ==
            relayout.getType().getShape() &&
        llvm::all_of(op->getUses(), isLeftOfWgmma))
      candidates.push_back(relayout);
    else
      remaining = std::max(remaining, scratchBytes(op));
  });
  // A lone buffer may take the scratch area that its relayout no longer needs.
  if (candidates.size() == 1)
    room += scratch - remaining;
  for (RelayoutOp relayout : candidates)
    share(relayout, room);
  tile::eraseDeadOps(kernel);
  return success();
}

struct ShareOperands : impl::ShareOperandsBase<ShareOperands> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::LaidOut, Phase::LaidOut},
                             shareOperands)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
