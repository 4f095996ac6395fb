// Overlap within a step: the order in which its matmuls are issued.

#include "Scheduling.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"

using namespace mlir;

namespace kiln::warp {

using Ops = SmallPtrSet<Operation *, 8>;

/// How many matmuls past a place are tried for an early issue.
static constexpr int kMostLookedAhead = 3;

/// Whether `op` can move up past the ops that are `passed`.
static bool canPass(Operation *op, ArrayRef<Operation *> passed) {
  auto share = dyn_cast<ShareOp>(op);
  if (!share)
    return isHoistable(op);
  if (isPadded(share))
    return false;
  return llvm::none_of(passed, [&](Operation *other) {
    return llvm::any_of(findInputs(other),
                        [&](Value input) { return overwrites(share, input); });
  });
}

/// ptxas waits for every pending matmul before such an op.
static bool readsCarriedAccumulator(const Step &step, Operation *op) {
  return !isa<DotOp>(op) && llvm::any_of(findInputs(op), [&](Value input) {
    Step::Origin origin = step.trace(input, op);
    return origin.distance > 0 && origin.op && isAsynchronous(origin.op);
  });
}

/// Hoists to `place` the first later matmul that `suits`, and that can be
/// issued there: it needs no other matmul to be issued, and none of those
/// `inFlight` to end. Gives the place that follows it.
static std::optional<size_t> hoistMatmul(Step &step, size_t place,
                                         ArrayRef<Operation *> inFlight,
                                         function_ref<bool(Operation *)> suits,
                                         const RegisterBudget &budget) {
  int tried = 0;
  ArrayRef<Operation *> later = ArrayRef(step.order).drop_front(place);
  for (size_t distance = 0; distance < later.size(); ++distance) {
    Operation *op = later[distance];
    // A producer fills the stages of a loop before any that follow, and the
    // loop's ring may share its bytes with a later operand.
    if (op->getNumRegions() > 0 &&
        llvm::any_of(collect<Operation *>(op), llvm::IsaPred<DotOp, WaitOp>))
      break;
    if (distance > 0 && isa<DotOp>(op) && !isAsynchronous(op))
      break;
    if (distance == 0 || !isAsynchronous(op) || !suits(op))
      continue;
    if (++tried > kMostLookedAhead)
      break;
    Ops needed = findPrerequisites(step, op, place);
    if (llvm::any_of(needed, [&](Operation *each) {
          return !canPass(each, later.take_front(distance)) ||
                 (each != op && isa<DotOp>(each)) ||
                 (!inFlight.empty() && readsCarriedAccumulator(step, each)) ||
                 llvm::any_of(inFlight, [&](Operation *matmul) {
                   return waitsFor(step, each, matmul);
                 });
        }))
      continue;
    Step trial = step;
    hoist(trial, needed, place);
    if (budget.allows(trial, step)) {
      step = trial;
      return place + needed.size();
    }
  }
  return std::nullopt;
}

int64_t issueAwaitedFirst(Step &step, const RegisterBudget &budget) {
  auto isAwaited = [&](Operation *matmul) {
    return llvm::any_of(
        step.order, [&](Operation *op) { return waitsFor(step, op, matmul); });
  };
  auto onlyAccumulates = [&](Operation *op) {
    return isAsynchronous(op) && op->hasOneUse() &&
           *op->user_begin() == step.getBlock().getTerminator();
  };
  int64_t moved = 0;
  for (size_t place = 0; place < step.order.size();) {
    std::optional<size_t> next;
    if (onlyAccumulates(step.order[place]))
      next = hoistMatmul(step, place, {}, isAwaited, budget);
    moved += next ? 1 : 0;
    place = next.value_or(place + 1);
  }
  return moved;
}

int64_t issueEarly(Step &step, const RegisterBudget &budget) {
  int64_t moved = 0;
  SmallVector<Operation *> inFlight;
  // After a wait for some matmuls, the next issue has to wait for the others.
  bool hasWaitedForSome = false;
  for (size_t place = 0; place < step.order.size(); ++place) {
    auto findAwaited = [&] {
      return llvm::find_if(llvm::reverse(inFlight),
                           [&](Operation *matmul) {
                             return waitsFor(step, step.order[place], matmul);
                           })
          .base();
    };
    while (!hasWaitedForSome && findAwaited() != inFlight.begin()) {
      std::optional<size_t> next = hoistMatmul(
          step, place, inFlight, [](Operation *) { return true; }, budget);
      if (!next)
        break;
      place = *next;
      inFlight.push_back(step.order[place - 1]);
      ++moved;
    }
    if (auto *awaited = findAwaited(); awaited != inFlight.begin()) {
      inFlight.erase(inFlight.begin(), awaited);
      hasWaitedForSome = !inFlight.empty();
    }
    Operation *op = step.order[place];
    if (collect<DotOp>(op).empty())
      continue;
    if (std::exchange(hasWaitedForSome, false) || !isAsynchronous(op))
      inFlight.clear();
    if (isAsynchronous(op))
      inFlight.push_back(op);
  }
  return moved;
}

void readBeforeIssue(Step &step, const RegisterBudget &budget) {
  size_t first = llvm::find_if(step.order, isAsynchronous) - step.order.begin();
  size_t stall = findFirstStall(step);
  auto *last = std::find_if(step.order.begin() + first + 1,
                            step.order.begin() + stall, isAsynchronous);
  if (last == step.order.begin() + stall || step.hasStages())
    return;
  // Only a matmul that is still running competes with the reads.
  Operation *running = *last;
  for (size_t place = stall;
       place < step.order.size() && !waitsFor(step, step.order[place], running);
       ++place) {
    if (!isa<ReadOp>(step.order[place]))
      continue;
    Ops needed = findPrerequisites(step, step.order[place], first);
    Step trial = step;
    hoist(trial, needed, first);
    if (llvm::all_of(needed, isHoistable) &&
        budget.allows(trial, step, kSlackForOverlap))
      step = trial;
  }
}

/// Whether `op` is a product that becomes part of a fused multiply-add.
static bool isFused(Operation *op) {
  return isa<arith::MulFOp>(op) && op->hasOneUse() &&
         isa<arith::AddFOp, arith::SubFOp>(*op->user_begin());
}

/// About how many instructions a thread needs for an elementwise op or a
/// reduction. One instruction takes a whole word of narrow elements.
static int64_t countInstructions(Operation *op) {
  Value input = op->getOperand(0);
  if (isFused(op) || !tile::isTile(input))
    return 0;
  if (isa<tile::ConvertOp, arith::MulFOp>(op))
    return std::min(countWords(input.getType()),
                    countWords(op->getResult(0).getType()));
  return layoutOf(input).countRegisters();
}

bool isBoundByMatmuls(const Step &step) {
  // A WGMMA takes a cycle for each register of its accumulator, and a lone warp
  // at least two for each elementwise instruction.
  int64_t cycles = 0;
  for (Operation *op : step.order) {
    if (auto dot = dyn_cast<DotOp>(op))
      cycles += layoutOf(dot).countRegisters() *
                static_cast<int64_t>(dot.getDepth()) /
                dot.getDeclaration().depth;
    else if (tile::isLanewise(op) || isa<tile::ReduceOp>(op))
      cycles -= 2 * countInstructions(op);
  }
  return cycles >= 0;
}

void hideScalarLoops(Step &step) {
  size_t stall = findFirstStall(step);
  auto isScalar = [](Operation *op) {
    return llvm::all_of(collect<Operation *>(op), [](Operation *inner) {
      return llvm::none_of(inner->getOperands(), tile::isTile) &&
             (tile::isMovable(inner) ||
              isa<scf::SCFDialect>(inner->getDialect()));
    });
  };
  for (size_t place = stall; place < step.order.size(); ++place) {
    if (!isLoop(step.order[place]))
      continue;
    Ops needed = findPrerequisites(step, step.order[place], stall);
    if (llvm::all_of(needed, isScalar)) {
      hoist(step, needed, stall);
      stall += needed.size();
    }
  }
}

bool addPingPong(Step &step) {
  // Warpgroups that meet at a barrier in every step cannot drift apart.
  if (llvm::any_of(step.order, [](Operation *op) {
        return op->getNumRegions() == 0 && synchronizes(op);
      }))
    return false;
  // The turn ends with the last matmul that is issued before the first wait.
  auto *stall = step.order.begin() + findFirstStall(step);
  auto last = std::find_if(std::make_reverse_iterator(stall), step.order.rend(),
                           isAsynchronous);
  // A turn must hold no barrier, since the other warpgroups could not reach it.
  auto *first =
      std::find_if(std::find_if(last, step.order.rend(), synchronizes).base(),
                   last.base(), isAsynchronous);
  size_t begin = first - step.order.begin();
  size_t end = last.base() - step.order.begin();
  OpBuilder b(*first);
  Location loc = (*first)->getLoc();
  Operation *take = TakeTurnOp::create(b, loc);
  step.order.insert(step.order.begin() + end, PassTurnOp::create(b, loc));
  step.order.insert(step.order.begin() + begin, take);
  return true;
}

} // namespace kiln::warp
