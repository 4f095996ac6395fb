// What the top level of a file defines: functions, and constants, which `-D`
// and the tuner may replace.

#include "Evaluator.h"

#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace kiln::frontend {

static void addOnce(std::vector<std::string> &names, const std::string &name) {
  if (!llvm::is_contained(names, name))
    names.push_back(name);
}

StringRef Evaluator::textOfDefine(StringRef name) const {
  for (const Define &define : defines)
    if (define.name == name)
      return define.value;
  return {};
}

FailureOr<std::optional<Object>>
Evaluator::definedValue(const std::string &name, const Object &original) {
  program.definable.push_back(name);
  const Define *define = llvm::find_if(
      defines, [&](const Define &each) { return each.name == name; });
  if (define == defines.end())
    return std::optional<Object>();
  addOnce(program.usedDefines, name);
  StringRef text = StringRef(define->value).trim();
  // The shell has taken the quotes from a string.
  if (original.as<Text>() && !text.starts_with("\"") && !text.starts_with("'"))
    return std::optional<Object>(Text{text.str()});
  if (text == "true" || text == "false")
    return std::optional<Object>(Number::ofBool(text == "true"));

  StringAttr file = emit.getStringAttr("-D " + name);
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, file.getValue()), {});
  const Expr *expression =
      TRY(parseExpression(text, file, trees.emplace_back()));
  Object value = TRY(evaluate(*expression));
  if (!isConstant(value))
    return emit.error(expression->location)
           << "a define is a constant, not " << describe(value);
  return std::optional(value);
}

LogicalResult Evaluator::defineConstant(const Expr &name, Object value) {
  Module &module = *frame->module;
  if (!isConstant(value))
    return emit.error() << "'" << name.text << "' would be " << describe(value)
                        << ", but a file holds only constants and functions; "
                           "compute it in a function";
  std::optional<Object> defined = TRY(definedValue(name.text, value));
  auto overridden = module.overrides.find(name.text);
  value = overridden != module.overrides.end() ? overridden->second
                                               : defined.value_or(value);
  observe(name, value);
  module.globals[name.text] = value;
  module.constants.push_back(name.text);
  if (value.as<Function>() && value.as<Function>()->definition->isEntry())
    module.entries.push_back({name.text, name.location});
  return success();
}

LogicalResult Evaluator::recordTunables(const Expr &target, const Expr &value) {
  if (target.kind == Expr::Tuple && value.kind == Expr::Tuple)
    for (auto [name, part] : llvm::zip(target.operands, value.operands))
      TRY(recordTunables(*name, *part));
  if (value.kind != Expr::Call || value.operands[0]->kind != Expr::Name ||
      value.operands[0]->text != "tune")
    return success();
  std::vector<Object> candidates;
  for (const Expr *candidate : llvm::drop_begin(value.operands))
    candidates.push_back(TRY(evaluate(*candidate)));
  return recordCandidates(target, candidates);
}

/// The members of a tuple that is unpacked are tuned one by one.
LogicalResult Evaluator::recordCandidates(const Expr &target,
                                          ArrayRef<Object> candidates) {
  for (auto [index, member] : llvm::enumerate(target.operands)) {
    std::vector<Object> parts;
    for (const Object &candidate : candidates) {
      if (subscriptsOf(candidate).size() != target.operands.size())
        return emit.error(target.location)
               << "cannot unpack the candidate " << spell(candidate) << " into "
               << target.operands.size() << " names";
      parts.push_back(subscriptsOf(candidate)[index]);
    }
    TRY(recordCandidates(*member, parts));
  }
  if (target.kind != Expr::Name)
    return success();
  Tunable tunable{target.text,
                  {},
                  spell(frame->module->globals[target.text]),
                  llvm::is_contained(program.usedDefines, target.text)};
  for (const Object &candidate : candidates)
    addOnce(tunable.candidates, spell(candidate));
  program.tunables.push_back(std::move(tunable));
  return success();
}

LogicalResult Evaluator::defineFunction(const Statement &definition) {
  Module &module = *frame->module;
  Object &slot = module.globals[definition.text];
  if (const auto *earlier = slot.as<Function>()) {
    InFlightDiagnostic error = emit.error() << "'" << definition.text
                                            << "' is defined twice; rename one";
    error.attachNote(earlier->definition->location) << "the first is here";
    return error;
  }
  slot = Function{&definition, &module};
  if (definition.isEntry())
    module.entries.push_back({definition.text, definition.location});
  return success();
}

} // namespace kiln::frontend
