// Parses expressions, with Python's precedence.

#include "Parser.h"
#include "Try.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace kiln::frontend {

/// How tightly each operator binds, between comparisons and unary operators.
static constexpr std::pair<Operator, int> kPrecedences[] = {
    {Operator::Or, 0},          {Operator::Xor, 1},
    {Operator::And, 2},         {Operator::ShiftLeft, 3},
    {Operator::ShiftRight, 3},  {Operator::Add, 4},
    {Operator::Subtract, 4},    {Operator::Multiply, 5},
    {Operator::Divide, 5},      {Operator::Modulo, 5},
    {Operator::FloorDivide, 5}, {Operator::Product, 5}};

bool Parser::atExpression() const {
  if (peek().kind == Token::Symbol)
    return !llvm::is_contained({")", "]", ",", ":", ";", "="}, peek().spelling);
  return !peek().spelling.empty() && !at("in");
}

Parser::Parsed Parser::parseList(Parsed (Parser::*parseMember)()) {
  Expr tuple{Expr::Tuple, here()};
  tuple.operands.push_back(TRY((this->*parseMember)()));
  if (!at(","))
    return tuple.operands.front();
  while (accept(",") && (atExpression() ||
                         (parseMember == &Parser::parseSubscript && at(":"))))
    tuple.operands.push_back(TRY((this->*parseMember)()));
  return add(std::move(tuple));
}

Parser::Parsed Parser::parseOne() {
  llvm::SaveAndRestore nested(depth, depth + 1);
  TRY(checkNesting());
  const Expr *first = TRY(parseLogical("or"));
  Location location = here();
  if (!accept("if"))
    return first;
  const Expr *condition = TRY(parseLogical("or"));
  TRY(expect("else"));
  const Expr *second = TRY(parseOne());
  return add({Expr::Conditional, location, {condition, first, second}});
}

Parser::Parsed Parser::parseLogical(StringRef word) {
  auto parseOperand = [&] {
    return word == "or" ? parseLogical("and") : parseNot();
  };
  const Expr *left = TRY(parseOperand());
  for (Location location = here(); accept(word); location = here()) {
    const Expr *right = TRY(parseOperand());
    left = TRY(add({Expr::Logical, location, {left, right}, word.str()}));
  }
  return left;
}

Parser::Parsed Parser::parseNot() {
  Location location = here();
  if (!accept("not"))
    return parseComparison();
  llvm::SaveAndRestore nested(depth, depth + 1);
  TRY(checkNesting());
  const Expr *operand = TRY(parseNot());
  return add({Expr::Unary, location, {operand}, "not"});
}

Parser::Parsed Parser::parseComparison() {
  const Expr *first = TRY(parseBinary(0));
  Expr chain{Expr::Comparison, here(), {first}};
  for (;;) {
    auto op = Operator::Less;
    while (op != Operator::IsNot && !at(spellingOf(op)))
      op = static_cast<Operator>(static_cast<int>(op) + 1);
    if (op == Operator::IsNot)
      break;
    ++next;
    if (op == Operator::Is && accept("not"))
      op = Operator::IsNot;
    chain.operators.push_back(op);
    chain.operands.push_back(TRY(parseBinary(0)));
  }
  return chain.operators.empty() ? first : add(std::move(chain));
}

Parser::Parsed Parser::parseBinary(int precedence) {
  const Expr *left = TRY(parseUnary());
  for (;;) {
    const auto *found = llvm::find_if(
        kPrecedences, [&](auto each) { return at(spellingOf(each.first)); });
    if (found == std::end(kPrecedences) || found->second < precedence)
      return left;
    Location location = here();
    ++next;
    const Expr *right = TRY(parseBinary(found->second + 1));
    left =
        TRY(add({Expr::Binary, location, {left, right}, "", {found->first}}));
  }
}

Parser::Parsed Parser::parseUnary() {
  Location location = here();
  // The lowest i64 has no positive counterpart to negate.
  if (at("-") && peek(1).spelling == "9223372036854775808" &&
      peek(2).spelling != "**") {
    ++next;
    return parseNumber(/*negated=*/true);
  }
  const Expr *base = nullptr;
  if (!at("-") && !at("+") && !at("~")) {
    base = TRY(parsePostfix());
    if (!at("**"))
      return base;
    location = here();
  }
  std::string symbol = tokens[next++].spelling.str();
  llvm::SaveAndRestore nested(depth, depth + 1);
  TRY(checkNesting());
  const Expr *operand = TRY(parseUnary());
  if (base)
    return add(
        {Expr::Binary, location, {base, operand}, "", {Operator::Power}});
  return add({Expr::Unary, location, {operand}, symbol});
}

Parser::Parsed Parser::parsePostfix() {
  const Expr *base = TRY(parseAtom());
  for (;;) {
    if (accept("(")) {
      base = TRY(parseCall(base));
    } else if (accept("[")) {
      const Expr *subscript = TRY(parseList(&Parser::parseSubscript));
      TRY(expect("]"));
      base = TRY(add({Expr::Subscript, base->location, {base, subscript}}));
    } else if (accept(".")) {
      Location location = here();
      std::string name = TRY(expectName());
      base = TRY(add({Expr::Attribute, location, {base}, name}));
    } else {
      return base;
    }
  }
}

Parser::Parsed Parser::parseCall(const Expr *callee) {
  Expr call{Expr::Call, callee->location, {callee}};
  while (!at(")")) {
    Location location = here();
    if (peek().kind == Token::Name && peek(1).spelling == "=") {
      std::string name = TRY(expectName());
      ++next;
      const Expr *value = TRY(parseOne());
      call.operands.push_back(
          TRY(add({Expr::Keyword, location, {value}, name})));
    } else if (call.operands.back()->kind == Expr::Keyword) {
      return emitError(location)
             << "an argument without a name must stand before those with one";
    } else {
      call.operands.push_back(TRY(parseOne()));
    }
    if (!accept(","))
      break;
  }
  TRY(expect(")"));
  return add(std::move(call));
}

Parser::Parsed Parser::parseSubscript() {
  Expr slice{Expr::Slice, here()};
  if (!at(":")) {
    slice.operands.push_back(TRY(parseOne()));
    if (!at(":"))
      return slice.operands.front();
  }
  while (slice.operands.size() < 3) {
    bool isGiven = !slice.operands.empty() && accept(":") && atExpression();
    slice.operands.push_back(
        TRY(isGiven ? parseOne() : add({Expr::None, here()})));
  }
  return add(std::move(slice));
}

Parser::Parsed Parser::parseAtom() {
  Expr atom{Expr::Tuple, here()};
  if (peek().kind == Token::Number)
    return parseNumber(/*negated=*/false);
  if (peek().kind == Token::String)
    return parseString();
  if (at("True") || at("False")) {
    atom.kind = Expr::Bool;
    atom.integer = tokens[next++].spelling == "True";
  } else if (accept("None")) {
    atom.kind = Expr::None;
  } else if (accept("(")) {
    if (!accept(")")) {
      const Expr *inner = TRY(parseList());
      TRY(expect(")"));
      return inner;
    }
  } else if (accept("[")) {
    while (!at("]")) {
      atom.operands.push_back(TRY(parseOne()));
      if (!accept(","))
        break;
    }
    TRY(expect("]"));
  } else if (peek().kind == Token::Name && !isKeyword(peek().spelling)) {
    atom.kind = Expr::Name;
    atom.text = TRY(expectName());
  } else {
    return unexpected("an expression");
  }
  return add(std::move(atom));
}

Parser::Parsed Parser::parseString() {
  Expr whole{Expr::Formatted, here()};
  for (;;) {
    Expr text{Expr::String, here()};
    while (peek().kind == Token::String)
      text.text += tokens[next++].contents;
    if (peek().kind != Token::Field && whole.operands.empty())
      return add(std::move(text));
    if (peek().kind != Token::Field) {
      whole.operands.push_back(TRY(add(std::move(text))));
      return add(std::move(whole));
    }
    const char *start = tokens[next++].spelling.end();
    const Expr *field = TRY(parseList());
    // `{x=}` also shows its own source.
    if (accept("="))
      text.text.append(start, peek().spelling.begin());
    TRY(expect("}"));
    llvm::append_values(whole.operands, TRY(add(std::move(text))), field);
  }
}

Parser::Parsed Parser::parseNumber(bool negated) {
  Expr number{Expr::Integer, here()};
  StringRef spelling = tokens[next++].spelling;
  auto malformed = [&]() -> LogicalResult {
    return emitError(number.location) << "'" << spelling << "' is not a number";
  };
  std::string plain = spelling.lower();
  llvm::erase(plain, '_');
  if (spelling.ends_with("_") || spelling.contains("__"))
    return malformed();
  StringRef digits = plain;
  unsigned radix = digits.consume_front("0x")   ? 16
                   : digits.consume_front("0o") ? 8
                   : digits.consume_front("0b") ? 2
                                                : 10;
  if (radix == 10 && digits.find_first_of(".e") != StringRef::npos) {
    number.kind = Expr::Float;
    if (!llvm::to_float(digits, number.real))
      return malformed();
    return add(std::move(number));
  }
  if (digits.empty() || llvm::any_of(digits, [&](char c) {
        return llvm::hexDigitValue(c) >= radix;
      }))
    return malformed();
  // Other bases spell bit patterns, such as the multipliers of a hash.
  uint64_t bits = 0;
  if (digits.getAsInteger(radix, bits) ||
      (radix == 10 && !negated && bits > uint64_t{INT64_MAX}))
    return emitError(number.location)
           << "this integer does not fit in an i64; write it as a float";
  if (radix == 10 && bits != 0 && digits.front() == '0')
    return emitError(number.location)
           << "an integer cannot begin with 0; write 0o for octal";
  number.integer = static_cast<int64_t>(bits);
  return add(std::move(number));
}

} // namespace kiln::frontend
