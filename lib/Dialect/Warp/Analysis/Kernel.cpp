// What the plan reads from a kernel and records on it.

#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace kiln::warp {

LogicalResult forEachKernel(
    gpu::GPUModuleOp module, ArrayRef<StringRef> needs,
    function_ref<LogicalResult(gpu::GPUFuncOp, const target::Architecture &)>
        action) {
  auto attribute = module->getAttrOfType<TargetAttr>(kTargetAttr);
  if (!attribute)
    return module.emitError("this module names no target in '")
           << kTargetAttr << "'; outlining gives it one";
  target::Architecture target = attribute.getArchitecture();
  for (auto kernel : llvm::to_vector(module.getOps<gpu::GPUFuncOp>())) {
    for (StringRef name : needs)
      if (!kernel->hasAttr(name))
        return kernel.emitError("this kernel lacks '")
               << name << "'; run the earlier passes of 'warp-plan' first";
    for (auto access : collect<tile::AccessOpInterface>(kernel))
      if (!viewOf(access))
        return access->emitError(
            "a kernel's tensors must be made by tile.view");
    if (failed(action(kernel, target)))
      return failure();
  }
  return success();
}

void eraseDeadOps(gpu::GPUFuncOp kernel) {
  kernel.getBody().walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (isOpTriviallyDead(op))
          op->erase();
      });
}

int64_t getComputeWarps(gpu::GPUFuncOp kernel) {
  return kernel->getAttrOfType<IntegerAttr>(kComputeWarpsAttr).getInt();
}

int64_t getComputeThreads(gpu::GPUFuncOp kernel) {
  return getComputeWarps(kernel) * layout::kWarpSize;
}

const layout::Layout &layoutOf(Value tile) {
  return cast<LayoutAttr>(cast<RankedTensorType>(tile.getType()).getEncoding())
      .getValue();
}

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

int64_t countLaunchRegisters(gpu::GPUFuncOp kernel) {
  auto target = kernel->getParentOp()->getAttrOfType<TargetAttr>(kTargetAttr);
  target::Limits limits = target.getArchitecture().limits;
  int64_t threads = getComputeThreads(kernel) + layout::kGroupThreads;
  return std::min(limits.registersPerBlock / threads,
                  limits.registersPerThread) /
         kRegisterStep * kRegisterStep;
}

int64_t mostWarpgroupColumns(Operation *op) {
  constexpr int64_t kNarrowest = 16, kWidest = 256, kOtherRegisters = 32;
  int64_t registers =
      countLaunchRegisters(op->getParentOfType<gpu::GPUFuncOp>());
  return std::clamp(2 * (registers - kOtherRegisters), kNarrowest, kWidest);
}

void Decision::reject(StringRef candidate, const Twine &reason) {
  Builder b(subject->getContext());
  rejected.push_back(
      b.getDictionaryAttr({b.getNamedAttr("name", b.getStringAttr(candidate)),
                           b.getNamedAttr("reason", b.getStringAttr(reason))}));
}

bool Decision::require(bool holds, StringRef candidate, const Twine &reason) {
  if (!holds)
    reject(candidate, reason);
  return holds;
}

bool Decision::require(const target::Architecture &target,
                       target::Capability needed, StringRef candidate) {
  return require(target.has(needed), candidate,
                 target.name + " lacks " + std::string(target::nameOf(needed)));
}

void Decision::choose(const Twine &chosen, const Twine &detail) {
  Builder b(subject->getContext());
  auto place = subject->getLoc()->findInstanceOf<FileLineColLoc>();
  NamedAttrList entry;
  entry.set("kind", b.getStringAttr(kind));
  entry.set("file", place ? place.getFilename() : b.getStringAttr(""));
  entry.set("line", b.getI64IntegerAttr(place ? place.getLine() : 0));
  entry.set("column", b.getI64IntegerAttr(place ? place.getColumn() : 0));
  entry.set("chosen", b.getStringAttr(chosen));
  entry.set("detail", b.getStringAttr(detail));
  entry.set("rejected", b.getArrayAttr(rejected));

  auto kernel = subject->getParentOfType<gpu::GPUFuncOp>();
  SmallVector<Attribute> all;
  if (auto earlier = kernel->getAttrOfType<ArrayAttr>(kDecisionsAttr))
    all.assign(earlier.begin(), earlier.end());
  all.push_back(entry.getDictionary(b.getContext()));
  kernel->setAttr(kDecisionsAttr, b.getArrayAttr(all));
}

} // namespace kiln::warp
