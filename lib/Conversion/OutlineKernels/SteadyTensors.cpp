// Finds the tensors that a kernel may load while earlier kernels still run.

#include "SteadyTensors.h"
#include "Invariants.h"

#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace kiln {

static bool alwaysLaunches(Operation &op) {
  if (isa<tile::ParallelOp>(op))
    return true;
  auto holdsLaunch = [](Region &region) {
    return llvm::any_of(region.getOps(), alwaysLaunches);
  };
  if (isa<LoopLikeOpInterface>(op))
    return llvm::any_of(op.getRegions(), holdsLaunch);
  return op.getNumRegions() > 0 && llvm::all_of(op.getRegions(), holdsLaunch);
}

/// Whether a launch of the same call usually comes just before that of `loop`.
/// Where none does after all, the runtime lets nothing overlap.
static bool followsLaunch(tile::ParallelOp loop) {
  // Each part of a concurrent block begins a stream.
  for (Operation *op = loop; !isa<func::FuncOp, tile::ConcurrentOp>(op);
       op = op->getParentOp())
    if (isa<scf::ForOp, scf::WhileOp>(op) ||
        (!isa<tile::ConcurrentOp>(op->getParentOp()) &&
         std::any_of(op->getBlock()->begin(), op->getIterator(),
                     alwaysLaunches)))
      return true;
  return false;
}

/// The outermost host loop round `op`, or null.
static Operation *findHostLoop(Operation *op) {
  Operation *outermost = nullptr;
  while ((op = op->getParentOp()))
    if (isa<LoopLikeOpInterface>(op))
      outermost = op;
  return outermost;
}

/// The tensor and its dimension that the index of `steps` selects from, as in
/// `cache[l]`, if `view` is cut from such a layer.
static std::optional<std::pair<Value, int64_t>> findLayers(Value view,
                                                           scf::ForOp steps) {
  for (; Value source = tile::sourceOf(view); view = tile::sourceOf(view)) {
    auto slice = view.getDefiningOp<tile::TensorSliceOp>();
    if (!slice || !steps.isDefinedOutsideOfLoop(source))
      continue;
    for (int64_t d = 0; d < std::ssize(slice.getOffsets()); ++d)
      if (slice.getOffsets()[d] == steps.getInductionVar() &&
          !llvm::is_contained(slice.getAxes(), d))
        return std::pair(source, d);
  }
  return std::nullopt;
}

/// Whether two views meet only within one step of `loop`.
static bool staysInStep(Value read, Value written, Operation *loop) {
  auto steps = dyn_cast<scf::ForOp>(loop);
  return steps && findLayers(read, steps) &&
         findLayers(read, steps) == findLayers(written, steps);
}

void SteadyTensors::study(Launch &reader, Value tensor) {
  Operation *hostLoop = findHostLoop(reader.loop);
  SmallVector<Launch *> awaited;
  for (Operation *user : tile::usersThroughViews(tile::rootOf(tensor))) {
    if (isa<tile::LoadOp>(user) || isMemoryEffectFree(user))
      continue;
    Launch *writer = llvm::find_if(
        launches, [&](Launch &each) { return each.loop->isAncestor(user); });
    auto access = dyn_cast<tile::AccessOpInterface>(user);
    if (writer == launches.end() || !access)
      return;
    if (hostLoop && hostLoop->isAncestor(user)) {
      // An inner loop would bring a later writer round again within the step.
      if (writer < &reader ||
          reader.loop->getParentOfType<LoopLikeOpInterface>() != hostLoop ||
          !staysInStep(tensor, access.getTensor(), hostLoop))
        return;
    } else if (writer < &reader) {
      if (!hostLoop || findHostLoop(writer->loop) ||
          user->getParentOfType<tile::ConcurrentOp>())
        return;
      awaited.push_back(writer);
    }
  }
  reader.steady.push_back(tensor);
  for (Launch *writer : awaited)
    writer->isAwaited = true;
}

SteadyTensors::SteadyTensors(ArrayRef<tile::ParallelOp> loops) {
  for (tile::ParallelOp loop : loops)
    launches.push_back({loop});
  for (Launch &launch : launches) {
    if (!followsLaunch(launch.loop))
      continue;
    SetVector<Value> tensors;
    for (auto load : warp::collect<tile::LoadOp>(launch.loop))
      tensors.insert(load.getTensor());
    for (Value tensor : tensors)
      study(launch, tensor);
  }
}

void SteadyTensors::mark(size_t number, const OutlinedKernel &kernel) const {
  gpu::GPUFuncOp function = kernel.function.get();
  auto unit = UnitAttr::get(function.getContext());
  if (launches[number].isAwaited)
    function->setAttr(warp::kAwaitedAttr, unit);
  for (auto view : function.getOps<tile::ViewOp>())
    if (llvm::is_contained(launches[number].steady, hostTensorOf(kernel, view)))
      view->setAttr(warp::kSteadyAttr, unit);
}

} // namespace kiln
