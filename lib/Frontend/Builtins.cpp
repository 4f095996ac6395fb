// Finds builtins by name, and hands them their arguments.

#include "Builtins.h"
#include "Advice.h"
#include "Views.h"

#include "kiln/Support/Nearest.h"

#include "llvm/ADT/StringExtras.h"

#include <numbers>

using namespace mlir;

namespace kiln::frontend {

static auto sharedMethods() {
  return std::array{shapeMethods(), axisMethods(), derivedMethods(),
                    reductionMethods()};
}

SmallVector<ArrayRef<BuiltinSpec>> valueMethods() {
  SmallVector<ArrayRef<BuiltinSpec>> tables = {typeMethods()};
  llvm::append_range(tables, sharedMethods());
  return tables;
}

const Scope &builtinScope() {
  static const Scope scope = [] {
    Scope names;
    // The functions `min` and `max`, which work by element, take these names.
    for (auto table : sharedMethods())
      for (const BuiltinSpec &spec : table)
        names[spec.name.str()] = Builtin{&spec};
    for (auto table : {mathFunctions(), derivedFunctions(), shapeFunctions(),
                       axisFunctions(), blockFunctions(), gatherFunctions(),
                       sortFunctions(), controlFunctions(), joinFunctions(),
                       orderFunctions(), randomFunctions()})
      for (const BuiltinSpec &spec : table)
        names[spec.name.str()] = Builtin{&spec};
    for (int i = 0; i < tile::kElementCount; ++i) {
      auto element = static_cast<Element>(i);
      names[nameOf(element).str()] = ElementType{element};
    }
    names["inf"] = Number::ofFloat(std::numeric_limits<double>::infinity());
    names["nan"] = Number::ofFloat(std::numeric_limits<double>::quiet_NaN());
    names["pi"] = Number::ofFloat(std::numbers::pi);
    return names;
  }();
  return scope;
}

LogicalResult Call::needs(const Twine &what, const Object &found) const {
  return emit.error() << "'" << name << "' needs " << what << ", not "
                      << describe(found)
                      << (found.as<Tile>()
                              ? "; use its '.index', '.start' or '.stop'"
                              : "");
}

FailureOr<Array> Call::array(size_t index) const {
  TRY(emit.checkNumeric(values[index], "'" + name + "'"));
  return emit.toArray(values[index]);
}

FailureOr<Element> Call::element(size_t index,
                                 std::optional<Element> fallback) const {
  if (fallback && values[index].isNone())
    return *fallback;
  if (const auto *type = values[index].as<ElementType>())
    return type->element;
  return needs("an element type such as f32", values[index]);
}

FailureOr<size_t> Call::axisNumber(const Object &object, size_t rank) const {
  std::optional<int64_t> number = constantInteger(object);
  if (!number)
    return needs("the number of an axis, as a constant", object);
  auto count = static_cast<int64_t>(rank);
  if (*number < -count || *number >= count)
    return emit.error() << "a value of rank " << rank << " has no axis "
                        << *number << "; axes count from 0";
  return static_cast<size_t>(*number < 0 ? *number + count : *number);
}

FailureOr<size_t> Call::axisOr(size_t index, int64_t fallback,
                               size_t rank) const {
  return axisNumber(values[index].isNone() ? Number::ofInteger(fallback)
                                           : values[index],
                    rank);
}

FailureOr<bool> Call::flag(size_t index, StringRef name) const {
  if (!values[index].isNone() && !constantInteger(values[index]))
    return needs("True or False for '" + name + "'", values[index]);
  return constantInteger(values[index]).value_or(0) != 0;
}

FailureOr<Axis> Call::axis(const Object &object) const {
  if (const auto *tile = object.as<Tile>())
    return tile->axis;
  if (std::optional<int64_t> capacity = constantInteger(object))
    return emit.constantAxis(*capacity);
  return needs("a tile or a constant for each axis", object);
}

FailureOr<Axes> Call::axes(const Object &list) const {
  Axes result;
  for (const Object &member : subscriptsOf(list))
    result.push_back(TRY(axis(member)));
  TRY(emit.checkAxes(result));
  return result;
}

std::vector<std::string> namesOf(ArrayRef<Declaration> declarations) {
  std::vector<std::string> names;
  for (const Declaration &each : declarations)
    names.push_back(each.name);
  return names;
}

FailureOr<std::vector<std::optional<Object>>>
matchArguments(Emitter &emit, StringRef callee, ArrayRef<std::string> names,
               Arguments &arguments) {
  std::vector<std::optional<Object>> values(names.size());
  auto &[positional, named] = arguments;
  auto taken =
      positional.begin() + std::min(std::ssize(names), std::ssize(positional));
  std::copy(positional.begin(), taken, values.begin());
  positional.erase(positional.begin(), taken);
  for (auto &[name, value] : std::exchange(named, {})) {
    size_t index = llvm::find(names, name) - names.begin();
    bool isTwice =
        index < names.size()
            ? values[index].has_value()
            : llvm::is_contained(llvm::make_first_range(named), name);
    if (isTwice)
      return emit.error() << "'" << callee << "' is given '" << name
                          << "' twice";
    if (index < names.size())
      values[index] = value;
    else
      named.emplace_back(name, value);
  }
  return values;
}

LogicalResult rejectRest(Emitter &emit, StringRef callee,
                         ArrayRef<std::string> names,
                         const Arguments &arguments) {
  if (!arguments.positional.empty())
    return emit.error() << "too many arguments for " << callee << "("
                        << llvm::join(names, ", ") << ")";
  if (arguments.named.empty())
    return success();
  const std::string &name = arguments.named.front().first;
  return emit.error() << "'" << callee << "' has no parameter '" << name << "'"
                      << adviceForKeyword(name, names.vec());
}

Evaluated callBuiltin(Emitter &emit, const Builtin &builtin,
                      Arguments arguments, Invoke invoke, Require require) {
  const BuiltinSpec &spec = *builtin.spec;
  if (!builtin.self.isNone())
    arguments.positional.insert(arguments.positional.begin(), builtin.self);
  SmallVector<StringRef> words;
  llvm::SplitString(spec.parameters, words);
  std::vector<std::string> names;
  for (StringRef word : words)
    if (!word.starts_with("*"))
      names.push_back(word.rtrim('?').str());

  auto matched = TRY(matchArguments(emit, spec.name, names, arguments));
  Call call{emit, spec.name, {}, {}, invoke, require};
  if (llvm::is_contained(words, "*"))
    std::swap(call.rest.positional, arguments.positional);
  if (llvm::is_contained(words, "**"))
    std::swap(call.rest.named, arguments.named);
  TRY(rejectRest(emit, spec.name, names, arguments));
  for (auto [word, value] : llvm::zip(words, matched)) {
    if (!value && !word.ends_with("?"))
      return emit.error() << "'" << spec.name << "' needs its argument '"
                          << word << "'";
    call.values.push_back(value.value_or(Object()));
  }
  return spec.run(call);
}

static Evaluated attributeOfValue(Emitter &emit, const Object &object,
                                  StringRef name) {
  ArrayRef<Axis> axes = axesOf(object);
  if (name == "dtype")
    return Object(ElementType{elementOf(object)});
  if (name == "T") {
    auto reversed = llvm::reverse(llvm::seq(std::ssize(axes)));
    return Object(transpose(emit, emit.toArray(object),
                            llvm::to_vector_of<int64_t>(reversed)));
  }
  if (name == "ndim")
    return Object(Number::ofInteger(std::ssize(axes)));
  if (name == "shape") {
    std::vector<Object> members;
    for (const Axis &axis : axes)
      members.push_back(axis.tile ? Object(Tile{emit.integer(0).value, axis})
                                  : Object(Number::ofInteger(axis.capacity)));
    return emit.makeTuple(std::move(members));
  }
  std::vector<std::string> names = {"T", "dtype", "ndim", "shape"};
  for (auto table : valueMethods()) {
    for (const BuiltinSpec &spec : table) {
      if (spec.name == name)
        return Object(Builtin{&spec, object});
      names.push_back(spec.name.str());
    }
  }
  return emit.error() << describe(object) << " has no '." << name << "'"
                      << adviceForAttribute(name, names);
}

Evaluated attributeOf(Emitter &emit, const Object &object, StringRef name) {
  if (object.isNumeric())
    return attributeOfValue(emit, object, name);
  std::string advice;
  if (const auto *tile = object.as<Tile>()) {
    Array start{tile->start, Element::I64};
    if (name == "start")
      return Object(start);
    if (name == "stop")
      return Object(emit.map<arith::AddIOp>(
          start, Array{emit.lengthOf(tile->axis), Element::I64}));
    if (name == "index")
      return Object(TRY(positionsOf(emit, *tile)));
    advice = suggestOrList(name, {"start", "stop", "index"});
  } else if (const auto *tensor = object.as<Tensor>()) {
    if (name == "shape")
      return emit.makeTuple(tensor->dimensions);
    if (name == "dtype")
      return Object(ElementType{tensor->element});
    const BuiltinSpec *method = llvm::find_if(
        tensorMethods(), [&](const auto &spec) { return spec.name == name; });
    bool makesView = method != tensorMethods().end();
    if (makesView && !emit.inKernel)
      return Object(Builtin{method, object});
    if (emit.inKernel)
      advice = "; read it with subscripts first, as in " + tensor->name +
               "[m, n]" + (makesView ? ", or make the view in host code" : "");
    else if (name == "T")
      advice = "; a view keeps the last dimension last, so transpose tiles "
               "inside a 'parallel' loop";
    else
      advice = suggestOrList(name, {"shape", "dtype", "reshape", "transpose"});
  }
  return emit.error() << describe(object) << " has no '." << name << "'"
                      << advice;
}

} // namespace kiln::frontend
