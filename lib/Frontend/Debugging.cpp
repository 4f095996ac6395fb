// Emits `print`, run-time checks, and the recording of variables.
//
// All of them name an element in the same way: by the indices of the loops
// around it, and then by its position, as in `(m=16:32, k=3) [19, 5]`. Along
// the tile of such a loop the position counts from the start of the tensor, so
// it does not depend on the tile's size.

#include "Debugging.h"

#include "Limits.h"

#include "kiln/Dialect/Tile/IR/DebugOps.h"

#include "llvm/Support/Path.h"

using namespace mlir;

namespace kiln::frontend {

/// `numeric` in a type that the debug ops take: a scalar, or a tile of `axes`.
static Value showable(Emitter &emit, const Object &numeric,
                      ArrayRef<Axis> axes) {
  Element element = elementOf(numeric);
  if (element != Element::Bool && element != Element::F64)
    element = isFloat(element) ? Element::F32 : Element::I64;
  Array array = emit.convert(numeric, element);
  return array.axes.empty() ? array.value : emit.broadcast(array, axes).value;
}

/// `condition` for each element of `axes`, and false past their lengths.
static Value onlyExisting(Emitter &emit, const Object &condition,
                          ArrayRef<Axis> axes) {
  Array array = emit.broadcast(emit.convert(condition, Element::Bool), axes);
  for (size_t axis = 0; axis < axes.size(); ++axis)
    array = emit.mask(array, axis, Number::ofBool(false));
  return array.value;
}

static bool walksAxis(const LoopIndex &loop, const Axis &axis) {
  return loop.value.as<Tile>() && loop.value.as<Tile>()->axis == axis;
}

static Array positionOf(Emitter &emit, ArrayRef<Axis> axes, size_t axis) {
  Array position = positionsAlong(emit, axes, axis, Element::I64);
  for (const LoopIndex &loop : emit.loops)
    if (walksAxis(loop, axes[axis]))
      return emit.map<arith::AddIOp>(
          position, Array{loop.value.as<Tile>()->start, Element::I64});
  return position;
}

namespace {

/// A line of text with run-time values in it, for each element of some axes.
class Line {
public:
  explicit Line(Emitter &emit) : emit(emit) {}

  void addText(const Twine &text) { texts.back() += text.str(); }
  /// Adds an object as Python's `print` would show it.
  void add(const Object &object);
  void addList(ArrayRef<Object> members, StringRef open, StringRef close);

  /// Prints it for each element for which `condition` holds, after `head` and
  /// the name of the element.
  FailureOr<tile::PrintOp> printIf(const Object &condition,
                                   const Twine &head = "");

private:
  void addIteration(ArrayRef<LoopIndex> loops);

  Emitter &emit;
  SmallVector<std::string> texts = {""};
  SmallVector<Object> values;
};

} // namespace

void Line::add(const Object &object) {
  if (const auto *text = object.as<Text>()) {
    addText(text->text);
  } else if (object.as<Array>()) {
    values.push_back(object);
    texts.emplace_back();
  } else if (const auto *tile = object.as<Tile>()) {
    Array start{tile->start, Element::I64};
    add(start);
    addText(":");
    add(emit.map<arith::AddIOp>(
        start, Array{emit.lengthOf(tile->axis), Element::I64}));
  } else if (const auto *formatted = object.as<Formatted>()) {
    for (const Object &part : formatted->parts)
      add(part);
  } else if (const auto *tuple = object.as<Tuple>()) {
    addList(tuple->members, "(", tuple->members.size() == 1 ? ",)" : ")");
  } else {
    addText(spell(object));
  }
}

void Line::addList(ArrayRef<Object> members, StringRef open, StringRef close) {
  addText(open);
  llvm::interleave(
      members, [&](const Object &member) { add(member); },
      [&] { addText(", "); });
  addText(close);
}

void Line::addIteration(ArrayRef<LoopIndex> loops) {
  for (const LoopIndex &loop : loops) {
    addText((&loop == loops.begin() ? "(" : ", ") + loop.name + "=");
    add(loop.value);
  }
  addText(loops.empty() ? "" : ") ");
}

FailureOr<tile::PrintOp> Line::printIf(const Object &condition,
                                       const Twine &head) {
  SmallVector<Object> all = values;
  all.push_back(condition);
  Axes axes = TRY(emit.combineAxes(all));
  size_t needed = values.size() + axes.size();
  if (needed > tile::PrintOp::kMostValues)
    return emit.error() << "one line holds at most "
                        << tile::PrintOp::kMostValues
                        << " run-time values and positions; split this 'print'";
  SmallVector<Object> position;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    position.push_back(positionOf(emit, axes, axis));

  Line whole(emit);
  whole.addText(head);
  // A loop takes up to two values. The outermost give way if there is no room.
  whole.addIteration(ArrayRef(emit.loops)
                         .take_back((tile::PrintOp::kMostValues - needed) / 2));
  if (!position.empty())
    whole.addList(position, "[", "] ");
  whole.addText(texts.front());
  llvm::append_range(whole.texts, llvm::drop_begin(texts));
  whole.values.append(values);

  Value exists = onlyExisting(emit, condition, axes);
  auto operands = llvm::map_to_vector(whole.values, [&](const Object &value) {
    return showable(emit, value, axes);
  });
  OpBuilder::InsertionGuard guard(emit);
  // As a kernel of its own, a line of host code keeps its place in the stream.
  if (!emit.inKernel)
    emit.setInsertionPointToEnd(
        emit.make<tile::ParallelOp>(emit.integer(1).value).getBody());
  ++emit.writes;
  return emit.make<tile::PrintOp>(
      exists, operands,
      emit.getStrArrayAttr(llvm::to_vector_of<StringRef>(whole.texts)),
      StringAttr());
}

static LogicalResult checkShowable(Emitter &emit, const Object &object) {
  if (const auto *tensor = object.as<Tensor>())
    return emit.error() << "'" << tensor->name
                        << "' is a whole tensor; print its '.shape', or read "
                           "a part with subscripts in a 'parallel' loop";
  return success();
}

Evaluated formatString(Emitter &emit, std::vector<Object> parts) {
  std::string text;
  for (const Object &part : parts) {
    TRY(checkShowable(emit, part));
    text += part.as<Text>() ? part.as<Text>()->text : spell(part);
  }
  if (std::ssize(text) > kMaxFileBytes)
    return emit.error() << "this string is longer than the limit of "
                        << kMaxFileBytes << " bytes";
  if (llvm::all_of(parts, isConstant))
    return Object(Text{text});
  // Counted as a tuple, it cannot double without bound.
  std::vector<Object> flat;
  for (const Object &part : parts)
    if (const auto *inner = part.as<Formatted>())
      llvm::append_range(flat, inner->parts);
    else
      flat.push_back(part);
  TRY(emit.makeTuple(flat));
  return Object(Formatted{std::move(flat)});
}

Evaluated print(const Call &call) {
  Emitter &emit = call.emit;
  if (emit.calls.empty())
    return emit.error() << "'print' runs when an entry is called; move it into "
                           "a function";
  Object separator = Text{" "}, condition = Number::ofBool(true);
  for (const auto &[name, value] : call.rest.named) {
    if (name != "sep" && name != "where")
      return rejectRest(emit, call.name, {"sep", "where"},
                        {{}, {{name, value}}});
    if (name == "sep" ? !value.as<Text>() : !value.isNumeric())
      return call.needs(name == "sep" ? "a string for 'sep'"
                                      : "a condition for 'where'",
                        value);
    (name == "sep" ? separator : condition) = value;
  }
  Line line(emit);
  for (auto [index, object] : llvm::enumerate(call.rest.positional)) {
    TRY(checkShowable(emit, object));
    if (index > 0)
      line.add(separator);
    line.add(object);
  }
  TRY(line.printIf(condition));
  return Object();
}

LogicalResult checkAtRunTime(Emitter &emit, const Array &holds,
                             const Object &message, StringRef summary) {
  Line line(emit);
  line.addText("assertion failed: ");
  const auto *text = message.as<Text>();
  bool isSource = text && text->text == summary;
  summary.consume_front("assert ");
  line.add(isSource ? Text{summary.str()} : message);
  Object fails = emit.map<arith::XOrIOp>(emit.convert(holds, Element::Bool),
                                         emit.integer(1, Element::Bool));
  TRY(line.printIf(fails)).setAssertion(summary);
  return success();
}

LogicalResult reportIfOutside(Emitter &emit, const Tensor &tensor,
                              ArrayRef<Object> subscripts,
                              ArrayRef<Axis> gathered) {
  Array isOutside = emit.broadcast(emit.integer(0, Element::Bool), gathered);
  for (auto [subscript, size] : llvm::zip(subscripts, tensor.dimensions)) {
    const auto *tile = subscript.as<Tile>();
    Array first = tile ? Array{tile->start, Element::I64}
                       : emit.convert(subscript, Element::I64);
    Array length =
        tile ? Array{emit.lengthOf(tile->axis), Element::I64} : emit.integer(1);
    Array highest =
        emit.map<arith::SubIOp>(emit.convert(size, Element::I64), length);
    isOutside = emit.map<arith::OrIOp>(
        isOutside, emit.map<arith::OrIOp>(
                       emit.compare(Operator::Less, first, emit.integer(0)),
                       emit.compare(Operator::Greater, first, highest)));
  }
  Line line(emit);
  line.addList(subscripts, tensor.name + "[", "]");
  line.addList(tensor.dimensions, " reaches outside its shape [", "]");
  auto place = emit.location->findInstanceOf<FileLineColLoc>();
  return line.printIf(isOutside,
                      llvm::sys::path::filename(place.getFilename()) + ":" +
                          Twine(place.getLine()) + ": ");
}

void saveVariable(Emitter &emit, StringRef name, const Object &value) {
  ArrayRef<Axis> axes = axesOf(value);
  SmallVector<Value> positions;
  SmallVector<Attribute> names;
  for (const LoopIndex &loop : emit.loops) {
    if (llvm::any_of(axes, [&](Axis axis) { return walksAxis(loop, axis); }))
      continue;
    positions.push_back(loop.step);
    names.push_back(emit.getStringAttr("step of " + loop.name));
  }
  for (auto [index, axis] : llvm::enumerate(axes)) {
    positions.push_back(showable(emit, positionOf(emit, axes, index), axes));
    names.push_back(emit.getStringAttr(describe(axis)));
  }
  Value exists = onlyExisting(emit, Number::ofBool(true), axes);
  emit.make<tile::SaveOp>(exists, showable(emit, value, axes), positions, name,
                          emit.getArrayAttr(names));
}

} // namespace kiln::frontend
