// Gives each warp of a small matmul its own slices of K.

#include "SlicedMatmuls.h"

#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;

namespace kiln::warp {

bool suitsSlices(ArrayRef<int64_t> shape) {
  return *llvm::max_element(shape) <= 2 * layout::kFragmentRows;
}

static bool canSlice(DotOp dot, int64_t warps) {
  const target::MatmulInstruction &instruction = dot.getDeclaration();
  int64_t depth = tile::shapeOf(dot.getLhs().getType()).back();
  return instruction.issuer == target::Issuer::Warp &&
         dot.getScales().empty() && warps > 1 &&
         suitsSlices(dot.getType().getShape()) &&
         depth % (warps * instruction.depth) == 0 &&
         isa<scf::ForOp>(dot->getParentOp()) && goesStraightRound(dot, dot);
}

static void slice(DotOp dot, int64_t warps) {
  auto loop = cast<scf::ForOp>(dot->getParentOp());
  auto carried = cast<BlockArgument>(dot.getAddend());
  OpOperand &initial = *loop.getTiedLoopInit(carried);
  Value result = loop.getTiedLoopResult(carried), first = initial.get();
  RankedTensorType whole = dot.getType();
  int64_t rows = whole.getDimSize(0), columns = whole.getDimSize(1);
  RankedTensorType sliced = whole.clone({rows, columns, warps});

  ImplicitLocOpBuilder b(dot.getLoc(), loop);
  Value zero =
      arith::ConstantOp::create(b, b.getZeroAttr(whole.getElementType()));
  initial.set(tile::SplatOp::create(b, sliced, zero));
  for (Value value : std::array<Value, 3>{carried, dot, result})
    value.setType(sliced);
  layout::Layout own = layout::accumulatorLayout(rows, columns, {});
  layout::Digits threads(own.getThreads());
  threads.push_back({2, warps, 1});
  dot.setLayoutAttr(
      b.getAttr<LayoutAttr>(layout::Layout(3, own.getRegisters(), threads)));

  b.setInsertionPointAfter(loop);
  auto sum = tile::ReduceOp::create(b, whole, tile::Combiner::Sum, result, 2);
  Value total = sum;
  if (!tile::isZero(first))
    total = whole.getElementType().isInteger()
                ? Value(arith::AddIOp::create(b, total, first))
                : arith::AddFOp::create(b, total, first);
  result.replaceAllUsesExcept(total, sum);
  Decision(dot, "slices").choose(Twine(warps) + " warps share K");
}

void sliceMatmuls(gpu::GPUFuncOp kernel) {
  // Other tilings add in the order of K, and a batch may choose among them.
  auto program = kernel->getParentOfType<ModuleOp>();
  if (program && program->hasAttr(tile::kBatchInvariantAttr))
    return;
  int64_t warps = getComputeWarps(kernel);
  for (auto dot : collect<DotOp>(kernel))
    if (canSlice(dot, warps))
      slice(dot, warps);
}

} // namespace kiln::warp
