// Cuts source text into Python's tokens.

#ifndef KILN_LIB_FRONTEND_LEXER_H
#define KILN_LIB_FRONTEND_LEXER_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"

#include <string>
#include <vector>

namespace kiln::frontend {

struct Token {
  enum Kind : uint8_t {
    Name,
    Number,
    String,
    /// The `{` of a field in an f-string. The field's own tokens and a `}`
    /// follow, and a `String` stands on either side.
    Field,
    Symbol,
    Newline,
    Indent,
    Dedent,
    End
  };
  Kind kind;
  /// A part of the source.
  llvm::StringRef spelling;
  unsigned line;
  /// In characters, from 1.
  unsigned column;
  /// What a string literal stands for.
  std::string contents = {};
};

/// The tokens of `text`, the last of which is `End`.
mlir::FailureOr<std::vector<Token>>
tokenize(llvm::StringRef text, mlir::StringAttr file, unsigned firstLine = 1);

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_LEXER_H
