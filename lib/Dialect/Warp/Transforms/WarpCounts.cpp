// How many warps a kernel gets, and how they share each matmul.

#include "WarpCounts.h"

#include "Workload.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;
using namespace kiln::layout;
using kiln::target::Issuer;
using llvm::divideCeilSigned;

namespace kiln::warp {

/// The accumulators that a thread can hold with room left for addresses and
/// operands.
static constexpr int64_t kAccumulatorRegisters = 192;

int64_t MatmulShape::getWarpsPerUnit() const {
  return issuer == Issuer::Warpgroup ? kWarpsPerGroup : 1;
}

int64_t MatmulShape::getPaddedArea() const {
  if (issuer == Issuer::Thread)
    return rows * columns;
  return static_cast<int64_t>(
      llvm::alignTo(rows, kFragmentRows * getWarpsPerUnit()) *
      llvm::alignTo(columns, kFragmentColumns));
}

/// The power of two of warps that gives each thread about `share` lanes.
static int64_t warpsFor(int64_t lanes, int64_t share) {
  return static_cast<int64_t>(
      llvm::PowerOf2Ceil(divideCeilSigned(lanes, kWarpSize * share)));
}

/// The elements of the largest tile, or of the largest that `counts`.
static int64_t mostLanes(gpu::GPUFuncOp kernel,
                         function_ref<bool(Operation *)> counts = nullptr) {
  int64_t lanes = 1;
  kernel.walk([&](Operation *op) {
    if (counts && !counts(op))
      return;
    for (Type type : op->getResultTypes())
      lanes = std::max(lanes, llvm::product_of(tile::shapeOf(type)));
  });
  return lanes;
}

/// The most elements that one loop carries from step to step.
static int64_t mostCarried(gpu::GPUFuncOp kernel) {
  int64_t most = 1;
  kernel.walk([&](Operation *op) {
    int64_t lanes = 0;
    for (Value result : isLoop(op) ? op->getResults() : ValueRange())
      if (tile::isTile(result))
        lanes += llvm::product_of(tile::shapeOf(result.getType()));
    most = std::max(most, lanes);
  });
  return most;
}

/// Whether a loop carries a tile of this many elements, far more than it loads,
/// and reduces such a tile in every step. A barrier would then take longer than
/// the rest of the step.
static bool reducesState(gpu::GPUFuncOp kernel, int64_t lanes) {
  auto lanesOf = [](Value value) {
    return llvm::product_of(tile::shapeOf(value.getType()));
  };
  return llvm::any_of(
      collect<tile::ReduceOp>(kernel), [&](tile::ReduceOp reduce) {
        Operation *loop = findEnclosingLoop(reduce);
        return loop && lanesOf(reduce.getInput()) == lanes &&
               !collect<tile::LoadOp>(loop).empty() &&
               llvm::any_of(
                   loop->getResults(),
                   [&](Value state) { return lanesOf(state) == lanes; }) &&
               llvm::all_of(collect<tile::LoadOp>(loop),
                            [&](tile::LoadOp load) {
                              return lanesOf(load) * kWarpSize <= lanes;
                            });
      });
}

int64_t warpsWithoutMatmuls(gpu::GPUFuncOp kernel, int64_t lanes) {
  constexpr int64_t kMostStateRegisters = 128;
  if (lanes <= kMostStateRegisters * kWarpSize && reducesState(kernel, lanes))
    return 1;
  // Small tiles spread thinly, to have loads in flight; large ones fill
  // threads. Warps that meet in a reduction or a transpose load nothing
  // meanwhile, so there fuller threads keep more in flight.
  bool reduces = !collect<tile::ReduceOp>(kernel).empty();
  bool transposes = !collect<tile::TransposeOp>(kernel).empty();
  bool meet = reduces || transposes;
  // A cluster that holds its rows waits for all its blocks, so an SM should
  // have several of them.
  if (lanes >= 8192 && !collect<PartOp>(kernel).empty() &&
      collect<scf::ForOp>(kernel).empty())
    return std::min<int64_t>(warpsFor(lanes, 64), 8);
  return std::max(
      {reduces ? 1 : std::min<int64_t>(warpsFor(lanes, 4), 4),
       std::min<int64_t>(warpsFor(lanes, meet ? 32 : 16), 8),
       std::min<int64_t>(warpsFor(lanes, transposes ? 64 : 32), 16)});
}

/// About how many accumulator elements are live at once. Those of one loop are
/// all taken to be. Outside loops, one matmul's result feeds the next.
static int64_t estimateLiveArea(ArrayRef<MatmulShape> matmuls) {
  DenseMap<Operation *, int64_t> inLoop;
  int64_t most = 0, before = 0;
  for (MatmulShape matmul : matmuls) {
    int64_t area = matmul.getPaddedArea();
    if (matmul.loop)
      most = std::max(most, before = inLoop[matmul.loop] += area);
    else
      most = std::max(most, std::exchange(before, area) + area);
  }
  return most;
}

int64_t warpsForMatmuls(ArrayRef<MatmulShape> matmuls, bool chained) {
  const MatmulShape &largest =
      *llvm::max_element(matmuls, [](MatmulShape a, MatmulShape b) {
        return a.getPaddedArea() < b.getPaddedArea();
      });
  int64_t area = largest.getPaddedArea();
  if (largest.issuer == Issuer::Warpgroup) {
    int64_t bands =
        divideCeilSigned(largest.rows, kFragmentRows * kWarpsPerGroup);
    int64_t groups = bands % 2 == 0 ? 2 : std::min<int64_t>(bands, 3);
    if (groups == 1 &&
        estimateLiveArea(matmuls) > kAccumulatorRegisters * kGroupThreads)
      groups = 2;
    return groups * kWarpsPerGroup;
  }
  int64_t bands = divideCeilSigned(largest.rows, kFragmentRows);
  if (chained && largest.issuer == Issuer::Warp && bands >= 4 && bands <= 12)
    return static_cast<int64_t>(llvm::alignTo(bands, kWarpsPerGroup));
  return std::clamp<int64_t>(warpsFor(area, 64), 4, 8);
}

int64_t chooseWarps(gpu::GPUFuncOp kernel, const target::Architecture &target,
                    ArrayRef<MatmulShape> matmuls, bool chained) {
  int64_t unit = 1;
  for (MatmulShape matmul : matmuls)
    unit = std::max(unit, matmul.getWarpsPerUnit());
  int64_t warps = matmuls.empty()
                      ? warpsWithoutMatmuls(kernel, mostLanes(kernel))
                      : warpsForMatmuls(matmuls, chained);
  if (unit == kWarpsPerGroup && suitsTwoSmallBlocks(kernel))
    warps = unit;
  // A small matmul must not leave a large tile beside it to a few threads. Its
  // own operands are made a fragment at a time.
  Slice operands(kernel.getBody());
  for (auto dot : collect<tile::DotOp>(kernel))
    for (Value operand : {dot.getLhs(), dot.getRhs()})
      operands.add(operand);
  int64_t computed = mostLanes(kernel, [&](Operation *op) {
    return tile::isLanewise(op) && !operands.contains(op);
  });
  if (!matmuls.empty() &&
      computed > target.limits.registersPerThread * warps * kWarpSize)
    warps = warpsFor(computed, kAccumulatorRegisters);
  // A block that has its SM to itself needs more warps to hide their latency.
  if (target.limits.blocksPerSm == 1 && matmuls.empty())
    warps = std::max(warps, warpsFor(mostLanes(kernel), 8));
  // A kernel with matmuls may need a warpgroup for its producer.
  int64_t most = target.limits.threadsPerBlock / kWarpSize;
  if (!matmuls.empty())
    most = std::min(most - kWarpsPerGroup, 4 * kWarpsPerGroup);
  warps = std::max(std::min(warps, most) / unit * unit, unit);

  for (auto loop : collect<tile::ParallelOp>(kernel)) {
    if (!loop.getWarps())
      continue;
    auto asked = static_cast<int64_t>(*loop.getWarps());
    std::string hint = "warps=" + std::to_string(asked);
    auto suffices = [&](int64_t lanes) {
      return asked >= std::min(warps, warpsFor(lanes, kAccumulatorRegisters));
    };
    Decision decision(loop, "hint");
    if (decision.require(asked >= 1 && asked <= most, hint,
                         "at most " + Twine(most) + " warps can compute") &&
        decision.require(asked % unit == 0, hint,
                         "WGMMA is issued by whole groups of four warps") &&
        decision.require(
            suffices(mostLanes(kernel)), hint,
            "its threads have too few registers for the largest tile") &&
        decision.require(
            suffices(mostCarried(kernel)), hint,
            "its threads have too few registers for what a loop carries") &&
        decision.require(suffices(estimateLiveArea(matmuls)), hint,
                         "its threads have too few registers for the results "
                         "of the matmuls"))
      warps = asked;
    decision.choose("warps=" + Twine(warps));
  }
  return warps;
}

Layout chooseAccumulatorLayout(MatmulShape matmul, int64_t warps,
                               bool chained) {
  if (matmul.issuer == Issuer::Thread) {
    // Sixteen threads across, so that a thread's share is a block, not a
    // column.
    int64_t vector = matmul.columns % 4 == 0 ? 4 : 1;
    Layout strip =
        Layout::coalesced({matmul.rows, std::min(matmul.columns, 16 * vector)},
                          warps * kWarpSize, vector);
    Digits registers(strip.getRegisters());
    int64_t width = strip.getExtent(1);
    registers.push_back({1, divideCeilSigned(matmul.columns, width), width});
    return {2, registers, strip.getThreads()};
  }

  int64_t unitWarps = matmul.getWarpsPerUnit(), units = warps / unitWarps;
  UnitGrid best;
  std::optional<std::array<int64_t, 3>> bestCost;
  for (int64_t rows = 1; rows <= units; ++rows) {
    for (int64_t columns = 1; rows * columns <= units; ++columns) {
      if (units % (rows * columns) != 0)
        continue;
      MatmulShape share{matmul.issuer, divideCeilSigned(matmul.rows, rows),
                        divideCeilSigned(matmul.columns, columns)};
      // `mma.sync` loads both operands into each warp: square shares load
      // least.
      bool wholeRows = chained || matmul.issuer == Issuer::Warpgroup;
      std::array<int64_t, 3> cost = {
          share.getPaddedArea(),
          wholeRows ? columns : share.rows + share.columns, rows * columns};
      if (!bestCost || cost < *bestCost) {
        bestCost = cost;
        best = {unitWarps, rows, columns, units / (rows * columns)};
      }
    }
  }
  return accumulatorLayout(matmul.rows, matmul.columns, best);
}

} // namespace kiln::warp
