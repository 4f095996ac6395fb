// Defers a loop's last product to the next step, where it hides other work.

#include "RegisterCounts.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Products.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_ROTATELOOPS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// What a thread needs beside the sums and the deferred operand.
constexpr int64_t kWorkingRegisters = 24;

/// A loop's step, cut into a head and the tail that can wait for the next step.
class Rotation {
public:
  static std::optional<Rotation> find(scf::ForOp loop, int64_t registers);
  void apply(bool inTurns);

private:
  bool findTail();
  void hoistUsesOfSum();
  Value cloneTail(OpBuilder &b, ValueRange received,
                  function_ref<void()> beforeProduct);
  SmallVector<Value> cloneHead(OpBuilder &b, Value index, ValueRange carried,
                               ValueRange received, bool inTurns);

  scf::ForOp loop;
  DotOp first, last;
  /// The carried value that `last` gives.
  BlockArgument sum;
  /// `last`, and the ops of a channel that only it reads.
  SetVector<Operation *> tail;
  /// What the tail takes from its own step's head.
  SetVector<Value> handed;
};

bool Rotation::findTail() {
  SmallPtrSet<Operation *, 8> members = {last};
  if (!loop.isDefinedOutsideOfLoop(last.getRhs())) {
    auto wait = last.getRhs().getDefiningOp<WaitOp>();
    // The stage is held while the next step's are awaited, and the producer may
    // reach those only after it has filled another here.
    auto channel =
        wait ? wait.getChannel().getDefiningOp<ChannelOp>() : ChannelOp();
    if (!channel || !channel.getBulk() || channel.getStages() < 2)
      return false;
    for (Operation *user : wait->getUsers()) {
      if (user != last && !isa<ClearTailOp>(user))
        return false;
      members.insert(loop.getBody()->findAncestorOpInBlock(*user));
    }
    members.insert_range(wait.getChannel().getUsers());
  }
  for (Operation &op : *loop.getBody()) {
    if (!members.contains(&op))
      continue;
    tail.insert(&op);
    op.walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (operand.getParentBlock() == loop.getBody() &&
            !members.contains(operand.getDefiningOp()))
          handed.insert(operand);
    });
  }
  return true;
}

std::optional<Rotation> Rotation::find(scf::ForOp loop, int64_t registers) {
  SmallVector<DotOp> dots = collect<DotOp>(loop);
  if (dots.size() < 2 || !tile::isTile(dots.back().getLhs()) ||
      !dots.back()->hasOneUse())
    return std::nullopt;
  int64_t needed = kWorkingRegisters + countLhsRegisters(dots.back());
  for (DotOp dot : dots) {
    if (dot->getParentOp() != loop || !canRunInBackground(dot))
      return std::nullopt;
    needed += layoutOf(dot).countRegisters();
  }
  Rotation rotation;
  rotation.loop = loop;
  rotation.first = dots.front();
  rotation.last = dots.back();
  OpOperand &use = *rotation.last->use_begin();
  if (needed > registers || use.getOwner() != loop.getBody()->getTerminator())
    return std::nullopt;
  // The sum arrives only after the next step's first product has been issued.
  rotation.sum = loop.getRegionIterArg(use.getOperandNumber());
  for (Operation *user : rotation.sum.getUsers())
    if (!rotation.first->isBeforeInBlock(
            loop.getBody()->findAncestorOpInBlock(*user)))
      return std::nullopt;
  return rotation.findTail() ? std::optional(rotation) : std::nullopt;
}

/// Clones the tail, and gives the sum.
Value Rotation::cloneTail(OpBuilder &b, ValueRange received,
                          function_ref<void()> beforeProduct) {
  IRMapping mapping;
  mapping.map(handed, received);
  for (Operation *op : tail) {
    if (op == last)
      beforeProduct();
    b.clone(*op, mapping);
  }
  return mapping.lookup(last.getResult());
}

/// Clones the head, with the tail of the step before round its first product if
/// anything was `received` from one. Gives what it carries, then what it hands
/// on.
SmallVector<Value> Rotation::cloneHead(OpBuilder &b, Value index,
                                       ValueRange carried, ValueRange received,
                                       bool inTurns) {
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), index);
  mapping.map(loop.getRegionIterArgs(), carried);
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (tail.contains(&op))
      continue;
    if (&op != first || received.empty()) {
      b.clone(op, mapping);
      continue;
    }
    // A turn must hold no barrier, so the tail's waits come before it.
    Value result = cloneTail(b, received, [&] {
      if (inTurns)
        TakeTurnOp::create(b, op.getLoc());
      b.clone(op, mapping);
    });
    mapping.map(sum, result);
    if (inTurns)
      PassTurnOp::create(b, op.getLoc());
  }
  // The sum's own place is idle from here on.
  mapping.map(last.getResult(), loop.getTiedLoopInit(sum)->get());
  SmallVector<Value> results(loop.getYieldedValues());
  llvm::append_range(results, handed);
  for (Value &value : results)
    value = mapping.lookupOrDefault(value);
  return results;
}

/// Moves the uses of the sum, and so the wait for it, up to the last reduction
/// that they need. The product is nearly over by then, and what follows is one
/// stretch in which ptxas can fill the slow instructions' latency.
void Rotation::hoistUsesOfSum() {
  Slice slice(loop.getRegion());
  for (Operation *user : sum.getUsers())
    if (user->getBlock() == loop.getBody() && tile::isMovable(user))
      slice.add(user);
  Operation *anchor = nullptr;
  for (Operation &op : *loop.getBody())
    if (slice.contains(&op) &&
        (!tile::isMovable(&op) || isa<tile::ReduceOp>(op)))
      anchor = &op;
  if (!anchor || anchor->isBeforeInBlock(first))
    return;
  for (Operation *op = anchor->getNextNode(), *next = nullptr; op; op = next) {
    next = op->getNextNode();
    if (slice.contains(op))
      op->moveAfter(std::exchange(anchor, op));
  }
}

void Rotation::apply(bool inTurns) {
  hoistUsesOfSum();
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  size_t count = loop.getNumResults();
  Value runs = arith::CmpIOp::create(
      b, arith::CmpIPredicate::slt, loop.getLowerBound(), loop.getUpperBound());
  auto branch = scf::IfOp::create(b, loop.getResultTypes(), runs,
                                  /*withElseRegion=*/true);
  b.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(b, loop.getInitArgs());

  b.setInsertionPointToEnd(branch.thenBlock());
  SmallVector<Value> opened =
      cloneHead(b, loop.getLowerBound(), loop.getInitArgs(), {}, inTurns);
  auto steps = scf::ForOp::create(
      b, arith::AddIOp::create(b, loop.getLowerBound(), loop.getStep()),
      loop.getUpperBound(), loop.getStep(), opened,
      [&](OpBuilder &inner, Location loc, Value index, ValueRange all) {
        scf::YieldOp::create(inner, loc,
                             cloneHead(inner, index, all.take_front(count),
                                       all.drop_front(count), inTurns));
      });
  SmallVector<Value> results(steps.getResults().take_front(count));
  results[sum.getArgNumber() - 1] =
      cloneTail(b, steps.getResults().drop_front(count), [] {});
  scf::YieldOp::create(b, results);
  loop.replaceAllUsesWith(branch);
  loop.erase();
}

LogicalResult rotateLoops(gpu::GPUFuncOp kernel,
                          const target::Architecture &target) {
  for (auto roles : kernel.getOps<RolesOp>()) {
    int64_t warps = getComputeWarps(kernel);
    int64_t registers = roles.getRegisters()
                            ? roles.getRegisters()->back()
                            : shareRegisters(kernel, target, 0).consumer;
    SmallVector<scf::ForOp> loops = collect<scf::ForOp>(roles);
    for (auto loop : llvm::reverse(loops))
      if (auto rotation = Rotation::find(loop, registers); rotation)
        rotation->apply(/*inTurns=*/warps > layout::kWarpsPerGroup);
  }
  return success();
}

struct RotateLoops : impl::RotateLoopsBase<RotateLoops> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {kComputeWarpsAttr}, rotateLoops)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
