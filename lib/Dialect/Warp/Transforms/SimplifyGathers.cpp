// Turns a gather of consecutive positions into a range.

#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SIMPLIFYGATHERS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

using tile::SubscriptKind;

/// The first of `positions`, if they are an iota that scalars have shifted.
/// Null otherwise.
Value buildStart(ImplicitLocOpBuilder &b, Value positions) {
  auto scalarOf = [](Value tile) {
    auto splat = tile.getDefiningOp<tile::SplatOp>();
    return splat ? splat.getInput() : Value();
  };
  SmallVector<std::pair<Operation *, Value>> shifts;
  Operation *op = positions.getDefiningOp();
  while (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    unsigned side =
        isa<arith::AddIOp>(op) && scalarOf(op->getOperand(0)) ? 0 : 1;
    if (!shifts.emplace_back(op, scalarOf(op->getOperand(side))).second)
      return {};
    op = op->getOperand(1 - side).getDefiningOp();
  }
  if (!isa_and_present<tile::IotaOp>(op))
    return {};
  Value start = arith::ConstantIntOp::create(b, 0, 64);
  for (auto [shift, amount] : llvm::reverse(shifts))
    start = isa<arith::AddIOp>(shift)
                ? b.createOrFold<arith::AddIOp>(start, amount)
                : b.createOrFold<arith::SubIOp>(start, amount);
  return start;
}

void simplify(tile::AccessOpInterface access) {
  constexpr auto kGather = static_cast<int8_t>(SubscriptKind::Gather);
  SmallVector<int8_t> kinds(access.getKinds());
  if (access.getGatherRank() != 1 || llvm::count(kinds, kGather) != 1)
    return;
  size_t dimension = llvm::find(kinds, kGather) - kinds.begin();
  OpOperand &subscript = access->getOpOperand(
      access.getSubscripts().getBeginOperandIndex() + dimension);
  ImplicitLocOpBuilder b(access.getLoc(), access);
  Value start = buildStart(b, subscript.get());
  if (!start)
    return;
  subscript.set(start);
  kinds[dimension] = static_cast<int8_t>(SubscriptKind::Range);
  access->setAttr("kinds", b.getDenseI8ArrayAttr(kinds));
}

struct SimplifyGathers : impl::SimplifyGathersBase<SimplifyGathers> {
  void runOnOperation() override {
    auto action = [](gpu::GPUFuncOp kernel, const target::Architecture &) {
      kernel.walk(simplify);
      tile::eraseDeadOps(kernel);
      return success();
    };
    if (failed(forEachKernel(getOperation(), {Phase::Outlined, Phase::Outlined},
                             action)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
