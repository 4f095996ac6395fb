// The recursive-descent parser, shared by its files.

#ifndef KILN_LIB_FRONTEND_PARSER_H
#define KILN_LIB_FRONTEND_PARSER_H

#include "Lexer.h"

#include "kiln/Frontend/Syntax.h"

#include "mlir/IR/Diagnostics.h"

namespace kiln::frontend {

class Parser {
public:
  Parser(std::vector<Token> tokens, mlir::StringAttr file, SyntaxTree &tree)
      : tokens(std::move(tokens)), file(file), tree(tree) {}

  mlir::LogicalResult parseFile();
  mlir::FailureOr<const Expr *> parseLoneExpression();

private:
  using Parsed = mlir::FailureOr<const Expr *>;
  using Block = std::vector<Statement>;

  // Parser.cpp
  const Token &peek(size_t ahead = 0) const;
  mlir::Location here() const;
  /// Whether the next token is this symbol or word.
  bool at(llvm::StringRef spelling) const;
  bool accept(llvm::StringRef spelling);
  mlir::LogicalResult expect(llvm::StringRef spelling);
  mlir::FailureOr<std::string> expectName();
  /// Reports that the next token is not what was `expected`.
  mlir::LogicalResult unexpected(const llvm::Twine &expected);
  mlir::LogicalResult checkNesting();
  Parsed add(Expr expression);
  /// Parses a line. After an error it passes over the line and its blocks, so
  /// that the next can be checked, and fails only once there have been many.
  mlir::LogicalResult parseLineOrSkip(Block &block);
  static bool isKeyword(llvm::StringRef word);

  // ParseExpressions.cpp
  /// Expressions with commas between them, which make a tuple.
  Parsed parseList(Parsed (Parser::*parseMember)() = &Parser::parseOne);
  Parsed parseOne();
  Parsed parseLogical(llvm::StringRef word);
  Parsed parseNot();
  Parsed parseComparison();
  Parsed parseBinary(int precedence);
  Parsed parseUnary();
  Parsed parsePostfix();
  Parsed parseCall(const Expr *callee);
  Parsed parseSubscript();
  Parsed parseAtom();
  Parsed parseString();
  Parsed parseNumber(bool negated);
  bool atExpression() const;

  // ParseStatements.cpp
  mlir::LogicalResult parseLine(Block &block);
  mlir::LogicalResult parseBlock(Block &block);
  mlir::LogicalResult parseSimpleStatements(Block &block);
  mlir::LogicalResult parseSimple(Statement &statement);
  mlir::LogicalResult parseAssignment(Statement &statement);
  mlir::LogicalResult parseAssert(Statement &statement);
  mlir::LogicalResult parseImport(Statement &statement);
  mlir::LogicalResult parseIf(Statement &statement);
  mlir::LogicalResult parseDefinition(Statement &statement);
  mlir::LogicalResult parseDeclarations(std::vector<Declaration> &declarations,
                                        llvm::StringRef closing);

  std::vector<Token> tokens;
  size_t next = 0;
  int depth = 0, errors = 0;
  mlir::StringAttr file;
  SyntaxTree &tree;
};

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_PARSER_H
