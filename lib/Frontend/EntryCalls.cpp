// Binds the sizes and the parameters of an entry that another one calls.

#include "Aliases.h"
#include "Evaluator.h"
#include "Views.h"

#include "kiln/Dialect/Tile/IR/Views.h"

using namespace mlir;

namespace kiln::frontend {

/// Solves `expression == value` for the one size in it, where that takes only
/// subtracting and dividing by constants. The signature is checked afterwards.
static void solve(Emitter &emit, AffineExpr expression, Object value,
                  const Statement &entry, Scope &sizes) {
  while (auto operation = dyn_cast<AffineBinaryOpExpr>(expression)) {
    auto constant = dyn_cast<AffineConstantExpr>(operation.getRHS());
    bool isSum = expression.getKind() == AffineExprKind::Add;
    if (!constant || (!isSum && expression.getKind() != AffineExprKind::Mul))
      return;
    Operator inverse = isSum ? Operator::Subtract : Operator::FloorDivide;
    Number operand = Number::ofInteger(constant.getValue());
    value =
        value.as<Number>()
            ? Object(fold(inverse, *value.as<Number>(), operand))
            : Object(arithmetic(emit, inverse, value, operand, Element::I64));
    expression = operation.getLHS();
  }
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    sizes.try_emplace(entry.sizes[symbol.getPosition()].name, value);
}

/// Reports that a parameter takes `wanted`, and not `value`.
static InFlightDiagnostic reportMismatch(Emitter &emit,
                                         const Declaration &parameter,
                                         const Twine &wanted,
                                         const Object &value) {
  InFlightDiagnostic error = emit.error()
                             << "'" << parameter.name << "' takes " << wanted
                             << ", not " << describe(value);
  error.attachNote(parameter.location) << "it is declared here";
  return error;
}

/// Passes `None` for the optional parameters that a call leaves out, so that
/// `matmul(x, w, y)` is `matmul(x, w, None, y)` where there is no bias.
static void fillInOmitted(const Statement &entry, ArrayRef<Object> types,
                          Arguments &arguments) {
  auto &[positional, named] = arguments;
  size_t places = 0;
  while (places < types.size() &&
         !llvm::is_contained(llvm::make_first_range(named),
                             entry.names[places].name))
    ++places;
  // Those at the end need nothing in their place.
  while (places > positional.size() && types[places - 1].isNone())
    --places;
  for (size_t i = 0; i < positional.size() && positional.size() < places; ++i)
    if (types[i].isNone() && !positional[i].isNone())
      positional.insert(positional.begin() + static_cast<ptrdiff_t>(i),
                        Object());
}

LogicalResult Evaluator::inferSizes(const Function &function,
                                    ArrayRef<std::optional<Object>> values) {
  const Statement &entry = *function.definition;
  std::vector<Object> types = TRY(symbolicSignature(entry));
  // A size that is a whole dimension is taken from there.
  for (bool wholeOnly : {true, false}) {
    for (auto [parameter, type, value] :
         llvm::zip(entry.names, types, values)) {
      const auto *spec = type.as<TensorSpec>();
      const Tensor *tensor = value ? value->as<Tensor>() : nullptr;
      if (!spec)
        continue;
      size_t rank = spec->dimensions.size();
      if (!tensor || tensor->dimensions.size() != rank)
        return reportMismatch(emit, parameter,
                              "a tensor of " + Twine(rank) +
                                  (rank == 1 ? " dimension" : " dimensions"),
                              *value)
               << (tensor ? ", which has " +
                                std::to_string(tensor->dimensions.size())
                          : "");
      for (auto [wanted, found] :
           llvm::zip(spec->dimensions, tensor->dimensions))
        if (const auto *symbolic = wanted.as<Symbolic>())
          if (!wholeOnly || isa<AffineSymbolExpr>(symbolic->expression))
            solve(emit, symbolic->expression, found, entry, frame->locals);
    }
  }
  return success();
}

/// A define such as `-D M=64` names the size of every entry that has an `M`. In
/// a call it yields to another constant, which it cannot have been meant for.
LogicalResult Evaluator::settleSize(const Function &function,
                                    const Declaration &size, bool isGiven) {
  Object fixed = TRY(fixedSize(function, size));
  auto found = frame->locals.find(size.name);
  bool isKnown = found != frame->locals.end();
  if (!isKnown && fixed.isNone())
    return emit.error() << "the size '" << size.name << "' of '"
                        << function.definition->text
                        << "' does not follow from the tensors; pass it as '"
                        << size.name << "=...'";
  if (fixed.isNone() || (isKnown && found->second.as<Number>() &&
                         !function.overrides.contains(size.name)))
    return success();
  if (isGiven)
    TRY(require(TRY(binary(emit, Operator::Equal, found->second, fixed)),
                "'" + size.name + "' was fixed at " + spell(fixed)));
  frame->locals[size.name] = fixed;
  return success();
}

LogicalResult Evaluator::bindParameter(const Declaration &parameter,
                                       const Object &type,
                                       const Object &value) {
  Object &bound = frame->locals[parameter.name];
  auto mismatch = [&](const Twine &wanted) {
    return reportMismatch(emit, parameter, wanted, value);
  };
  if (type.isNone())
    return value.isNone() ? success() : mismatch("None in this specialisation");
  if (const auto *scalar = type.as<ElementType>()) {
    if (!value.isNumeric() || !axesOf(value).empty() ||
        (isFloat(elementOf(value)) && !isFloat(scalar->element)))
      return mismatch("a scalar of type " + nameOf(scalar->element));
    bound = emit.convert(value, scalar->element);
    return success();
  }
  const TensorSpec &spec = *type.as<TensorSpec>();
  Tensor tensor = *value.as<Tensor>();
  if (tensor.element != spec.element)
    return mismatch("a tensor of " + nameOf(spec.element))
           << " of " << nameOf(tensor.element);
  if (tensor.access == Access::In && spec.access != Access::In)
    return mismatch("a tensor to write") << ", which is an input";
  for (auto [index, wanted, found] :
       llvm::enumerate(spec.dimensions, tensor.dimensions)) {
    std::string message = "dimension " + std::to_string(index) + " of '" +
                          tensor.name + "' must suit the parameter '" +
                          parameter.name + "'";
    if (wanted.as<Number>())
      message += ", which needs " + spell(wanted) +
                 (found.as<Number>() ? " and not " + spell(found) : "");
    TRY(require(isEqual(emit, wanted, found), message));
  }
  // The plan then sees that the callee's tiles end at the view's edges.
  if (tile::sourceOf(tensor.value))
    tensor = narrow(emit, tensor, spec.dimensions);
  bound = Tensor{tensor.value, spec.element,   spec.dimensions,
                 spec.access,  parameter.name, parameter.location};
  return success();
}

LogicalResult Evaluator::bindEntry(const Function &function,
                                   Arguments arguments) {
  const Statement &entry = *function.definition;
  std::vector<std::string> names = namesOf(entry.names);
  std::vector<Object> declared = TRY(symbolicSignature(entry));
  fillInOmitted(entry, declared, arguments);
  auto values = TRY(matchArguments(emit, entry.text, names, arguments));
  TRY(rejectRest(emit, entry.text, names, {arguments.positional, {}}));
  arguments.positional = function.sizes;
  auto sizes =
      TRY(matchArguments(emit, entry.text, namesOf(entry.sizes), arguments));
  TRY(rejectRest(emit, entry.text, names, arguments));
  for (auto [name, type, value] : llvm::zip(names, declared, values))
    if (!value && !type.isNone())
      return emit.error() << "'" << entry.text << "' needs its argument '"
                          << name << "'";

  for (auto [size, given] : llvm::zip(entry.sizes, sizes)) {
    if (given && !isInteger(*given))
      return emit.error() << "the size '" << size.name
                          << "' is an integer scalar, not " << describe(*given);
    if (given)
      frame->locals[size.name] =
          given->as<Number>() ? *given
                              : Object(emit.convert(*given, Element::I64));
  }
  TRY(inferSizes(function, values));
  for (auto [size, given] : llvm::zip(entry.sizes, sizes))
    TRY(settleSize(function, size, given.has_value()));

  std::vector<Object> types = TRY(evaluateSignature(entry));
  for (auto [parameter, type, value] : llvm::zip(entry.names, types, values))
    TRY(bindParameter(parameter, type, value.value_or(Object())));
  separateAliases(emit, entry, frame->locals);
  return success();
}

} // namespace kiln::frontend
