// Unroll and jam: two steps of a loop share one pass over a matmul's operand.

#include "PairedIterations.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_JAMLOOPS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

/// Two accumulators this wide make the widest WGMMA.
constexpr int64_t kMostColumns = 128;
/// Two warpgroups of 64 rows each have the registers for that.
constexpr int64_t kMostRows = 128;
/// A ring needs this many of the larger stages to hide its latency.
constexpr int64_t kLeastStages = 4;

int64_t lanesOf(Value value) {
  return llvm::product_of(tile::shapeOf(value.getType()));
}

/// A loop whose every step runs a matmul's main loop, over the same tiles of
/// one operand and new tiles of the other.
class Nest {
public:
  static std::optional<Nest> find(tile::DotOp dot);

  /// Why a block cannot hold two steps at once, or nothing.
  StringRef whyNotJammed(const target::Architecture &target);
  void jam();

  scf::ForOp outer;

private:
  Nest(scf::ForOp outer, scf::ForOp inner, tile::DotOp dot)
      : outer(outer), inner(inner), dot(dot), mainLoop(outer.getRegion()) {
    mainLoop.add(inner.getResult(0));
  }

  bool changesWithStep(Value value) {
    Slice slice(outer.getRegion());
    slice.add(value);
    return slice.contains(outer.getInductionVar());
  }

  scf::ForOp inner;
  tile::DotOp dot;
  /// The inner loop, with what it needs of the outer one's step.
  Slice mainLoop;
  /// The operand that is new in each step.
  Value own;
};

std::optional<Nest> Nest::find(tile::DotOp dot) {
  auto inner = dyn_cast<scf::ForOp>(dot->getParentOp());
  auto outer = inner ? dyn_cast<scf::ForOp>(inner->getParentOp()) : nullptr;
  if (!outer || inner.getNumResults() != 1 ||
      inner.getYieldedValues().front() != dot.getResult() ||
      !isZeroInteger(outer.getLowerBound()) || !isOneInteger(outer.getStep()))
    return std::nullopt;

  Nest nest(outer, inner, dot);
  auto isNeeded = [&](Value value) { return nest.mainLoop.contains(value); };
  auto canMove = [&](Operation *op) {
    return op == inner || tile::isMovable(op);
  };
  // An operand changes with the step if the inner loop's bounds do.
  bool left = nest.changesWithStep(dot.getLhs());
  if (llvm::any_of(outer.getRegionIterArgs(), isNeeded) ||
      !llvm::all_of(nest.mainLoop.getOps(), canMove) ||
      !llvm::all_of(
          llvm::make_pointer_range(inner.getBody()->without_terminator()),
          canMove) ||
      left == nest.changesWithStep(dot.getRhs()))
    return std::nullopt;
  nest.own = left ? dot.getLhs() : dot.getRhs();
  return findCopyableLoad(nest.own) ? std::optional(nest) : std::nullopt;
}

StringRef Nest::whyNotJammed(const target::Architecture &target) {
  Type element = getElementTypeOrSelf(own);
  if (!target.has(target::Capability::Wgmma) ||
      !(element.isF16() || element.isBF16()))
    return "only a WGMMA of 16-bit operands gains by it";

  int64_t carried = 0;
  for (Value value : outer.getResults())
    carried += lanesOf(value);
  ArrayRef<int64_t> shape = dot.getType().getShape();
  if (shape[0] > kMostRows || shape[1] > kMostColumns ||
      4 * carried > lanesOf(dot) || collect<tile::DotOp>(outer).size() > 1)
    return "the registers have no room for a second accumulator";

  int64_t lanes = lanesOf(dot.getLhs()) + lanesOf(dot.getRhs()) + lanesOf(own);
  if (kLeastStages * lanes * element.getIntOrFloatBitWidth() / 8 >
      target.limits.sharedOptIn)
    return "shared memory has no room for the operands of two steps";
  return {};
}

void Nest::jam() {
  ImplicitLocOpBuilder b(outer.getLoc(), outer);
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, outer.getStep().getType(), value);
  };
  Value two = number(2);
  Value pairs = arith::DivUIOp::create(
      b, arith::MaxSIOp::create(b, outer.getUpperBound(), number(0)), two);
  auto jammed =
      scf::ForOp::create(b, outer.getLowerBound(), pairs, outer.getStep(),
                         outer.getInitArgs(), [](auto &&...) {});
  outer.setLowerBound(arith::MulIOp::create(b, pairs, two));
  outer.getInitArgsMutable().assign(jammed.getResults());

  b.setInsertionPointToEnd(jammed.getBody());
  Value even = arith::MulIOp::create(b, jammed.getInductionVar(), two);
  Value indices[] = {even, arith::AddIOp::create(b, even, number(1))};
  auto copyMainLoop = [&](Value index) {
    IRMapping mapping;
    mapping.map(outer.getInductionVar(), index);
    mainLoop.clone(*outer.getBody(), b, mapping);
    return mapping.lookup(inner.getResult(0)).getDefiningOp<scf::ForOp>();
  };
  scf::ForOp first = copyMainLoop(indices[0]);
  IRRewriter rewriter(b);
  scf::ForOp both =
      fuseIndependentSiblingForLoops(first, copyMainLoop(indices[1]), rewriter);

  SmallVector<Value> carried = ValueRange(jammed.getRegionIterArgs());
  for (auto [index, accumulator] : llvm::zip(indices, both.getResults())) {
    IRMapping mapping;
    mapping.map(outer.getInductionVar(), index);
    mapping.map(outer.getRegionIterArgs(), carried);
    mapping.map(inner.getResult(0), accumulator);
    for (Operation &op : outer.getBody()->without_terminator())
      if (&op != inner)
        b.clone(op, mapping);
    for (auto [next, yielded] : llvm::zip(carried, outer.getYieldedValues()))
      next = mapping.lookupOrDefault(yielded);
  }
  scf::YieldOp::create(b, carried);

  // This leaves one load of the operand that both matmuls take.
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, jammed);
}

LogicalResult jamLoops(gpu::GPUFuncOp kernel,
                       const target::Architecture &target) {
  // A general variant is not worth the code.
  if (!kernel->hasAttr(kFallbackAttr))
    return success();
  pairIterations(kernel, target, [&](tile::DotOp dot) {
    std::optional<Nest> nest = Nest::find(dot);
    return nest && nest->whyNotJammed(target).empty();
  });
  for (auto dot : collect<tile::DotOp>(kernel)) {
    std::optional<Nest> nest = Nest::find(dot);
    if (!nest)
      continue;
    Decision decision(nest->outer, "nest");
    StringRef jammed = "two steps at a time";
    StringRef obstacle = nest->whyNotJammed(target);
    if (!decision.require(obstacle.empty(), jammed, obstacle)) {
      decision.choose("one step at a time");
      continue;
    }
    decision.choose(jammed, "their matmuls share an operand");
    nest->jam();
  }
  tile::eraseDeadOps(kernel);
  return success();
}

struct JamLoops : impl::JamLoopsBase<JamLoops> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::Outlined, Phase::Outlined},
                             jamLoops)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
