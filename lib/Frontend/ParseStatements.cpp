// Parses statements, blocks and definitions.

#include "Parser.h"
#include "Try.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace kiln::frontend {

static LogicalResult checkTarget(const Expr &target) {
  if (target.kind == Expr::Tuple) {
    for (const Expr *member : target.operands)
      TRY(checkTarget(*member));
  } else if (target.kind != Expr::Name && target.kind != Expr::Subscript) {
    return emitError(target.location)
           << "only a name, a tuple or a part of a tensor can be assigned to";
  }
  return success();
}

/// A docstring without the indentation that it has from its function.
static std::string cleanDocstring(StringRef text) {
  SmallVector<StringRef> lines;
  text.trim().split(lines, '\n');
  size_t margin = StringRef::npos;
  for (StringRef line : llvm::drop_begin(lines))
    margin = std::min(margin, line.find_first_not_of(" \t"));
  for (StringRef &line : llvm::drop_begin(lines))
    line = line.substr(margin).rtrim();
  return llvm::join(lines, "\n");
}

LogicalResult Parser::parseLine(Block &block) {
  Statement statement{Statement::Pass, here()};
  if (accept("def")) {
    TRY(parseDefinition(statement));
  } else if (accept("if")) {
    TRY(parseIf(statement));
  } else if (at("for") || at("while") || at("with")) {
    statement.kind = at("for")     ? Statement::For
                     : at("while") ? Statement::While
                                   : Statement::With;
    ++next;
    if (statement.kind == Statement::For) {
      statement.targets.push_back(TRY(parseList(&Parser::parsePostfix)));
      TRY(checkTarget(*statement.targets.front()));
      TRY(expect("in"));
    }
    statement.value = TRY(parseList());
    TRY(parseBlock(statement.body));
    if (at("else"))
      return emitError(here()) << "only 'if' takes 'else' in Kiln; put these "
                                  "statements after the block";
  } else {
    return parseSimpleStatements(block);
  }
  block.push_back(std::move(statement));
  return success();
}

LogicalResult Parser::parseBlock(Block &block) {
  llvm::SaveAndRestore nested(depth, depth + 1);
  TRY(checkNesting());
  TRY(expect(":"));
  if (peek().kind != Token::Newline)
    return parseSimpleStatements(block);
  ++next;
  if (peek().kind != Token::Indent)
    return emitError(here()) << "expected an indented block";
  ++next;
  while (peek().kind != Token::Dedent)
    TRY(parseLineOrSkip(block));
  ++next;
  return success();
}

LogicalResult Parser::parseSimpleStatements(Block &block) {
  do {
    block.push_back({Statement::Pass, here()});
    TRY(parseSimple(block.back()));
  } while (accept(";") && peek().kind != Token::Newline);
  if (peek().kind != Token::Newline)
    return unexpected("the end of the line");
  ++next;
  return success();
}

LogicalResult Parser::parseSimple(Statement &statement) {
  if (accept("pass") || accept("..."))
    return success();
  if (accept("assert"))
    return parseAssert(statement);
  if (accept("from"))
    return parseImport(statement);
  if (!accept("return"))
    return parseAssignment(statement);
  statement.kind = Statement::Return;
  statement.value =
      TRY(atExpression() ? parseList() : add({Expr::None, here()}));
  return success();
}

LogicalResult Parser::parseAssignment(Statement &statement) {
  statement.kind = Statement::Evaluate;
  statement.value = TRY(parseList());
  if (at(":") && statement.value->kind == Expr::Name)
    return emitError(here()) << "only parameters take annotations; a variable "
                                "has the type of its value";
  for (int i = 0; i <= static_cast<int>(Operator::ShiftRight); ++i) {
    statement.op = static_cast<Operator>(i);
    if (!accept(spellingOf(statement.op).str() + "="))
      continue;
    if (statement.value->kind == Expr::Tuple)
      return emitError(statement.location) << "update one target at a time";
    TRY(checkTarget(*statement.value));
    statement.kind = Statement::Update;
    statement.targets.push_back(statement.value);
    statement.value = TRY(parseList());
    return success();
  }
  while (accept("=")) {
    TRY(checkTarget(*statement.value));
    statement.kind = Statement::Assign;
    statement.targets.push_back(statement.value);
    statement.value = TRY(parseList());
  }
  return success();
}

LogicalResult Parser::parseAssert(Statement &statement) {
  statement.kind = Statement::Assert;
  size_t first = next;
  statement.value = TRY(parseOne());
  size_t end = next;
  if (accept(",")) {
    const Expr *message = TRY(parseOne());
    if (message->kind == Expr::String) {
      statement.text = message->text;
      return success();
    }
    if (message->kind != Expr::Formatted)
      return emitError(message->location)
             << "the message of an assert is a string or an f-string";
    statement.message = message;
  }
  statement.text = "assert";
  for (size_t i = first; i < end; ++i) {
    if (i == first ||
        tokens[i - 1].spelling.end() != tokens[i].spelling.begin())
      statement.text += ' ';
    statement.text += tokens[i].spelling;
  }
  return success();
}

LogicalResult Parser::parseImport(Statement &statement) {
  statement.kind = Statement::Import;
  accept(".");
  statement.text = TRY(expectName());
  while (accept("."))
    statement.text += "." + TRY(expectName());
  TRY(expect("import"));
  if (accept("*"))
    return success();
  bool isBracketed = accept("(");
  do {
    Location location = here();
    std::string name = TRY(expectName());
    const Expr *original = TRY(add({Expr::Name, location, {}, name}));
    if (accept("as"))
      name = TRY(expectName());
    statement.names.push_back({name, location, nullptr, original});
  } while (accept(",") && !at(")"));
  return isBracketed ? expect(")") : success();
}

LogicalResult Parser::parseIf(Statement &statement) {
  statement.kind = Statement::If;
  statement.value = TRY(parseOne());
  TRY(parseBlock(statement.body));
  if (accept("else"))
    return parseBlock(statement.otherwise);
  if (!at("elif"))
    return success();
  llvm::SaveAndRestore nested(depth, depth + 1);
  statement.otherwise.push_back({Statement::If, here()});
  ++next;
  return parseIf(statement.otherwise.back());
}

LogicalResult Parser::parseDeclarations(std::vector<Declaration> &declarations,
                                        StringRef closing) {
  while (!at(closing)) {
    Declaration declaration{"", here()};
    declaration.name = TRY(expectName());
    if (closing == ")" && accept(":"))
      declaration.annotation = TRY(parseOne());
    if (closing == ")" && accept("="))
      declaration.value = TRY(parseOne());
    declarations.push_back(std::move(declaration));
    if (!accept(","))
      break;
  }
  return expect(closing);
}

LogicalResult Parser::parseDefinition(Statement &statement) {
  statement.kind = Statement::Define;
  statement.location = here();
  statement.text = TRY(expectName());
  if (accept("["))
    TRY(parseDeclarations(statement.sizes, "]"));
  TRY(expect("("));
  TRY(parseDeclarations(statement.names, ")"));
  if (accept("->"))
    TRY(parseOne());

  llvm::StringSet<> seen;
  for (const Declaration &each :
       llvm::concat<Declaration>(statement.sizes, statement.names))
    if (!seen.insert(each.name).second)
      return emitError(each.location)
             << "'" << each.name << "' is declared twice; rename one";
  bool isEntry = !statement.sizes.empty() ||
                 llvm::any_of(statement.names, [](const Declaration &each) {
                   return each.annotation;
                 });
  for (const Declaration &each : statement.names) {
    if (isEntry && !each.annotation)
      return emitError(each.location)
             << "'" << each.name << "' needs a type, as every parameter of an "
             << "entry does; a helper has no types or sizes at all";
    if (isEntry && each.value)
      return emitError(each.value->location)
             << "an entry's parameters take no defaults, since C has none";
  }

  TRY(parseBlock(statement.body));
  const Statement &first = statement.body.front();
  if (first.kind == Statement::Evaluate && first.value->kind == Expr::String)
    statement.doc = cleanDocstring(first.value->text);
  return success();
}

} // namespace kiln::frontend
