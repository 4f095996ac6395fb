// Plans one phase with the passes that plan any kernel, for a smaller target.

#include "Planning.h"

#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Threading.h"

#include <cmath>

using namespace mlir;
using kiln::layout::kWarpSize;
using kiln::target::Capability;

namespace kiln::fusion {

/// With fewer stages in half of the shared memory, a phase takes all of it.
static constexpr uint64_t kEnoughStages = 3;

/// Open tiles leave this many for what the fused kernel keeps across its
/// phases. One tiling that took them would make all phases reload that from
/// memory.
static constexpr int64_t kReservedRegisters = 72;

int64_t countEvenRegisters(const target::Limits &limits) {
  return limits.registersPerBlock / (kMostWarps * kWarpSize) /
         warp::kRegisterStep * warp::kRegisterStep;
}

/// What a phase can count on, whatever the other phases are. A block's shape
/// and registers are the same for all of them.
static target::Architecture narrow(target::Architecture target,
                                   gpu::GPUModuleOp code) {
  bool hasMatmuls = !warp::collect<tile::DotOp>(code).empty();
  for (Capability lost : {Capability::Clusters, Capability::Multicast,
                          Capability::Setmaxnreg, Capability::DependentLaunch,
                          Capability::Tcgen05, Capability::Tcgen05I8})
    target.capabilities.erase(lost);
  target::Limits &limits = target.limits;
  limits.clusterSize = 1;
  limits.blocksPerSm = 1;
  limits.gridX = static_cast<int64_t>(target::costsOf(target).smCount);
  limits.threadsPerBlock =
      (kMostWarps - (hasMatmuls ? 0 : layout::kWarpsPerGroup)) * kWarpSize;
  limits.registersPerThread = countEvenRegisters(limits);
  if (hasMatmuls && !tile::findOpenSizes(code).empty()) {
    // Without split-K, only tiles narrower than WGMMA's 64 rows give every SM a
    // share of a matmul with few rows.
    target.capabilities.erase(Capability::Wgmma);
    limits.registersPerThread -= kReservedRegisters;
  }
  return target;
}

/// A planned copy of `code`, beside it, or null. The single kernel reports
/// whatever is wrong with the loop itself.
static gpu::GPUModuleOp planCopy(gpu::GPUModuleOp code,
                                 target::Architecture target, int64_t shared,
                                 Planner plan) {
  auto copy = cast<gpu::GPUModuleOp>(OpBuilder(code).clone(*code));
  target.limits.sharedOptIn = shared;
  copy->setAttr(warp::kTargetAttr,
                warp::TargetAttr::get(code.getContext(), target));
  // Other targets are being planned on other threads.
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler quiet(code.getContext(), [&](Diagnostic &) {
    return success(llvm::get_threadid() == thread);
  });
  if (succeeded(plan(copy)))
    return copy;
  copy.erase();
  return {};
}

/// Open tiles are chosen to suit the room that they have.
static bool wantsMoreRoom(gpu::GPUModuleOp planned) {
  gpu::GPUFuncOp kernel = *planned.getOps<gpu::GPUFuncOp>().begin();
  auto rings = kernel.getOps<warp::RingOp>();
  return !kernel->hasAttr(warp::kTilingAttr) && !rings.empty() &&
         llvm::all_of(rings, [](warp::RingOp ring) {
           return ring.getStages() < kEnoughStages;
         });
}

/// Matmuls on unaligned rows are too slow to gain from fusing.
static void removeFallbacks(gpu::GPUModuleOp code) {
  gpu::GPUFuncOp first = *code.getOps<gpu::GPUFuncOp>().begin();
  for (auto kernel : llvm::to_vector(code.getOps<gpu::GPUFuncOp>())) {
    kernel->removeAttr(warp::kFallbackAttr);
    if (kernel == first ||
        kernel->getAttr(warp::kTilingOfAttr) == first.getNameAttr())
      continue;
    if (auto name = kernel->getAttrOfType<SymbolRefAttr>(warp::kChooserAttr))
      code.lookupSymbol(name)->erase();
    kernel.erase();
  }
}

/// The host chooses one tiling for all runs of the phase.
static bool choosesByStep(PhaseOp phase) {
  for (auto chooser : phase.getModule().getOps<func::FuncOp>())
    for (auto [argument, input] :
         llvm::zip(chooser.getArguments(), phase.getInputs()))
      if (!argument.use_empty() && !asInvariant(input))
        return true;
  return false;
}

/// A streamer keeps a small multiple of the bytes in flight that would just
/// cover the latency of memory. More would only hold up the loads that the
/// current phase is waiting for.
static void boundLoading(gpu::GPUFuncOp kernel, const target::Costs &costs) {
  constexpr double kMargin = 2.5;
  double bytes = kMargin * costs.memoryRate * costs.loadLatency;
  for (auto ring : kernel.getOps<warp::RingOp>()) {
    int64_t stages = std::max<int64_t>(
        std::llround(bytes / static_cast<double>(ring.getStageBytes())), 2);
    if (ring->hasAttr(warp::kSteadyAttr) &&
        std::cmp_less(stages, ring.getStages()))
      ring->setAttr(warp::kMostLoadingAttr,
                    Builder(kernel).getI64IntegerAttr(stages));
  }
}

std::string planPhase(PhaseOp phase, const target::Architecture &target,
                      Planner plan) {
  gpu::GPUModuleOp code = phase.getModule();
  for (auto loop : warp::collect<tile::ParallelOp>(code))
    loop.removeClusterAttr();
  target::Architecture own = narrow(target, code);
  // Only TMA lets one thread stream.
  gpu::GPUModuleOp planned;
  if (target.has(Capability::Tma))
    planned = planCopy(code, own, halfOfShared(target.limits), plan);
  if (planned && wantsMoreRoom(planned))
    std::exchange(planned, {}).erase();
  if (!planned)
    planned = planCopy(code, own, mostOfShared(target.limits), plan);
  if (!planned)
    return "its tiles do not fit in a block that other phases share";
  code.erase();

  if (!warp::collect<warp::DotOp>(planned).empty())
    removeFallbacks(planned);
  for (gpu::GPUFuncOp kernel : phase.getKernels()) {
    if (warp::estimateRegisters(kernel) > own.limits.registersPerThread)
      return "its tiles need more than the " +
             std::to_string(own.limits.registersPerThread) +
             " registers that a thread of a fused kernel has";
    boundLoading(kernel, target::costsOf(target));
  }
  if (choosesByStep(phase))
    return "its open tiles would depend on a bound that changes from one step "
           "to the next";
  return {};
}

} // namespace kiln::fusion
