// Makes values, and changes their shapes and types.

#include "Builtins.h"

using namespace mlir;

namespace kiln::frontend {

Array positionsAlong(Emitter &emit, ArrayRef<Axis> axes, size_t axis,
                     Element element) {
  Axes placed(axes.size(), emit.constantAxis(1));
  placed[axis] = axes[axis];
  return emit.reshape(emit.iota(axes[axis], element), placed);
}

Array transpose(Emitter &emit, const Array &array,
                ArrayRef<int64_t> permutation) {
  if (llvm::is_sorted(permutation))
    return array;
  Axes axes;
  for (int64_t axis : permutation)
    axes.push_back(array.axes[axis]);
  return {emit.make<tile::TransposeOp>(array.value, permutation), array.element,
          axes};
}

static Evaluated fill(const Call &call, const Object &value, size_t typeIndex) {
  Axes axes = TRY(call.axes(call[0]));
  Element element = TRY(call.element(typeIndex, Element::F32));
  TRY(call.emit.checkNumeric(value, "'" + call.name + "'"));
  if (value.as<Array>() && isFloat(elementOf(value)) && !isFloat(element))
    return call.needs("an integer, which '.to' makes of a float", value);
  if (broadcastAxes(axes, axesOf(value)) != axes)
    return call.needs("a value that broadcasts to " + describe(axes), value);
  return Object(call.emit.broadcast(call.emit.convert(value, element), axes));
}

static Evaluated arange(const Call &call) {
  Emitter &emit = call.emit;
  if (call[1].isNone()) {
    Axis axis = TRY(call.axis(call[0]));
    TRY(emit.checkAxes(axis));
    return Object(emit.iota(axis, Element::I64));
  }
  for (const Object &end : call.values)
    if (!isInteger(end))
      return call.needs("integer scalars", end);
  Value start = emit.position(call[0]);
  std::optional<int64_t> count =
      constantDifference(emit.position(call[1]), start);
  if (!count)
    return emit.error() << "'arange' needs a constant length; write "
                           "'start + arange(LENGTH)'";
  return Object(TRY(positionsOf(emit, {start, emit.constantAxis(*count)})));
}

/// The tiles among `axes`, and the lanes before, between and after them.
static std::pair<Axes, SmallVector<int64_t>> splitAtTiles(ArrayRef<Axis> axes) {
  Axes tiles;
  SmallVector<int64_t> runs = {1};
  for (const Axis &axis : axes) {
    if (axis.tile) {
      tiles.push_back(axis);
      runs.push_back(1);
    } else {
      runs.back() *= axis.capacity;
    }
  }
  return {tiles, runs};
}

static Evaluated reshapeMethod(const Call &call) {
  Array x = TRY(call.array(0));
  std::vector<Object> wanted(subscriptsOf(call[1]));
  llvm::append_range(wanted, call.rest.positional);
  auto free = llvm::find_if(
      wanted, [](const Object &each) { return constantInteger(each) == -1; });
  if (free != wanted.end())
    *free = Number::ofInteger(1);
  Axes axes = TRY(call.axes(Tuple{wanted}));
  if (free != wanted.end())
    axes[free - wanted.begin()].capacity =
        std::max<int64_t>(countLanes(x.axes) / countLanes(axes), 1);
  if (splitAtTiles(x.axes) != splitAtTiles(axes))
    return call.emit.error()
           << "cannot reshape " << describe(x.axes) << " to " << describe(axes)
           << "; constant axes split and merge, and tiles "
              "keep their places";
  if (axes.empty() && !x.axes.empty())
    return subscriptValue(
        call.emit, x,
        Tuple{std::vector<Object>(x.axes.size(), Number::ofInteger(0))});
  return Object(call.emit.reshape(x, axes));
}

static Evaluated transposeMethod(const Call &call) {
  if (call[1].isNone())
    return attributeOf(call.emit, call[0], "T");
  Array x = TRY(call.array(0));
  std::vector<Object> order(subscriptsOf(call[1]));
  llvm::append_range(order, call.rest.positional);
  SmallVector<int64_t> permutation;
  for (const Object &axis : order)
    permutation.push_back(
        static_cast<int64_t>(TRY(call.axisNumber(axis, x.axes.size()))));
  if (permutation.size() != x.axes.size() ||
      DenseSet<int64_t>(llvm::from_range, permutation).size() != x.axes.size())
    return call.emit.error()
           << "'transpose' needs each of the " << x.axes.size() << " axes once";
  return Object(transpose(call.emit, x, permutation));
}

static Evaluated bitcastMethod(const Call &call) {
  Array x = TRY(call.array(0));
  Element element = TRY(call.element(1));
  if (bitsOf(element) != bitsOf(x.element))
    return call.emit.error()
           << "'bitcast' keeps the width, but " << nameOf(x.element) << " has "
           << bitsOf(x.element) << " bits and " << nameOf(element) << " has "
           << bitsOf(element) << "; '.to' converts";
  if (Type type = call.emit.typeOf(element, x.axes); type != x.value.getType())
    x.value = call.emit.make<arith::BitcastOp>(type, x.value);
  x.element = element;
  return Object(x);
}

ArrayRef<BuiltinSpec> shapeFunctions() {
  static const BuiltinSpec kTable[] = {
      {"zeros", "axes T?",
       [](const Call &call) { return fill(call, Number::ofInteger(0), 1); }},
      {"full", "axes value T?",
       [](const Call &call) { return fill(call, call[1], 2); }},
      {"arange", "n stop?", arange},
  };
  return kTable;
}

ArrayRef<BuiltinSpec> shapeMethods() {
  static const BuiltinSpec kTable[] = {
      {"to", "x T",
       [](const Call &call) -> Evaluated {
         return Object(call.emit.convert(call[0], TRY(call.element(1))));
       }},
      {"bitcast", "x T", bitcastMethod},
      {"reshape", "x axes *", reshapeMethod},
      {"transpose", "x axes? *", transposeMethod},
  };
  return kTable;
}

} // namespace kiln::frontend
