// Splits each kernel into an aligned variant and a general one.

#include "Variants.h"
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

void requireWithin(gpu::GPUFuncOp kernel, ValueRange values, int64_t highest) {
  for (Value value : values) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (!argument)
      continue;
    auto known = kernel.getArgAttrOfType<DenseI64ArrayAttr>(
        argument.getArgNumber(), kWithinAttr);
    if (!known || known[1] > highest)
      kernel.setArgAttr(argument.getArgNumber(), kWithinAttr,
                        Builder(kernel).getDenseI64ArrayAttr({1, highest}));
  }
}

SmallVector<tile::AccessOpInterface>
findAlignable(gpu::GPUFuncOp kernel, const target::Architecture &target) {
  return llvm::filter_to_vector(
      collect<tile::AccessOpInterface>(kernel),
      [&](auto access) { return wantsAlignment(access, target); });
}

LogicalResult makeVariants(gpu::GPUFuncOp kernel,
                           const target::Architecture &target) {
  // The tilings of one kernel have got their fallback already.
  if (kernel->hasAttr(kGeneralAttr) ||
      (!kernel->hasAttr(kFallbackAttr) &&
       (kernel->hasAttr(kTilingAttr) || !addGeneralVariant(kernel, target))))
    return success();
  auto accesses = findAlignable(kernel, target);
  bool mayUseTma = target.has(target::Capability::Tma) &&
                   !collect<tile::DotOp>(kernel).empty();
  for (tile::AccessOpInterface access : accesses) {
    tile::ViewOp view = viewOf(access);
    requireMultiple(kernel, view.getAddress(), layout::kVectorBits / 8);
    requireMultiple(kernel, view.getDimensions().back(), fullVectorOf(access));
    for (Value stride : view.getStrides())
      requireMultiple(kernel, stride, fullVectorOf(access));
    // Positions then have 32 bits, but a flat tensor may well need more.
    if (mayUseTma || view.getType().getRank() > 1)
      requireWithin(kernel, view.getDimensions(), kLargestMappedDimension);
    if (!mayUseTma)
      continue;

    if (access.getGatherRank() == 0 || findPages(access))
      requireWithin(kernel, view.getStrides(), kLargestMappedStride);
  }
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

gpu::GPUFuncOp addGeneralVariant(gpu::GPUFuncOp kernel,
                                 const target::Architecture &target) {
  if (findAlignable(kernel, target).empty())
    return {};
  gpu::GPUFuncOp general = kernel.clone();
  general.setName((kernel.getName() + "_general").str());
  general->setAttr(kGeneralAttr, UnitAttr::get(kernel.getContext()));
  SymbolTable(kernel->getParentOp())
      .insert(general, std::next(kernel->getIterator()));
  kernel->setAttr(kFallbackAttr, SymbolRefAttr::get(general));
  return general;
}

} // namespace kiln::warp
