// Splits the shorter last step off a loop, so that the others need no masks.

#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_PEELRAGGEDSTEPS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Whether `start` is where piece `index` of the range that `count` cuts
/// begins.
bool isPieceStart(Value start, Value index, tile::CountOp count) {
  if (auto sum = start.getDefiningOp<arith::AddIOp>()) {
    if (sum.getLhs() != count.getStart() && sum.getRhs() != count.getStart())
      return false;
    start = sum.getLhs() == count.getStart() ? sum.getRhs() : sum.getLhs();
  } else if (!isZeroInteger(count.getStart())) {
    return false;
  }
  auto product = start.getDefiningOp<arith::MulIOp>();
  return product && product.getLhs() == index &&
         isConstantIntValue(product.getRhs(),
                            static_cast<int64_t>(count.getStep()));
}

/// The length of the loop's own tile, if a mask depends on it.
tile::LengthOp findMaskedLength(scf::ForOp loop) {
  auto count = loop.getUpperBound().getDefiningOp<tile::CountOp>();
  if (!count || !isZeroInteger(loop.getLowerBound()) ||
      !isOneInteger(loop.getStep()))
    return {};
  for (auto length : loop.getOps<tile::LengthOp>())
    if (length.getStop() == count.getStop() &&
        length.getCapacity() == count.getStep() &&
        isPieceStart(length.getStart(), loop.getInductionVar(), count) &&
        llvm::any_of(length->getUsers(), llvm::IsaPred<tile::MaskOp>))
      return length;
  return {};
}

void peel(scf::ForOp loop, tile::LengthOp length) {
  auto count = loop.getUpperBound().getDefiningOp<tile::CountOp>();
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value size = arith::ConstantIntOp::create(
      b, static_cast<int64_t>(count.getStep()), 64);
  Value span = arith::SubIOp::create(
      b, arith::MaxSIOp::create(b, count.getStop(), count.getStart()),
      count.getStart());
  Value whole = arith::DivUIOp::create(b, span, size);
  loop.setUpperBound(whole);

  b.setInsertionPointAfter(loop);
  Value ragged =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ne, whole, count);
  auto last =
      scf::IfOp::create(b, loop.getResultTypes(), ragged, /*addThenBlock=*/true,
                        /*addElseBlock=*/true);
  loop.replaceAllUsesWith(last);
  b.setInsertionPointToEnd(last.elseBlock());
  scf::YieldOp::create(b, loop.getResults());
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), whole);
  mapping.map(loop.getRegionIterArgs(), loop.getResults());
  b.setInsertionPointToEnd(last.thenBlock());
  for (Operation &op : *loop.getBody())
    b.clone(op, mapping);

  for (auto mask : collect<tile::MaskOp>(loop))
    if (mask.getLength() == length &&
        std::cmp_less_equal(mask.getType().getDimSize(mask.getAxis()),
                            count.getStep()))
      mask.replaceAllUsesWith(mask.getInput());
  length.replaceAllUsesWith(size);
}

LogicalResult peelRaggedSteps(gpu::GPUFuncOp kernel,
                              const target::Architecture &) {
  // A general variant is not worth the code, and an outer loop would copy its
  // inner.
  if (!kernel->hasAttr(kFallbackAttr))
    return success();
  SmallVector<scf::ForOp> loops = collect<scf::ForOp>(kernel);
  llvm::erase_if(loops, [](scf::ForOp loop) {
    return collect<scf::ForOp>(loop).size() > 1;
  });
  for (scf::ForOp loop : loops)
    if (tile::LengthOp length = findMaskedLength(loop))
      peel(loop, length);
  tile::eraseDeadOps(kernel);
  return success();
}

struct PeelRaggedSteps : impl::PeelRaggedStepsBase<PeelRaggedSteps> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {}, peelRaggedSteps)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
