// Makes the forms of a kernel: with its loops split among a cluster, and with
// rows that fit in one tile.

#include "Forms.h"

#include "../Workload.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace kiln::warp {

/// The loops of an iteration that walk the first open range among them, in
/// order.
static SmallVector<scf::ForOp> findOpenLoops(tile::ParallelOp iteration) {
  SmallVector<scf::ForOp> loops;
  for (auto loop : iteration.getBody()->getOps<scf::ForOp>()) {
    tile::CountOp steps = tile::asOpenCount(loop.getUpperBound());
    if (steps && (loops.empty() || loops.front().getUpperBound() == steps))
      loops.push_back(loop);
  }
  return loops;
}

/// The only loop of an iteration, if it accumulates matmuls. Its steps may have
/// a fixed size, as they must where each has scales of its own.
static SmallVector<scf::ForOp> findMainLoop(tile::ParallelOp iteration) {
  SmallVector<scf::ForOp> loops = collect<scf::ForOp>(iteration);
  if (loops.size() != 1 || loops.front()->getParentOp() != iteration ||
      !isZeroInteger(loops.front().getLowerBound()) ||
      !isOneInteger(loops.front().getStep()) ||
      collect<tile::DotOp>(loops.front()).empty())
    return {};
  return loops;
}

/// Whether `steps` counts a range between arguments or constants.
static bool isKnownToHost(tile::CountOp steps) {
  return llvm::all_of(steps->getOperands(), [](Value bound) {
    return isa<gpu::GPUFuncOp>(bound.getParentBlock()->getParentOp()) &&
           (isa<BlockArgument>(bound) || matchPattern(bound, m_Constant()));
  });
}

static void replaceByBody(scf::ForOp loop, Value index) {
  IRRewriter rewriter(loop);
  Operation *yield = loop.getBody()->getTerminator();
  SmallVector<Value> arguments = {index};
  llvm::append_range(arguments, loop.getInitArgs());
  rewriter.inlineBlockBefore(loop.getBody(), loop, arguments);
  rewriter.replaceOp(loop, yield->getOperands());
  yield->erase();
}

/// Whether `later` gives what `earlier` gave, except that one of two loads may
/// also zero what lies past its lengths.
static bool isRepeat(Operation *earlier, Operation *later) {
  auto first = dyn_cast<tile::LoadOp>(earlier);
  auto second = dyn_cast<tile::LoadOp>(later);
  return earlier->getName() == later->getName() &&
         earlier->getOperands() == later->getOperands() &&
         earlier->getResultTypes() == later->getResultTypes() &&
         (first ? first.getKinds() == second.getKinds()
                : earlier->getAttrDictionary() == later->getAttrDictionary());
}

/// What the second pass over a row reads and computes again, it takes from the
/// first. CSE would stop at a write to any tensor.
static void reuseResults(Block &block) {
  SmallVector<Operation *> available;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto load = dyn_cast<tile::LoadOp>(op);
    if (!load && !tile::isMovable(&op)) {
      if (op.getNumRegions() > 0 || isa<tile::AccessOpInterface>(op))
        llvm::erase_if(available, std::not_fn(tile::isMovable));
      continue;
    }
    auto *earlier = llvm::find_if(
        available, [&](Operation *other) { return isRepeat(other, &op); });
    if (earlier == available.end()) {
      available.push_back(&op);
      continue;
    }
    if (auto kept = dyn_cast<tile::LoadOp>(*earlier)) {
      SetVector<int64_t> zeroed(llvm::from_range, kept.getZeroed());
      zeroed.insert_range(load.getZeroed());
      kept.setZeroed(zeroed.getArrayRef());
    }
    op.replaceAllUsesWith(*earlier);
    op.erase();
  }
}

static Form copyOf(gpu::GPUFuncOp kernel) {
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(kernel);
  return {kernel.clone(), !dots.empty(), isChained(dots),
          isUneven(collect<tile::ParallelOp>(kernel).back())};
}

static std::optional<Form> makeForm(gpu::GPUFuncOp kernel, bool isSplit,
                                    bool isWhole) {
  Form form = copyOf(kernel);
  SmallVector<tile::ParallelOp> nest = collect<tile::ParallelOp>(*form.kernel);
  SmallVector<scf::ForOp> loops = findOpenLoops(nest.back());
  if (loops.empty() && !isWhole)
    loops = findMainLoop(nest.back());
  if (loops.empty())
    return std::nullopt;
  tile::CountOp steps = tile::asOpenCount(loops.front().getUpperBound());
  if (isWhole && !isKnownToHost(steps))
    return std::nullopt;
  if (isSplit) {
    form.splitSteps = loops.front().getUpperBound();
    if (nest.size() > 1 || failed(splitLoops(nest.front(), loops)))
      return std::nullopt;
  }
  if (isWhole) {
    OpBuilder b(loops.front());
    Value index = isSplit ? PartOp::create(b, steps.getLoc())
                          : loops.front().getLowerBound();
    for (scf::ForOp loop : loops)
      replaceByBody(loop, index);
    reuseResults(*nest.back().getBody());
    form.wholeSteps = steps;
  }
  return form;
}

std::vector<Form> findForms(gpu::GPUFuncOp kernel, bool maySplit) {
  std::vector<Form> forms;
  forms.push_back(copyOf(kernel));
  // A matmul's operands pass through shared memory in steps anyway.
  bool mayBeWhole = !forms.front().hasMatmuls;
  for (auto [isSplit, isWhole] :
       {std::pair{true, false}, {false, true}, {true, true}})
    if ((maySplit || !isSplit) && (mayBeWhole || !isWhole))
      if (std::optional<Form> form = makeForm(kernel, isSplit, isWhole))
        forms.push_back(std::move(*form));
  return forms;
}

} // namespace kiln::warp
