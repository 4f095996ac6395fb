// The subscripts of tensors, and the loads, stores and atomics made of them.

#include "Operations.h"

#include "Debugging.h"
#include "Limits.h"

using namespace mlir;

namespace kiln::frontend {

using tile::SubscriptKind;

ArrayRef<Object> subscriptsOf(const Object &subscript) {
  const auto *tuple = subscript.as<Tuple>();
  return tuple ? ArrayRef<Object>(tuple->members) : ArrayRef<Object>(subscript);
}

LogicalResult checkTensorType(Emitter &emit, Element element, size_t rank) {
  if (element == Element::TF32)
    return emit.error() << "tf32 exists only as a target of '.to'; store f32";
  if (rank == 0 || rank > kMaxRank)
    return emit.error() << "a tensor has from 1 to " << kMaxRank
                        << " dimensions";
  return success();
}

FailureOr<Array> positionsOf(Emitter &emit, const Tile &tile) {
  TRY(emit.checkAxes(tile.axis));
  return emit.map<arith::AddIOp>(emit.iota(tile.axis, Element::I64),
                                 Array{tile.start, Element::I64});
}

/// NumPy would count such a position from the end.
static void warnIfNegative(Emitter &emit, const Tensor &tensor,
                           const Object &position) {
  if (int64_t number = constantInteger(position).value_or(0); number < 0)
    emit.warn(
        emit.location,
        "the position " + Twine(number) + " lies before '" + tensor.name +
            "', so it reads as zero and is not written; subscripts never wrap, "
            "so count from the start");
}

/// A slice as a tile with a constant axis or, if it has a step, as positions.
static Evaluated resolveSlice(Emitter &emit, const Tensor &tensor,
                              size_t dimension, const Slice &slice) {
  Object start = slice.start.isNone() ? Number::ofInteger(0) : slice.start;
  Object stop = slice.stop.isNone() ? tensor.dimensions[dimension] : slice.stop;
  for (const Object &end : {start, stop})
    if (!isInteger(end))
      return emit.error() << "the ends of a slice are integer scalars, not "
                          << describe(end);
  int64_t step =
      slice.step.isNone() ? 1 : constantInteger(slice.step).value_or(0);
  if (step < 1)
    return emit.error() << "the step of a slice is a positive constant";

  Value first = emit.position(start);
  std::optional<int64_t> span = constantDifference(emit.position(stop), first);
  if (!span && slice.stop.isNone())
    return emit.error()
           << "':' needs a constant length, but dimension " << dimension
           << " of '" << tensor.name
           << "' is a run-time size; loop over 'tiles(...)' of it, "
              "or fix the size with -D";
  if (!span)
    return emit.error()
           << "a slice needs a constant length; write "
              "'lo : lo + LENGTH', or loop over 'tiles(lo, hi, SIZE)'";
  if (*span < 1)
    return emit.error() << "this slice has a length of " << *span
                        << "; a slice never wraps, so count from the start";
  if (slice.stop.isNone())
    warnIfNegative(emit, tensor, start);
  Axis axis = emit.constantAxis(llvm::divideCeilSigned(*span, step));
  if (step == 1)
    return Object(Tile{first, axis});
  TRY(emit.checkAxes(axis));
  Array offsets = emit.map<arith::MulIOp>(emit.iota(axis, Element::I64),
                                          emit.integer(step));
  return Object(emit.map<arith::AddIOp>(offsets, Array{first, Element::I64}));
}

FailureOr<Place> locate(Emitter &emit, const Tensor &tensor,
                        const Object &subscript) {
  if (!emit.inKernel)
    return emit.error() << "host code cannot read or write the elements of '"
                        << tensor.name << "'; do that inside a 'parallel' loop";
  SmallVector<Object> subscripts(subscriptsOf(subscript));
  if (subscripts.size() != tensor.dimensions.size())
    return emit.error() << "each dimension needs one subscript, such as ':'; '"
                        << tensor.name << "' has " << tensor.dimensions.size()
                        << " and is given " << subscripts.size();

  SmallVector<Object> gathers;
  for (auto [dimension, each] : llvm::enumerate(subscripts)) {
    if (each.as<Slice>())
      each = TRY(resolveSlice(emit, tensor, dimension, *each.as<Slice>()));
    if (each.as<Tile>())
      continue;
    if (!isPosition(each))
      return emit.error() << "a subscript of '" << tensor.name
                          << "' is a tile, a slice or integers, not "
                          << describe(each);
    warnIfNegative(emit, tensor, each);
    if (!axesOf(each).empty())
      gathers.push_back(each);
  }
  for (auto [written, resolved] :
       llvm::zip(subscriptsOf(subscript), subscripts))
    if (written.as<Slice>() && resolved.as<Array>() && gathers.size() > 1)
      return emit.error() << "a slice with a step cannot stand beside a "
                             "gather; build the positions with 'arange'";
  Axes gathered = TRY(emit.combineAxes(gathers));

  Place place{tensor};
  bool hasGathered = false;
  for (const Object &each : subscripts) {
    SubscriptKind kind = SubscriptKind::Point;
    if (const auto *tile = each.as<Tile>()) {
      kind = SubscriptKind::Range;
      place.subscripts.push_back(tile->start);
      place.axes.push_back(tile->axis);
    } else if (axesOf(each).empty()) {
      place.subscripts.push_back(emit.position(each));
    } else {
      kind = SubscriptKind::Gather;
      place.subscripts.push_back(
          emit.broadcast(emit.convert(each, Element::I64), gathered).value);
      if (!std::exchange(hasGathered, true))
        place.axes.append(gathered);
    }
    place.kinds.push_back(static_cast<int8_t>(kind));
  }
  TRY(emit.checkAxes(place.axes));
  if (emit.checksBounds)
    TRY(reportIfOutside(emit, tensor, subscripts, gathered));
  return place;
}

static SmallVector<Value> lengthsOf(Emitter &emit, const Place &place) {
  SmallVector<Value> lengths;
  for (const Axis &axis : place.axes)
    lengths.push_back(emit.lengthOf(axis));
  return lengths;
}

Array load(Emitter &emit, const Place &place) {
  Element element = place.tensor.element;
  return {emit.make<tile::LoadOp>(emit.typeOf(element, place.axes),
                                  place.tensor.value, place.subscripts,
                                  lengthsOf(emit, place), place.kinds),
          element, place.axes};
}

/// `value` with the type and the shape that writing it to `place` needs.
static FailureOr<Value> prepareWrite(Emitter &emit, const Place &place,
                                     const Object &value) {
  const Tensor &tensor = place.tensor;
  if (tensor.access == Access::In) {
    InFlightDiagnostic error =
        emit.error() << "'" << tensor.name
                     << "' is an input and cannot be written; declare "
                        "it as 'out[...]' or 'inout[...]'";
    error.attachNote(tensor.declaration) << "it is declared here";
    return error;
  }
  ++emit.writes;
  TRY(emit.checkNumeric(value, "a store"));
  if (isFloat(elementOf(value)) && !isFloat(tensor.element))
    return emit.error() << "storing " << describe(value) << " in '"
                        << tensor.name
                        << "' would drop its fraction; write '.to("
                        << nameOf(tensor.element) << ")' if that is meant";

  Array array = emit.convert(value, tensor.element);
  while (array.axes.size() > place.axes.size() && array.axes.front().isUnit())
    array = array.axes.size() == 1
                ? *TRY(subscriptValue(emit, array, Number::ofInteger(0)))
                       .as<Array>()
                : emit.reshape(array, ArrayRef(array.axes).drop_front());
  auto mismatch = [&] {
    return emit.error() << "the axes " << describe(axesOf(value))
                        << " of the value and " << describe(place.axes)
                        << " of this part of '" << tensor.name
                        << "' do not combine";
  };
  if (array.axes.size() > place.axes.size()) {
    bool repeatsTile = llvm::any_of(array.axes, [&](const Axis &axis) {
      return axis.tile && llvm::count(array.axes, axis) > 1;
    });
    return mismatch() << (repeatsTile
                              ? "; to pair a tile's positions with a gather's, "
                                "subscript with its '.index'"
                              : "; reduce the value first, as with '.sum(0)'");
  }
  for (auto [own, wanted] :
       llvm::zip(llvm::reverse(array.axes), llvm::reverse(place.axes)))
    if (!own.isUnit() && own != wanted)
      return emit.explainAxes(
          mismatch() << ": " << describe(own) << " meets " << describe(wanted)
                     << "; line them up with '.T' or '[:, None]'",
          own, wanted);
  return emit.broadcast(array, place.axes).value;
}

LogicalResult store(Emitter &emit, const Place &place, const Object &value) {
  Value written = TRY(prepareWrite(emit, place, value));
  emit.make<tile::StoreOp>(written, place.tensor.value, place.subscripts,
                           lengthsOf(emit, place), place.kinds);
  return success();
}

Evaluated atomic(Emitter &emit, tile::Combiner combiner, const Place &place,
                 const Object &value) {
  using tile::Combiner;
  Element element = place.tensor.element;
  Value written = TRY(prepareWrite(emit, place, value));
  // A sum of bools, stored as a bool, is their maximum.
  if (element == Element::Bool && combiner == Combiner::Sum)
    combiner = Combiner::Max;
  Value old = emit.make<tile::AtomicOp>(written.getType(),
                                        withSignOf(element, combiner), written,
                                        place.tensor.value, place.subscripts,
                                        lengthsOf(emit, place), place.kinds);
  return Object(Array{old, element, place.axes});
}

Evaluated exchange(Emitter &emit, const Place &place, const Object &expected,
                   const Object &value) {
  Value compared =
      expected.isNone() ? Value() : TRY(prepareWrite(emit, place, expected));
  Value written = TRY(prepareWrite(emit, place, value));
  Value old = emit.make<tile::ExchangeOp>(written.getType(), written, compared,
                                          place.tensor.value, place.subscripts,
                                          lengthsOf(emit, place), place.kinds);
  return Object(Array{old, place.tensor.element, place.axes});
}

} // namespace kiln::frontend
