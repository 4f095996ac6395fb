// The syntax tree of a Kiln file.

#ifndef KILN_FRONTEND_SYNTAX_H
#define KILN_FRONTEND_SYNTAX_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"

#include <deque>
#include <list>
#include <string>
#include <vector>

namespace kiln::frontend {

// clang-format off
enum class Operator : uint8_t {
  Add, Subtract, Multiply, Divide, FloorDivide, Modulo, Power, Product,
  And, Or, Xor, ShiftLeft, ShiftRight,
  Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual, Is, IsNot,
  // These are written as calls.
  Min, Max, CeilDivide,
};
// clang-format on

llvm::StringRef spellingOf(Operator op);
inline bool isComparison(Operator op) {
  return op >= Operator::Less && op <= Operator::IsNot;
}

struct Expr {
  enum Kind : uint8_t {
    Name,        ///< `text`
    Integer,     ///< `integer`
    Float,       ///< `real`
    Bool,        ///< `integer`
    String,      ///< `text`
    Formatted,   ///< An f-string: its texts and its fields, in order.
    None,        ///< Also a part of a slice that is left out.
    Tuple,       ///< The members; a list is a tuple too.
    Unary,       ///< `text` is "-", "+", "~" or "not".
    Binary,      ///< Two operands and one operator.
    Comparison,  ///< A chain, with an operator between each two operands.
    Logical,     ///< `text` is "and" or "or".
    Conditional, ///< The condition, then the two choices.
    Call,        ///< The callee, then the arguments.
    Keyword,     ///< The argument `text=operand`.
    Subscript,   ///< The base and the subscript.
    Slice,       ///< Start, stop and step.
    Attribute,   ///< `operand.text`
  };
  Kind kind;
  mlir::Location location;
  std::vector<const Expr *> operands = {};
  std::string text = {};
  llvm::SmallVector<Operator, 2> operators = {};
  int64_t integer = 0;
  double real = 0;
  int height = 1;
};

/// A parameter, a size, or an imported name.
struct Declaration {
  std::string name;
  mlir::Location location;
  const Expr *annotation = nullptr;
  /// A parameter's default, or the name that `as` renames.
  const Expr *value = nullptr;
};

struct Statement {
  enum Kind : uint8_t {
    Evaluate, ///< `value`
    Assign,   ///< Each of `targets` = `value`
    Update,   ///< `targets[0]` `op`= `value`
    If,       ///< `value`, `body`, `otherwise`
    For,      ///< `targets[0]` in `value`, `body`
    While,    ///< `value`, `body`
    With,     ///< `value`, `body`
    Assert,   ///< `value`, and its `text` or its `message`
    Return,   ///< `value`
    Define,   ///< The function `text`: `sizes`, `names`, `doc`, `body`
    Import,   ///< from `text` import `names`, or all where there are none
    Pass,
  };
  Kind kind;
  mlir::Location location;
  const Expr *value = nullptr;
  std::vector<const Expr *> targets = {};
  /// The f-string of an assert, if it has one.
  const Expr *message = nullptr;
  Operator op = Operator::Add;
  std::vector<Statement> body = {}, otherwise = {};
  std::string text = {}, doc = {};
  std::vector<Declaration> sizes = {}, names = {};

  bool isEntry() const {
    return !sizes.empty() || (!names.empty() && names.front().annotation);
  }
};

struct SyntaxTree {
  std::vector<Statement> statements;
  /// Owns what the statements point to.
  std::deque<Expr> expressions;

  /// A Python module brings the other namespaces that it uses. Each has the
  /// name by which it is imported, and the file that it came from.
  std::list<SyntaxTree> parts;
  std::string name, file;
};

/// Appends the statements of `text`, which begins on `firstLine` of its file.
mlir::LogicalResult parseFile(llvm::StringRef text, mlir::StringAttr file,
                              SyntaxTree &tree, unsigned firstLine = 1);

/// Parses text that is one expression, such as the value of a define.
mlir::FailureOr<const Expr *>
parseExpression(llvm::StringRef text, mlir::StringAttr file, SyntaxTree &tree);

} // namespace kiln::frontend

#endif // KILN_FRONTEND_SYNTAX_H
