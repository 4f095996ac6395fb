// One instruction as written, for its decoder to take apart. A decoder takes
// each modifier and operand that it understands; one left over is an error, so
// that nothing in the text is ever skipped.

#ifndef KILN_SIMULATOR_PTX_STATEMENT_H
#define KILN_SIMULATOR_PTX_STATEMENT_H

#include "Ptx/Symbols.h"

#include <initializer_list>

namespace kiln::sim {

class Statement {
public:
  /// Parses from the opcode through the semicolon.
  Statement(Cursor &cursor, Symbols &symbols, Scope *scope,
            Instruction &instruction);

  bool take(std::string_view modifier);
  /// The index in `modifiers` of the one that is present.
  std::optional<unsigned>
  takeAny(std::initializer_list<std::string_view> modifiers);
  unsigned takeOne(std::initializer_list<std::string_view> modifiers);
  /// Drops modifiers that have no effect here.
  void ignore(std::initializer_list<std::string_view> modifiers);
  /// The first modifier that starts with `prefix`; empty if there is none.
  std::string_view takePrefixed(std::string_view prefix);
  std::optional<Type> takeAnyType();
  Type takeType();
  Space takeSpace();
  std::optional<Rounding> takeRounding();
  /// The length that `.v2`, `.v4` or `.v8` gives, or 1.
  unsigned takeVector();
  /// Takes `.L2::cache_hint`, and with it the last operand.
  void takeCacheHint();

  size_t operandCount() const { return operands.size(); }
  bool isVector(unsigned index) { return operand(index).form == Form::Vector; }
  bool isAddress(unsigned index) {
    return operand(index).form == Form::Address;
  }
  /// The operand's name; empty if it is not a plain name.
  std::string_view nameAt(unsigned index);
  std::vector<std::string_view> namesAt(unsigned index);
  bool isPredicate(unsigned index);

  Slot in(unsigned index, Type type = b64Type);
  Slot out(unsigned index);
  /// A vector's elements, or a lone operand. A b128 counts as two of b64.
  std::vector<Slot> ins(unsigned index, Type type = b64Type);
  std::vector<Slot> outs(unsigned index, Type type = b64Type);
  /// The `q` of `p|q`, or the sink.
  Slot secondOut(unsigned index);
  Predicate predicate(unsigned index);
  int64_t immediate(unsigned index);
  Address address(unsigned index, Space space);
  /// What is added to the name in `name+4`, which `in` leaves to the caller.
  int64_t takeOffset(unsigned index);
  /// The vector in `[map, {x, y}]`.
  std::vector<Slot> coordinates(unsigned index);

  void require(target::Capability capability) const;
  bool has(target::Capability capability) const;
  /// Makes the whole warp, or the lanes in operand `members`, meet here first.
  void meet(std::optional<unsigned> members = std::nullopt);
  void expectCount(const std::vector<Slot> &slots, size_t count) const;
  /// Fails if a modifier or an operand was not taken.
  void finish() const;
  [[noreturn]] void error(const std::string &message) const;

  std::string_view mnemonic;
  Symbols &symbols;
  Instruction &instruction;

private:
  enum class Form : uint8_t { Plain, Pair, Vector, Address };
  struct Term {
    /// Empty for a literal.
    std::string_view name;
    Literal literal;
    int64_t offset = 0;
    bool negated = false;
  };
  struct Operand {
    Form form = Form::Plain;
    std::vector<Term> terms;
    bool taken = false;
  };

  static Term parseTerm(Cursor &cursor);
  static Operand parseOperand(Cursor &cursor);
  Operand &operand(unsigned index);
  Operand &takeOperand(unsigned index, std::initializer_list<Form> forms);
  Symbol symbolOf(const Term &term);
  Slot read(const Term &term, Type type);
  Slot write(const Term &term);

  Scope *scope;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;
};

using Decoder = Action (*)(Statement &);
using DecoderTable = std::unordered_map<std::string_view, Decoder>;

/// The decoder of every instruction but those of control flow, by mnemonic.
const DecoderTable &decoders();

/// A call of a function that the driver provides, whose results and arguments
/// lie at these addresses. Empty if there is no such function.
Action decodeSystemCall(std::string_view name,
                        const std::vector<Address> &results,
                        const std::vector<Address> &arguments);

} // namespace kiln::sim

#endif // KILN_SIMULATOR_PTX_STATEMENT_H
