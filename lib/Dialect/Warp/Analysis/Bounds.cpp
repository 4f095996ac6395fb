// How large a kernel's integer scalars can get.

#include "kiln/Dialect/Warp/Analysis/Bounds.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using llvm::ConstantRange;

namespace kiln::warp {

/// Past this many values, a search gives up instead of exhausting the stack.
static constexpr size_t kMostValues = 512;

static ConstantRange anything() { return ConstantRange::getFull(64); }

static ConstantRange between(int64_t low, int64_t high) {
  return ConstantRange::getNonEmpty(APInt(64, low, /*isSigned=*/true),
                                    APInt(64, high, /*isSigned=*/true) + 1);
}

ConstantRange Bounds::infer(BlockArgument argument) {
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto kernel = dyn_cast<gpu::GPUFuncOp>(owner))
    if (auto within = kernel.getArgAttrOfType<DenseI64ArrayAttr>(
            argument.getArgNumber(), kWithinAttr);
        within && within.size() == 2)
      return between(within[0], within[1]);
  if (auto loop = dyn_cast<scf::ForOp>(owner);
      loop && argument == loop.getInductionVar())
    return between(of(loop.getLowerBound()).getSignedMin().getSExtValue(),
                   of(loop.getUpperBound()).getSignedMax().getSExtValue());
  if (auto loop = dyn_cast<tile::ParallelOp>(owner)) {
    Value count = loop.getCounts()[argument.getArgNumber()];
    return between(
        0, std::max<int64_t>(of(count).getSignedMax().getSExtValue(), 0));
  }
  return anything();
}

ConstantRange Bounds::infer(Operation *op) {
  auto both = [&](auto combine) {
    return (of(op->getOperand(0)).*combine)(of(op->getOperand(1)));
  };
  auto span = [&] {
    ConstantRange start = of(op->getOperand(0)), stop = of(op->getOperand(1));
    return stop.signedSubMayOverflow(start) ==
                   ConstantRange::OverflowResult::NeverOverflows
               ? stop.sub(start).smax(between(0, 0))
               : anything();
  };
  return TypeSwitch<Operation *, ConstantRange>(op)
      .Case([&](arith::AddIOp) { return both(&ConstantRange::add); })
      .Case([&](arith::SubIOp) { return both(&ConstantRange::sub); })
      .Case([&](arith::MulIOp) { return both(&ConstantRange::multiply); })
      .Case([&](arith::DivUIOp) { return both(&ConstantRange::udiv); })
      .Case([&](arith::RemUIOp) { return both(&ConstantRange::urem); })
      .Case([&](arith::MinUIOp) { return both(&ConstantRange::umin); })
      .Case([&](arith::MinSIOp) { return both(&ConstantRange::smin); })
      .Case([&](arith::MaxSIOp) { return both(&ConstantRange::smax); })
      .Case([&](arith::FloorDivSIOp) {
        return of(op->getOperand(1)).getSignedMin().isStrictlyPositive()
                   ? both(&ConstantRange::sdiv).add(between(-1, 0))
                   : anything();
      })
      .Case([&](arith::SelectOp select) {
        return of(select.getTrueValue()).unionWith(of(select.getFalseValue()));
      })
      .Case([&](tile::CountOp count) {
        auto step = static_cast<int64_t>(count.getStep());
        return span()
            .add(between(step - 1, step - 1))
            .udiv(between(step, step));
      })
      .Case([&](tile::LengthOp length) {
        return between(0, static_cast<int64_t>(length.getCapacity()));
      })
      .Case([&](tile::ConvertOp convert) {
        Type from = convert.getInput().getType();
        return from.isInteger() && !from.isInteger(64)
                   ? between(INT32_MIN, UINT32_MAX)
                   : anything();
      })
      .Case<BlockIndexOp, BlockCountOp>(
          [](Operation *) { return between(0, INT32_MAX); })
      .Default([](Operation *) { return anything(); });
}

ConstantRange Bounds::of(Value value) {
  if (auto constant = getConstantIntValue(value))
    return between(*constant, *constant);
  auto [place, isNew] = known.try_emplace(value, anything());
  if (!isNew || known.size() > kMostValues || !value.getType().isInteger(64))
    return place->second;
  Operation *op = value.getDefiningOp();
  ConstantRange range = op ? infer(op) : infer(cast<BlockArgument>(value));
  // LLVM takes a division by zero for impossible.
  return known.find(value)->second = range.isEmptySet() ? anything() : range;
}

} // namespace kiln::warp
