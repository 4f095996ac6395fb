// Takes values apart. One position, or an equal part of an axis, is picked out
// by a reduction in which all other lanes are neutral, which often stays within
// each thread. Any other piece is a gather.

#include "Operations.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::frontend {

/// The lane `index` of an axis, without that axis; zero if there is none.
/// `index` is an `i64` that broadcasts against `array`.
static Array pick(Emitter &emit, const Array &array, size_t axis,
                  const Array &index) {
  Array isChosen =
      emit.compare(Operator::Equal,
                   positionsAlong(emit, array.axes, axis, Element::I64), index);

  Array wide = emit.widened(array);
  Array others = emit.integer(0, wide.element);
  tile::Combiner combiner = tile::Combiner::Sum;
  // A sum of floats counts as rounded. A maximum does not, and keeps NaN and
  // -0.
  if (isFloat(wide.element)) {
    combiner = tile::Combiner::Max;
    Array length{emit.lengthOf(array.axes[axis]), Element::I64};
    Array exists = emit.map<arith::AndIOp>(
        emit.compare(Operator::GreaterEqual, index, emit.integer(0)),
        emit.compare(Operator::Less, index, length));
    others = emit.map<arith::SelectOp>(
        exists, emit.constant(identityOf(combiner, wide.element), wide.element),
        others);
  }
  Array alone = emit.map<arith::SelectOp>(isChosen, wide, others);
  return emit.convert(reduce(emit, combiner, alone, axis), array.element);
}

FailureOr<Array> take(Emitter &emit, const Array &array, size_t axis,
                      const Array &index) {
  if (index.axes.empty())
    return pick(emit, array, axis, index);
  return gather(emit, array, {{axis, index}});
}

/// If `array` is what a load gave, a narrower load beside that one, which gives
/// `count` lanes of a constant axis from `start` on. The plan makes it a view
/// where both pass through shared memory.
static std::optional<Array> loadPart(Emitter &emit, const Array &array,
                                     size_t axis, int64_t start,
                                     int64_t count) {
  auto load = array.value.getDefiningOp<tile::LoadOp>();
  if (!load || !emit.inKernel ||
      !isConstantIntValue(load.getLengths()[axis], array.axes[axis].capacity))
    return std::nullopt;
  auto access = cast<tile::AccessOpInterface>(*load);
  for (auto [dimension, first] : llvm::enumerate(load.getSubscripts())) {
    auto d = static_cast<int64_t>(dimension);
    if (access.getKind(d) != tile::SubscriptKind::Range ||
        std::cmp_not_equal(access.getAxis(d), axis))
      continue;
    ImplicitLocOpBuilder b(load.getLoc(), load.getContext());
    b.setInsertionPointAfter(load);
    Value moved = b.createOrFold<arith::AddIOp>(
        first, arith::ConstantIntOp::create(b, start, 64));
    Value length = arith::ConstantIntOp::create(b, count, 64);
    auto part = cast<tile::LoadOp>(b.clone(*load));
    part.getSubscriptsMutable()[dimension].set(moved);
    part.getLengthsMutable()[axis].set(length);
    SmallVector<int64_t> shape(load.getCapacities());
    shape[axis] = count;
    part.getResult().setType(
        cast<RankedTensorType>(load.getType()).clone(shape));
    Array result = array;
    result.value = part;
    result.axes[axis] = emit.constantAxis(count);
    return result;
  }
  return std::nullopt;
}

static FailureOr<Array> cut(Emitter &emit, const Array &array, size_t axis,
                            Stride stride) {
  auto [start, step, count] = stride;
  if (step == 1 && count == array.axes[axis].capacity)
    return array;
  if (step == 1)
    if (std::optional<Array> part = loadPart(emit, array, axis, start, count))
      return *part;
  Axes axes = array.axes;
  int64_t capacity = axes[axis].capacity;
  auto split = [&](int64_t outer, int64_t inner) -> FailureOr<Array> {
    axes[axis] = emit.constantAxis(inner);
    axes.insert(axes.begin() + axis, emit.constantAxis(outer));
    TRY(emit.checkAxes(axes));
    return emit.reshape(array, axes);
  };
  // One of several equal parts, or of several interleaved ones.
  if (step == 1 && capacity % count == 0 && start % count == 0)
    return pick(emit, TRY(split(capacity / count, count)), axis,
                emit.integer(start / count));
  if (step > 0 && count * step == capacity)
    return pick(emit, TRY(split(count, step)), axis + 1, emit.integer(start));
  Array offsets = emit.map<arith::MulIOp>(
      emit.iota(emit.constantAxis(count), Element::I64), emit.integer(step));
  return take(emit, array, axis,
              emit.map<arith::AddIOp>(offsets, emit.integer(start)));
}

Stride clipSlice(const Slice &slice, int64_t capacity) {
  int64_t step =
      std::clamp(constantInteger(slice.step).value_or(1), -capacity, capacity);
  int64_t low = step < 0 ? -1 : 0, high = low + capacity;
  auto resolve = [&](const Object &end, int64_t fallback) {
    std::optional<int64_t> given = constantInteger(end);
    return given ? std::clamp(*given + (*given < 0 ? capacity : 0), low, high)
                 : fallback;
  };
  int64_t start = resolve(slice.start, step < 0 ? high : low);
  int64_t stop = resolve(slice.stop, step < 0 ? low : high);
  int64_t count = step ? llvm::divideCeilSigned(stop - start, step) : 0;
  return {start, step, count};
}

FailureOr<Stride> resolveSlice(Emitter &emit, const Axis &axis,
                               const Slice &slice) {
  int64_t capacity = axis.capacity;
  if (slice.start.isNone() && slice.stop.isNone() && slice.step.isNone())
    return Stride{0, 1, capacity};
  if (axis.tile)
    return emit.error() << "only a constant axis of a value can be sliced, not "
                        << describe(axis);
  for (const Object &part : {slice.start, slice.stop, slice.step})
    if (!part.isNone() && !constantInteger(part))
      return emit.error() << "a slice of a value is made of constants, not "
                          << describe(part)
                          << "; subscript it with 'start + arange(LENGTH)'";
  Stride stride = clipSlice(slice, capacity);
  if (stride.count < 1)
    return emit.error() << "this slice of an axis of " << capacity
                        << " is empty";
  return stride;
}

FailureOr<Array> resolvePosition(Emitter &emit, const Axis &axis,
                                 const Object &position) {
  if (!isPosition(position))
    return emit.error()
           << "a subscript of a value is a slice, None or integers, not "
           << describe(position);
  std::optional<int64_t> known = constantInteger(position);
  if (!known)
    return emit.convert(position, Element::I64);
  if (*known < (axis.tile ? 0 : -axis.capacity) || *known >= axis.capacity)
    return emit.error() << "the axis " << describe(axis) << " has no position "
                        << *known;
  return emit.integer(*known < 0 ? *known + axis.capacity : *known);
}

Evaluated subscriptValue(Emitter &emit, const Array &array,
                         const Object &subscript) {
  Array result = array;
  size_t axis = 0;
  SmallVector<AxisIndex> gathers;
  for (const Object &each : subscriptsOf(subscript)) {
    if (each.isNone()) {
      Axes axes = result.axes;
      axes.insert(axes.begin() + axis++, emit.constantAxis(1));
      TRY(emit.checkAxes(axes));
      result = emit.reshape(result, axes);
      continue;
    }
    if (axis == result.axes.size())
      return emit.error() << "too many subscripts for " << describe(array);
    if (const auto *part = each.as<Slice>()) {
      Stride stride = TRY(resolveSlice(emit, result.axes[axis], *part));
      result = TRY(cut(emit, result, axis++, stride));
      continue;
    }
    Array index = TRY(resolvePosition(emit, result.axes[axis], each));
    if (index.axes.empty())
      result = pick(emit, result, axis, index);
    else
      gathers.push_back({axis++, index});
  }
  return Object(gathers.empty() ? result : TRY(gather(emit, result, gathers)));
}

} // namespace kiln::frontend
