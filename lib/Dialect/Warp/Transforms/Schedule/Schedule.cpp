// Gives each op a role, a pipeline stage and a place, and records why.

#include "../Phases.h"
#include "Scheduling.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SCHEDULE
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

/// Uniform registers hold about this many words of scalars, beside the
/// descriptors and the rings' state.
static constexpr int64_t kUniformWords = 28;

bool RegisterBudget::allows(const Step &step, const Step &before,
                            int64_t slack) const {
  int64_t needed = estimateRegisters(kernel, &step);
  return needed <= limit + slack ||
         needed <= estimateRegisters(kernel, &before);
}

/// Shares the rings out among producers, and gives the warps of each role.
///
/// A warpgroup that gathers with `cp.async` also issues all TMA copies, since
/// the registers of a further warpgroup would be the consumers' loss. Otherwise
/// one thread serves all rings, except that a paged ring gets a warp of its
/// own, whose page table and many boxes then hold up no other. So do the
/// steady rings together, which then wait for no earlier kernel. An MMA role
/// comes last.
static SmallVector<int64_t> assignRoles(gpu::GPUFuncOp kernel) {
  SmallVector<int64_t> warps = {getComputeWarps(kernel)};
  auto rings = llvm::filter_to_vector(kernel.getOps<RingOp>(),
                                      std::mem_fn(&RingOp::hasMbarriers));
  if (rings.empty())
    return warps;
  if (hasGatheringProducer(kernel))
    return {warps.front(), layout::kWarpsPerGroup};
  warps.push_back(1);
  // A scalar is sent to one producer.
  if (!collect<SendOp>(kernel).empty())
    return warps;
  bool isFirst = true, hasMmaRole = llvm::any_of(rings, feedsMmaRole);
  for (RingOp ring : rings) {
    bool isPaged = llvm::any_of(
        ring.getChannels().front()->getUsers(), [](Operation *user) {
          return isa<CopyOp>(user) && cast<CopyOp>(user).getFirstRow();
        });
    if (!isPaged || std::exchange(isFirst, false) ||
        std::ssize(warps) + (hasMmaRole ? 1 : 0) > layout::kWarpsPerGroup)
      continue;
    ring.setFiller(warps.size());
    warps.push_back(1);
  }
  SmallVector<RingOp> steady, others;
  for (RingOp ring : rings)
    if (ring.getFiller() == 1)
      (ring->hasAttr(kSteadyAttr) ? steady : others).push_back(ring);
  if (!steady.empty() && !others.empty() &&
      std::ssize(warps) <= layout::kWarpsPerGroup) {
    for (RingOp ring : steady)
      ring.setFiller(warps.size());
    warps.push_back(1);
  }
  for (RingOp ring : rings) {
    if (ring.getTensorMemory())
      ring.setFiller(warps.size());
    else if (feedsMmaRole(ring))
      ring.setReader(warps.size());
  }
  if (hasMmaRole)
    warps.push_back(1);
  return warps;
}

namespace {

/// Schedules one loop, and tells `kiln explain` what it did and did not do.
class LoopScheduler {
public:
  LoopScheduler(Loop loop, const RegisterBudget &budget, bool hasProducer)
      : loop(loop), budget(budget), hasProducer(hasProducer),
        step(loop.getBody()), decision(loop.getOp(), "loop") {}

  void run();

private:
  std::string overlapMatmuls();
  void describeRings();

  Loop loop;
  const RegisterBudget &budget;
  bool hasProducer;
  Step step;
  Decision decision;
  SmallVector<std::string> notes;
};

} // namespace

/// Takes the first form of overlap that the loop allows, and names it.
std::string LoopScheduler::overlapMatmuls() {
  StringRef lagging = "the last matmul overlaps the next step";
  if (llvm::any_of(loop.getBody().getOps<DotOp>(), isByMmaRole)) {
    if (llvm::any_of(step.order, isAsynchronous))
      if (StringRef obstacle = lagMatmuls(step, budget);
          decision.require(obstacle.empty(), lagging, obstacle))
        notes.push_back(lagging.str());
    return "the MMA role runs ahead of the consumers";
  }
  if (lagFragments(step))
    return "the last fragments overlap the next step's reads";
  if (splitPromotions(loop.getBody(), budget))
    step = Step(loop.getBody());
  if (llvm::none_of(step.order, isAsynchronous))
    return "synchronous matmuls";

  StringRef inFlight = "matmuls stay in flight across steps";
  StringRef obstacle = whyNotInFlight(loop);
  if (decision.require(obstacle.empty(), inFlight, obstacle)) {
    loop.getOp()->setAttr(kInFlightAttr,
                          UnitAttr::get(loop.getOp()->getContext()));
    return inFlight.str();
  }
  obstacle = lagMatmuls(step, budget);
  bool lags = decision.require(obstacle.empty(), lagging, obstacle);
  int64_t early = lags ? 0 : issueAwaitedFirst(step, budget);
  if (early += issueEarly(step, budget); early > 0)
    notes.push_back(llvm::formatv("{0} issued early", early));
  if (hasProducer && getComputeWarps(budget.kernel) > layout::kWarpsPerGroup &&
      (lags || isBoundByMatmuls(step)) && addPingPong(step))
    notes.emplace_back("the warpgroups run ping-pong");
  readBeforeIssue(step, budget);
  hideScalarLoops(step);
  return (lags ? lagging : "matmuls end within their step").str();
}

void LoopScheduler::describeRings() {
  for (auto wait : loop.getBody().getOps<WaitOp>()) {
    auto channel = wait.getChannel().getDefiningOp<ChannelOp>();
    RingOp ring = channel.getRing();
    if (ring.getTensorMemory())
      continue;
    int64_t ahead = -step.getStage(ChannelUse(channel).fill.front());
    if (ring.hasMbarriers())
      notes.push_back(llvm::formatv("producer {0} fills {1} stages",
                                    ring.getFiller(), ring.getStages()));
    else if (ahead > 0)
      notes.push_back(
          llvm::formatv("the consumers copy {0} steps ahead", ahead));
    if (ring.hasMbarriers() ? ring.getStages() > 1
                            : ahead > 0 || takesAtMost(loop.getOp(), 1))
      continue;
    if (ring.hasMbarriers() || Lookahead::find(channel)) {
      decision.reject("prefetching", "a ring has only one stage");
      decision.warn("this loop waits for its loads in every step, since they "
                    "have only one stage in shared memory; use smaller tiles");
    } else {
      decision.reject("prefetching",
                      "an address depends on what the step before computes");
    }
  }
}

void LoopScheduler::run() {
  bool hasMatmuls = !loop.getBody().getOps<DotOp>().empty();
  if (!hasMatmuls && loop.getBody().getOps<WaitOp>().empty())
    return;
  std::string overlap = hasMatmuls ? overlapMatmuls() : "no matmul";
  prefetch(step);
  step.record();
  describeRings();
  // A matmul that stays in flight must not read registers.
  // Holding an operand gains less than spilling the scalars would lose, and
  // those of a general variant all have 64 bits.
  RegisterBudget left{budget.kernel, budget.limit - 2 * budget.scalars};
  bool mayHold = !loop.getOp()->hasAttr(kInFlightAttr) &&
                 !budget.kernel->hasAttr(kGeneralAttr);
  if (int64_t held = mayHold ? holdOperands(loop, left) : 0)
    notes.push_back(llvm::formatv("{0} fixed operand held in registers", held));
  notes.erase(llvm::unique(notes), notes.end());
  decision.choose(overlap, llvm::join(notes, "; "));
}

void schedule(gpu::GPUFuncOp kernel, const target::Architecture &target) {
  SmallVector<int64_t> warps = assignRoles(kernel);
  // The last step that a producer can give up is kept for what is not
  // estimated.
  int64_t limit = target.limits.registersPerThread;
  RegisterShares most = shareRegisters(kernel, target, limit);
  RegisterBudget budget{kernel, most.consumer};
  if (warps.size() == 1)
    budget.limit = std::min(limit, target.limits.registersPerBlock /
                                       getComputeThreads(kernel));
  else if (most.producer <= kLeastProducerRegisters)
    budget.limit -= kRegisterStep;
  // No kernel has fewer scalars than one step of registers.
  if (countHeldRegisters(kernel) + kRegisterStep > budget.limit)
    kernel->setAttr(kOverfullAttr, UnitAttr::get(kernel.getContext()));
  ScalarWords scalars = countScalars(kernel);
  budget.scalars = std::max<int64_t>(scalars.consumer - kUniformWords, 0);
  // Scheduling may cut a matmul in two.
  size_t matmuls = collect<DotOp>(kernel).size();
  // Inner blocks go first, since they matter most and may add ops to the outer.
  SmallVector<Block *> blocks;
  kernel.walk([&](Block *block) { blocks.push_back(block); });
  for (Block *block : blocks) {
    if (std::optional<Loop> loop = Loop::around(block);
        loop && !loop->getOp()->hasAttr(kTilesAttr)) {
      LoopScheduler(*loop, budget, warps.size() > 1).run();
    } else {
      Step step(*block);
      issueEarly(step, budget);
      step.record();
    }
  }
  int64_t deferred = deferStores(budget);

  Builder b(kernel);
  kernel->setAttr(kRoleWarpsAttr, b.getDenseI64ArrayAttr(warps));
  // The work between several matmuls has temporaries that the estimate leaves
  // out. Beyond two matmuls, that is worth a producer that spills, unless it
  // would spill the very scalars of its main loop.
  int64_t wanted = estimateRegisters(kernel) + deferred +
                   (matmuls > 1 ? 2 * kRegisterStep : 0);
  if (matmuls <= 2 || scalars.producer > kLeastProducerRegisters)
    wanted = std::min(wanted, budget.limit);
  RegisterShares shares = shareRegisters(kernel, target, wanted);
  // Registers that a streaming kernel leaves unused let the next one start.
  if (warps.size() == 1 || !shares.rebalanced ||
      (hasSteadyRing(kernel) &&
       wanted <= countLaunchRegisters(kernel, target.limits)))
    return;
  SmallVector<int64_t> registers(warps.size(), shares.producer);
  registers.front() = shares.consumer;
  kernel->setAttr(kRoleRegistersAttr, b.getDenseI64ArrayAttr(registers));
}

namespace {

struct Schedule : impl::ScheduleBase<Schedule> {
  void runOnOperation() override {
    auto action = [](gpu::GPUFuncOp kernel,
                     const target::Architecture &target) -> LogicalResult {
      if (failed(verifyLayouts(kernel)))
        return failure();
      schedule(kernel, target);
      return success();
    };
    if (failed(forEachKernel(getOperation(),
                             {Phase::Distributed, Phase::Distributed}, action)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
