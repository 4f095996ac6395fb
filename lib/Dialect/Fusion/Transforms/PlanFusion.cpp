// Plans the phases of each fused kernel, and makes one block of them.

#include "Planning.h"

#include "kiln/Dialect/Fusion/Transforms/Passes.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"
#include "kiln/Dialect/Warp/Transforms/Subdivisions.h"
#include "kiln/Runtime/Abi.h"
#include "kiln/Support/Text.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace kiln::fusion {

#define GEN_PASS_DEF_PLANFUSION
#include "kiln/Dialect/Fusion/Transforms/Passes.h.inc"

namespace {

/// What all phases together ask of a block and its launch.
struct Needs {
  explicit Needs(func::FuncOp function);

  int64_t countWarps() const { return stepWarps + (streams ? 1 : 0); }

  int64_t stepWarps = 1;
  bool streams = false;
  int64_t argumentBytes;
};

struct Refusal {
  PhaseOp phase;
  std::string reason;
};

} // namespace

/// The warps of a phase's kernel other than its streamer.
static int64_t countStepWarps(gpu::GPUFuncOp kernel) {
  auto roles = kernel.getOps<warp::RolesOp>();
  return roles.empty()
             ? warp::getComputeWarps(kernel)
             : (*roles.begin()).countWarps() - (streamerOf(kernel) ? 1 : 0);
}

Needs::Needs(func::FuncOp function)
    : argumentBytes(8 * int64_t{function.getNumArguments()}) {
  // The first stands for the padding that aligns the others.
  size_t maps = 1;
  for (PhaseOp phase : phasesOf(function)) {
    maps += countTensorMaps(phase);
    for (gpu::GPUFuncOp kernel : phase.getKernels()) {
      stepWarps = std::max(stepWarps, countStepWarps(kernel));
      streams |= streamerOf(kernel) != 0;
    }
  }
  argumentBytes += static_cast<int64_t>(maps) * KILN_TENSOR_MAP_BYTES;
}

static void findWaits(func::FuncOp function) {
  SmallVector<PhaseOp> phases = phasesOf(function);
  SmallVector<int64_t> distances =
      findDistances(function, [&](size_t earlier, size_t later) {
        return llvm::is_contained(phases[later].getConflicts(),
                                  static_cast<int64_t>(earlier));
      });
  for (auto [phase, distance] : llvm::zip(phases, distances))
    phase.setWait(distance);
}

/// Such as "streams 'w' during the 2 phases before it".
static std::string describeStreaming(PhaseOp phase) {
  std::vector<std::string> tensors;
  for (gpu::GPUFuncOp kernel : phase.getKernels()) {
    for (auto copy : warp::collect<warp::CopyOp>(kernel)) {
      warp::RingOp ring = warp::ringOf(copy.getChannel());
      std::string name =
          inQuotes(warp::viewOf(copy).getName().value_or("a tensor"));
      if (ring.hasMbarriers() &&
          std::cmp_equal(ring.getFiller(), streamerOf(kernel)) &&
          !llvm::is_contained(tensors, name))
        tensors.push_back(name);
    }
  }
  if (tensors.empty())
    return {};
  uint64_t phases = phase.getReuse() - 1;
  return "streams " + listOf(tensors, "and") +
         (phases == 0 ? " during its wait"
          : phases == 1
              ? " during the phase before it"
              : llvm::formatv(" during the {0} phases before it", phases)
                    .str());
}

static void describe(PhaseOp phase) {
  uint64_t wait = phase.getWait();
  std::string text = "waits for the phase before it";
  if (wait == KILN_COUNTERS)
    text = "waits for none of the phases just before it";
  else if (wait > 1)
    text = llvm::formatv("waits only for the phase {0} before it", wait);
  warp::Decision(phase, "phase").choose(text, describeStreaming(phase));
}

/// A streamer beside two full warpgroups would cut every thread to a third of
/// the registers. It hands back what it does not need.
static DenseI64ArrayAttr shareRegisters(MLIRContext *context,
                                        const Needs &needs,
                                        const target::Architecture &target) {
  constexpr int64_t kStreamerRegisters = 72;
  if (!needs.streams || needs.stepWarps != 2 * layout::kWarpsPerGroup ||
      !target.has(target::Capability::Setmaxnreg))
    return {};
  int64_t left = 3 * countEvenRegisters(target.limits) - kStreamerRegisters;
  return DenseI64ArrayAttr::get(context, {left / 2, kStreamerRegisters});
}

/// Replaces the function by a kernel, with a copy of its loops for the
/// streamer.
static void emitKernel(func::FuncOp function, const Needs &needs,
                       int64_t shared, const target::Architecture &target) {
  ImplicitLocOpBuilder b(function.getLoc(), function);
  auto kernel =
      gpu::GPUFuncOp::create(b, function.getName(), function.getFunctionType());
  for (NamedAttribute attribute : function->getDiscardableAttrs())
    kernel->setAttr(attribute.getName(), attribute.getValue());
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  kernel->setAttr(warp::kComputeWarpsAttr,
                  b.getI64IntegerAttr(needs.stepWarps));

  b.setInsertionPointToEnd(&kernel.front());
  SmallVector<Block *> walkers = {&kernel.front()};
  int64_t warps = needs.stepWarps;
  if (needs.streams) {
    auto roles =
        warp::RolesOp::create(b, b.getDenseI64ArrayAttr({needs.stepWarps, 1}),
                              shareRegisters(b.getContext(), needs, target), 2);
    warps = roles.countWarps();
    walkers = llvm::map_to_vector(
        roles.getRoles(), [](Region &role) { return &role.emplaceBlock(); });
  }
  kernel->setAttr(warp::kLaunchAttr,
                  b.getAttr<warp::LaunchAttr>(
                      warps * layout::kWarpSize, shared,
                      /*cluster=*/1, /*persistent=*/true, /*dependent=*/false));
  for (Block *walker : walkers) {
    IRMapping mapping;
    mapping.map(function.getArguments(), kernel.getArguments());
    for (Operation &op : function.front().without_terminator())
      OpBuilder::atBlockEnd(walker).clone(op, mapping);
  }
  gpu::ReturnOp::create(b);
  function.erase();
  for (PhaseOp phase : phasesOf(kernel))
    describe(phase);
}

static std::optional<Refusal> planKernel(func::FuncOp function,
                                         const target::Architecture &target,
                                         Planner plan) {
  SmallVector<PhaseOp> phases = phasesOf(function);
  if (DictionaryAttr asked = warp::subdivisionsOf(function);
      asked && asked.contains(function.getName()))
    return Refusal{phases.front(), "ptxas spills the fused kernel's registers"};
  for (PhaseOp phase : phases)
    if (std::string reason = planPhase(phase, target, plan); !reason.empty())
      return Refusal{phase, reason};
  Needs needs(function);
  int64_t shared = allocateShared(function, target.limits);
  // PTX 8.1 raised the limit.
  int64_t mostArgumentBytes = target.ptxVersion >= 81 ? 32764 : 4096;
  if (needs.countWarps() > kMostWarps)
    return Refusal{phases.front(), "the phases have too many producers"};
  if (shared > target.limits.sharedOptIn ||
      needs.argumentBytes > mostArgumentBytes)
    return Refusal{phases.front(),
                   "the block has too many loops for one kernel's mbarriers "
                   "and arguments; put those that repeat in a run-time loop"};
  findWaits(function);
  emitKernel(function, needs, shared, target);
  return std::nullopt;
}

namespace {

struct PlanFusion : impl::PlanFusionBase<PlanFusion> {
  static OpPassManager buildPipeline() {
    OpPassManager pipeline(gpu::GPUModuleOp::getOperationName());
    warp::buildPlanPipeline(pipeline);
    return pipeline;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    buildPipeline().getDependentDialects(registry);
  }

  void runOnOperation() override {
    gpu::GPUModuleOp image = getOperation();
    auto target = image->getAttrOfType<warp::TargetAttr>(warp::kTargetAttr);
    for (auto function : llvm::to_vector(image.getOps<func::FuncOp>())) {
      if (!target || !function->hasAttr(kKernelAttr))
        continue;
      std::optional<Refusal> refusal = planKernel(
          function, target.getArchitecture(), [&](gpu::GPUModuleOp code) {
            OpPassManager pipeline = buildPipeline();
            return runPipeline(pipeline, code);
          });
      if (!refusal)
        continue;
      if (auto single =
              image.lookupSymbol<gpu::GPUFuncOp>(refusal->phase.getSingle()))
        recordRefusal(single, refusal->reason);
      for (PhaseOp phase : phasesOf(function))
        phase.getModule().erase();
      function.erase();
    }
  }
};

} // namespace
} // namespace kiln::fusion
