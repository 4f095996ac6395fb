// Recognises the accumulators of a loop, and shares out its steps.

#include "kiln/Dialect/Tile/Transforms/Accumulation.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kiln::tile {

/// How the owner of `use` combines that operand with a further term.
static std::optional<Combiner> findCombiner(OpOperand &use) {
  using Found = std::optional<Combiner>;
  return TypeSwitch<Operation *, Found>(use.getOwner())
      .Case([&](DotOp dot) {
        return &use == &dot.getAddendMutable() ? Found(Combiner::Sum)
                                               : std::nullopt;
      })
      .Case<arith::AddFOp, arith::AddIOp>([](auto) { return Combiner::Sum; })
      .Case<arith::MaximumFOp, arith::MaxSIOp>(
          [](auto) { return Combiner::Max; })
      .Case<arith::MinimumFOp, arith::MinSIOp>(
          [](auto) { return Combiner::Min; })
      .Default(std::nullopt);
}

std::optional<Combiner> findAccumulation(scf::ForOp loop,
                                         BlockArgument carried) {
  Type element = getElementTypeOrSelf(carried);
  if ((!element.isF32() && !element.isInteger(32)) ||
      shapeOf(carried.getType()).size() > 2)
    return std::nullopt;
  std::optional<Combiner> combiner;
  for (Value value = carried; value.hasOneUse();) {
    OpOperand &use = *value.use_begin();
    if (&use == loop.getTiedLoopYieldedValue(carried))
      return combiner;
    std::optional<Combiner> next = findCombiner(use);
    if (!next || *next != combiner.value_or(*next))
      break;
    combiner = next;
    value = use.getOwner()->getResult(0);
  }
  return std::nullopt;
}

void shareSteps(scf::ForOp loop, Value part, Value parts) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value steps = loop.getUpperBound();
  Value zero = arith::ConstantIntOp::create(b, 0, 64);
  auto boundOf = [&](Value number) -> Value {
    return arith::DivUIOp::create(b, arith::MulIOp::create(b, number, steps),
                                  parts);
  };
  loop.setLowerBound(boundOf(part));
  loop.setUpperBound(boundOf(
      arith::AddIOp::create(b, part, arith::ConstantIntOp::create(b, 1, 64))));
  // Only one part may bring in the initial value of a sum.
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    OpOperand &initial = *loop.getTiedLoopInit(carried);
    if (findAccumulation(loop, carried) != Combiner::Sum ||
        isZero(initial.get()))
      continue;
    Value isFirst =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, part, zero);
    Value nothing = arith::ConstantOp::create(
        b, b.getZeroAttr(getElementTypeOrSelf(carried)));
    if (auto type = dyn_cast<RankedTensorType>(carried.getType())) {
      nothing = SplatOp::create(b, type, nothing);
      isFirst = SplatOp::create(b, type.clone(b.getI1Type()), isFirst);
    }
    initial.set(arith::SelectOp::create(b, isFirst, initial.get(), nothing));
  }
}

} // namespace kiln::tile
