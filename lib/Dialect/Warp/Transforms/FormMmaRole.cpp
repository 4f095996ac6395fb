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
StringRef whyNotOperands(DotOp dot) {
  if (!dot.getScales().empty())
    return "the consumers bring a matmul's scales";
  for (Value operand : {dot.getLhs(), dot.getRhs()}) {
    ChannelOp channel = channelOf(operand);
    if (!channel)
      return "the consumers compute an operand";
    if (!channel.getRing().hasMbarriers() || channel.usesCpAsync())
      return "TMA does not copy every operand";
    if (!llvm::all_of(sourceOf(operand)->getUsers(), [](Operation *user) {
          return isa<ClearTailOp>(user) || isTensorDot(user);
        }))
      return "the consumers read an operand's stage too";
  }
  return {};
}

/// Whether the role would need a scalar that only the consumers can compute.
bool needsScalars(gpu::GPUFuncOp kernel, DotOp dot) {
  Slice control(kernel.getBody(), isBeyondProducer);
  control.addControlOf(dot);
  for (Value operand : {dot.getLhs(), dot.getRhs()})
    for (Operation *user : sourceOf(operand)->getUsers())
      if (isa<ClearTailOp>(user))
        control.addInputsOf(user);
  return !collect<SendOp>(kernel).empty() ||
         llvm::any_of(control.getValues(), isBeyondProducer);
}

StringRef whyNotByRole(gpu::GPUFuncOp kernel, DotOp dot) {
  if (StringRef obstacle = whyNotOperands(dot); !obstacle.empty())
    return obstacle;
  OpOperand &start = findChainStart(dot);
  if (!tile::isZero(stripTransposes(start.get()).first))
    return "the consumers work on an accumulator before a matmul adds to it";
  if (!Chain(&start).isWrittenByAnyStep())
    return "an inner loop of matmuls may take no step";
  if (hasGatheringProducer(kernel))
    return "a producer that gathers leaves no warp for it";
  if (needsScalars(kernel, dot))
    return "the roles would have to send it scalars";
  return {};
}

/// Whether the two have an accumulator or a stage in common, and so one issuer.
bool areTied(DotOp first, DotOp second) {
  return &findChainStart(first) == &findChainStart(second) ||
         llvm::any_of(first->getOperands(), [&](Value operand) {
           ChannelOp channel = channelOf(operand);
           return channel && (channel == channelOf(second.getLhs()) ||
                              channel == channelOf(second.getRhs()));
         });
}

/// For each matmul, why the consumers have to issue it, or nothing.
using Obstacles = llvm::MapVector<DotOp, StringRef>;

Obstacles findObstacles(gpu::GPUFuncOp kernel) {
  Obstacles obstacles;
  DenseMap<OpOperand *, StringRef> instructions;
  SmallVector<DotOp> left;
  for (DotOp dot : collectTensorDots(kernel)) {
    StringRef &obstacle = obstacles[dot] = whyNotByRole(kernel, dot);
    // The tensor core keeps only those of one kind in their order.
    if (instructions.try_emplace(&findChainStart(dot), dot.getInstruction())
            .first->second != dot.getInstruction())
      obstacle = "instructions of two kinds add to one accumulator";
    if (!obstacle.empty())
      left.push_back(dot);
  }
  while (!left.empty()) {
    DotOp other = left.pop_back_val();
    for (auto &[dot, obstacle] : obstacles) {
      if (!obstacle.empty() || !areTied(dot, other))
        continue;
      obstacle = "a matmul of the consumers has the same stage or accumulator";
      left.push_back(dot);
    }
  }
  return obstacles;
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

void setIssuer(ArrayRef<DotOp> dots, int64_t role) {
  for (DotOp dot : dots)
    for (Value operand : {dot.getLhs(), dot.getRhs()})
      channelOf(operand).getRing().setReader(role);
}

void recordIssuers(const Obstacles &obstacles, int64_t stages) {
  constexpr StringLiteral kRole = "an MMA role";
  for (auto [dot, obstacle] : obstacles) {
    Decision decision(dot, "issuer");
    if (!decision.require(obstacle.empty(), kRole, obstacle) ||
        !decision.require(stages > 0, kRole,
                          "tensor memory has no room for all accumulators")) {
      decision.choose("each consumer warpgroup");
      continue;
    }
    bool isDoubled =
        decision.require(stages > 1, "double buffering",
                         "tensor memory has no room for a second accumulator");
    decision.choose(kRole,
                    isDoubled ? "with double-buffered accumulators" : "");
  }
}

LogicalResult formMmaRole(gpu::GPUFuncOp kernel, const target::Architecture &) {
  if (!findAccumulatorRings(kernel).empty())
    return success();
  Obstacles obstacles = findObstacles(kernel);
  SmallVector<DotOp> taken;
  SetVector<OpOperand *> starts;
  for (auto [dot, obstacle] : obstacles) {
    if (!obstacle.empty())
      continue;
    taken.push_back(dot);
    starts.insert(&findChainStart(dot));
  }
  llvm::MapVector<std::pair<Operation *, Operation *>, SmallVector<Chain, 1>>
      groups;
  int64_t columns = 0;
  for (OpOperand *start : starts) {
    Chain chain(start);
    columns += chain.getBuffer().getBytes() / kColumnBytes;
    groups[{start->getOwner(), chain.links.back().getOwner()}].push_back(chain);
  }

  setIssuer(taken, kMmaRole);
  int64_t stages =
      taken.empty()
          ? 0
          : std::min<int64_t>(
                TensorMemoryPlan::countSpareColumns(kernel) / columns, 2);
  recordIssuers(obstacles, stages);
  if (stages <= 0) {
    setIssuer(taken, 0);
    return success();
  }
  for (ArrayRef<Chain> chains : llvm::make_second_range(groups))
    handOver(kernel, chains, stages);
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
