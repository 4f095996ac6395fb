// Reads a contract file, which has Python's syntax as a program does.

#include "Subject.h"

#include "kiln/Support/Nearest.h"
#include "kiln/Support/Text.h"

using namespace mlir;
using kiln::frontend::Expr;
using kiln::frontend::Statement;

namespace kiln::contract {

const Rule *Terms::ruleOf(const std::string &name) const {
  auto found = std::ranges::find(rules, name, &Rule::name);
  return found == rules.end() ? nullptr : &*found;
}

namespace {

Failure errorAt(Location location, std::string message) {
  return {std::move(message), positionOf(location)};
}

StringRef calleeOf(const Expr &expression) {
  return expression.kind == Expr::Call &&
                 expression.operands[0]->kind == Expr::Name
             ? StringRef(expression.operands[0]->text)
             : "";
}

ArrayRef<const Expr *> argumentsOf(const Expr &call) {
  return ArrayRef(call.operands).drop_front();
}

class Reader {
public:
  explicit Reader(Subject &subject) : subject(subject), terms(subject.terms) {
    for (const auto &[name, value] : subject.origin.constants)
      constants[name] = Formula::constant(
          std::visit([](auto x) { return static_cast<double>(x); }, value));
    names = constants;
    for (const Parameter &each : subject.parameters)
      if (!each.isTensor() && !isFloat(each.element))
        names[each.name] = {[name = each.name](const Values &values) {
                              return values.at(name);
                            },
                            {each.name}};
  }

  Trouble read(const Statement &statement) {
    if (statement.kind == Statement::Pass)
      return std::nullopt;
    if (statement.kind == Statement::Assign && statement.targets.size() == 1)
      return readRule(*statement.targets[0], *statement.value);
    if (statement.kind == Statement::Assert) {
      Result<Formula> condition = compileFormula(*statement.value, names);
      if (!condition)
        return condition.failure();
      terms.conditions.push_back(*condition);
      return std::nullopt;
    }
    if (statement.kind == Statement::Evaluate) {
      const Expr &value = *statement.value;
      if (value.kind == Expr::String)
        return std::nullopt;
      if (calleeOf(value) == "finite")
        return readFinite(value);
      if (calleeOf(value) == "example")
        return readExample(value);
      if (calleeOf(value) == "any_order")
        return readAnyOrder(value);
    }
    return errorAt(statement.location,
                   "expected NAME = ..., assert, finite(...), example(...) or "
                   "any_order(...)");
  }

private:
  /// The parameter that a name or a keyword stands for, if it is of the kind
  /// that `isWanted` picks and `wanted` describes.
  Result<const Parameter *>
  parameter(const Expr &name, StringRef wanted,
            function_ref<bool(const Parameter &)> isWanted,
            Expr::Kind kind = Expr::Name) {
    std::vector<std::string> candidates;
    for (const Parameter &each : subject.parameters)
      if (isWanted(each))
        candidates.push_back(each.name);
    if (name.kind != kind)
      return errorAt(name.location, kind == Expr::Name
                                        ? "expected the name of " + wanted.str()
                                        : "expected NAME=VALUE");
    if (llvm::is_contained(candidates, name.text))
      return subject.find(name.text);
    return errorAt(name.location, inQuotes(name.text) + " is not " +
                                      wanted.str() + " of " +
                                      inQuotes(subject.name) +
                                      didYouMean(name.text, candidates));
  }

  Trouble readRule(const Expr &target, const Expr &value) {
    // A specialisation may leave out an optional parameter.
    if (target.kind == Expr::Name && !subject.find(target.text) &&
        subject.name != subject.origin.definition)
      return std::nullopt;
    auto named = parameter(target, "a parameter or size",
                           [](const Parameter &) { return true; });
    if (!named)
      return named.failure();
    if (terms.ruleOf(target.text))
      return errorAt(target.location,
                     inQuotes(target.text) + " is stated twice");
    StringRef callee = calleeOf(value);
    auto kind = llvm::StringSwitch<Rule::Kind>(callee)
                    .Case("between", Rule::Between)
                    .Case("ascending", Rule::Ascending)
                    .Case("offsets", Rule::Offsets)
                    .Case("distinct", Rule::Distinct)
                    .Default(Rule::Equal);
    if (kind == Rule::Equal && !callee.empty() && callee != "min" &&
        callee != "max" && callee != "cdiv")
      return errorAt(value.location,
                     "unknown rule " + inQuotes(callee) +
                         suggestOrList(callee, {"between", "ascending",
                                                "offsets", "distinct"}));
    if (kind > Rule::Between &&
        (!(*named)->isTensor() || isFloat((*named)->element)))
      return errorAt(value.location,
                     inQuotes(callee) + " describes a tensor of integers");
    const Expr *whole = &value;
    ArrayRef<const Expr *> bounds =
        kind == Rule::Equal ? ArrayRef(whole) : argumentsOf(value);
    bool takesOne = kind == Rule::Equal || kind == Rule::Offsets;
    if (bounds.size() != (takesOne ? 1 : 2))
      return errorAt(value.location,
                     inQuotes(callee) +
                         (takesOne
                              ? " takes the total"
                              : " takes the lowest and the highest value"));
    Result<Formula> low = compileFormula(*bounds.front(), names),
                    high = compileFormula(*bounds.back(), names);
    if (!low || !high)
      return low ? high.failure() : low.failure();
    if (low->uses.empty() && high->uses.empty() && low->at({}) > high->at({}))
      return errorAt(value.location,
                     "this range is empty; the lowest value comes first");
    terms.rules.push_back({target.text, kind,
                           kind == Rule::Offsets ? Formula::constant(0) : *low,
                           *high});
    for (const Rule &rule : terms.rules)
      if (!subject.find(rule.name)->isTensor() &&
          (rule.low.uses.contains(target.text) ||
           rule.high.uses.contains(target.text)))
        return errorAt(target.location,
                       inQuotes(target.text) + " must be stated before " +
                           inQuotes(rule.name) + ", which depends on it");
    return std::nullopt;
  }

  Trouble readFinite(const Expr &call) {
    for (const Expr *name : argumentsOf(call)) {
      auto tensor = parameter(*name, "a tensor", &isTensor);
      if (!tensor)
        return tensor.failure();
      terms.finite.insert(name->text);
    }
    return std::nullopt;
  }

  Trouble readExample(const Expr &call) {
    Values &example = terms.examples.emplace_back();
    for (const Expr *keyword : argumentsOf(call)) {
      auto size = parameter(
          *keyword, "a size or integer scalar",
          [](const Parameter &each) {
            return !each.isTensor() && !isFloat(each.element);
          },
          Expr::Keyword);
      if (!size)
        return size.failure();
      Result<Formula> value = compileFormula(*keyword->operands[0], constants);
      if (!value)
        return value.failure();
      example[keyword->text] = value->integerAt({});
    }
    return std::nullopt;
  }

  Trouble readAnyOrder(const Expr &call) {
    std::string within;
    for (const Expr *argument : llvm::reverse(argumentsOf(call))) {
      bool isCut =
          argument->kind == Expr::Keyword && argument->text == "within";
      auto tensor =
          isCut
              ? parameter(*argument->operands[0], "a vector of integers",
                          [](const Parameter &each) {
                            return each.isTensor() && !isFloat(each.element) &&
                                   each.shape.getNumResults() == 1;
                          })
              : parameter(*argument, "an output", [](const Parameter &each) {
                  return each.isWritten();
                });
      if (!tensor)
        return tensor.failure();
      if (isCut)
        within = (*tensor)->name;
      else
        terms.inAnyOrder[(*tensor)->name] = within;
    }
    return std::nullopt;
  }

  static bool isTensor(const Parameter &each) { return each.isTensor(); }

  Subject &subject;
  Terms &terms;
  std::map<std::string, Formula> constants, names;
};

using Blocks = std::map<std::string, const Statement *>;

Result<Blocks> parseBlocks(StringRef text, StringRef path, MLIRContext &context,
                           frontend::SyntaxTree &tree) {
  FirstError error(&context);
  if (failed(frontend::parseFile(text, StringAttr::get(&context, path), tree)))
    return error.failure;
  Blocks blocks;
  for (const Statement &statement : tree.statements) {
    if (statement.kind == Statement::Evaluate &&
        statement.value->kind == Expr::String)
      continue;
    if (statement.kind != Statement::Define || !statement.names.empty() ||
        !statement.sizes.empty())
      return errorAt(statement.location,
                     "a contract file holds blocks that begin 'def ENTRY():'");
    if (!blocks.emplace(statement.text, &statement).second)
      return errorAt(statement.location,
                     inQuotes(statement.text) + " has two blocks; merge them");
  }
  return blocks;
}

} // namespace

Result<bool> readTerms(Subject &subject, StringRef definition, StringRef text,
                       StringRef path) {
  frontend::SyntaxTree tree;
  Result<Blocks> blocks =
      parseBlocks(text, path, *subject.reference.getContext(), tree);
  if (!blocks)
    return blocks.failure();
  auto block = blocks->find(definition.str());
  if (block == blocks->end())
    return false;
  Reader reader(subject);
  for (const Statement &statement : block->second->body)
    if (Trouble trouble = reader.read(statement))
      return *trouble;
  return true;
}

Result<std::map<std::string, std::string>>
listTerms(StringRef text, StringRef path, MLIRContext &context) {
  frontend::SyntaxTree tree;
  Result<Blocks> blocks = parseBlocks(text, path, context, tree);
  if (!blocks)
    return blocks.failure();
  std::map<std::string, std::string> positions;
  for (const auto &[name, block] : *blocks)
    positions[name] = positionOf(block->location);
  return positions;
}

} // namespace kiln::contract
