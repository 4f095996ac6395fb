// Cuts source text into Python's tokens.

#include "Lexer.h"

#include "Limits.h"
#include "Try.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;

namespace kiln::frontend {
namespace {

/// Longer symbols stand before their prefixes.
constexpr StringLiteral kSymbols[] = {
    "**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==",
    "!=",  "+=",  "-=",  "*=",  "/=",  "%=", "&=", "|=", "^=", "@=", "->", ":=",
    "+",   "-",   "*",   "/",   "%",   "&",  "|",  "^",  "~",  "@",  "<",  ">",
    "=",   "(",   ")",   "[",   "]",   "{",  "}",  ",",  ":",  ";",  "."};

bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

/// Indentation is measured with tabs eight wide and one wide. Where the two
/// disagree, the meaning would depend on the reader's editor.
struct Indentation {
  unsigned wide = 0, narrow = 0;
};

class Lexer {
public:
  Lexer(StringRef text, StringAttr file, unsigned firstLine)
      : rest(text), file(file), line(firstLine) {}

  FailureOr<std::vector<Token>> run() {
    if (std::ssize(rest) > kMaxFileBytes)
      return error() << "the file is larger than the limit of " << kMaxFileBytes
                     << " bytes; split it, and import one part from the other";
    rest.consume_front("\xEF\xBB\xBF");
    TRY(checkEncoding());
    while (!rest.empty())
      TRY(lexLine());
    for (; levels.size() > 1; levels.pop_back())
      add(Token::Dedent, 0);
    add(Token::End, 0);
    return std::move(tokens);
  }

private:
  InFlightDiagnostic error() {
    return emitError(FileLineColLoc::get(file, line, column));
  }
  InFlightDiagnostic error(const Token &at) {
    return emitError(FileLineColLoc::get(file, at.line, at.column));
  }

  char peek(size_t ahead = 0) const {
    return ahead < rest.size() ? rest[ahead] : '\0';
  }
  bool atLineEnd() const {
    return rest.empty() || peek() == '\n' || peek() == '\r';
  }

  /// Moves over one byte, or over the two of a CRLF.
  void advance() {
    if (rest.empty())
      return;
    if (atLineEnd()) {
      ++line;
      column = 1;
      if (rest.consume_front("\r\n"))
        return;
    } else if ((peek() & 0xC0) != 0x80) {
      ++column;
    }
    rest = rest.drop_front();
  }
  void advance(size_t bytes) {
    while (bytes--)
      advance();
  }

  void add(Token::Kind kind, size_t bytes) {
    tokens.push_back({kind, rest.take_front(bytes), line, column});
    advance(bytes);
  }

  LogicalResult checkEncoding() {
    const llvm::UTF8 *bad = rest.bytes_begin();
    if (llvm::isLegalUTF8String(&bad, rest.bytes_end()))
      bad = rest.bytes_end();
    size_t offset = std::min<size_t>(bad - rest.bytes_begin(), rest.find('\0'));
    if (offset == rest.size())
      return success();
    for (size_t left = rest.size() - offset; rest.size() > left;)
      advance();
    return error() << "this is not UTF-8 text; save the file as UTF-8";
  }

  void skipComment() {
    if (peek() == '#')
      while (!atLineEnd())
        advance();
  }

  /// One logical line, which brackets and backslashes may continue.
  LogicalResult lexLine() {
    Indentation found;
    for (; peek() == ' ' || peek() == '\t' || peek() == '\f'; advance()) {
      if (peek() == '\f')
        found = {};
      else
        found = {peek() == ' ' ? found.wide + 1 : (found.wide / 8 + 1) * 8,
                 found.narrow + 1};
    }
    skipComment();
    if (atLineEnd()) {
      advance();
      return success();
    }
    TRY(indentTo(found));
    while (!rest.empty() && !(atLineEnd() && brackets.empty()))
      TRY(lexToken());
    if (!brackets.empty())
      return error(brackets.back())
             << "this '" << brackets.back().spelling << "' is never closed";
    add(Token::Newline, 0);
    advance();
    return success();
  }

  LogicalResult indentTo(Indentation found) {
    bool consistent = found.narrow > levels.back().narrow;
    if (found.wide > levels.back().wide) {
      levels.push_back(found);
      add(Token::Indent, 0);
    } else {
      for (; found.wide < levels.back().wide; levels.pop_back())
        add(Token::Dedent, 0);
      if (found.wide != levels.back().wide)
        return error() << "this line's indentation matches no block around it";
      consistent = found.narrow == levels.back().narrow;
    }
    if (!consistent)
      return error() << "this block mixes tabs and spaces; indent its lines "
                        "in the same way";
    return success();
  }

  LogicalResult lexToken() {
    char c = peek();
    if (c == ' ' || c == '\t' || c == '\f' || atLineEnd()) {
      advance();
    } else if (c == '#') {
      skipComment();
    } else if (c == '\\') {
      advance();
      if (rest.empty() || !atLineEnd())
        return error() << "a backslash must end its line, and another line "
                          "must follow";
      advance();
    } else if (llvm::isDigit(c) || (c == '.' && llvm::isDigit(peek(1)))) {
      lexNumber();
    } else if (isNameCharacter(c) || c == '"' || c == '\'') {
      StringRef name = rest.take_while(isNameCharacter);
      char next = peek(name.size());
      if ((next == '"' || next == '\'') && name.size() <= 2 &&
          name.find_first_not_of("rRuUbBfF") == StringRef::npos)
        return lexString(name);
      add(Token::Name, name.size());
    } else {
      return lexSymbol();
    }
    return success();
  }

  /// Takes all that could be one number. The parser says whether it is.
  void lexNumber() {
    bool isHex = rest.starts_with_insensitive("0x"), seenPoint = false;
    size_t size = 0;
    for (;; ++size) {
      char c = peek(size);
      bool isSign = (c == '+' || c == '-') && !isHex &&
                    llvm::toLower(peek(size - 1)) == 'e';
      if (c == '.' && !isHex && !seenPoint)
        seenPoint = true;
      else if (!isNameCharacter(c) && !isSign)
        break;
    }
    add(Token::Number, size);
  }

  LogicalResult lexSymbol() {
    const auto *symbol = llvm::find_if(
        kSymbols, [&](StringRef each) { return rest.starts_with(each); });
    if (symbol == std::end(kSymbols)) {
      if (rest.starts_with("\u00A0"))
        return error() << "this is a no-break space, as text from a web page "
                          "may have; replace it with a plain space";
      if (!llvm::isASCII(peek()))
        return error() << "only ASCII may stand outside comments and strings";
      if (!llvm::isPrint(peek()))
        return error() << "unexpected control character; remove it";
      return error() << "unexpected character '" << rest.take_front() << "'";
    }
    add(Token::Symbol, symbol->size());
    const Token &token = tokens.back();
    constexpr StringLiteral kOpening = "([{", kClosing = ")]}";
    if (kOpening.contains(symbol->front()))
      brackets.push_back(token);
    size_t closes = kClosing.find(symbol->front());
    if (closes == StringRef::npos)
      return success();
    if (brackets.empty())
      return error(token) << "this '" << *symbol << "' closes nothing";
    Token opening = brackets.pop_back_val();
    if (opening.spelling.front() != kOpening[closes])
      return error(token) << "this '" << *symbol << "' does not match the '"
                          << opening.spelling << "' on line " << opening.line;
    return success();
  }

  LogicalResult lexString(StringRef prefix) {
    if (prefix.contains_insensitive('b'))
      return error() << "Kiln has no bytes; write a plain string";
    Token token{Token::String, rest, line, column};
    advance(prefix.size());
    bool isTriple = peek(1) == peek() && peek(2) == peek();
    StringRef quote = rest.take_front(isTriple ? 3 : 1);
    advance(quote.size());
    while (!rest.starts_with(quote)) {
      if (rest.empty() || (atLineEnd() && !isTriple))
        return error(token) << "this string is never closed";
      if (prefix.contains_insensitive('f') &&
          (peek() == '{' || peek() == '}')) {
        if (peek(1) != peek()) {
          TRY(lexField(token));
          continue;
        }
        advance();
      }
      if (peek() == '\\') {
        if (!prefix.contains_insensitive('r')) {
          TRY(lexEscape(token.contents));
          continue;
        }
        token.contents += '\\';
        advance();
        if (peek() == '{' || peek() == '}')
          continue;
      }
      token.contents += atLineEnd() ? '\n' : peek();
      advance();
    }
    advance(quote.size());
    token.spelling = token.spelling.drop_back(rest.size());
    tokens.push_back(std::move(token));
    return success();
  }

  /// Ends `text` at a field of an f-string, and begins it anew after the field.
  LogicalResult lexField(Token &text) {
    if (peek() == '}')
      return error() << "write '}}' for a brace in an f-string";
    size_t outside = brackets.size();
    if (std::ssize(brackets) > kMaxNesting)
      return error() << "this is nested deeper than the limit of "
                     << kMaxNesting;
    text.spelling = text.spelling.drop_back(rest.size());
    tokens.push_back(text);
    TRY(lexSymbol());
    tokens.back().kind = Token::Field;
    while (brackets.size() > outside) {
      if (atLineEnd())
        return error(brackets[outside]) << "this '{' is never closed";
      if (brackets.size() == outside + 1 &&
          (peek() == ':' || (peek() == '!' && peek(1) != '=')))
        return error() << "a field of an f-string takes no format; write only "
                          "the expression, as in '{x}' or '{x=}'";
      TRY(lexToken());
    }
    text = {Token::String, rest, line, column};
    return success();
  }

  LogicalResult lexEscape(std::string &contents) {
    advance();
    constexpr StringLiteral kLetters = "\\'\"abfnrtv",
                            kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (atLineEnd()) {
      advance();
      return success();
    }
    if (size_t simple = kLetters.find(peek()); simple != StringRef::npos) {
      contents += kMeanings[simple];
      advance();
      return success();
    }
    size_t hex = peek() == 'x' ? 2 : peek() == 'u' ? 4 : peek() == 'U' ? 8 : 0;
    StringRef digits = hex ? rest.substr(1, hex)
                           : rest.take_front(3).take_while(
                                 [](char c) { return c >= '0' && c <= '7'; });
    if (!hex && digits.empty()) {
      contents += '\\';
      return success();
    }
    unsigned code = 0;
    char bytes[UNI_MAX_UTF8_BYTES_PER_CODE_POINT], *end = bytes;
    if (digits.size() < hex || digits.getAsInteger(hex ? 16 : 8, code) ||
        !llvm::ConvertCodePointToUTF8(code, end))
      return error() << "this escape names no character; write '\\\\' for a "
                        "backslash";
    contents.append(bytes, end);
    advance(digits.size() + (hex ? 1 : 0));
    return success();
  }

  StringRef rest;
  StringAttr file;
  unsigned line, column = 1;
  std::vector<Token> tokens;
  SmallVector<Indentation> levels{Indentation()};
  SmallVector<Token, 4> brackets;
};

} // namespace

FailureOr<std::vector<Token>> tokenize(StringRef text, StringAttr file,
                                       unsigned firstLine) {
  return Lexer(text, file, firstLine).run();
}

} // namespace kiln::frontend
