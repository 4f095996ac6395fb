// Overlap from one step of a loop into the next.

#include "Scheduling.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"

using namespace mlir;

namespace kiln::warp {

using Ops = SmallPtrSet<Operation *, 8>;

static size_t placeOf(const Step &step, Operation *op) {
  return llvm::find(step.order, op) - step.order.begin();
}

/// Why the stage of `buffer` cannot be held while the next step's is awaited.
static StringRef whyNotHeld(Value buffer, uint64_t stagesNeeded = 2) {
  ChannelOp channel = channelOf(buffer);
  if (!channel || !channel.getRing().hasMbarriers())
    return "an operand's buffer is refilled in the next step";
  if (channel.getRing().getStages() < stagesNeeded)
    return "shared memory has no room for another stage of an operand";
  return {};
}

static SmallVector<DotOp> findConsumersMatmuls(Loop loop) {
  return llvm::filter_to_vector(collect<DotOp>(loop.getOp()),
                                std::not_fn(isByMmaRole));
}

/// Whether a matmul runs from `op` on, or `op` waits for one of the MMA role.
static bool standsForMatmul(Operation *op) {
  auto wait = dyn_cast<WaitOp>(op);
  return isAsynchronous(op) ||
         (wait && ringOf(wait.getChannel()).getTensorMemory());
}

static StringRef whyNotAllAsynchronous(Loop loop) {
  for (DotOp dot : findConsumersMatmuls(loop)) {
    if (dot->getBlock() != &loop.getBody())
      return "a matmul stands in a branch or an inner loop";
    if (!canRunInBackground(dot))
      return "a matmul's instruction is synchronous";
  }
  return {};
}

StringRef whyNotInFlight(Loop loop) {
  if (StringRef obstacle = whyNotAllAsynchronous(loop); !obstacle.empty())
    return obstacle;
  if (llvm::any_of(collect<DotOp>(loop.getOp()), isByMmaRole))
    return "the step works on a matmul's result";
  for (auto dot : loop.getBody().getOps<DotOp>()) {
    if (tile::isTile(dot.getLhs()))
      return "a left operand is in registers, which the next step needs";
    for (Value buffer : {dot.getLhs(), dot.getRhs()})
      if (loop.defines(buffer) && !whyNotHeld(buffer).empty())
        return whyNotHeld(buffer);
    DotOp first = dot, last = dot;
    while (auto earlier = first.getAddend().getDefiningOp<DotOp>()) {
      if (!loop.defines(earlier) || !earlier->hasOneUse() ||
          earlier.getInstruction() != dot.getInstruction())
        break;
      first = earlier;
    }
    while (last->hasOneUse() && isa<DotOp>(*last->user_begin()))
      last = cast<DotOp>(*last->user_begin());
    if (!goesStraightRound(first, last))
      return "the step works on a matmul's result";
  }
  return {};
}

namespace {

/// The ops that finish a step one pass later, and their places in that pass.
class Lag {
public:
  explicit Lag(const Step &step) : step(step), body(step.getBlock()) {}

  /// Adds `dot` with all that depends on it, or says why that cannot lag.
  StringRef add(DotOp dot);
  /// Orders the steady state, or says why it has no order.
  StringRef arrange();
  const Step &getStep() const { return step; }

private:
  StringRef addChannel(WaitOp wait);
  void finishAfterReductions(size_t issued);

  Step step;
  Block &body;
};

} // namespace

StringRef Lag::add(DotOp dot) {
  Slice operands(*body.getParent());
  operands.add(dot.getLhs());
  operands.add(dot.getRhs());
  if (llvm::none_of(operands.getOps(), standsForMatmul))
    return "no matmul takes an operand from another";

  SetVector<Operation *> dependents;
  dependents.insert(dot);
  for (size_t i = 0; i < dependents.size(); ++i) {
    Operation *op = dependents[i];
    if (!step.lags(op) && op != dot && !tile::isMovable(op))
      return "the step needs the result of its last matmul";
    for (Operation *user : op->getUsers())
      if (user != body.getTerminator())
        dependents.insert(body.findAncestorOpInBlock(*user));
  }
  for (Operation *op : dependents)
    step.setStage(op, 1);
  for (BlockArgument carried : step.getLoop()->getCarried())
    if (step.getLoop()->isTested(carried) &&
        step.lags(step.getLoop()->getYielded(carried).getDefiningOp()))
      return "the loop's test needs the result of its last matmul";

  for (Value buffer : {dot.getLhs(), dot.getRhs()})
    if (auto wait = buffer.getDefiningOp<WaitOp>();
        wait && wait->getBlock() == &body)
      if (StringRef obstacle = addChannel(wait); !obstacle.empty())
        return obstacle;
  return {};
}

/// The release lags with the matmul. So does the wait, unless stage 0 reads the
/// buffers too; then two stages are held, and a third must be filling.
StringRef Lag::addChannel(WaitOp wait) {
  bool onlyLagging = llvm::all_of(wait->getUsers(), [&](Operation *user) {
    return isa<ClearTailOp>(user) || step.lags(user);
  });
  step.setStage(ChannelUse(channelOf(wait.getResult(0))).release, 1);
  if (onlyLagging) {
    step.setStage(wait, 1);
    for (Operation *user : wait->getUsers())
      step.setStage(body.findAncestorOpInBlock(*user), 1);
  }
  return whyNotHeld(wait.getResult(0), onlyLagging ? 2 : 3);
}

StringRef Lag::arrange() {
  SmallVector<Operation *> lagging;
  step.order.clear();
  for (Operation &op : body.without_terminator())
    (step.lags(&op) ? lagging : step.order).push_back(&op);
  auto *first = llvm::find_if(step.order, standsForMatmul);
  if (first == step.order.end())
    return "no matmul is left to open the step";
  auto *stall = step.order.begin() + findFirstStall(step);
  size_t opening = first - step.order.begin();
  // The MMA role has issued its matmuls long before the wait for them.
  size_t issued = isa<WaitOp>(*first)
                      ? opening
                      : std::find_if(std::make_reverse_iterator(stall),
                                     step.order.rend(), isAsynchronous)
                                .base() -
                            step.order.begin();

  // The lagging matmuls go right behind the opening ones, so nothing up to
  // there may need their results or overwrite their operands.
  for (Operation *op : ArrayRef(step.order).take_front(issued)) {
    for (Value input : findInputs(op))
      if (step.lags(step.trace(input, op).op))
        return "the step's first matmul needs the result of its last";
    for (auto share : collect<ShareOp>(op))
      for (Operation *late : lagging)
        if (llvm::any_of(late->getOperands(), [&](Value operand) {
              return overwrites(share, operand);
            }))
          return "an operand's buffer is refilled in the next step";
  }
  step.order.insert(step.order.begin() + issued, lagging.begin(),
                    lagging.end());

  // Their waits may hold a barrier, and go before the opening matmuls.
  Ops waits;
  for (Operation *op : lagging)
    if (isa<WaitOp>(op) || !collect<ClearTailOp>(op).empty())
      waits.insert(op);
  hoist(step, waits, opening);
  finishAfterReductions(issued + lagging.size());
  return {};
}

/// Places the uses of the lagging matmuls' results, and so the wait for them,
/// behind the last reduction that they need, or else behind the first. The
/// matmuls are nearly over by then, and what follows is one stretch in which
/// ptxas can fill the latency of the slow instructions.
void Lag::finishAfterReductions(size_t issued) {
  auto needsLagging = [&](Operation *op) {
    return llvm::any_of(findInputs(op), [&](Value input) {
      Step::Origin origin = step.trace(input, op);
      return origin.distance == 0 && step.lags(origin.op);
    });
  };
  // The ops that finish the step before sink to their first use.
  SmallVector<Operation *> matmuls;
  llvm::copy_if(step.order, std::back_inserter(matmuls),
                [&](Operation *op) { return step.lags(op) && isa<DotOp>(op); });
  Ops staying = findPrerequisites(step, matmuls, 0);
  for (auto [place, op] : llvm::enumerate(step.order)) {
    if (place >= issued && needsLagging(op))
      break;
    if (!step.lags(op) || !tile::isMovable(op))
      staying.insert(op);
  }
  hoist(step, staying, 0);

  size_t start = placeOf(step, matmuls.back()) + 1;
  SmallVector<Operation *> users;
  for (Operation *op : ArrayRef(step.order).drop_front(start))
    if (tile::isMovable(op) && (step.lags(op) || needsLagging(op)))
      users.push_back(op);
  Ops needed = findPrerequisites(step, users, start);
  std::optional<size_t> anchor;
  for (size_t place = start; place < step.order.size(); ++place) {
    Operation *op = step.order[place];
    bool reduces = isa<tile::ReduceOp, PartialReduceOp>(op) && !step.lags(op);
    if (needed.contains(op) ? reduces || !tile::isMovable(op)
                            : reduces && !anchor)
      anchor = place;
  }
  if (anchor)
    hoist(step, needed, *anchor + 1);
}

StringRef lagMatmuls(Step &step, const RegisterBudget &budget) {
  StringRef obstacle = whyNotAllAsynchronous(*step.getLoop());
  if (!obstacle.empty())
    return obstacle;
  if (budget.kernel->hasAttr(kGeneralAttr))
    return "a general variant is not worth a prologue and an epilogue";
  const Step written = step;
  Lag lag(written);
  SmallVector<DotOp> dots = findConsumersMatmuls(*step.getLoop());
  for (DotOp dot : llvm::reverse(dots)) {
    if (obstacle = lag.add(dot); obstacle.empty())
      obstacle = lag.arrange();
    if (obstacle.empty() &&
        !budget.allows(lag.getStep(), written, kSlackForOverlap))
      obstacle = "the registers have no room for two steps at once";
    if (!obstacle.empty())
      break;
    step = lag.getStep();
  }
  return step.hasStages() ? "" : obstacle;
}

} // namespace kiln::warp
