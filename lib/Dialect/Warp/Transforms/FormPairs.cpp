// Lets the MMA role of one block multiply for a pair of SMs.

#include "FormClusters.h"
#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Accumulators.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_FORMPAIRS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// With accumulators of this many columns, a block that has no tile of its own
/// still earns its SM by loading half of the right operands.
constexpr int64_t kWideColumns = 256;
/// CUTLASS gives each block of a pair a multiple of 16 columns.
constexpr int64_t kPairColumns = 32;

/// A copy that fills the whole of `buffer`, or null.
CopyOp findCopyInto(Value buffer) {
  for (Operation *op : ChannelUse(channelOf(buffer)).fill)
    if (auto copy = dyn_cast<CopyOp>(op);
        copy && copy.getIndex() == cast<OpResult>(buffer).getResultNumber() &&
        !copy.getFirstRow())
      return copy;
  return {};
}

/// The axis of the right operand's buffer that is N.
int columnAxisOf(DotOp dot) { return dot.getRhsTransposed() ? 0 : 1; }

/// Why the two blocks cannot each hold half of the right operand of `dot`.
StringRef whyNotHalved(DotOp dot) {
  for (Value operand : {dot.getLhs(), dot.getRhs()})
    if (llvm::any_of(operand.getUsers(), llvm::IsaPred<ClearTailOp>))
      return "a step may end before its tensor does, and only the first block "
             "could clear the rest";
  const layout::Layout &layout = dot.getLayout().getValue();
  int64_t columns = layout.getExtent(1);
  if (TensorShare::of(layout)->rows != kTensorLanes ||
      columns % kPairColumns != 0 || columns > kWidestInstruction)
    return "that takes instructions of 128 rows, and a multiple of 32 columns "
           "up to 256";
  CopyOp copy = findCopyInto(dot.getRhs());
  int axis = columnAxisOf(dot);
  if (!copy || copy.getCapacities().size() != 2 ||
      copy.getCapacities()[axis] != columns ||
      copy.getBufferType().getShape()[axis] != columns ||
      llvm::any_of(dot.getRhs().getUses(), [&](OpOperand &use) {
        auto other = cast<DotOp>(use.getOwner());
        return use != other.getRhsMutable() || other.getRhsOrigin() ||
               columnAxisOf(other) != axis ||
               other.getLayout().getValue().getExtent(1) != columns;
      }))
    return "a right operand is not a whole box with no other use";
  return {};
}

/// The last index of `loop` along which the blocks take the same steps with the
/// same right operands, and that the loop's hint allows.
std::optional<size_t> findPairedIndex(tile::ParallelOp loop,
                                      ArrayRef<DotOp> dots) {
  Slice common(loop.getRegion());
  for (DotOp dot : dots) {
    common.addControlOf(dot);
    common.addControlOf(sourceOf(dot.getLhs()));
    common.addControlOf(sourceOf(dot.getRhs()));
    for (Value subscript : findCopyInto(dot.getRhs()).getSubscripts())
      common.add(subscript);
  }
  std::optional<ArrayRef<int64_t>> hint = loop.getCluster();
  for (BlockArgument index : llvm::reverse(loop.getBody()->getArguments())) {
    size_t i = index.getArgNumber();
    if (!common.contains(index) &&
        (hint ? (*hint)[i] == 2 && llvm::product_of(*hint) == 2
              : !isOneInteger(loop.getCounts()[i])))
      return i;
  }
  return std::nullopt;
}

StringRef whyNoPairs(gpu::GPUFuncOp kernel, tile::ParallelOp loop,
                     ArrayRef<DotOp> dots) {
  if (!llvm::all_of(dots, isByMmaRole))
    return "the consumers issue some of the matmuls";
  for (DotOp dot : dots)
    if (StringRef obstacle = whyNotHalved(dot); !obstacle.empty())
      return obstacle;
  if (!collect<PartOp>(kernel).empty())
    return "the cluster splits K";
  if (!canRepeatWork(loop) ||
      collect<DotOp>(loop).size() != collect<DotOp>(kernel).size() ||
      llvm::any_of(collect<CopyOp>(kernel), [](CopyOp copy) {
        return tile::isWrittenByKernel(cast<tile::AccessOpInterface>(*copy));
      }))
    return "a block without a tile could not repeat its neighbour's work";
  if (tile::prints(kernel))
    return "the kernel prints, or has run-time checks";
  if (loop->hasAttr(kUnpairedAttr))
    return "the hint asks for single blocks";
  if (!findPairedIndex(loop, dots))
    return loop.getCluster()
               ? "the hint is not two blocks with the same right operands"
               : "no two blocks have the same right operands";
  int64_t bytes = 0;
  for (RingOp ring : findAccumulatorRings(kernel))
    bytes += ring.getStageBytes();
  // A nested loop often has few tiles, as for one expert's tokens.
  if (!loop.getCluster() && (bytes / kColumnBytes < kWideColumns ||
                             loop->getParentOfType<tile::ParallelOp>()))
    return "small tiles and nested loops form pairs only on a cluster hint";
  return {};
}

/// Makes each block copy its own half of the right operand of `dot`.
void halve(DotOp dot) {
  CopyOp copy = findCopyInto(dot.getRhs());
  int axis = columnAxisOf(dot);
  BufferType whole = copy.getBufferType();
  SmallVector<int64_t> shape(whole.getShape()),
      capacities(copy.getCapacities());
  int64_t half = capacities[axis] = shape[axis] /= 2;
  int64_t strip =
      std::gcd(whole.getStrip(), shape.back() * whole.getElementBits() / 8);
  auto type = BufferType::get(dot.getContext(), shape, whole.getElementType(),
                              strip, whole.getSwizzled());
  SmallVector<BufferType> buffers(copy.getChannel().getType().getBuffers());
  buffers[copy.getIndex()] = type;
  copy.getChannel().setType(ChannelType::get(dot.getContext(), buffers));
  dot.getRhs().setType(type);
  copy.setCapacities(capacities);

  ImplicitLocOpBuilder b(copy.getLoc(), copy);
  auto number = [&](int64_t value) {
    return arith::ConstantIntOp::create(b, value, 64);
  };
  int64_t dimension = 0;
  while (cast<tile::AccessOpInterface>(*copy).getAxis(dimension) != axis)
    ++dimension;
  OpOperand &start = copy.getSubscriptsMutable()[dimension];
  Value rank = arith::RemUIOp::create(b, BlockIndexOp::create(b), number(2));
  start.set(arith::AddIOp::create(
      b, start.get(), arith::MulIOp::create(b, rank, number(half))));
  // TMA copies the whole buffer, whatever the lengths.
  copy.getLengthsMutable()[axis].set(number(half));
}

LogicalResult formPairs(gpu::GPUFuncOp kernel,
                        const target::Architecture &target) {
  auto loops = collect<tile::ParallelOp>(kernel);
  if (findAccumulatorRings(kernel).empty() || loops.empty() ||
      kernel->hasAttr(kPairedAttr))
    return success();
  constexpr StringLiteral kPairs = "pairs of SMs";
  tile::ParallelOp loop = loops.back();
  SmallVector<DotOp> dots = collectTensorDots(kernel);
  Decision decision(dots.front(), "pair");
  StringRef obstacle = whyNoPairs(kernel, loop, dots);
  bool pairs =
      decision.require(target, target::Capability::Multicast, kPairs) &&
      decision.require(obstacle.empty(), kPairs, obstacle);
  decision.choose(pairs ? kPairs : StringLiteral("single SMs"));
  if (!pairs)
    return success();

  SmallVector<int64_t> shape(loop.getCounts().size(), 1);
  shape[*findPairedIndex(loop, dots)] = 2;
  loop.setCluster(shape);
  kernel->setAttr(kPairedAttr, UnitAttr::get(kernel.getContext()));
  DenseSet<Value> halved;
  for (DotOp dot : dots)
    if (halved.insert(dot.getRhs()).second)
      halve(dot);
  for (auto ring : kernel.getOps<RingOp>())
    if (ring.getTensorMemory() || feedsMmaRole(ring))
      ring.setMulticast(true);
  // The first block expects the same bytes from both, and from nobody else.
  for (auto copy : collect<CopyOp>(kernel)) {
    if (!feedsMmaRole(ringOf(copy.getChannel())))
      continue;
    copy.removePeersAttr();
    copy.getTailMutable().clear();
    giveTensorMap(copy);
  }
  tile::eraseDeadOps(kernel);
  return success();
}

struct FormPairs : impl::FormPairsBase<FormPairs> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::LaidOut, Phase::LaidOut},
                             formPairs)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
