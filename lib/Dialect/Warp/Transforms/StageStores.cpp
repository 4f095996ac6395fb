// Passes the stores and atomic sums of an accumulator through shared memory.

#include "StageStores.h"

#include "DirectStores.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Atomics.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using kiln::target::Capability;
using kiln::tile::AccessOpInterface;

namespace kiln::warp {

#define GEN_PASS_DEF_STAGESTORES
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

constexpr int64_t kBoxBytes = 2048;
constexpr int64_t kBoxRowBytes = 128;
constexpr int64_t kMostBoxRows = 256;

/// Whether each warp holds such a box without a gap, and its lanes do not reach
/// beyond it.
bool holdsBox(const layout::Layout &layout, int64_t rows, int64_t columns) {
  SmallVector<int64_t> shape = StoreOp::shapeOfBox(layout, rows, columns);
  return llvm::product_of(shape) == rows * columns &&
         llvm::all_of(layout.getLanes(), [&](layout::Digit digit) {
           return shape[digit.axis] % (digit.stride * digit.size) == 0;
         });
}

/// The box in which a warp should stage `access`, or null if there is none. It
/// is as wide as can be, and then as high as suits a slot.
BufferType chooseBox(AccessOpInterface access) {
  Value value = storedBy(access);
  const layout::Layout &layout = layoutOf(value);
  int64_t bits = access.getTensor().getType().getStorageBits();
  if (layout.getRank() < 2 || bits < 8 ||
      llvm::any_of(
          layout.getThreads(),
          [](layout::Digit digit) { return digit.isReplicated(); }))
    return {};
  for (int64_t columns = kBoxRowBytes * 8 / bits;
       columns >= fullVectorOf(access); columns /= 2) {
    BufferType box;
    for (int64_t rows = 8; rows <= kMostBoxRows; rows *= 2)
      if (holdsBox(layout, rows, columns) &&
          (!box || rows * columns * bits / 8 <= kBoxBytes))
        box = BufferType::holding({rows, columns}, getElementTypeOrSelf(value));
    if (box)
      return box;
  }
  return {};
}

/// A subscript as a value, which may be null, plus a constant.
std::pair<Value, int64_t> splitOffset(Value subscript) {
  if (auto constant = getConstantIntValue(subscript))
    return {Value(), *constant};
  if (auto sum = subscript.getDefiningOp<arith::AddIOp>())
    if (auto constant = getConstantIntValue(sum.getRhs()))
      return {sum.getLhs(), *constant};
  return {subscript, 0};
}

SmallVector<Operation *> loopsRound(Operation *op) {
  SmallVector<Operation *> loops;
  for (; op; op = op->getParentOp())
    if (isLoop(op))
      loops.push_back(op);
  return loops;
}

/// Whether two accesses stay apart along some dimension, in all steps.
bool areDisjoint(AccessOpInterface a, AccessOpInterface b) {
  if (a.getTensor() != b.getTensor())
    return false;
  auto endsBy = [](AccessOpInterface access, int64_t d, int64_t distance) {
    int axis = access.getAxis(d);
    return (axis < 0 ? 1 : access.getCapacities()[axis]) <= distance;
  };
  for (int64_t d = 0; d < a.getTensor().getType().getRank(); ++d) {
    if (a.getKind(d) == tile::SubscriptKind::Gather ||
        b.getKind(d) == tile::SubscriptKind::Gather)
      continue;
    auto [base, first] = splitOffset(a.getSubscripts()[d]);
    auto [same, second] = splitOffset(b.getSubscripts()[d]);
    if (base == same && llvm::isInt<32>(first) && llvm::isInt<32>(second) &&
        (!base || loopsRound(base.getParentRegion()->getParentOp()).empty()) &&
        (endsBy(a, d, second - first) || endsBy(b, d, first - second)))
      return true;
  }
  return false;
}

/// Nothing waits for a TMA store to land. So other accesses may meet its
/// elements only if they are loads before it, or sums beside a sum.
bool isAlone(AccessOpInterface store, ArrayRef<AccessOpInterface> accesses) {
  bool earlier = true;
  for (AccessOpInterface other : accesses) {
    earlier &= other != store;
    if (!tile::mayOverlap(other.getTensor(), store.getTensor()) ||
        commute(store, other) || areDisjoint(store, other))
      continue;
    if (other != store && (!earlier || hasEffect<MemoryEffects::Write>(other)))
      return false;
    bool samePlace = other.getTensor() == store.getTensor() &&
                     other.getKinds() == store.getKinds() &&
                     other.getCapacities() == store.getCapacities() &&
                     llvm::equal(other.getSubscripts(), store.getSubscripts());
    for (Operation *loop : loopsRound(store))
      if (loop->isAncestor(other) && (!samePlace || mayRevisit(store, loop)))
        return false;
  }
  return true;
}

/// Whether TMA's clipping is all the masking that `store` needs.
bool isExact(AccessOpInterface store) {
  for (int64_t d = 0; d < store.getTensor().getType().getRank(); ++d) {
    int axis = store.getAxis(d);
    if (!rangeOf(store.getSubscripts()[d]).isAllNonNegative() ||
        (axis >= 0 &&
         !endsAtEdge(store, d, layoutOf(storedBy(store)).getExtent(axis))))
      return false;
  }
  return true;
}

Value createStoreMap(AccessOpInterface store, BufferType box) {
  SmallVector<int64_t> shape = StoreOp::shapeOfBox(
      layoutOf(storedBy(store)), box.getRows(), box.getShape().back());
  SmallVector<int64_t> sides;
  for (int64_t d = 0; d < store.getTensor().getType().getRank(); ++d)
    sides.push_back(store.getAxis(d) < 0 ? 1 : shape[store.getAxis(d)]);
  auto kernel = store->getParentOfType<gpu::GPUFuncOp>();
  OpBuilder top(kernel.front().findAncestorOpInBlock(*store));
  return TensorMapOp::create(
      top, store.getLoc(), top.getType<LLVM::LLVMPointerType>(),
      store.getTensor(), sides, box.getSwizzled() ? box.getStrip() : 0);
}

/// Makes a `warp.store` for `store`, unless it should go straight to memory.
bool stage(AccessOpInterface store, bool alone,
           const target::Architecture &target, Decision &decision) {
  auto atomic = dyn_cast<tile::AtomicOp>(*store);
  const layout::Layout &layout = layoutOf(storedBy(store));
  if (layout.getRun(layout.getRank() - 1) % fullVectorOf(store) == 0 ||
      vectorOf(store) < fullVectorOf(store) ||
      (atomic && !whyElementwise(atomic).empty()))
    return false;
  BufferType box = chooseBox(store);
  if (!decision.require(store.getGatherRank() == 0, "tma", "it is a scatter") ||
      !decision.require(box != nullptr, "tma",
                        "no warp holds a box of it without a gap"))
    return false;
  StringRef obstacle = whyNotMappable(store);
  bool byTma =
      decision.require(target, Capability::Tma, "tma") &&
      (!atomic || decision.require(target, Capability::VectorAtomics, "tma")) &&
      decision.require(obstacle.empty(), "tma", obstacle) &&
      decision.require(
          alone, "tma",
          "the kernel may write these elements twice, or read them "
          "afterwards");
  if (atomic && !byTma)
    return false;
  decision.choose(byTma ? "tma" : "st.global", "through shared memory");
  OpBuilder b(store);
  StoreOp::create(b, store.getLoc(), storedBy(store), store.getTensor(),
                  store.getSubscripts(), store.getLengths(), store.getKinds(),
                  byTma ? createStoreMap(store, box) : Value(), box,
                  /*slots=*/1, IntegerAttr(), IntegerAttr(),
                  byTma && isExact(store), /*accumulate=*/atomic != nullptr);
  return true;
}

LogicalResult stageStores(gpu::GPUFuncOp kernel,
                          const target::Architecture &target) {
  // Without matmuls, tiles are in layouts that suit memory or are small.
  bool hasMatmuls = !collect<DotOp>(kernel).empty();
  auto accesses = collect<AccessOpInterface>(kernel);
  SmallVector<Operation *> staged;
  for (AccessOpInterface access : accesses) {
    if (!isa<tile::StoreOp, tile::AtomicOp>(access))
      continue;
    Decision decision(access, isa<tile::AtomicOp>(access) ? "atomic" : "store");
    if (hasMatmuls && tile::isTile(storedBy(access)) &&
        stage(access, isAlone(access, accesses), target, decision))
      staged.push_back(access);
    else
      storeDirectly(access, target, decision);
  }
  for (Operation *op : staged)
    op->erase();
  return success();
}

struct StageStores : impl::StageStoresBase<StageStores> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::LaidOut, Phase::LaidOut},
                             stageStores)))
      signalPassFailure();
  }
};

} // namespace

void unstage(StoreOp store) {
  ImplicitLocOpBuilder b(store.getLoc(), store);
  Operation *direct = nullptr;
  if (store.getAccumulate())
    direct = tile::AtomicOp::create(b, store.getValue().getType(),
                                    tile::Combiner::Sum, store.getValue(),
                                    store.getTensor(), store.getSubscripts(),
                                    store.getLengths(), store.getKinds());
  else
    direct = tile::StoreOp::create(b, store.getValue(), store.getTensor(),
                                   store.getSubscripts(), store.getLengths(),
                                   store.getKinds());
  Decision decision(direct, store.getAccumulate() ? "atomic" : "store");
  decision.withdrawEarlier();
  decision.reject("staging", "shared memory has no room for it");
  store.erase();
  storeDirectly(cast<AccessOpInterface>(direct), targetOf(direct), decision);
}

} // namespace kiln::warp
