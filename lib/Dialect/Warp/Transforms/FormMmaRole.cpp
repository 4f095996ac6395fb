// Gives the matmuls that use tensor memory a role of their own.

#include "LoadEngines.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accumulators.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_FORMMMAROLE
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// The role has this number until the scheduler has counted the producers.
constexpr int64_t kMmaRole = 2;

/// An accumulator, from the zeros that it starts with to its first other use.
struct Chain {
  explicit Chain(OpOperand *start) : start(start) {
    for (Value link = findSuccessor(*start); link; link = findSuccessor(link))
      links.push_back(cast<OpResult>(link));
  }

  /// The chain within a link that is a loop.
  static Chain within(OpResult link) {
    BlockArgument carried =
        Loop::of(link.getOwner())->getCarried()[link.getResultNumber()];
    return Chain(&*carried.use_begin());
  }

  /// Whether some matmul is sure to write the accumulator.
  bool isWritten() const {
    return llvm::any_of(links, [](OpResult link) {
      auto loop = dyn_cast<scf::ForOp>(link.getOwner());
      return isa<DotOp>(link.getOwner()) ||
             (loop && countsFromZeroAndRuns(loop) && within(link).isWritten());
    });
  }

  /// Whether it is sure to be written once one of its own loops takes a step.
  bool isWrittenByAnyStep() const {
    return isWritten() || llvm::all_of(links, [](OpResult link) {
             return within(link).isWritten();
           });
  }

  BufferType getBuffer() const {
    return chooseAccumulatorBuffer(
        cast<RankedTensorType>(links.back().getType()));
  }

  OpOperand *start;
  SmallVector<OpResult> links;
};

/// Why the role cannot read the operands of `dot` and release their stages.
/// Adds to `control` what it needs to clear their tails.
StringRef whyNotOperands(DotOp dot, Slice &control) {
  if (!dot.getScales().empty())
    return "the consumers bring a matmul's scales";
  for (Value operand : {dot.getLhs(), dot.getRhs()}) {
    ChannelOp channel = channelOf(operand);
    if (!channel)
      return "the consumers compute an operand";
    if (!channel.getRing().hasMbarriers() || channel.usesCpAsync())
      return "TMA does not copy every operand";
    for (Operation *user : sourceOf(operand)->getUsers()) {
      if (isa<ClearTailOp>(user))
        control.addInputsOf(user);
      else if (!isTensorDot(user))
        return "the consumers read an operand's stage too";
    }
  }
  return {};
}

StringRef whyNoRole(gpu::GPUFuncOp kernel, ArrayRef<DotOp> dots) {
  Slice control(kernel.getBody(), isBeyondProducer);
  DenseMap<OpOperand *, StringRef> instructions;
  for (DotOp dot : dots) {
    if (StringRef obstacle = whyNotOperands(dot, control); !obstacle.empty())
      return obstacle;
    OpOperand &start = findChainStart(dot);
    if (!tile::isZero(stripTransposes(start.get()).first))
      return "the consumers work on an accumulator before a matmul adds to it";
    // The tensor core keeps only those of one kind in their order.
    if (instructions.try_emplace(&start, dot.getInstruction()).first->second !=
        dot.getInstruction())
      return "instructions of two kinds add to one accumulator";
    if (!Chain(&start).isWrittenByAnyStep())
      return "an inner loop of matmuls may take no step";
    control.addControlOf(dot);
  }
  if (hasGatheringProducer(kernel))
    return "a producer that gathers leaves no warp for it";
  if (!collect<SendOp>(kernel).empty() ||
      llvm::any_of(control.getValues(), isBeyondProducer))
    return "the roles would have to send it scalars";
  return {};
}

/// The accumulator of `chain` as the consumers get it from `buffer`.
Value read(ImplicitLocOpBuilder &b, const Chain &chain, Value buffer) {
  Type type = chain.links.back().getType();
  if (chain.isWritten())
    return ReadOp::create(b, type, buffer, DenseI64ArrayAttr());
  Value written = arith::ConstantIntOp::create(b, 0, 1);
  for (OpResult link : chain.links) {
    Loop loop = *Loop::of(link.getOwner());
    written = b.createOrFold<arith::OrIOp>(
        written, loop.test(b, loop.getInitialState()));
  }
  auto branch = scf::IfOp::create(b, type, written, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(
      b, ReadOp::create(b, type, buffer, DenseI64ArrayAttr()).getResult());
  b.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(b, chain.start->get());
  return branch.getResult(0);
}

/// Passes `chains`, which begin and end at the same ops, through one channel.
void handOver(gpu::GPUFuncOp kernel, ArrayRef<Chain> chains, int64_t stages) {
  Operation *first = chains.front().start->getOwner();
  ImplicitLocOpBuilder b(
      first->getLoc(),
      &*llvm::find_if_not(kernel.front(), llvm::IsaPred<RingOp, ChannelOp>));
  auto ring = RingOp::create(b, b.getType<RingType>(), stages, kMmaRole,
                             /*reader=*/0, /*multicast=*/false, IntegerAttr(),
                             IntegerAttr(), /*tensor_memory=*/true);
  auto buffers = llvm::map_to_vector(chains, std::mem_fn(&Chain::getBuffer));
  auto channel =
      ChannelOp::create(b, ChannelType::get(b.getContext(), buffers), ring);

  b.setInsertionPointAfter(chains.front().links.back().getOwner());
  CommitOp::create(b, channel);
  auto wait = WaitOp::create(
      b, SmallVector<Type>(buffers.begin(), buffers.end()), channel);
  for (auto [chain, buffer] : llvm::zip(chains, wait.getBuffers()))
    Value(chain.links.back()).replaceAllUsesWith(read(b, chain, buffer));
  ReleaseOp::create(b, channel, IntegerAttr());

  b.setInsertionPoint(first);
  AcquireOp::create(b, channel);
  for (auto [index, chain] : llvm::enumerate(chains))
    chain.start->set(
        AccumulatorOp::create(b, chain.links.back().getType(), channel, index));
}

LogicalResult formMmaRole(gpu::GPUFuncOp kernel, const target::Architecture &) {
  SmallVector<DotOp> dots = collectTensorDots(kernel);
  if (dots.empty() || !findAccumulatorRings(kernel).empty())
    return success();
  SetVector<OpOperand *> starts;
  for (DotOp dot : dots)
    starts.insert(&findChainStart(dot));
  llvm::MapVector<std::pair<Operation *, Operation *>, SmallVector<Chain, 1>>
      groups;
  int64_t columns = 0;
  for (OpOperand *start : starts) {
    Chain chain(start);
    columns += chain.getBuffer().getBytes() / kColumnBytes;
    groups[{start->getOwner(), chain.links.back().getOwner()}].push_back(chain);
  }

  constexpr StringLiteral kRole = "an MMA role";
  Decision decision(dots.front(), "issuer");
  StringRef obstacle = whyNoRole(kernel, dots);
  if (!decision.require(obstacle.empty(), kRole, obstacle) ||
      !decision.require(columns <= kTensorColumns, kRole,
                        "tensor memory has no room for all accumulators")) {
    decision.choose("each consumer warpgroup");
    return success();
  }
  bool isDoubled =
      decision.require(2 * columns <= kTensorColumns, "double buffering",
                       "tensor memory has no room for a second accumulator");
  decision.choose(kRole, isDoubled ? "with double-buffered accumulators" : "");
  for (DotOp dot : dots)
    for (Value operand : {dot.getLhs(), dot.getRhs()})
      channelOf(operand).getRing().setReader(kMmaRole);
  for (ArrayRef<Chain> chains : llvm::make_second_range(groups))
    handOver(kernel, chains, isDoubled ? 2 : 1);
  tile::eraseDeadOps(kernel);
  return success();
}

struct FormMmaRole : impl::FormMmaRoleBase<FormMmaRole> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::LaidOut, Phase::LaidOut},
                             formMmaRole)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
