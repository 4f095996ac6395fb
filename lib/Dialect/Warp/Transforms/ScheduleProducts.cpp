// Makes products asynchronous, and waits for them as late as possible.

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Products.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SCHEDULEPRODUCTS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Whether `dot` reads registers that are free for reuse once it has ended.
/// Those of an operand that its loop holds never are.
bool readsRegisters(DotOp dot) {
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  return tile::isTile(dot.getLhs()) &&
         !(loop && loop.isDefinedOutsideOfLoop(dot.getLhs()));
}

/// Whether `op` makes the next step's value of a left operand that goes round
/// the loop, and so may take its registers.
bool replacesOperand(Operation *op, DotOp dot) {
  auto carried = dyn_cast<BlockArgument>(dot.getLhs());
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  OpOperand *next = carried && loop && carried.getOwner() == loop.getBody()
                        ? loop.getTiedLoopYieldedValue(carried)
                        : nullptr;
  return next && next->get().getDefiningOp() == op;
}

/// The channel that a buffer belongs to, if it belongs to one.
ChannelOp channelOf(Value buffer) {
  auto wait = buffer.getDefiningOp<WaitOp>();
  return wait ? wait.getChannel().getDefiningOp<ChannelOp>() : ChannelOp();
}

/// Places the waits of one block. Nothing is in flight across its ends, but for
/// what a loop carries round.
class BlockScheduler {
public:
  void run(Block &block);

private:
  struct Pending {
    DotOp dot;
    /// Whether a later product has taken the sum over.
    bool continued = false;
    /// The releases that must follow this product's end.
    SmallVector<ReleaseOp> releases;
  };

  size_t countNeededBy(Operation *op);
  void retire(size_t count, Operation *before);
  void holdBack(ReleaseOp release);
  bool canCarryRound(scf::ForOp loop);
  void carryRound(scf::ForOp loop);

  SmallVector<Pending> inFlight;
};

void insertWait(OpBuilder &b, Location loc, ValueRange sums, size_t pending) {
  auto wait = DotWaitOp::create(b, loc, sums.getTypes(), sums, pending);
  for (auto [sum, ready] : llvm::zip(sums, wait.getResults()))
    Value(sum).replaceAllUsesExcept(ready, wait);
}

/// How many of the oldest products must have ended before `op`.
size_t BlockScheduler::countNeededBy(Operation *op) {
  auto dot = dyn_cast<DotOp>(op);
  if (dot ? !dot.getAsynchronous() : !collect<DotOp>(op).empty())
    return inFlight.size();
  // One left operand at a time is worth its registers.
  if (dot && llvm::any_of(inFlight, [&](const Pending &pending) {
        return readsRegisters(pending.dot) && readsRegisters(dot) &&
               pending.dot->getNextNode() != op;
      }))
    return inFlight.size();
  size_t count = 0;
  for (auto [i, pending] : llvm::enumerate(inFlight)) {
    Value sum = pending.dot;
    if (dot && sum == dot.getAddend() && sum.hasOneUse() &&
        dot.getInstruction() == pending.dot.getInstruction())
      pending.continued = true;
    else if (replacesOperand(op, pending.dot) ||
             llvm::any_of(sum.getUsers(), [&](Operation *user) {
               return op->isAncestor(user);
             }))
      count = i + 1;
  }
  return count;
}

void BlockScheduler::retire(size_t count, Operation *before) {
  if (count == 0)
    return;
  // Before 13.3, ptxas may reuse the registers of a left operand too early
  // unless the wait that frees them leaves nothing pending.
  if (llvm::any_of(
          ArrayRef(inFlight).take_front(count),
          [](const Pending &pending) { return readsRegisters(pending.dot); }))
    count = inFlight.size();
  SmallVector<Value> sums;
  for (Pending &pending : MutableArrayRef(inFlight).take_front(count))
    if (!pending.continued)
      sums.push_back(pending.dot);
  OpBuilder b(before);
  insertWait(b, inFlight[count - 1].dot.getLoc(), sums,
             inFlight.size() - count);
  for (Pending &pending : MutableArrayRef(inFlight).take_front(count))
    for (ReleaseOp release : pending.releases)
      release->moveBefore(before);
  inFlight.erase(inFlight.begin(), inFlight.begin() + count);
}

void BlockScheduler::holdBack(ReleaseOp release) {
  Operation *channel = release.getChannel().getDefiningOp();
  for (Pending &pending : llvm::reverse(inFlight))
    if (channelOf(pending.dot.getLhs()) == channel ||
        channelOf(pending.dot.getRhs()) == channel)
      return pending.releases.push_back(release);
}

/// Whether the products of one step may stay in flight during the next: only
/// they touch their sums, and nothing refills the buffers that they read.
bool BlockScheduler::canCarryRound(scf::ForOp loop) {
  if (inFlight.size() != collect<DotOp>(loop).size())
    return false;
  for (Pending &pending : inFlight) {
    if (tile::isTile(pending.dot.getLhs()))
      return false;
    for (Value buffer : {pending.dot.getLhs(), pending.dot.getRhs()}) {
      ChannelOp channel = channelOf(buffer);
      if (!loop.isDefinedOutsideOfLoop(buffer) &&
          (!channel || !channel.getBulk() || channel.getStages() < 2))
        return false;
    }
    if (pending.continued)
      continue;
    DotOp first = pending.dot;
    while (auto earlier = first.getAddend().getDefiningOp<DotOp>())
      first = earlier;
    if (!goesStraightRound(first, pending.dot))
      return false;
  }
  return true;
}

void BlockScheduler::carryRound(scf::ForOp loop) {
  SmallVector<ReleaseOp> releases;
  SmallVector<Value> sums;
  for (Pending &pending : inFlight) {
    releases.append(pending.releases);
    if (!pending.continued)
      sums.push_back(
          loop.getResult(pending.dot->use_begin()->getOperandNumber()));
  }
  ImplicitLocOpBuilder b(inFlight.back().dot.getLoc(),
                         loop.getBody()->getTerminator());
  auto releaseIfAnyBefore = [&](Value index) {
    Value any = arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, index,
                                      loop.getLowerBound());
    OpBuilder inner = scf::IfOp::create(b, any).getThenBodyBuilder();
    for (ReleaseOp release : releases)
      inner.clone(*release);
  };
  insertWait(b, b.getLoc(), {}, inFlight.size());
  releaseIfAnyBefore(loop.getInductionVar());
  b.setInsertionPointAfter(loop);
  insertWait(b, b.getLoc(), sums, 0);
  releaseIfAnyBefore(loop.getUpperBound());
  for (ReleaseOp release : releases)
    release.erase();
}

void BlockScheduler::run(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (op->hasTrait<OpTrait::IsTerminator>()) {
      auto loop = dyn_cast<scf::ForOp>(block.getParentOp());
      if (loop && !inFlight.empty() && canCarryRound(loop))
        return carryRound(loop);
      return retire(inFlight.size(), op);
    }
    auto dot = dyn_cast<DotOp>(op);
    if (dot)
      dot.setAsynchronous(canRunInBackground(dot));
    retire(countNeededBy(op), op);
    if (dot && dot.getAsynchronous())
      inFlight.push_back({.dot = dot});
    if (auto release = dyn_cast<ReleaseOp>(op))
      holdBack(release);
  }
}

LogicalResult scheduleProducts(gpu::GPUFuncOp kernel,
                               const target::Architecture &) {
  SetVector<Block *> blocks;
  for (auto dot : collect<DotOp>(kernel))
    blocks.insert(dot->getBlock());
  for (Block *block : blocks)
    BlockScheduler().run(*block);
  return success();
}

struct ScheduleProducts : impl::ScheduleProductsBase<ScheduleProducts> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {}, scheduleProducts)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
