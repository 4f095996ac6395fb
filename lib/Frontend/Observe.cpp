// Tells an editor what the names and operators of a program stand for.

#include "Evaluator.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace kiln::frontend {

static std::string capacityOf(const Axis &axis) {
  return (axis.length ? "up to " : "") + std::to_string(axis.capacity);
}

static std::string arrayType(Element element, ArrayRef<Axis> axes) {
  std::string type =
      nameOf(element).str() + (axes.empty() ? "" : describe(axes));
  SmallVector<std::string> sizes;
  for (const Axis &axis : axes)
    if (axis.tile)
      sizes.push_back(describe(axis) + ": " + capacityOf(axis));
  return sizes.empty() ? type : type + "  # " + llvm::join(sizes, ", ");
}

static std::string tensorType(const Tensor &tensor, const Scope &locals) {
  SmallVector<std::string> sizes;
  for (const Object &size : tensor.dimensions) {
    // A run-time size goes by the name that it has here, if any.
    auto named = llvm::find_if(
        locals, [&](const auto &local) { return local.second.isSameAs(size); });
    if (named != locals.end())
      sizes.push_back(named->first);
    else
      sizes.push_back(isConstant(size) ? spell(size) : "?");
  }
  std::string type =
      (nameOf(tensor.element) + "[" + llvm::join(sizes, ", ") + "]").str();
  if (tensor.access != Access::In)
    type = (tensor.access == Access::Out ? "out[" : "inout[") + type + "]";
  return type + "  # a tensor";
}

static std::string signatureOf(const Statement &definition) {
  auto names = [](ArrayRef<Declaration> list) {
    return llvm::join(namesOf(list), ", ");
  };
  std::string sizes =
      definition.sizes.empty() ? "" : "[" + names(definition.sizes) + "]";
  std::string doc =
      definition.doc.empty() ? "" : "\n\"\"\"" + definition.doc + "\"\"\"";
  return "def " + definition.text + sizes + "(" + names(definition.names) +
         ")" + doc;
}

static std::string signatureOf(const Builtin &builtin) {
  SmallVector<StringRef> parameters;
  builtin.spec->parameters.split(parameters, ' ', -1, /*KeepEmpty=*/false);
  auto written = llvm::drop_begin(parameters, !builtin.self.isNone() &&
                                                  !parameters.empty());
  return (builtin.spec->name + "(" + llvm::join(written, ", ") + ")").str();
}

/// One line in the language's own notation, or a few for a function.
static std::string meaningOf(StringRef name, const Object &value,
                             const Scope &locals) {
  if (const auto *function = value.as<Function>())
    return signatureOf(*function->definition);
  if (const auto *builtin = value.as<Builtin>())
    return signatureOf(*builtin);
  if (isConstant(value) && !value.as<TensorSpec>())
    return (name + " = " + spell(value)).str();
  std::string type = describe(value);
  if (const auto *array = value.as<Array>())
    type = arrayType(array->element, array->axes);
  else if (const auto *tensor = value.as<Tensor>())
    type = tensorType(*tensor, locals);
  else if (const auto *tile = value.as<Tile>())
    type = "a tile of " + capacityOf(tile->axis);
  return (name + ": " + type).str();
}

void Evaluator::observe(Location location, StringRef name,
                        const Object &value) {
  auto position = dyn_cast<FileLineColLoc>(location);
  // A signature is read twice, and symbols are the first reading's.
  if (!observer || !position || value.as<Symbolic>())
    return;
  Mention mention{position, meaningOf(name, value, frame->locals), {}};
  if (const auto *function = value.as<Function>())
    mention.definition =
        dyn_cast<FileLineColLoc>(function->definition->location);
  else if (const auto *tensor = value.as<Tensor>())
    mention.definition = dyn_cast<FileLineColLoc>(tensor->declaration);
  observer(mention);
}

void Evaluator::observe(const Expr &expression, const Object &value) {
  if (!observer)
    return;
  switch (expression.kind) {
  case Expr::Name:
    return observe(expression.location, expression.text, value);
  case Expr::Attribute:
    return observe(expression.location, "." + expression.text, value);
  case Expr::Binary:
  case Expr::Comparison:
    return observe(
        expression.location,
        ("... " + spellingOf(expression.operators[0]) + " ...").str(), value);
  case Expr::Call:
  case Expr::Subscript: {
    // These stand where their first operand does.
    const Expr &base = *expression.operands[0];
    if (value.as<Array>() &&
        (base.kind == Expr::Name || base.kind == Expr::Attribute))
      observe(expression.location,
              base.text + (expression.kind == Expr::Call ? "(...)" : "[...]"),
              value);
    return;
  }
  default:
    return;
  }
}

} // namespace kiln::frontend
