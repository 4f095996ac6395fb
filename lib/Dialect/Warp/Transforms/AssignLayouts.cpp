// Gives every tile a layout.

#include "IndexLayouts.h"
#include "LayoutSearch.h"
#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

using layout::Layout;

/// A thread may spill, but past this ptxas would take minutes.
constexpr int64_t kMostLanes = 1024;

/// Asks each operand of a fixed op for a layout, and makes it so: a fixed tile
/// moves, and a free one is made again.
class Assigner {
public:
  Assigner(gpu::GPUFuncOp kernel, const target::Architecture &target)
      : kernel(kernel),
        inference(kernel, target, searchLayouts(kernel, target)) {}

  void run();

private:
  bool isFree(Operation *op) const {
    return op->getNumRegions() == 0 && op->getNumResults() == 1 &&
           tile::isTile(op->getResult(0)) &&
           !inference.getFixed(op->getResult(0));
  }
  RankedTensorType typeIn(Value tile, const Layout &layout) const {
    return cast<RankedTensorType>(tile.getType())
        .cloneWithEncoding(LayoutAttr::get(tile.getContext(), layout));
  }

  std::optional<Layout> findWanted(Operation *op) const;
  void askOperands(Operation *op, const Layout &layout);
  void answerRequests();
  Value get(Value tile, const Layout &layout);
  Value remake(Operation *op, const Layout &layout);

  gpu::GPUFuncOp kernel;
  LayoutInference inference;
  DenseMap<std::pair<Value, Type>, Value> made;
  /// Operands that still need their layouts, the next one last. A chain of free
  /// ops may be far longer than the stack allows a recursion to be.
  SmallVector<std::pair<OpOperand *, Layout>, 0> requests;
};

Value relayout(Value tile, RankedTensorType type, Location loc) {
  OpBuilder b(tile.getContext());
  b.setInsertionPointAfterValue(tile);
  return RelayoutOp::create(b, loc, type, tile);
}

/// Whether a warp that loads in `layout` would use little of each sector.
bool wastesSectors(tile::LoadOp load, const Layout &layout) {
  int last = layout.getRank() - 1;
  auto replicates = [](layout::Digit digit) { return digit.isReplicated(); };
  if (!isContiguous(load) || llvm::any_of(layout.getThreads(), replicates))
    return false;
  int64_t together = layout.getRun(last);
  for (const layout::Digit &digit : layout.getLanes())
    if (digit.axis == last && digit.stride == together)
      together *= digit.size;
  return 2 * together <
         std::min(fullVectorOf(load) * 2, load.getCapacities()[last]);
}

/// Whether a thread holds so many neighbours that `store`, which moves few at
/// once, would write each sector in many parts. The L2 takes as long for each
/// part as for the whole.
bool splitsSectors(tile::StoreOp store, const Layout &layout) {
  auto access = cast<tile::AccessOpInterface>(*store);
  int64_t last = access.getTensor().getType().getRank() - 1;
  int axis = layout.getRank() - 1;
  bool runsAlongRows =
      isContiguous(access) ||
      (access.getKind(last) == tile::SubscriptKind::Gather &&
       access.getAxis(last) + access.getGatherRank() == axis + 1);
  return runsAlongRows && vectorOf(access) < fullVectorOf(access) &&
         access.getTensor().getType().getStorageBits() >= 8 &&
         layout.getRun(axis) >= 4 * vectorOf(access) &&
         llvm::none_of(layout.getThreads(),
                       std::mem_fn(&layout::Digit::isReplicated));
}

Value Assigner::get(Value tile, const Layout &layout) {
  RankedTensorType type = typeIn(tile, layout);
  if (tile.getType() == type)
    return tile;
  if (Value known = made.lookup({tile, type}))
    return known;
  Value result = inference.getFixed(tile)
                     ? relayout(tile, type, tile.getLoc())
                     : remake(tile.getDefiningOp(), layout);
  made[{tile, type}] = result;
  return result;
}

Value Assigner::remake(Operation *op, const Layout &layout) {
  Value tile = op->getResult(0);
  RankedTensorType type = typeIn(tile, layout);
  if (auto load = dyn_cast<tile::LoadOp>(op)) {
    const Layout &coalesced = inference.getCoalesced(tile).getValue();
    if (wastesSectors(load, layout) && !wastesSectors(load, coalesced))
      return relayout(get(tile, coalesced), type, op->getLoc());
  }
  if (auto reshape = dyn_cast<tile::ReshapeOp>(op)) {
    Value input = reshape.getInput();
    if (!layout.reshape(type.getShape(), tile::shapeOf(input.getType())))
      return relayout(get(input, inference.getPreferred(input).getValue()),
                      type, op->getLoc());
  }
  Operation *copy = OpBuilder(op).clone(*op);
  copy->getResult(0).setType(type);
  if (auto constant = dyn_cast<arith::ConstantOp>(copy))
    constant.setValueAttr(
        cast<DenseElementsAttr>(constant.getValue()).reshape(type));
  askOperands(copy, layout);
  return copy->getResult(0);
}

/// The layout of a gather subscript, for an access in `layout`.
Layout subscriptLayout(tile::AccessOpInterface access, Layout layout) {
  int64_t dimension =
      llvm::find(access.getKinds(),
                 static_cast<int8_t>(tile::SubscriptKind::Gather)) -
      access.getKinds().begin();
  int first = access.getAxis(dimension), end = first + access.getGatherRank();
  for (int axis = layout.getRank() - 1; axis >= 0; --axis)
    if (axis < first || axis >= end)
      layout = layout.drop(axis);
  return layout;
}

/// The layout that `operand` needs, for an op that works in `layout`.
Layout operandLayout(OpOperand &operand, Layout layout) {
  Operation *op = operand.getOwner();
  ArrayRef<int64_t> shape = tile::shapeOf(operand.get().getType());
  if (auto access = dyn_cast<tile::AccessOpInterface>(op)) {
    if (operand.getOperandNumber() >=
        access.getSubscripts().getBeginOperandIndex())
      return subscriptLayout(access, layout);
  } else if (auto dot = dyn_cast<DotOp>(op)) {
    if (operand.getOperandNumber() < 2)
      return dot.getOperandLayout(operand.getOperandNumber());
    if (operand != dot.getAddendMutable())
      return dot.getScaleLayout(operand.getOperandNumber() -
                                dot.getScales().getBeginOperandIndex());
  } else if (auto transpose = dyn_cast<tile::TransposeOp>(op)) {
    return layout.permute(invertPermutationVector(transpose.getPermutation()));
  } else if (auto reshape = dyn_cast<tile::ReshapeOp>(op)) {
    return *layout.reshape(reshape.getType().getShape(), shape);
  } else if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
    for (int axis = 0; axis < layout.getRank(); ++axis)
      if (shape[axis] != broadcast.getType().getDimSize(axis))
        layout = layout.collapse(axis);
  }
  return layout;
}

void Assigner::askOperands(Operation *op, const Layout &layout) {
  for (OpOperand &operand : llvm::reverse(op->getOpOperands()))
    if (tile::isTile(operand.get()))
      requests.emplace_back(&operand,
                            isIndexOp(op)
                                ? indexOperandLayout(inference, operand, layout)
                                : operandLayout(operand, layout));
}

void Assigner::answerRequests() {
  while (!requests.empty()) {
    auto [operand, layout] = requests.pop_back_val();
    operand->set(get(operand->get(), layout));
  }
}

/// The layout of a tile that is read down the columns of one buffer, and
/// written along the rows of another. A warp takes blocks of 16 x 16 bytes by
/// `ldmatrix` and `stmatrix`, or of 32 x 4 words without bank conflicts.
std::optional<Layout> findTransposingLayout(ShareOp share, int64_t warps) {
  int64_t bits = share.getType().getElementBits();
  if (bits != 8 && bits != 32)
    return std::nullopt;
  layout::Digits registers = {{1, 4, 1}}, threads = {{0, 32, 1}};
  std::array<int64_t, 2> covered = {32, 4};
  if (bits == 8) {
    registers.push_back({0, 2, 1});
    threads = {{1, 4, 4}, {0, 8, 2}};
    covered = {16, 16};
  }
  for (auto [axis, size] :
       llvm::enumerate(share.getValue().getType().getShape())) {
    if (size % covered[axis] != 0)
      return std::nullopt;
    int64_t blocks = size / covered[axis], sharing = std::gcd(blocks, warps);
    threads.push_back({static_cast<int>(axis), sharing, covered[axis]});
    registers.push_back(
        {static_cast<int>(axis), blocks / sharing, covered[axis] * sharing});
    warps /= sharing;
  }
  threads.push_back(layout::Digit::replicated(warps));
  return Layout(2, registers, threads);
}

/// The layout in which a fixed op works, if it has tiles as operands.
std::optional<Layout> Assigner::findWanted(Operation *op) const {
  if (op->getNumRegions() > 0 || op->hasTrait<OpTrait::IsTerminator>() ||
      llvm::none_of(op->getOperands(), tile::isTile))
    return std::nullopt;
  if (auto copy = dyn_cast<CopyOp>(op))
    return copy.getLayoutAttr().getValue();
  // A thread writes whole bytes to a buffer.
  if (auto share = dyn_cast<ShareOp>(op);
      share && share.getType().getElementBits() == 4 &&
      inference.getPreferred(share.getValue()).getValue().getRun(1) % 2 != 0)
    return Layout::ofVectors(share.getValue().getType().getShape(),
                             getComputeThreads(kernel), 8);
  if (auto share = dyn_cast<ShareOp>(op);
      share && share.getValue().getDefiningOp<tile::TransposeOp>() &&
      !inference.getFixed(share.getValue()))
    if (auto layout = findTransposingLayout(share, getComputeWarps(kernel)))
      return layout;
  // A print takes the layout of what it shows, so that nothing has to move.
  if (auto print = dyn_cast<tile::PrintOp>(op))
    for (Value value : llvm::reverse(print.getValues()))
      if (LayoutAttr layout = inference.getFixed(value))
        return layout.getValue();
  if (auto store = dyn_cast<tile::StoreOp>(op);
      store && tile::isTile(store.getValue()) &&
      collect<DotOp>(kernel).empty() &&
      splitsSectors(store, inference.getPreferred(store.getValue()).getValue()))
    return Layout::coalesced(store.getCapacities(), getComputeThreads(kernel),
                             vectorOf(store));
  if (isa<tile::StoreOp, tile::PrintOp, tile::ReduceOp, ShareOp, ReducePartsOp>(
          op))
    return inference.getPreferred(op->getOperand(0)).getValue();
  return inference.getFixed(op->getResult(0)).getValue();
}

void Assigner::run() {
  SmallVector<Operation *> free, fixed;
  kernel.walk(
      [&](Operation *op) { (isFree(op) ? free : fixed).push_back(op); });
  auto retype = [&](Value value) {
    if (LayoutAttr layout = inference.getFixed(value))
      value.setType(typeIn(value, layout.getValue()));
  };
  for (Operation *op : fixed)
    llvm::for_each(op->getResults(), retype);
  for (const CarriedValue &tile : inference.getCarried())
    llvm::for_each(tile.receivers, retype);

  for (Operation *op : fixed) {
    if (std::optional<Layout> layout = findWanted(op))
      askOperands(op, *layout);
    answerRequests();
  }
  for (const CarriedValue &tile : inference.getCarried()) {
    for (OpOperand *source : tile.sources) {
      requests.emplace_back(source, layoutOf(tile.receivers.front()));
      answerRequests();
    }
  }
  for (Operation *op : llvm::reverse(free))
    op->erase();
}

LogicalResult assignLayouts(gpu::GPUFuncOp kernel,
                            const target::Architecture &target) {
  Assigner(kernel, target).run();
  recordIndexDecisions(kernel);
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    for (Value value : op->getResults())
      if (tile::isTile(value) && layoutOf(value).countRegisters() > kMostLanes)
        return emitError(op->getLoc())
               << "this value puts " << layoutOf(value).countRegisters()
               << " elements in each thread, and " << target.name << " has "
               << target.limits.registersPerThread
               << " registers for one; use smaller tiles";
    return success();
  });
  return failure(result.wasInterrupted());
}

struct AssignLayouts : impl::AssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(),
                             {Phase::InstructionsChosen, Phase::LoadsStaged},
                             assignLayouts)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
