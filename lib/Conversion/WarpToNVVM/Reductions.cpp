// Reductions, digit by digit: in registers, by shuffles, and between warps
// through the scratch area.

#include "Combining.h"
#include "Masks.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::device {

using tile::Combiner;

/// Combines pairs, which keeps chains of dependent instructions short.
static Value combineAll(CodeBuilder &b, Combiner combiner,
                        ArrayRef<Value> values) {
  if (values.size() == 1)
    return values.front();
  Value low = combineAll(b, combiner, values.take_front(values.size() / 2));
  return combine(b, combiner, low,
                 combineAll(b, combiner, values.drop_front(values.size() / 2)));
}

/// Combines what the warps along `axis` hold. Their lanes already agree.
static void combineWarps(KernelLowering &k, Combiner combiner,
                         const Layout &layout, int axis, Registers &partials) {
  CodeBuilder &b = k.b;
  auto [among, count] =
      countThrough(layout.getWarps(), [&](Digit d) { return d.axis == axis; });
  if (count == 1)
    return;
  Position own = {b.i32(0)};
  k.addDigits(own, among, k.warp);
  Position lanes(layout.getRank(), b.i32(0));
  k.addDigits(lanes, layout.getLanes(), k.lane);
  Value writes = b.both(k.isOwner(layout), b.equal(lanes[axis], 0));

  Layout rest = layout.collapse(axis);
  Slots slots(k, layout, axis, count, partials.front().getType());
  k.barrier();
  for (int64_t i = 0; i < std::ssize(partials); ++i)
    slots.write(writes, rest.getRegisterOffset(i), own.front(), partials[i]);
  k.barrier();
  for (int64_t i = 0; i < std::ssize(partials); ++i) {
    Registers all;
    for (int64_t slot = 0; slot < count; ++slot)
      all.push_back(slots.read(rest.getRegisterOffset(i), b.i32(slot)));
    partials[i] = combineAll(b, combiner, all);
  }
}

/// Combines the registers of each thread along the axis. With `kept`, it
/// combines those that share a condition first, and takes `fill` for the result
/// where that fails.
static Registers combineRegisters(KernelLowering &k, Combiner combiner,
                                  Value input, int axis,
                                  const Registers &values,
                                  const Registers &kept = {}, Value fill = {}) {
  CodeBuilder &b = k.b;
  const Layout &layout = layoutOf(input);
  Value identity = identityOf(b, combiner, values.front().getType());

  // Only the overhang along the axis would spoil a lane that exists.
  Coordinates shape(layout.getRank(), std::numeric_limits<int64_t>::max());
  shape[axis] = tile::shapeOf(input.getType())[axis];
  Position position = k.threadPosition(layout);
  Layout rest = layout.collapse(axis);
  SmallVector<llvm::MapVector<Value, Registers>> groups(rest.countRegisters());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    Coordinates offset = layout.getRegisterOffset(i);
    Value inside = k.isInside(layout, shape, position, offset);
    offset[axis] = 0;
    groups[*rest.findRegister(offset)][kept.empty() ? Value() : kept[i]]
        .push_back(b.select(inside, values[i], identity));
  }

  Registers partials;
  for (const auto &group : groups) {
    Registers terms;
    for (const auto &[condition, members] : group)
      terms.push_back(
          b.select(condition, combineAll(b, combiner, members), fill));
    partials.push_back(combineAll(b, combiner, terms));
  }
  return partials;
}

/// The select that gives `input`, if that has each lane's position along `axis`
/// or else the largest `i32`, as the candidates of an `argmin` do.
static arith::SelectOp findPositionSelect(Value input, int axis) {
  auto select = input.getDefiningOp<arith::SelectOp>();
  auto none =
      select ? select.getFalseValue().getDefiningOp<tile::SplatOp>() : nullptr;
  if (!none || !tile::isTile(select.getCondition()) ||
      !getElementTypeOrSelf(input).isInteger(32) ||
      !isConstantIntValue(none.getInput(), INT32_MAX))
    return {};
  Value line = select.getTrueValue();
  if (auto broadcast = line.getDefiningOp<tile::BroadcastOp>())
    line = broadcast.getInput();
  int64_t size = tile::shapeOf(line.getType())[axis];
  if (auto reshape = line.getDefiningOp<tile::ReshapeOp>())
    line = reshape.getInput();
  auto iota = line.getDefiningOp<tile::IotaOp>();
  return iota && iota.getType().getDimSize(0) == size &&
                 layoutOf(input).getExtent(axis) == size
             ? select
             : nullptr;
}

/// The first position in each thread where `found` holds. Going from the last
/// to the first, a select is all that each register takes.
static Registers findFirst(KernelLowering &k, Value found, int axis) {
  CodeBuilder &b = k.b;
  const Layout &layout = layoutOf(found);
  Layout rest = layout.collapse(axis);
  Value own = k.threadPosition(layout)[axis];
  Registers conditions = k.get(found);
  Registers first(rest.countRegisters(), b.sub(b.i32(INT32_MAX), own));
  for (int64_t i = std::ssize(conditions) - 1; i >= 0; --i) {
    Coordinates offset = layout.getRegisterOffset(i);
    Value position = b.i32(std::exchange(offset[axis], 0));
    Value &known = first[*rest.findRegister(offset)];
    known = b.select(conditions[i], position, known);
  }
  for (Value &position : first)
    position = b.add(position, own);
  return first;
}

static Registers reduceInThread(KernelLowering &k, Combiner combiner,
                                Value input, int axis) {
  if (arith::SelectOp select = findPositionSelect(input, axis);
      select && combiner == Combiner::Min)
    return findFirst(k, select.getCondition(), axis);
  auto mask = input.getDefiningOp<tile::MaskOp>();
  if (!mask || !mask->hasOneUse())
    return combineRegisters(k, combiner, input, axis, k.get(input));
  MaskTests tests(k, mask);
  Registers unmasked = k.get(mask.getInput());
  // One select for each vector is cheaper than a branch. Several fills must
  // combine to the same as one.
  constexpr int64_t kLeastUnit = 4;
  if (tests.getUnit() >= kLeastUnit && std::cmp_equal(mask.getAxis(), axis) &&
      (combiner != Combiner::Sum || isZeroIntegerOrFloat(mask.getFill())))
    return combineRegisters(k, combiner, input, axis, unmasked,
                            tests.findKept(), k.scalar(mask.getFill()));
  if (mask.getInput().hasOneUse())
    return combineRegisters(k, combiner, input, axis, k.get(input));
  // A masked copy of a tile that lives on would take registers and moves even
  // when the mask is idle, so only the ragged step makes one.
  return k.b.when(tests.isRagged(),
                  combineRegisters(k, combiner, input, axis, unmasked), [&] {
                    return combineRegisters(k, combiner, input, axis,
                                            tests.apply());
                  });
}

void lower(KernelLowering &k, warp::PartialReduceOp op) {
  k.set(op, reduceInThread(k, op.getCombiner(), op.getInput(),
                           static_cast<int>(op.getAxis())));
}

void lower(KernelLowering &k, tile::ReduceOp op) {
  CodeBuilder &b = k.b;
  const Layout &layout = layoutOf(op.getInput());
  auto axis = static_cast<int>(op.getAxis());
  Registers partials = reduceInThread(k, op.getCombiner(), op.getInput(), axis);
  for (auto [bit, digit] : llvm::enumerate(layout.getLanes()))
    if (digit.axis == axis)
      for (Value &partial : partials)
        partial = combine(b, op.getCombiner(), partial,
                          k.shuffleXor(partial, int64_t{1} << bit));
  combineWarps(k, op.getCombiner(), layout, axis, partials);
  k.set(op, partials);
}

} // namespace kiln::device
