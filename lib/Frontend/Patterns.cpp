// How objects pass through control flow.

#include "Patterns.h"

#include "Operations.h"

using namespace mlir;

namespace kiln::frontend {

void flatten(const Object &object, SmallVectorImpl<Value> &values) {
  if (const auto *array = object.as<Array>())
    values.push_back(array->value);
  else if (const auto *tile = object.as<Tile>())
    values.push_back(tile->start);
  else if (const auto *tuple = object.as<Tuple>())
    for (const Object &member : tuple->members)
      flatten(member, values);
}

Object rebuild(const Object &pattern, ValueRange &values) {
  auto take = [&] {
    return std::exchange(values, values.drop_front()).front();
  };
  if (const auto *array = pattern.as<Array>())
    return Array{take(), array->element, array->axes};
  if (const auto *tile = pattern.as<Tile>())
    return Tile{take(), tile->axis};
  if (!pattern.as<Tuple>())
    return pattern;
  Tuple tuple = *pattern.as<Tuple>();
  for (Object &member : tuple.members)
    member = rebuild(member, values);
  return tuple;
}

std::optional<Object> unify(Emitter &emit, const Object &a, const Object &b) {
  if (areEqual(a, b))
    return a;
  if (a.isNumeric() && b.isNumeric()) {
    // A scalar stands for any shape; other broadcasts would hide a mistake.
    ArrayRef<Axis> first = axesOf(a), second = axesOf(b);
    if (!first.empty() && !second.empty() && first != second)
      return std::nullopt;
    return Array{
        {}, commonElement(emit, a, b), Axes(first.empty() ? second : first)};
  }
  if (a.as<Tile>() && b.as<Tile>() && a.as<Tile>()->axis == b.as<Tile>()->axis)
    return a;
  const auto *first = a.as<Tuple>(), *second = b.as<Tuple>();
  if (!first || !second || first->members.size() != second->members.size())
    return std::nullopt;
  Tuple tuple = *first;
  for (auto [member, other] : llvm::zip(tuple.members, second->members)) {
    std::optional<Object> both = unify(emit, member, other);
    if (!both)
      return std::nullopt;
    member = *both;
  }
  return tuple;
}

void conform(Emitter &emit, const Object &object, const Object &pattern,
             SmallVectorImpl<Value> &values) {
  if (const auto *array = pattern.as<Array>())
    values.push_back(
        emit.broadcast(emit.convert(object, array->element), array->axes)
            .value);
  else if (const auto *tuple = pattern.as<Tuple>())
    for (auto [member, wanted] :
         llvm::zip(object.as<Tuple>()->members, tuple->members))
      conform(emit, member, wanted, values);
  else
    flatten(object, values);
}

Object materialize(Emitter &emit, const Object &object) {
  if (object.as<Number>())
    return emit.toArray(object);
  if (!object.as<Tuple>())
    return object;
  Tuple tuple = *object.as<Tuple>();
  for (Object &member : tuple.members)
    member = materialize(emit, member);
  return tuple;
}

bool keepsType(Emitter &emit, const Object &initial, const Object &pattern,
               const Object &last) {
  if (const auto *array = pattern.as<Array>()) {
    if (const auto *number = last.as<Number>())
      return array->axes.empty() &&
             (number->fits(array->element, emit.getContext()) ||
              array->element == Element::F32);
    const auto *found = last.as<Array>();
    return found && found->axes == array->axes &&
           (found->element == array->element ||
            (initial.as<Number>() && holds(array->element, found->element)));
  }
  const auto *tuple = pattern.as<Tuple>();
  if (!tuple || !last.as<Tuple>())
    return unify(emit, pattern, last).has_value();
  return tuple->members.size() == last.as<Tuple>()->members.size() &&
         llvm::all_of(llvm::seq(tuple->members.size()), [&](size_t i) {
           return keepsType(emit, initial.as<Tuple>()->members[i],
                            tuple->members[i], last.as<Tuple>()->members[i]);
         });
}

} // namespace kiln::frontend
