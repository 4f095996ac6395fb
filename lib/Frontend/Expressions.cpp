// Evaluates expressions.

#include "Advice.h"
#include "Debugging.h"
#include "Evaluator.h"
#include "Limits.h"
#include "Views.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using llvm::SaveAndRestore;

namespace kiln::frontend {

LogicalResult Evaluator::spend() {
  if (++work > kMaxSteps)
    return emit.error() << "with its calls inlined, the program is larger than "
                           "the limit of "
                        << kMaxSteps << " expressions; repeat with 'range'";
  if (depth > kMaxEvaluationDepth)
    return emit.error() << "with its calls inlined, this is nested deeper than "
                           "the limit of "
                        << kMaxEvaluationDepth
                        << "; give the inner parts names";
  return success();
}

Evaluated Evaluator::evaluate(const Expr &expression) {
  SaveAndRestore at(emit.location, expression.location);
  SaveAndRestore nested(depth, depth + 1);
  TRY(spend());
  Object value = TRY(evaluateByKind(expression));
  observe(expression, value);
  return value;
}

Evaluated Evaluator::evaluateByKind(const Expr &expression) {
  switch (expression.kind) {
  case Expr::Name:
    frame->updates.noteRead(emit, expression.text);
    return lookup(expression.text);
  case Expr::Integer:
    return Object(Number::ofInteger(expression.integer));
  case Expr::Float:
    return Object(Number::ofFloat(expression.real));
  case Expr::Bool:
    return Object(Number::ofBool(expression.integer != 0));
  case Expr::String:
    return Object(Text{expression.text});
  case Expr::None:
    return Object();
  case Expr::Comparison:
    return evaluateComparison(expression);
  case Expr::Logical:
    return evaluateLogical(expression);
  case Expr::Conditional:
    return branch(TRY(evaluateCondition(*expression.operands[0])),
                  [&](bool holds) {
                    return evaluate(*expression.operands[holds ? 1 : 2]);
                  });
  case Expr::Call:
    return evaluateCall(expression);
  default:
    return evaluateCompound(expression);
  }
}

/// The expressions that evaluate all their operands first.
Evaluated Evaluator::evaluateCompound(const Expr &expression) {
  std::vector<Object> operands;
  operands.reserve(expression.operands.size());
  for (const Expr *operand : expression.operands)
    operands.push_back(TRY(evaluate(*operand)));
  switch (expression.kind) {
  case Expr::Unary:
    return unary(emit, expression.text, operands[0]);
  case Expr::Binary:
    return binary(emit, expression.operators[0], operands[0], operands[1]);
  case Expr::Subscript:
    return subscript(operands[0], operands[1]);
  case Expr::Formatted:
    return formatString(emit, std::move(operands));
  case Expr::Slice:
    return Object(Slice{operands[0], operands[1], operands[2]});
  case Expr::Attribute:
    return attributeOf(emit, operands[0], expression.text);
  default:
    return emit.makeTuple(std::move(operands));
  }
}

LogicalResult Evaluator::reportUnusable(StringRef name,
                                        const Unusable &unusable) {
  InFlightDiagnostic error =
      emit.error(unusable.blamesCause ? unusable.cause : emit.location)
      << "'" << name << "' " << unusable.reason;
  if (!unusable.blamesCause)
    error.attachNote(unusable.cause) << "it is set here";
  else if (unusable.cause != emit.location)
    error.attachNote(emit.location) << "it is read here";
  return error;
}

Evaluated Evaluator::lookup(StringRef name) {
  const Scope *scopes[] = {&frame->locals, &frame->module->globals,
                           &builtinScope()};
  for (const Scope *scope : scopes) {
    auto found = scope->find(name);
    if (found == scope->end())
      continue;
    if (const auto *unusable = found->second.as<Unusable>())
      return reportUnusable(name, *unusable);
    return found->second;
  }
  std::vector<std::string> names;
  for (const Scope *scope : scopes)
    llvm::append_range(names, llvm::make_first_range(*scope));
  return emit.error() << "unknown name '" << name << "'"
                      << adviceForName(name, names);
}

Evaluated Evaluator::evaluateCondition(const Expr &expression) {
  Object value = TRY(evaluate(expression));
  SaveAndRestore at(emit.location, expression.location);
  return truthOf(emit, value);
}

Evaluated Evaluator::evaluateComparison(const Expr &chain) {
  Object left = TRY(evaluate(*chain.operands[0])), result;
  for (auto [op, operand] :
       llvm::zip(chain.operators, llvm::drop_begin(chain.operands))) {
    Object right = TRY(evaluate(*operand));
    Object holds = TRY(binary(emit, op, left, right));
    result = result.isNone() ? holds
                             : TRY(binary(emit, Operator::And, result, holds));
    left = right;
  }
  return result;
}

Evaluated Evaluator::evaluateLogical(const Expr &expression) {
  Object left = TRY(evaluate(*expression.operands[0]));
  bool isAnd = expression.text == "and";
  return branch(TRY(truthOf(emit, left)), [&](bool holds) -> Evaluated {
    if (holds != isAnd)
      return left.isNumeric() && elementOf(left) == Element::Bool
                 ? Object(Number::ofBool(holds))
                 : left;
    Object right = TRY(evaluate(*expression.operands[1]));
    if (!axesOf(right).empty())
      return truthOf(emit, right);
    return right;
  });
}

static Evaluated sliceTuple(Emitter &emit, const Tuple &tuple,
                            const Slice &slice) {
  for (const Object &part : {slice.start, slice.stop, slice.step})
    if (!part.isNone() && !constantInteger(part))
      return emit.error() << "a slice of a tuple is made of constants, not "
                          << describe(part);
  if (constantInteger(slice.step) == 0)
    return emit.error() << "the step of a slice cannot be 0";
  Stride stride = clipSlice(slice, std::ssize(tuple.members));
  Tuple part;
  for (int64_t i = 0; i < stride.count; ++i)
    part.members.push_back(tuple.members[stride.start + i * stride.step]);
  return Object(part);
}

static Evaluated subscriptTuple(Emitter &emit, const Tuple &tuple,
                                const Object &subscript) {
  if (const auto *slice = subscript.as<Slice>())
    return sliceTuple(emit, tuple, *slice);
  std::optional<int64_t> index = constantInteger(subscript);
  int64_t size = std::ssize(tuple.members);
  if (!index)
    return emit.error()
           << "a tuple's subscript is a constant integer or a slice, not "
           << describe(subscript);
  if (*index < -size || *index >= size)
    return emit.error() << "a tuple of " << size << " has no member " << *index;
  return tuple.members[*index < 0 ? *index + size : *index];
}

static Evaluated makeTensorSpec(Emitter &emit, Element element,
                                ArrayRef<Object> dimensions) {
  TRY(checkTensorType(emit, element, dimensions.size()));
  for (const Object &each : dimensions)
    if (!each.as<Symbolic>() &&
        (!isInteger(each) || constantInteger(each).value_or(0) < 0))
      return emit.error() << "a dimension is a size or a constant of at least "
                             "0, not "
                          << describe(each);
  return Object(TensorSpec{element, dimensions.vec()});
}

Evaluated Evaluator::subscript(const Object &base, const Object &subscript) {
  if (base.as<Tensor>() && !emit.inKernel)
    return sliceTensor(emit, *base.as<Tensor>(), subscript,
                       [&](const Object &condition, StringRef message) {
                         return require(condition, message);
                       });
  if (const auto *tensor = base.as<Tensor>())
    return Object(load(emit, TRY(locate(emit, *tensor, subscript))));
  if (base.isNumeric())
    return subscriptValue(emit, emit.toArray(base), subscript);
  if (const auto *tuple = base.as<Tuple>())
    return subscriptTuple(emit, *tuple, subscript);
  if (const auto *type = base.as<ElementType>())
    return makeTensorSpec(emit, type->element, subscriptsOf(subscript));
  if (const auto *function = base.as<Function>()) {
    Function sized = *function;
    sized.sizes = subscriptsOf(subscript);
    if (sized.sizes.size() != function->definition->sizes.size())
      return emit.error() << describe(base) << " has "
                          << function->definition->sizes.size()
                          << " sizes, not " << sized.sizes.size();
    return Object(sized);
  }
  StringRef name = base.as<Builtin>() ? base.as<Builtin>()->spec->name : "";
  if (name != "out" && name != "inout")
    return emit.error() << describe(base) << " takes no subscripts"
                        << (base.as<Tile>() ? "; its '.index' does" : "");
  const auto *spec = subscript.as<TensorSpec>();
  if (!spec || spec->access != Access::In)
    return emit.error() << "'" << name << "' takes a tensor type, as in "
                        << name << "[f32[N]], not " << describe(subscript);
  return Object(TensorSpec{spec->element, spec->dimensions,
                           name == "out" ? Access::Out : Access::InOut});
}

Evaluated Evaluator::evaluatePlace(const Expr &expression) {
  if (expression.kind != Expr::Subscript)
    return evaluate(expression);
  Object base = TRY(evaluate(*expression.operands[0]));
  Object subscripts = TRY(evaluate(*expression.operands[1]));
  SaveAndRestore at(emit.location, expression.location);
  if (const auto *tensor = base.as<Tensor>())
    return Object(TRY(locate(emit, *tensor, subscripts)));
  return emit.error() << "only a tensor, or a variable that holds a value, can "
                         "be written in part, not "
                      << describe(base)
                      << (base.as<Array>() ? "; write all subscripts in one "
                                             "pair of brackets after its name, "
                                             "and use atomics on tensors only"
                                           : "");
}

} // namespace kiln::frontend
