// Changes the type of a value, by its numbers or by its bits.

#include "Builtins.h"

using namespace mlir;

namespace kiln::frontend {

Array reinterpret(Emitter &emit, Array array, Element element) {
  if (Type type = emit.typeOf(element, array.axes);
      type != array.value.getType())
    array.value = emit.make<arith::BitcastOp>(type, array.value);
  array.element = element;
  return array;
}

/// The bits of each lane, at the bottom of an integer that has at least 32.
static Array bitsIn(Emitter &emit, const Array &array, unsigned width) {
  return emit.convert(
      reinterpret(emit, array, tile::unsignedOfWidth(bitsOf(array.element))),
      tile::unsignedOfWidth(std::max(width, 32U)));
}

/// Cuts each lane into several narrower ones, or joins several into a wider
/// one. The lowest bits come first, as in memory.
static FailureOr<Array> changeWidth(Emitter &emit, const Array &array,
                                    Element element) {
  unsigned from = bitsOf(array.element), to = bitsOf(element);
  unsigned narrow = std::min(from, to), wide = std::max(from, to);
  Axis last = array.axes.back(), parts = emit.constantAxis(wide / narrow);
  if (last.capacity * from % to != 0)
    return emit.error() << "'bitcast' joins " << parts.capacity
                        << " elements of " << nameOf(array.element)
                        << " into one " << nameOf(element)
                        << ", but the last axis has " << last.capacity;
  Axes axes = array.axes;
  axes.back() = resizeAxis(emit, last, last.capacity * from / to);
  Axes split = to < from ? array.axes : axes;
  split.push_back(to < from ? emit.constantAxis(1) : parts);
  TRY(emit.checkAxes(axes));

  Array bits = TRY(
      regroup(emit, bitsIn(emit, array, wide), split, Number::ofInteger(0)));
  Array shifts = emit.map<arith::MulIOp>(emit.iota(parts, bits.element),
                                         emit.integer(narrow, bits.element));
  bits = to < from ? emit.reshape(emit.map<arith::ShRUIOp>(bits, shifts), axes)
                   : reduce(emit, tile::Combiner::Sum,
                            emit.map<arith::ShLIOp>(bits, shifts), axes.size());
  return reinterpret(emit, emit.convert(bits, tile::unsignedOfWidth(to)),
                     element);
}

static Evaluated bitcast(const Call &call) {
  Array x = TRY(call.array(0));
  Element element = TRY(call.element(1));
  if (bitsOf(element) == bitsOf(x.element))
    return Object(reinterpret(call.emit, x, element));
  if (x.axes.empty() || bitsOf(element) % 4 != 0 || bitsOf(x.element) % 4 != 0)
    return call.emit.error()
           << "'" << call.name << "' keeps the width of "
           << (x.axes.empty() ? "a scalar" : "bool and tf32") << ", but "
           << nameOf(x.element) << " has " << bitsOf(x.element) << " bits and "
           << nameOf(element) << " has " << bitsOf(element)
           << "; '.to' converts";
  return Object(TRY(changeWidth(call.emit, x, element)));
}

static Evaluated convert(const Call &call) {
  return Object(call.emit.convert(call[0], TRY(call.element(1))));
}

ArrayRef<BuiltinSpec> typeMethods() {
  static const BuiltinSpec kTable[] = {
      {"to", "x T", convert},
      {"astype", "x T", convert},
      {"bitcast", "x T", bitcast},
      {"view", "x T", bitcast},
  };
  return kTable;
}

} // namespace kiln::frontend
