// Spreads a tile's store over the first steps of the block's next tile.

#include "RegisterCounts.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Bounds.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_DEFERSTORES
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// A store that TMA makes, which no other access can observe, and a loop before
/// it whose products are still running at the end of each step.
class Deferral {
public:
  static std::optional<Deferral> find(StoreOp store, RolesOp roles);
  void apply();

private:
  void sinkScalars();
  SmallVector<Value> getCarried(Value always) const;
  StoreOp storeIf(ImplicitLocOpBuilder &b, Value condition, ValueRange held);
  void storeInSteps(ImplicitLocOpBuilder &b, ValueRange held);

  StoreOp store;
  /// The branch by which a block of a cluster that has no tile skips the store.
  scf::IfOp branch;
  scf::ForOp steps;
  /// The loops over tiles, the outermost first.
  SmallVector<scf::ForOp> tiles;
  /// What the store takes from within those.
  SmallVector<OpOperand *> inputs;
};

bool leavesProductsRunning(scf::ForOp loop) {
  auto waits = llvm::to_vector(loop.getOps<DotWaitOp>());
  return !waits.empty() && waits.back().getPending() > 0 &&
         isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep()) &&
         Bounds().of(loop.getUpperBound()).getSignedMin().isStrictlyPositive();
}

std::optional<Deferral> Deferral::find(StoreOp store, RolesOp roles) {
  Deferral found;
  found.store = store;
  Operation *root = store;
  if (auto branch = dyn_cast<scf::IfOp>(store->getParentOp());
      branch && !branch.elseBlock() &&
      branch.thenBlock()->getOperations().size() == 2)
    root = found.branch = branch;
  for (Operation *op = root; (op = op->getParentOp()) != roles;) {
    if (!isa<scf::ForOp>(op))
      return std::nullopt;
    found.tiles.insert(found.tiles.begin(), cast<scf::ForOp>(op));
  }
  for (auto loop : root->getBlock()->getOps<scf::ForOp>())
    if (loop->isBeforeInBlock(root) && leavesProductsRunning(loop))
      found.steps = loop;
  if (!store.getMap() || found.tiles.empty() || !found.steps)
    return std::nullopt;
  for (OpOperand &operand : store->getOpOperands()) {
    if (found.tiles.front().isDefinedOutsideOfLoop(operand.get()))
      continue;
    if (!getElementTypeOrSelf(operand.get()).isIntOrFloat())
      return std::nullopt;
    found.inputs.push_back(&operand);
  }
  return found;
}

/// Works out where the tile lies while its last products run, and not before
/// its first.
void Deferral::sinkScalars() {
  Block *block = steps->getBlock();
  for (Operation *op = steps->getPrevNode(), *before = nullptr; op;
       op = before) {
    before = op->getPrevNode();
    if (tile::isMovable(op) && llvm::none_of(op->getResults(), tile::isTile) &&
        llvm::all_of(op->getUsers(), [&](Operation *user) {
          return steps->isBeforeInBlock(block->findAncestorOpInBlock(*user));
        }))
      op->moveAfter(steps);
  }
}

/// The inputs, and last whether they are to be stored.
SmallVector<Value> Deferral::getCarried(Value always) const {
  SmallVector<Value> values = llvm::map_to_vector(
      inputs, [](OpOperand *input) { return input->get(); });
  values.push_back(branch ? branch->getOperand(0) : always);
  return values;
}

StoreOp Deferral::storeIf(ImplicitLocOpBuilder &b, Value condition,
                          ValueRange held) {
  Operation *copy =
      scf::IfOp::create(b, condition).getThenBodyBuilder().clone(*store);
  for (auto [input, value] : llvm::zip(inputs, held))
    copy->setOperand(input->getOperandNumber(), value);
  return cast<StoreOp>(copy);
}

/// Each step stores one box, which takes about as long as its products. The
/// last step stores all that are left.
void Deferral::storeInSteps(ImplicitLocOpBuilder &b, ValueRange held) {
  using enum arith::CmpIPredicate;
  b.setInsertionPoint(steps.getBody()->getTerminator());
  Value step = steps.getInductionVar();
  auto number = [&](int64_t value) {
    return arith::ConstantIntOp::create(b, step.getType(), value);
  };
  Value isEarly =
      arith::CmpIOp::create(b, slt, step, number(store.countBoxes()));
  b.setInsertionPoint(
      scf::IfOp::create(b, arith::AndIOp::create(b, isEarly, held.back()))
          .thenYield());
  Value last = arith::SubIOp::create(b, steps.getUpperBound(), number(1));
  for (int64_t box = 0; box < store.countBoxes(); ++box) {
    Value due = arith::MinSIOp::create(b, last, number(box));
    storeIf(b, arith::CmpIOp::create(b, eq, step, due), held).setPart(box);
  }
}

void Deferral::apply() {
  sinkScalars();
  ImplicitLocOpBuilder b(store.getLoc(), tiles.front());
  Value always = arith::ConstantIntOp::create(b, 1, 1);
  SmallVector<Value> held;
  for (Value value : getCarried(always))
    held.push_back(
        arith::ConstantOp::create(b, b.getZeroAttr(value.getType())));

  IRRewriter rewriter(b);
  size_t count = held.size();
  for (scf::ForOp &loop : tiles) {
    loop = cast<scf::ForOp>(**loop.replaceWithAdditionalIterOperands(
        rewriter, held, /*replaceInitOperandUsesInLoop=*/false));
    held = ValueRange(loop.getRegionIterArgs()).take_back(count);
  }
  // The new loops have new indices, so the values are looked up again.
  SmallVector<Value> given = getCarried(always);
  for (scf::ForOp loop : llvm::reverse(tiles)) {
    Operation *yield = loop.getBody()->getTerminator();
    yield->setOperands(yield->getNumOperands() - count, count, given);
    given = ValueRange(loop.getResults()).take_back(count);
  }

  storeInSteps(b, held);
  b.setInsertionPointAfter(tiles.front());
  storeIf(b, given.back(), given);
  (branch ? branch.getOperation() : store.getOperation())->erase();
}

LogicalResult deferStores(gpu::GPUFuncOp kernel,
                          const target::Architecture &target) {
  SmallVector<StoreOp> stores = collect<StoreOp>(kernel);
  auto roles =
      stores.size() == 1 ? stores[0]->getParentOfType<RolesOp>() : RolesOp();
  if (!roles)
    return success();
  Value value = stores[0].getValue();
  int64_t bits = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  // A wider value may be the sum itself, which LLVM would copy before its wait.
  if (bits >= 32)
    return success();
  int64_t wanted =
      estimateRegisters(kernel) + layoutOf(value).countRegisters() * bits / 32;
  RegisterShares shares = shareRegisters(kernel, target, wanted);
  std::optional<Deferral> deferral = Deferral::find(stores[0], roles);
  if (!deferral || shares.consumer < wanted)
    return success();
  if (shares.traded)
    roles.setRegisters(ArrayRef<int64_t>{shares.producer, shares.consumer});
  deferral->apply();
  return success();
}

struct DeferStores : impl::DeferStoresBase<DeferStores> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {kComputeWarpsAttr}, deferStores)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
