// Gives each kernel that does not fit its target the first form that does.

#include "Subdivide.h"

#include "../Trial.h"
#include "../Variants.h"
#include "kiln/Dialect/Tile/Transforms/Passes.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"
#include "kiln/Dialect/Warp/Transforms/Subdivisions.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SUBDIVIDE
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

bool findSubdivision(gpu::GPUFuncOp kernel,
                     function_ref<bool(gpu::GPUFuncOp, int64_t)> visit) {
  // A piece of 128 rows then has 64 columns, which suits every target's matmuls
  // and leaves a reduction 32 elements in each of 256 threads.
  constexpr int64_t kLanes = 8192;
  constexpr Stripping kStrippings[] = {{Repeats::Nothing, kLanes},
                                       {Repeats::Operands, kLanes},
                                       {Repeats::Loops, kLanes / 4}};
  auto simplify = PassManager::on<gpu::GPUFuncOp>(kernel.getContext());
  // A form stands outside any module, which the verifier would refuse.
  simplify.enableVerifier(false);
  tile::buildSimplifyPipeline(simplify);
  int64_t number = 0;
  for (Stripping stripping : kStrippings) {
    OwningOpRef<gpu::GPUFuncOp> form = kernel.clone();
    // A hint of warps was meant for the tiles as they were written.
    for (auto loop : collect<tile::ParallelOp>(*form))
      loop.removeWarpsAttr();
    for (bool isNew = subdivideSums(*form, stripping) ||
                      (stripping.repeats == Repeats::Nothing &&
                       halveParallelAxis(*form));
         isNew && succeeded(simplify.run(*form));
         isNew = halveParallelAxis(*form))
      if (visit(*form, ++number))
        return true;
  }
  return false;
}

namespace {

enum class Fit : uint8_t { None, Overfull, Whole };

Fit judge(const Trial &trial) {
  if (!trial.kernel)
    return Fit::None;
  return trial.kernel->hasAttr(kOverfullAttr) ? Fit::Overfull : Fit::Whole;
}

/// Such as "64x128", for the tile with the most elements.
std::string describeLargestTile(gpu::GPUFuncOp kernel) {
  ArrayRef<int64_t> largest;
  kernel.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (llvm::product_of(tile::shapeOf(type)) > llvm::product_of(largest))
        largest = tile::shapeOf(type);
  });
  return llvm::join(llvm::map_range(largest, llvm::itostr), "x");
}

void subdivide(gpu::GPUFuncOp kernel, int64_t least,
               const target::Architecture &target) {
  auto image = kernel->getParentOfType<gpu::GPUModuleOp>();
  Trial written(kernel.clone(), image);
  Fit best = judge(written);
  if (least == 0 && best == Fit::Whole)
    return;
  StringRef reason = best == Fit::None
                         ? StringRef(written.error).split(';').first
                         : "its tiles do not fit in the registers";
  if (least > 0)
    best = Fit::None;
  OwningOpRef<gpu::GPUFuncOp> chosen;
  findSubdivision(kernel, [&](gpu::GPUFuncOp form, int64_t number) {
    if (Fit fit =
            number < least ? Fit::None : judge(Trial(form.clone(), image));
        fit > best) {
      best = fit;
      chosen = form.clone();
      kernel->setAttr(kFormAttr, Builder(kernel).getI64IntegerAttr(number));
    }
    return best == Fit::Whole;
  });
  if (!chosen && least > 0) {
    kernel->setAttr(kFormAttr, Builder(kernel).getI64IntegerAttr(0));
    subdivide(kernel, 0, target);
  }
  if (!chosen)
    return;
  kernel.getBody().takeBody(chosen->getBody());
  Decision decision(kernel, "tiles");
  decision.reject("as written", reason);
  // An author cannot act on a warning about a tiling.
  if (!kernel->hasAttr(kTilingAttr))
    decision.warn("for " + target.name +
                  ", this kernel takes subdivided tiles; as it is written, " +
                  reason);
  decision.choose("subdivided",
                  "the largest is " + describeLargestTile(kernel));
}

LogicalResult subdivideVariants(gpu::GPUFuncOp kernel,
                                const target::Architecture &target) {
  DictionaryAttr asked = subdivisionsOf(kernel);
  if (!asked)
    return success();
  SmallVector<gpu::GPUFuncOp> variants = {kernel};
  bool isTiling = kernel->hasAttr(kTilingAttr);
  if (!isTiling)
    variants.append(addFallbacks(kernel, target));
  for (gpu::GPUFuncOp variant : variants)
    if (auto least = asked.getAs<IntegerAttr>(variant.getName());
        least || !isTiling)
      subdivide(variant, least ? least.getInt() : 0, target);
  return success();
}

struct Subdivide : impl::SubdivideBase<Subdivide> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::Outlined, Phase::Outlined},
                             subdivideVariants)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
