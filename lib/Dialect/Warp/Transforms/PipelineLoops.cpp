// Lets the threads fill their channels some steps ahead.

#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Products.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_PIPELINELOOPS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Fills the stage of the step at `index`. Past the loop's end the copies are
/// empty and not skipped, since a branch would keep them from overlapping the
/// products.
CommitOp fillStep(ImplicitLocOpBuilder &b, scf::ForOp loop, Value index,
                  const Slice &slice, const ChannelUse &use) {
  Value exists = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, index,
                                       loop.getUpperBound());
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), index);
  slice.clone(*loop.getBody(), b, mapping);
  for (Operation *op : use.fill) {
    if (auto acquire = dyn_cast<AcquireOp>(mapping.lookup(op)))
      acquire.setFree(true);
    if (auto copy = dyn_cast<CopyOp>(mapping.lookup(op))) {
      ImplicitLocOpBuilder here(copy.getLoc(), copy);
      OpOperand &length =
          copy.getLengthsMutable()[copy.getLengths().size() - 1];
      length.set(
          arith::SelectOp::create(here, exists, length.get(),
                                  arith::ConstantIntOp::create(here, 0, 64)));
    }
  }
  return cast<CommitOp>(
      mapping.lookup(*llvm::find_if(use.fill, llvm::IsaPred<CommitOp>)));
}

/// The ops after which a step starts its copies, and commits them.
struct FillingPoint {
  Operation *start;
  Operation *end = nullptr;
};

/// `mma.sync` issues the copies between its own steps. Otherwise the product
/// comes first, so that the tensor cores have work, unless the next step needs
/// the copies at once.
FillingPoint findFillingPoint(ChannelOp channel, const ChannelUse &use) {
  bool branches = llvm::any_of(use.fill, [](Operation *op) {
    auto copy = dyn_cast<CopyOp>(op);
    return copy &&
           (!copy.getAsynchronous() || vectorOf(copy) < fullVectorOf(copy));
  });
  for (Operation *op = use.wait; op; op = op->getNextNode()) {
    auto dot = dyn_cast<DotOp>(op);
    if (!dot)
      continue;
    // Across branches, ptxas keeps a sum in flight only if it stays in its
    // registers.
    if (canRunInBackground(dot))
      return {!branches ||
                      llvm::all_of(dot->getUsers(), llvm::IsaPred<scf::YieldOp>)
                  ? op
                  : use.wait};
    if (channel.getStages() == 2)
      break;
    if (!branches && dot.getDeclaration().issuer == target::Issuer::Warp)
      return {use.wait, op};
    return {op};
  }
  return {use.wait};
}

void pipeline(ChannelOp channel, const Slice &slice) {
  ChannelUse use(channel);
  auto loop = cast<scf::ForOp>(use.wait->getParentOp());
  auto ahead = static_cast<int64_t>(channel.getStages()) - 1;
  ImplicitLocOpBuilder b(channel.getLoc(), loop);
  Value lead = b.createOrFold<arith::MulIOp>(
      loop.getStep(),
      arith::ConstantIntOp::create(b, loop.getStep().getType(), ahead));

  // Slower warps may still be reading the ring from the loop's last run.
  BarrierOp::create(b);
  auto prologue = scf::ForOp::create(
      b, loop.getLowerBound(),
      b.createOrFold<arith::AddIOp>(loop.getLowerBound(), lead),
      loop.getStep());
  b.setInsertionPointToStart(prologue.getBody());
  fillStep(b, loop, prologue.getInductionVar(), slice, use);

  // The wait's barrier also says that every warp is done with the step before,
  // whose stage is the one to fill next.
  use.wait.setPending(ahead - 1);
  FillingPoint point = findFillingPoint(channel, use);
  b.setInsertionPointAfter(point.start);
  CommitOp commit =
      fillStep(b, loop, arith::AddIOp::create(b, loop.getInductionVar(), lead),
               slice, use);
  if (point.end)
    commit->moveAfter(point.end);
  b.setInsertionPointAfter(loop);
  DrainOp::create(b, channel);
  for (Operation *op : use.fill)
    op->erase();
}

LogicalResult pipelineLoops(gpu::GPUFuncOp kernel,
                            const target::Architecture &) {
  for (auto channel : collect<ChannelOp>(kernel)) {
    if (channel.getBulk() || channel.getStages() == 1)
      continue;
    if (std::optional<Slice> slice = findLookahead(channel))
      pipeline(channel, *slice);
  }
  tile::eraseDeadOps(kernel);
  return success();
}

struct PipelineLoops : impl::PipelineLoopsBase<PipelineLoops> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {}, pipelineLoops)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
