// The shapes of a tiling, its kernel, and what that takes of an SM.

#include "Tiling.h"

#include "../SlicedMatmuls.h"
#include "../Trial.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"
#include "kiln/Target/Occupancy.h"

using namespace mlir;
using kiln::layout::kWarpSize;

namespace kiln::warp {

/// What a thread holds beside its tiles.
static constexpr int64_t kScalarRegisters = 24;
/// Past this, a further stage hides nothing.
static constexpr int64_t kMostStages = 8;
static constexpr int64_t kLongestStep = 256, kMostComputedLanes = 16384;
/// The most elements of one tile that a thread without matmuls can work on.
static constexpr int64_t kMostLanes = 32;

SmallVector<int64_t> Tiling::shapeOf(Value value) const {
  return llvm::map_to_vector(tile::shapeOf(value.getType()), [&](int64_t size) {
    return sizes.lookup_or(size, size);
  });
}

MatmulShape Tiling::shapeOf(tile::DotOp dot,
                            const target::Architecture &target) const {
  SmallVector<int64_t> shape = shapeOf(dot.getResult());
  target::Issuer issuer = findFastestInstruction(dot, target).issuer;
  if (issuer == target::Issuer::Warpgroup && suitsSlices(shape))
    issuer = target::Issuer::Warp;
  MatmulShape plain{issuer, shape[0], shape[1], findOutermostLoop(dot)};
  MatmulShape swapped{issuer, shape[1], shape[0], plain.loop};
  int64_t gain = form->isChained ? 2 : 1;
  return gain * swapped.getPaddedArea() < plain.getPaddedArea() + (gain - 1)
             ? swapped
             : plain;
}

OwningOpRef<gpu::GPUFuncOp> Tiling::instantiate() const {
  OwningOpRef<gpu::GPUFuncOp> kernel = getKernel().clone();
  tile::resize(*kernel, sizes);
  // What the marks kept from folding does so now.
  for (Operation *op : collect<Operation *>(*kernel)) {
    SmallVector<Value> folded;
    if (isa<tile::CountOp, tile::LengthOp, arith::MulIOp>(op) &&
        succeeded(OpBuilder(op).tryFold(op, folded)) && !folded.empty())
      op->replaceAllUsesWith(folded);
  }
  tile::eraseDeadOps(*kernel);
  if (form->splitSteps)
    collect<tile::ParallelOp>(*kernel).back().removeClusterAttr();
  return kernel;
}

static int64_t countBlocks(const target::Limits &limits, int64_t threads,
                           int64_t registers, int64_t shared) {
  registers = std::min(registers, limits.registersPerThread);
  return std::max<int64_t>(
      target::occupancyOf(limits, threads, registers, shared).blocksPerSm, 1);
}

static int64_t countMostLanes(const Tiling &tiling) {
  int64_t most = 1;
  tiling.getKernel().walk([&](Operation *op) {
    for (Value result : op->getResults())
      most = std::max(most, tiling.countLanes(result));
  });
  return most;
}

/// Without matmuls, a thread holds little more than a tile, even if it keeps
/// one from pass to pass.
static int64_t estimateStreamingRegisters(const Tiling &tiling,
                                          int64_t threads) {
  int64_t lanes = llvm::divideCeilSigned(countMostLanes(tiling), threads);
  return kScalarRegisters + ((tiling.form->wholeSteps ? 6 : 5) * lanes / 4);
}

static std::optional<Footprint>
estimateWithoutMatmuls(const Tiling &tiling, const target::Limits &limits) {
  int64_t lanes = countMostLanes(tiling);
  int64_t warps = warpsWithoutMatmuls(tiling.getKernel(), lanes);
  int64_t threads = warps * kWarpSize;
  // The blocks of a cluster that holds its rows have fuller threads.
  bool isFuller = tiling.form->splitSteps && tiling.form->wholeSteps;
  if (lanes > threads * kMostLanes * (isFuller ? 2 : 1))
    return std::nullopt;
  return Footprint{warps, 1,
                   countBlocks(limits, threads,
                               estimateStreamingRegisters(tiling, threads), 0)};
}

/// The lanes of the largest set of values that a loop carries.
static int64_t countCarriedLanes(const Tiling &tiling) {
  int64_t most = 0;
  tiling.getKernel().walk([&](Operation *op) {
    int64_t lanes = 0;
    for (Value result : isLoop(op) ? op->getResults() : ValueRange())
      lanes += tiling.countLanes(result);
    most = std::max(most, lanes);
  });
  return most;
}

/// What a thread needs at least, for `ptxas` not to spill.
static int64_t estimateMatmulRegisters(const Tiling &tiling, int64_t threads,
                                       const target::Architecture &target) {
  int64_t carried = countCarriedLanes(tiling), lanes = carried;
  for (auto dot : collect<tile::DotOp>(tiling.getKernel())) {
    int64_t area = tiling.shapeOf(dot, target).getPaddedArea();
    // Scores stand beside the carried values, and are narrowed for the next
    // matmul.
    bool isScores = tiling.form->isChained && findCopyableLoad(dot.getLhs());
    lanes = std::max(lanes, isScores ? carried + (3 * area / 2) : area);
  }
  // Combining the parts holds the tile twice.
  if (tiling.form->splitSteps)
    lanes += carried;
  // A tile that the epilogue loads, such as a residual, stands beside it too.
  for (auto load : collect<tile::LoadOp>(tiling.getKernel()))
    if (!findEnclosingLoop(load) && !tiling.form->isChained &&
        load.getCapacities().size() == 2)
      lanes += tiling.countLanes(load) *
               load.getTensor().getType().getStorageBits() / 32;
  return (lanes / threads) + kScalarRegisters;
}

std::optional<Footprint> estimateFootprint(const Tiling &tiling,
                                           const target::Architecture &target) {
  gpu::GPUFuncOp kernel = tiling.getKernel();
  SmallVector<MatmulShape> matmuls;
  for (auto dot : collect<tile::DotOp>(kernel)) {
    MatmulShape shape = matmuls.emplace_back(tiling.shapeOf(dot, target));
    ArrayRef<int64_t> written = dot.getType().getShape();
    // With a constant axis, some padding may be unavoidable.
    if (tiling.sizes.contains(written[0]) &&
        tiling.sizes.contains(written[1]) &&
        shape.getPaddedArea() > shape.rows * shape.columns)
      return std::nullopt;
    // Only warps that share K gain from a longer step.
    Value lhs = dot.getLhs();
    if (tiling.sizes.lookup(tile::shapeOf(lhs.getType()).back()) >
            kLongestStep &&
        !suitsSlices({shape.rows, shape.columns}))
      return std::nullopt;
    // A computed operand passes through registers, a whole step at a time.
    if (tiling.sizes.lookup(tile::shapeOf(lhs.getType()).back()) >=
            kLongestStep &&
        !findCopyableLoad(lhs) && tiling.countLanes(lhs) > kMostComputedLanes)
      return std::nullopt;
  }
  if (matmuls.empty())
    return estimateWithoutMatmuls(tiling, target.limits);
  // Other widths share out so unevenly that combining the parts spills.
  for (auto reduce : collect<ReducePartsOp>(kernel)) {
    ArrayRef<int64_t> shape = tile::shapeOf(reduce->getResult(0).getType());
    uint64_t width =
        shape.empty() ? 1 : tiling.sizes.lookup_or(shape.back(), 1);
    if (width >> llvm::countr_zero(width) > 3)
      return std::nullopt;
  }

  int64_t warps = warpsForMatmuls(matmuls, tiling.form->isChained);
  int64_t threads = warps * kWarpSize, stage = 0, fixed = 0;
  kernel.walk([&](Operation *op) {
    if (auto load = dyn_cast<tile::LoadOp>(op);
        load && tile::shapeOf(load.getType()).size() > 1)
      (findEnclosingLoop(op) ? stage : fixed) +=
          tiling.countLanes(load) *
          load.getTensor().getType().getStorageBits() / 8;
    if (isa<ReducePartsOp>(op))
      fixed += tiling.countLanes(op->getResult(0)) * 4;
  });
  int64_t registers = estimateMatmulRegisters(tiling, threads, target);
  int64_t room = target.limits.sharedOptIn - fixed;
  int64_t stages = std::min(room / std::max<int64_t>(stage, 1), kMostStages);
  if (stages < 1 ||
      registers > std::min(target.limits.registersPerThread,
                           target.limits.registersPerBlock / threads))
    return std::nullopt;
  return Footprint{warps, stages,
                   countBlocks(target.limits, threads + kWarpSize,
                               registers + kScalarRegisters,
                               fixed + stages * stage)};
}

std::optional<Footprint> planFootprint(const Tiling &tiling,
                                       const Request &request,
                                       gpu::GPUModuleOp module) {
  Trial trial(tiling.instantiate(), module);
  gpu::GPUFuncOp kernel = trial.kernel;
  if (!kernel)
    return std::nullopt;

  const target::Limits &limits = request.target.limits;
  auto launch = kernel->getAttrOfType<LaunchAttr>(kLaunchAttr);
  int64_t threads = getComputeThreads(kernel);
  int64_t needed =
      tiling.form->hasMatmuls
          ? std::max(estimateRegisters(kernel),
                     estimateMatmulRegisters(tiling, threads, request.target))
          : estimateStreamingRegisters(tiling, threads);
  // A general variant's indices have 64 bits.
  needed +=
      request.isGeneral && tiling.form->hasMatmuls ? kScalarRegisters / 2 : 0;
  int64_t allowed = std::min(limits.registersPerThread,
                             limits.registersPerBlock / launch.getThreads() /
                                 getBlocksPerSm(kernel));
  int64_t allocated = needed + kScalarRegisters / 2;
  for (auto roles : kernel.getOps<RolesOp>()) {
    if (std::optional<ArrayRef<int64_t>> shares = roles.getRegisters()) {
      allowed = shares->front();
      allocated = countLaunchRegisters(kernel, limits);
    }
  }
  if (needed > allowed)
    return std::nullopt;
  Footprint footprint{
      getComputeWarps(kernel), 1,
      countBlocks(limits, launch.getThreads(), allocated, launch.getShared())};
  // The room for a second block is the next kernel's.
  if (streamerOf(kernel))
    footprint.blocksPerSm = 1;
  for (auto ring : kernel.getOps<RingOp>())
    footprint.stages =
        std::max(footprint.stages, ring.getStagesAttr().getInt());
  // The weights' latency is the one to hide.
  for (auto ring : kernel.getOps<RingOp>())
    if (ring->hasAttr(kSteadyAttr) && ring.getStages() > 2)
      footprint.stages =
          std::min(footprint.stages, ring.getStagesAttr().getInt());
  for (auto dot : collect<DotOp>(kernel))
    if (StringRef name = dot.getDeclaration().name;
        !llvm::is_contained(footprint.instructions, name))
      footprint.instructions.push_back(name);
  return footprint;
}

} // namespace kiln::warp
