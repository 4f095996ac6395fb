// Branches round the selects whose condition is the same in every lane.

#include "PositionTests.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_GUARDSELECTS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// With fewer registers than this, the selects cost no more than the branch.
constexpr int64_t kWorthABranch = 16;

/// Moves the tiles that only `block` uses into it, so that skipping it skips
/// them.
void sinkOperands(Block &block) {
  for (Operation *op = &block.back(); op; op = op->getPrevNode()) {
    for (Value operand : op->getOperands()) {
      Operation *source = operand.getDefiningOp();
      if (source && source->getBlock() != &block && tile::isTile(operand) &&
          isPure(source) &&
          !isa<RelayoutOp, tile::ReduceOp, tile::ScanOp, tile::GatherOp,
               tile::HistogramOp, tile::SortOp>(source) &&
          source->getNumRegions() == 0 &&
          llvm::all_of(source->getUsers(), [&](Operation *user) {
            return user->getBlock() == &block;
          }))
        source->moveBefore(&block.front());
    }
  }
}

void guard(arith::SelectOp select) {
  // A splat is the fill for the few lanes that are masked out.
  bool usual = !select.getTrueValue().getDefiningOp<tile::SplatOp>();
  ImplicitLocOpBuilder b(select.getLoc(), select);
  PositionTests tests(b);
  Value proof = tests.prove(select.getCondition(), usual);
  if (!proof)
    return;
  Value tame = tests.cannotOverflow();
  auto branch = scf::IfOp::create(b, select.getType(),
                                  b.createOrFold<arith::AndIOp>(proof, tame),
                                  /*withElseRegion=*/true);
  select.replaceAllUsesWith(branch.getResult(0));
  b.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(b,
                       usual ? select.getTrueValue() : select.getFalseValue());
  b.setInsertionPointToEnd(branch.elseBlock());
  if (matchPattern(tame, m_One()))
    select.getConditionMutable().assign(tests.narrow(select.getCondition()));
  select->moveBefore(scf::YieldOp::create(b, select.getResult()));
  sinkOperands(*branch.elseBlock());
}

/// Whether `op` gives a loop an initial value. A guard would save little there,
/// and ptxas serializes all WGMMAs if it zeroes an accumulator.
bool startsLoop(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    return isLoop(user) || (isa<tile::TransposeOp>(user) && startsLoop(user));
  });
}

LogicalResult guardSelects(gpu::GPUFuncOp kernel,
                           const target::Architecture &) {
  for (auto select : collect<arith::SelectOp>(kernel))
    if (tile::isTile(select.getCondition()) && !startsLoop(select) &&
        layoutOf(select).countRegisters() >= kWorthABranch)
      guard(select);
  tile::eraseDeadOps(kernel);
  return success();
}

struct GuardSelects : impl::GuardSelectsBase<GuardSelects> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(),
                             {Phase::LaidOut, Phase::Distributed},
                             guardSelects)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
