// What several passes ask about products and their operands.

#include "kiln/Dialect/Warp/Analysis/Products.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

using namespace mlir;

namespace kiln::warp {

std::pair<Value, bool> stripTransposes(Value tile) {
  bool swapped = false;
  while (auto transpose = tile.getDefiningOp<tile::TransposeOp>()) {
    swapped ^= transpose.getPermutation()[0] != 0;
    tile = transpose.getInput();
  }
  return {tile, swapped};
}

tile::LoadOp findCopyableLoad(Value tile) {
  auto load = stripTransposes(tile).first.getDefiningOp<tile::LoadOp>();
  // A load that may see one of the kernel's stores must not run ahead of it.
  if (load && isContiguous(load) && load.getCapacities().size() <= 2 &&
      !tile::isWrittenByKernel(load))
    return load;
  return {};
}

bool canRunInBackground(DotOp dot) {
  const target::ProductInstruction &instruction = dot.getDeclaration();
  return instruction.issuer == target::Issuer::Warpgroup &&
         instruction.trustedTerms == 0;
}

bool goesStraightRound(DotOp first, DotOp last) {
  auto loop = dyn_cast<scf::ForOp>(last->getParentOp());
  auto carried = dyn_cast<BlockArgument>(first.getAddend());
  if (!loop || !carried || carried.getOwner() != loop.getBody())
    return false;
  return loop.getTiedLoopYieldedValue(carried)->get() == last &&
         carried.hasOneUse() && last->hasOneUse();
}

int64_t countLaunchRegisters(gpu::GPUFuncOp kernel,
                             const target::Limits &limits) {
  int64_t threads = getComputeThreads(kernel) + layout::kGroupThreads;
  return std::min(limits.registersPerBlock / threads,
                  limits.registersPerThread) /
         kRegisterStep * kRegisterStep;
}

int64_t mostWarpgroupColumns(Operation *op) {
  constexpr int64_t kNarrowest = 16, kWidest = 256, kOtherRegisters = 32;
  auto kernel = op->getParentOfType<gpu::GPUFuncOp>();
  auto target = kernel->getParentOp()->getAttrOfType<TargetAttr>(kTargetAttr);
  int64_t registers =
      countLaunchRegisters(kernel, target.getArchitecture().limits);
  return std::clamp(2 * (registers - kOtherRegisters), kNarrowest, kWidest);
}

} // namespace kiln::warp
