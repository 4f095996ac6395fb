// Software pipelining of the rings that the consumers fill themselves.

#include "Scheduling.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"

using namespace mlir;

namespace kiln::warp {

/// Larger accumulators leave no room for two sets of fragments.
static constexpr int64_t kMostAccumulators = 128;

/// Whether `dot` is `mma.sync` on a stage that a barrier hands over, and its
/// accumulator goes straight round the loop.
static bool canLagFragments(DotOp dot) {
  const target::MatmulInstruction &instruction = dot.getDeclaration();
  auto wait = dot.getLhs().getDefiningOp<WaitOp>();
  return wait && dot.getRhs().getDefiningOp() == wait &&
         wait->getBlock() == dot->getBlock() &&
         !ringOf(wait.getChannel()).hasMbarriers() &&
         instruction.issuer == target::Issuer::Warp &&
         dot.getType().getRank() == 2 && instruction.trustedTerms == 0 &&
         dot.getScales().empty() && !dot.getLhsOrigin() &&
         !dot.getRhsOrigin() &&
         std::cmp_greater_equal(dot.getDepth(), 2 * instruction.depth) &&
         layoutOf(dot).countRegisters() <= kMostAccumulators &&
         goesStraightRound(dot, dot);
}

/// Reads, for `last`, the part of an operand of `dot` that follows its depth.
static Value readRest(ImplicitLocOpBuilder &b, DotOp dot, DotOp last,
                      unsigned side) {
  SmallVector<int64_t> shape(last.getType().getShape()), origin(2);
  shape[1 - side] = static_cast<int64_t>(last.getDepth());
  origin[1 - side] = static_cast<int64_t>(dot.getDepth());
  Value buffer = dot->getOperand(side);
  layout::Layout fragments = last.getOperandLayout(side);
  auto typeOf = [&](ArrayRef<int64_t> axes, const layout::Layout &layout) {
    return RankedTensorType::get(
        axes, cast<BufferType>(buffer.getType()).getElementType(),
        LayoutAttr::get(b.getContext(), layout));
  };
  if (!dot.isTransposed(side))
    return ReadOp::create(b, typeOf(shape, fragments), buffer,
                          b.getDenseI64ArrayAttr(origin));
  Value read =
      ReadOp::create(b, typeOf({shape[1], shape[0]}, fragments.permute({1, 0})),
                     buffer, b.getDenseI64ArrayAttr({origin[1], origin[0]}));
  return tile::TransposeOp::create(b, typeOf(shape, fragments), read,
                                   ArrayRef<int64_t>{1, 0});
}

bool lagFragments(Step &step) {
  Operation *loop = step.getLoop()->getOp();
  SmallVector<DotOp> dots = collect<DotOp>(loop);
  // A general variant has no registers to spare.
  if (!loop->getParentOfType<gpu::GPUFuncOp>()->hasAttr(kFallbackAttr) ||
      dots.size() != 1 || dots.front()->getParentOp() != loop ||
      !canLagFragments(dots.front()))
    return false;

  DotOp dot = dots.front();
  ImplicitLocOpBuilder b(dot.getLoc(), dot->getNextNode());
  auto last = cast<DotOp>(b.clone(*dot));
  dot.replaceAllUsesWith(last.getResult());
  last.setDepth(dot.getDeclaration().depth);
  dot.setDepth(dot.getDepth() - last.getDepth());
  b.setInsertionPoint(last);
  last->setOperands(
      {readRest(b, dot, last, 0), readRest(b, dot, last, 1), dot});
  last.setLhsTransposed(false);
  last.setRhsTransposed(false);

  step = Step(step.getBlock());
  step.setStage(last, 1);
  llvm::erase(step.order, last);
  step.order.insert(llvm::find(step.order, dot.getLhs().getDefiningOp()) + 1,
                    last);
  return true;
}

namespace {

/// The ops after which a step starts its copies, and commits them.
struct FillingPoint {
  Operation *start;
  Operation *end = start;
};

} // namespace

/// The wait's barrier says that every warp is done with the step before, whose
/// stage is the one to fill, so the copies come after it. `mma.sync` issues
/// them between its own instructions. Otherwise the matmul comes first, so that
/// the tensor cores have work, unless the next step needs the copies at once.
static FillingPoint findFillingPoint(const Step &step, const ChannelUse &use,
                                     RingOp ring) {
  bool branches = llvm::any_of(use.fill, [](Operation *op) {
    auto copy = dyn_cast<CopyOp>(op);
    return copy &&
           (!copy.getAsynchronous() || vectorOf(copy) < fullVectorOf(copy));
  });
  const auto *place = llvm::find(step.order, use.wait);
  while (place + 1 != step.order.end() && step.lags(place[1]))
    ++place;
  Operation *earliest = *place;
  place = std::find_if(place + 1, step.order.end(), llvm::IsaPred<DotOp>);
  if (place == step.order.end())
    return {earliest};
  auto dot = cast<DotOp>(*place);
  // Across branches, ptxas keeps an accumulator in flight only if it stays in
  // its registers.
  if (canRunInBackground(dot))
    return {!branches ||
                    llvm::all_of(dot->getUsers(), llvm::IsaPred<scf::YieldOp>)
                ? dot
                : earliest};
  if (ring.getStages() == 2)
    return {earliest};
  if (!branches && dot.getDeclaration().issuer == target::Issuer::Warp)
    return {earliest, dot};
  return {dot};
}

int64_t prefetch(Step &step) {
  int64_t furthest = 0;
  for (auto wait : step.getBlock().getOps<WaitOp>()) {
    auto channel = wait.getChannel().getDefiningOp<ChannelOp>();
    RingOp ring = channel.getRing();
    auto ahead = static_cast<int64_t>(ring.getStages()) - 1;
    if (ring.hasMbarriers() || ahead == 0 || !Lookahead::find(channel))
      continue;
    ChannelUse use(channel);
    FillingPoint point = findFillingPoint(step, use, ring);
    for (Operation *op : use.fill) {
      step.setStage(op, -ahead);
      llvm::erase(step.order, op);
    }
    step.order.insert(llvm::find(step.order, point.end) + 1, use.fill.back());
    step.order.insert(llvm::find(step.order, point.start) + 1, use.fill.begin(),
                      use.fill.end() - 1);
    furthest = std::max(furthest, ahead);
  }
  return furthest;
}

} // namespace kiln::warp
