// The functions that depend on the order along an axis: `topk` and `scan`.

#include "Builtins.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace kiln::frontend {

using tile::Combiner;

static FailureOr<size_t> readAxis(const Call &call, size_t rank) {
  return call.axisNumber(call[2].isNone() ? Number::ofInteger(-1) : call[2],
                         rank);
}

/// Takes out the largest lane that is left, `k` times.
static Evaluated topk(const Call &call) {
  Emitter &emit = call.emit;
  Array x = emit.widened(TRY(call.array(0)));
  size_t axis = TRY(readAxis(call, x.axes.size()));
  if (!constantInteger(call[1]))
    return call.needs("a constant for 'k'", call[1]);
  Axes kept = x.axes, line = x.axes;
  kept[axis] = TRY(call.axis(call[1]));
  line[axis] = emit.constantAxis(1);
  TRY(emit.checkAxes(kept));

  // A lane that has been taken, or lies past the length, has no position.
  Array none = emit.integer(INT32_MAX, Element::I32);
  Array lowest = emit.constant(identityOf(Combiner::Max, x.element), x.element);
  Array positions = emit.mask(
      emit.broadcast(positionsAlong(emit, x.axes, axis, Element::I32), x.axes),
      axis, Number::ofInteger(INT32_MAX));
  Array values = emit.broadcast(lowest, kept),
        indices = emit.broadcast(none, kept);
  Array *carried[] = {&positions, &values, &indices};
  auto pack = [&] {
    return SmallVector<Value>{positions.value, values.value, indices.value};
  };
  auto unpack = [&](ValueRange from) {
    for (auto [array, value] : llvm::zip(carried, from))
      array->value = value;
  };
  auto choose = [&](const Array &a, const Array &b, const Array &ifEqual,
                    const Array &otherwise) {
    return emit.map<arith::SelectOp>(emit.compare(Operator::Equal, a, b),
                                     ifEqual, otherwise);
  };

  auto loop =
      emit.make<scf::ForOp>(emit.integer(0).value, emit.position(call[1]),
                            emit.integer(1).value, pack());
  emit.setInsertionPointToEnd(loop.getBody());
  unpack(loop.getRegionIterArgs());
  Array left = choose(positions, none, lowest, x);
  Array top = emit.reshape(reduce(emit, Combiner::Max, left, axis), line);
  Array candidates = choose(left, top, positions, none);
  if (isFloat(x.element))
    candidates = choose(left, left, candidates, positions);
  Array first =
      emit.reshape(reduce(emit, Combiner::Min, candidates, axis), line);
  Array ranks = positionsAlong(emit, kept, axis, Element::I64);
  Array rank{loop.getInductionVar(), Element::I64};
  positions = choose(positions, first, none, positions);
  values = choose(ranks, rank, top, values);
  indices = choose(ranks, rank, first, indices);
  emit.make<scf::YieldOp>(pack());
  emit.setInsertionPointAfter(loop);
  unpack(loop.getResults());
  indices = choose(indices, none, emit.integer(-1, Element::I32), indices);
  return emit.makeTuple({values, emit.convert(indices, Element::I64)});
}

namespace {

/// A scan with the author's own function, in a round for each prime factor of
/// the capacity. Before a round, runs of `run` lanes are scanned. It views the
/// axis as `[groups, factor, run]`, and folds the last lane of each run into
/// the next run of its group.
class Scan {
public:
  explicit Scan(const Call &call) : call(call), emit(call.emit) {}

  Evaluated run() {
    ArrayRef<Object> given = subscriptsOf(call[1]);
    for (const Object &each : given)
      TRY(emit.checkNumeric(each, "'scan'"));
    Axes axes = TRY(emit.combineAxes(given));
    axis = TRY(readAxis(call, axes.size()));
    for (const Object &each : given)
      parts.push_back(emit.broadcast(emit.widened(each), axes));

    int64_t capacity = axes[axis].capacity;
    for (int64_t run = 1, factor = 2; run < capacity; run *= factor) {
      while (capacity / run % factor != 0)
        ++factor;
      Axes view = axes;
      view[axis] = emit.constantAxis(capacity / run / factor);
      view.insert(view.begin() + axis + 1,
                  {emit.constantAxis(factor), emit.constantAxis(run)});
      TRY(emit.checkAxes(view));
      for (Array &part : parts)
        part = emit.reshape(part, view);
      for (int64_t next = 1; next < factor; ++next)
        TRY(foldInto(next, view));
    }
    for (Array &part : parts)
      part = emit.reshape(part, axes);
    return bundle(parts);
  }

private:
  /// The parts in the form in which they were given.
  Object bundle(const std::vector<Array> &arrays) const {
    if (!call[1].as<Tuple>())
      return arrays.front();
    return Tuple{{arrays.begin(), arrays.end()}, std::ssize(arrays)};
  }

  LogicalResult foldInto(int64_t next, const Axes &view) {
    Axes line = view;
    line[axis + 1] = line[axis + 2] = emit.constantAxis(1);
    std::vector<Array> carries;
    for (const Array &part : parts) {
      Array ends = TRY(take(emit, part, axis + 2,
                            emit.integer(view[axis + 2].capacity - 1)));
      Array end = TRY(take(emit, ends, axis + 1, emit.integer(next - 1)));
      carries.push_back(emit.broadcast(emit.reshape(end, line), view));
    }
    Object result =
        TRY(call.invoke(call[0], {{bundle(carries), bundle(parts)}, {}}));
    ArrayRef<Object> combined = subscriptsOf(result);
    if (combined.size() != parts.size())
      return call.needs("a function that gives as many values as are scanned",
                        result);
    Array isNext = emit.compare(
        Operator::Equal, positionsAlong(emit, view, axis + 1, Element::I32),
        emit.integer(next, Element::I32));
    for (auto [part, value] : llvm::zip(parts, combined)) {
      if (!value.as<Array>() || value.as<Array>()->axes != view ||
          !holds(part.element, elementOf(value)))
        return call.needs(
            "a function that works by element and keeps the type " +
                nameOf(part.element),
            value);
      part = emit.map<arith::SelectOp>(isNext,
                                       emit.convert(value, part.element), part);
    }
    return success();
  }

  const Call &call;
  Emitter &emit;
  size_t axis = 0;
  std::vector<Array> parts;
};

} // namespace

ArrayRef<BuiltinSpec> orderFunctions() {
  static const BuiltinSpec kTable[] = {
      {"topk", "x k axis?", topk},
      {"scan", "combine x axis?",
       [](const Call &call) { return Scan(call).run(); }},
  };
  return kTable;
}

} // namespace kiln::frontend
