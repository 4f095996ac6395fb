// How the work and the loads of a parallel loop vary with its indices.

#include "Workload.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Target/Costs.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace kiln::warp {

bool isLimitedToOneWave(gpu::GPUFuncOp kernel) {
  target::Architecture target = targetOf(kernel);
  return static_cast<double>(target.limits.gridX) <=
         target::costsOf(target).smCount;
}

static SmallVector<Operation *> collectMatmuls(Operation *root) {
  return llvm::filter_to_vector(collect<Operation *>(root),
                                llvm::IsaPred<tile::DotOp, DotOp>);
}

std::optional<size_t> findSharingIndex(tile::ParallelOp loop) {
  SmallVector<Slice, 0> positions;
  // Before the plan, any load beside a matmul may yet become a copy.
  bool isUnplanned = !collect<tile::DotOp>(loop).empty();
  for (auto access : collect<tile::AccessOpInterface>(loop)) {
    if (isUnplanned ? !isa<tile::LoadOp>(access) : !isa<CopyOp>(access))
      continue;
    positions.emplace_back(loop.getRegion());
    for (Value subscript : access.getSubscripts())
      positions.back().add(subscript);
  }
  auto onlyAlong = [&](Value index, Value other) {
    return llvm::any_of(positions, [&](const Slice &position) {
      return position.contains(index) && !position.contains(other);
    });
  };
  auto indices = loop.getBody()->getArguments();
  for (BlockArgument index : llvm::reverse(indices.drop_back()))
    if (onlyAlong(index, indices.back()) && onlyAlong(indices.back(), index))
      return index.getArgNumber();
  return std::nullopt;
}

std::optional<size_t> findTransposingIndex(tile::ParallelOp loop) {
  auto indices = loop.getBody()->getArguments();
  if (!collectMatmuls(loop).empty())
    return std::nullopt;
  for (auto store : collect<tile::StoreOp>(loop)) {
    if (store.getCapacities().size() < 2 || !isContiguous(store))
      continue;
    Slice column(loop.getRegion());
    column.add(store.getSubscripts().back());
    for (BlockArgument index : llvm::reverse(indices.drop_back()))
      if (column.contains(index) && !column.contains(indices.back()))
        return index.getArgNumber();
  }
  return std::nullopt;
}

bool isUneven(tile::ParallelOp loop) {
  Slice control(loop.getRegion(), [](Value value) {
    return isa_and_present<tile::LoadOp>(value.getDefiningOp());
  });
  for (Operation *matmul : collectMatmuls(loop))
    control.addControlOf(matmul);
  return control.contains(loop.getBody()->getArguments().back());
}

bool skipsIterations(gpu::GPUFuncOp kernel) {
  auto loops = collect<tile::ParallelOp>(kernel);
  size_t matmuls = collectMatmuls(kernel).size();
  // The host cannot count the iterations of a nested loop.
  if (loops.size() != 1 || matmuls == 0)
    return false;
  tile::ParallelOp loop = loops.front();
  return llvm::any_of(collect<scf::IfOp>(loop), [&](scf::IfOp branch) {
    Slice condition(loop.getRegion());
    condition.add(branch.getCondition());
    auto holdsAll = [&](Region &side) {
      return llvm::all_of(collectMatmuls(kernel), [&](Operation *matmul) {
        return side.isAncestor(matmul->getParentRegion());
      });
    };
    return !findEnclosingLoop(branch) &&
           llvm::any_of(branch->getRegions(), holdsAll) &&
           condition.contains(loop.getBody()->getArguments().back());
  });
}

/// About how many instructions each element of the accumulators passes through
/// between a matmul and a store, a reduction or another matmul.
static int64_t countElementwiseWork(gpu::GPUFuncOp kernel) {
  // The special function unit has an eighth of the arithmetic units' rate.
  constexpr int64_t kFunctionCost = 8;
  SetVector<Value> values;
  for (Operation *matmul : collectMatmuls(kernel))
    values.insert(matmul->getResult(0));
  SetVector<Operation *> work;
  for (size_t i = 0; i < values.size(); ++i) {
    for (OpOperand &use : values[i].getUses()) {
      Operation *user = use.getOwner();
      if (isa<scf::YieldOp>(user) &&
          isa<scf::ForOp, scf::IfOp>(user->getParentOp()))
        values.insert(user->getParentOp()->getResult(use.getOperandNumber()));
      if (tile::isLanewise(user) ||
          isa<tile::MaskOp, tile::TransposeOp, RelayoutOp>(user))
        values.insert(user->getResult(0));
      if (tile::isLanewise(user) || isa<tile::ReduceOp, PartialReduceOp>(user))
        work.insert(user);
    }
  }
  int64_t instructions = 0;
  for (Operation *op : work)
    instructions +=
        isa<math::MathDialect>(op->getDialect()) ? kFunctionCost : 1;
  return instructions;
}

bool leavesGaps(gpu::GPUFuncOp kernel) {
  constexpr int64_t kLongEpilogue = 8;
  return skipsIterations(kernel) || !collect<PartialReduceOp>(kernel).empty() ||
         countElementwiseWork(kernel) >= kLongEpilogue;
}

bool suitsTwoSmallBlocks(gpu::GPUFuncOp kernel) {
  // Half an SM holds three stages of this size, and such an accumulator.
  constexpr int64_t kMostStageLanes = 256 * 64, kMostLanes = 128 * 128;
  SmallVector<Operation *> matmuls = collectMatmuls(kernel);
  if (matmuls.size() != 1 || !kernel->hasAttr(kFallbackAttr) ||
      llvm::any_of(collect<tile::ParallelOp>(kernel),
                   [](tile::ParallelOp loop) {
                     return loop.getStages() || loop.getCluster();
                   }))
    return false;
  Operation *matmul = matmuls.front();
  Value lhs = matmul->getOperand(0), rhs = matmul->getOperand(1);
  auto lanesOf = [](Value tile) {
    return llvm::product_of(tile::shapeOf(tile.getType()));
  };
  auto isBox = [](Value operand) {
    tile::LoadOp load = findCopyableLoad(operand);
    return load && whyNotMappable(load).empty();
  };
  return isBox(lhs) && isBox(rhs) &&
         getElementTypeOrSelf(lhs).getIntOrFloatBitWidth() == 16 &&
         lanesOf(lhs) + lanesOf(rhs) <= kMostStageLanes &&
         lanesOf(matmul->getResult(0)) <= kMostLanes &&
         isLoop(matmul->getParentOp()) &&
         llvm::all_of(matmul->getUsers(), llvm::IsaPred<scf::YieldOp>) &&
         leavesGaps(kernel);
}

bool isBoundByOccupancy(gpu::GPUFuncOp kernel) {
  return collectMatmuls(kernel).empty() &&
         llvm::any_of(collect<Operation *>(kernel),
                      llvm::IsaPred<tile::ReduceOp, tile::ScanOp>);
}

bool hasShortIterations(gpu::GPUFuncOp kernel) {
  constexpr int64_t kLeastBlockBytes = 8192;
  int64_t bits = 0;
  for (auto access : collect<tile::AccessOpInterface>(kernel))
    bits += llvm::product_of(access.getCapacities()) *
            access.getTensor().getType().getStorageBits();
  return bits < 8 * kLeastBlockBytes && collectMatmuls(kernel).empty() &&
         llvm::none_of(collect<Operation *>(kernel), isLoop);
}

} // namespace kiln::warp
