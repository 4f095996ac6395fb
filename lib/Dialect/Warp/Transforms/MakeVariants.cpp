// Splits each kernel into variants, and states what each asks of its tensors.

#include "Variants.h"
#include "Workload.h"
#include "kiln/Dialect/Host/IR/SplitK.h"
#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Atomics.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_MAKEVARIANTS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Whether 16-byte accesses are worth asking for, and possible for a dense
/// tensor. Asking in vain would send every call to the general variant.
bool wantsAlignment(tile::AccessOpInterface access,
                    const target::Architecture &target) {
  if (auto atomic = dyn_cast<tile::AtomicOp>(*access);
      atomic && !gainsFromAlignment(atomic, target))
    return false;
  if (isa<tile::ExchangeOp>(access) || !isContiguous(access) ||
      viewOf(access)->hasAttr(tile::kUnalignedAttr) ||
      access.getCapacities().back() < fullVectorOf(access))
    return false;
  auto width = getConstantIntValue(viewOf(access).getDimensions().back());
  return !width || *width % fullVectorOf(access) == 0;
}

void requireMultiple(gpu::GPUFuncOp kernel, Value value, int64_t factor) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    kernel.setArgAttr(
        argument.getArgNumber(), kMultipleOfAttr,
        Builder(kernel).getI64IntegerAttr(std::max(factor, divisorOf(value))));
}

void requireWithin(gpu::GPUFuncOp kernel, ValueRange values, int64_t lowest,
                   int64_t highest) {
  for (Value value : values) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (!argument)
      continue;
    auto known = kernel.getArgAttrOfType<DenseI64ArrayAttr>(
        argument.getArgNumber(), kWithinAttr);
    kernel.setArgAttr(argument.getArgNumber(), kWithinAttr,
                      Builder(kernel).getDenseI64ArrayAttr(
                          {known ? std::max(known[0], lowest) : lowest,
                           known ? std::min(known[1], highest) : highest}));
  }
}

SmallVector<tile::AccessOpInterface>
findAlignable(gpu::GPUFuncOp kernel, const target::Architecture &target) {
  return llvm::filter_to_vector(
      collect<tile::AccessOpInterface>(kernel),
      [&](auto access) { return wantsAlignment(access, target); });
}

/// Whether the tail of a row would put work into the `cp.async` of a matmul's
/// operand. The general variant has `cp.async` for such rows too.
bool isCopiedByThreads(tile::AccessOpInterface access,
                       const target::Architecture &target) {
  return isa<tile::LoadOp>(access) && access.getCapacities().size() > 1 &&
         !collect<tile::DotOp>(access->getParentOfType<gpu::GPUFuncOp>())
              .empty() &&
         (!target.has(target::Capability::Tma) || access.getGatherRank() > 0);
}

/// Whether the code for rows that end within a vector slows the other calls. It
/// takes registers, and its branches keep loads from being in flight together.
bool isSlowedByTails(gpu::GPUFuncOp kernel) {
  constexpr int64_t kManyLoads = 3;
  return isBoundByOccupancy(kernel) ||
         (collect<tile::DotOp>(kernel).empty() &&
          llvm::count_if(collect<tile::LoadOp>(kernel), isContiguous) >=
              kManyLoads);
}

void addConditions(gpu::GPUFuncOp kernel, const target::Architecture &target) {
  bool needsWholeRows =
      isSlowedByTails(kernel) && !kernel->hasAttr(kRaggedAttr);
  auto accesses = findAlignable(kernel, target);
  bool mayUseTma = target.has(target::Capability::Tma) &&
                   !collect<tile::DotOp>(kernel).empty();
  for (tile::AccessOpInterface access : accesses) {
    tile::ViewOp view = viewOf(access);
    requireMultiple(kernel, view.getAddress(), layout::kVectorBits / 8);
    if (needsWholeRows || !takesPartialVectors(access) ||
        isCopiedByThreads(access, target))
      requireMultiple(kernel, view.getDimensions().back(),
                      fullVectorOf(access));
    for (Value stride : view.getStrides())
      requireMultiple(kernel, stride, fullVectorOf(access));
    // Positions then have 32 bits, but a flat tensor may well need more.
    if (mayUseTma || view.getType().getRank() > 1)
      requireWithin(kernel, view.getDimensions(), 1, kLargestMappedDimension);
    if (!mayUseTma)
      continue;
    if (access.getGatherRank() == 0 || findPages(access))
      requireWithin(kernel, view.getStrides(), 0, kLargestMappedStride);
  }
}

LogicalResult makeVariants(gpu::GPUFuncOp kernel,
                           const target::Architecture &target) {
  SmallVector<gpu::GPUFuncOp> variants = {kernel};
  // The tilings of one kernel have got their fallbacks already.
  if (!kernel->hasAttr(kGeneralAttr) && !kernel->hasAttr(kFallbackAttr) &&
      !kernel->hasAttr(kTilingAttr))
    variants.append(addFallbacks(kernel, target));
  for (gpu::GPUFuncOp variant : variants)
    if (variant->hasAttr(kFallbackAttr))
      addConditions(variant, target);
  return success();
}

struct MakeVariants : impl::MakeVariantsBase<MakeVariants> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(),
                             {Phase::Outlined, Phase::InstructionsChosen},
                             makeVariants)))
      signalPassFailure();
  }
};

} // namespace

SmallVector<gpu::GPUFuncOp> addFallbacks(gpu::GPUFuncOp kernel,
                                         const target::Architecture &target) {
  auto accesses = findAlignable(kernel, target);
  if (accesses.empty())
    return {};
  SmallVector<gpu::GPUFuncOp> fallbacks;
  auto add = [&](StringRef suffix, StringRef mark) {
    gpu::GPUFuncOp last = fallbacks.empty() ? kernel : fallbacks.back();
    gpu::GPUFuncOp copy = fallbacks.emplace_back(kernel.clone());
    copy.setName((kernel.getName() + suffix).str());
    copy->removeAttr(kFallbackAttr);
    copy->setAttr(mark, UnitAttr::get(kernel.getContext()));
    SymbolTable(kernel->getParentOp())
        .insert(copy, std::next(last->getIterator()));
    last->setAttr(kFallbackAttr, SymbolRefAttr::get(copy));
  };
  // A merge kernel is too short to gain from a third variant.
  if (isSlowedByTails(kernel) &&
      !kernel.getName().ends_with(host::kMergeSuffix) &&
      llvm::any_of(accesses, [](auto access) {
        return takesPartialVectors(access) &&
               divisorOf(viewOf(access).getDimensions().back()) <
                   fullVectorOf(access);
      }))
    add("_ragged", kRaggedAttr);
  add("_general", kGeneralAttr);
  return fallbacks;
}

} // namespace kiln::warp
