// Which ops of a step must keep their order.

#include "Scheduling.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Scratch.h"

using namespace mlir;

namespace kiln::warp {

bool isAsynchronous(Operation *op) {
  auto dot = dyn_cast<DotOp>(op);
  return dot && canRunInBackground(dot);
}

bool synchronizes(Operation *op) {
  return llvm::any_of(collect<Operation *>(op), [](Operation *inner) {
    if (isa<AcquireOp, WaitOp>(inner))
      return !ringOf(inner->getOperand(0)).hasMbarriers();
    return isa<BarrierOp, ShareOp, ClearTailOp>(inner) ||
           scratchBytes(inner) > 0;
  });
}

bool isHoistable(Operation *op) {
  return llvm::all_of(collect<Operation *>(op), [&](Operation *inner) {
    if (auto wait = dyn_cast<WaitOp>(inner))
      return inner == op && ringOf(wait.getChannel()).hasMbarriers();
    if (isa<DotOp>(inner))
      return inner == op;
    return tile::isMovable(inner) ||
           isa<ReadOp, ClearTailOp, scf::IfOp, scf::YieldOp>(inner);
  });
}

SmallPtrSet<Operation *, 8>
findPrerequisites(const Step &step, ArrayRef<Operation *> roots, size_t first) {
  SmallPtrSet<Operation *, 8> found(llvm::from_range, roots);
  SmallPtrSet<Operation *, 8> sources;
  // The buffers that the ops found so far read, in each stage.
  DenseSet<std::pair<Value, int64_t>> buffers;
  bool anyWaits = false;
  for (Operation *op : llvm::reverse(ArrayRef(step.order).drop_front(first))) {
    bool isNeeded = found.contains(op) || sources.contains(op);
    // A buffer is cleared before it is read, and a producer may be unable to
    // fill a stage until it has been sent a scalar.
    op->walk([&](Operation *inner) {
      if (auto clear = dyn_cast<ClearTailOp>(inner))
        isNeeded |= buffers.contains({clear.getBuffer(), step.getStage(op)});
      isNeeded |= anyWaits && isa<SendOp>(inner);
    });
    if (!isNeeded)
      continue;
    found.insert(op);
    anyWaits |= isa<WaitOp>(op);
    for (Value input : findInputs(op)) {
      if (Step::Origin origin = step.trace(input, op);
          origin.op && origin.distance == 0)
        sources.insert(origin.op);
      if (isa<BufferType>(input.getType()))
        buffers.insert({input, step.getStage(op)});
    }
  }
  return found;
}

void hoist(Step &step, const SmallPtrSetImpl<Operation *> &ops, size_t first) {
  SmallVector<Operation *> passed;
  for (Operation *op : ArrayRef(step.order).drop_front(first)) {
    if (ops.contains(op))
      step.order[first++] = op;
    else
      passed.push_back(op);
  }
  llvm::copy(passed, step.order.begin() + first);
}

bool waitsFor(const Step &step, Operation *op, Operation *matmul) {
  // A WGMMA may add to an accumulator that another is still writing.
  Value addend = isAsynchronous(op) ? cast<DotOp>(op).getAddend() : Value();
  return llvm::any_of(findInputs(op), [&](Value input) {
    Step::Origin origin = step.trace(input, op);
    return origin.op == matmul && origin.distance == 0 && input != addend;
  });
}

size_t findFirstStall(const Step &step) {
  SmallVector<Operation *> issued;
  for (auto [place, op] : llvm::enumerate(step.order)) {
    if (llvm::any_of(issued, [&](Operation *matmul) {
          return waitsFor(step, op, matmul);
        }))
      return place;
    if (isAsynchronous(op))
      issued.push_back(op);
  }
  return step.order.size();
}

} // namespace kiln::warp
