// Decodes the body of an entry: scopes, declarations, labels and calls. A
// callee is decoded afresh at each call, so warps need no call stack.

#include "Fault.h"
#include "Ptx/Statement.h"

#include <algorithm>

namespace kiln::sim {
namespace {

class KernelBuilder {
public:
  KernelBuilder(const Module &module, Kernel &kernel)
      : module(module), kernel(kernel), symbols(module, kernel) {}

  void build(const FunctionText &entry) {
    Scope *scope = symbols.open(nullptr);
    for (const Declaration &parameter : entry.parameters)
      scope->symbols[parameter.name] =
          symbols.addVariable(parameter, Space::Param);
    kernel.bounds = entry.bounds;
    decodeFunction(entry, scope);
    // Every `ret` leads here, and a report of a block's exit names this place.
    Instruction exit = located;
    exit.flow = Flow::Exit;
    exit.opcode = "ret";
    exit.ptxLine = kernel.code.empty() ? 0 : kernel.code.back().ptxLine;
    kernel.code.push_back(std::move(exit));
    for (const Jump &jump : jumps)
      resolve(jump);
    findRejoinPoints(kernel.code);
    findUndefinedRegisters();
  }

private:
  struct Jump {
    size_t from;
    Scope *scope;
    std::string_view label;
  };

  /// The label after a function's last instruction; PTX cannot spell it.
  static constexpr std::string_view endLabel = "<end>";

  void decodeFunction(const FunctionText &function, Scope *scope) {
    callers.push_back(&function);
    Cursor cursor(function.body);
    cursor.expect("{");
    decodeBlock(cursor, scope);
    scope->labels[endLabel] = kernel.code.size();
    callers.pop_back();
  }

  /// Decodes up to the brace that closes `outermost`.
  void decodeBlock(Cursor &cursor, Scope *outermost) {
    for (Scope *scope = outermost; scope != outermost->parent;) {
      const Token &token = cursor.peek();
      if (cursor.accept("{"))
        scope = symbols.open(scope);
      else if (cursor.accept("}"))
        scope = scope->parent;
      else if (token.is == Token::Directive)
        decodeDirective(cursor, scope);
      else if (token.is == Token::Word && (&token)[1].text == ":")
        decodeLabel(cursor, scope);
      else if (!cursor.accept(";"))
        decodeInstruction(cursor, scope);
    }
  }

  void decodeDirective(Cursor &cursor, Scope *scope) {
    std::string_view name = cursor.next().text;
    if (name == ".loc") {
      decodeLocation(cursor);
    } else if (name == ".pragma") {
      cursor.skipPast(";");
    } else if (name == ".reg") {
      declareRegisters(cursor, scope);
    } else if (name == ".local" || name == ".param" || name == ".shared") {
      Declaration declared = parseDeclaration(cursor);
      scope->symbols[declared.name] = symbols.addVariable(
          declared, name == ".shared" ? Space::Shared : Space::Local);
      cursor.expect(";");
    } else {
      cursor.error(concat("unknown directive '", name, "'"));
    }
  }

  void decodeLocation(Cursor &cursor) {
    auto file = module.files.find(cursor.integer());
    int64_t line = cursor.integer();
    int64_t column = cursor.integer();
    cursor.skipLine();
    // Line 0 marks code merged from several lines. The last one is a fair
    // guess.
    if (line == 0 || file == module.files.end())
      return;
    located.sourceFile = file->second;
    located.sourceLine = line;
    located.sourceColumn = column;
  }

  void declareRegisters(Cursor &cursor, Scope *scope) {
    std::optional<Type> type = typeNamed(cursor.next().text.substr(1));
    if (!type)
      cursor.error("this type of register is not simulated");
    do {
      std::string_view name = cursor.word();
      if (cursor.accept("<")) {
        scope->families[name] = {uint64_t(cursor.integer()), *type};
        cursor.expect(">");
      } else {
        scope->symbols[name] = symbols.addRegister(name, *type);
      }
    } while (cursor.accept(","));
    cursor.expect(";");
  }

  void decodeLabel(Cursor &cursor, Scope *scope) {
    std::string_view name = cursor.word();
    cursor.expect(":");
    if (!cursor.accept(".branchtargets")) {
      if (!scope->labels.emplace(name, kernel.code.size()).second)
        cursor.error(concat("the label '", name, "' is defined twice"));
      return;
    }
    do
      scope->tables[name].push_back(cursor.word());
    while (cursor.accept(","));
    cursor.expect(";");
  }

  void decodeInstruction(Cursor &cursor, Scope *scope) {
    Instruction instruction = located;
    if (cursor.accept("@")) {
      bool negated = cursor.accept("!");
      std::optional<Symbol> guard = symbols.find(scope, cursor.word());
      if (!guard || !guard->isPredicate)
        cursor.error("the guard is not a predicate register");
      instruction.guard = {guard->slot, negated};
    }
    Statement statement(cursor, symbols, scope, instruction);
    std::string_view mnemonic = statement.mnemonic;
    if (mnemonic == "call") {
      inlineCall(statement, scope);
      return;
    }
    if (mnemonic == "bra" || mnemonic == "brx" || mnemonic == "ret") {
      decodeBranch(statement, scope);
    } else if (mnemonic == "exit") {
      instruction.flow = Flow::Exit;
    } else {
      auto decoder = decoders().find(mnemonic);
      if (decoder == decoders().end())
        statement.error("unknown instruction");
      instruction.action = decoder->second(statement);
    }
    statement.finish();
    kernel.code.push_back(std::move(instruction));
  }

  void decodeBranch(Statement &statement, Scope *scope) {
    statement.ignore({"uni"});
    statement.instruction.flow = Flow::Branch;
    std::string_view label = endLabel;
    if (statement.mnemonic == "bra") {
      label = statement.nameAt(0);
    } else if (statement.take("idx")) {
      statement.instruction.selector = statement.in(0);
      label = statement.nameAt(1);
    }
    jumps.push_back({kernel.code.size(), scope, label});
  }

  std::vector<Symbol> actualsAt(Statement &statement, Scope *scope,
                                unsigned index) {
    std::vector<Symbol> actuals;
    for (std::string_view name : statement.namesAt(index)) {
      std::optional<Symbol> actual = symbols.find(scope, name);
      if (!actual || actual->space != Space::Local)
        statement.error("an argument is not a .param variable");
      actuals.push_back(*actual);
    }
    return actuals;
  }

  /// Operand `at` names the function.
  void callSystem(Statement &statement, Scope *scope, unsigned at) {
    auto addressesAt = [&](unsigned index) {
      std::vector<Address> addresses;
      if (index != at && index < statement.operandCount())
        for (const Symbol &actual : actualsAt(statement, scope, index))
          addresses.push_back({Space::Local, actual.slot, 0});
      return addresses;
    };
    std::string_view name = statement.nameAt(at);
    statement.instruction.action =
        decodeSystemCall(name, addressesAt(0), addressesAt(at + 1));
    if (!statement.instruction.action)
      statement.error(concat("'", name, "' is not a function of this module"));
    statement.finish();
    kernel.code.push_back(std::move(statement.instruction));
  }

  void inlineCall(Statement &statement, Scope *scope) {
    statement.ignore({"uni"});
    unsigned at = statement.isVector(0) ? 1 : 0;
    std::string_view name = statement.nameAt(at);
    auto found = module.functions.find(name);
    if (found == module.functions.end() || !found->second.body)
      return callSystem(statement, scope, at);
    const FunctionText &callee = found->second;
    if (std::ranges::count(callers, &callee))
      statement.error("recursion is not simulated");

    Scope *inner = symbols.open(nullptr);
    auto bind = [&](const std::vector<Declaration> &formals, unsigned index) {
      std::vector<Symbol> actuals = actualsAt(statement, scope, index);
      if (actuals.size() != formals.size())
        statement.error("the call does not match the function");
      for (size_t each = 0; each < formals.size(); ++each)
        inner->symbols[formals[each].name] = actuals[each];
    };
    if (at == 1)
      bind(callee.results, 0);
    if (at + 1 < statement.operandCount())
      bind(callee.parameters, at + 1);
    statement.finish();

    if (Instruction skip = statement.instruction; skip.guard) {
      skip.guard->negated = !skip.guard->negated;
      skip.flow = Flow::Branch;
      jumps.push_back({kernel.code.size(), inner, endLabel});
      kernel.code.push_back(std::move(skip));
    }
    Instruction atCall = located;
    decodeFunction(callee, inner);
    located = atCall;
  }

  void resolve(const Jump &jump) {
    Instruction &branch = kernel.code[jump.from];
    for (Scope *scope = jump.scope; scope; scope = scope->parent) {
      if (auto label = scope->labels.find(jump.label);
          label != scope->labels.end()) {
        branch.targets.push_back(label->second);
        return;
      }
      if (auto table = scope->tables.find(jump.label);
          table != scope->tables.end() && branch.targets.empty()) {
        for (std::string_view label : table->second)
          if (label != jump.label)
            resolve({jump.from, jump.scope, label});
        return;
      }
    }
    fail(FaultKind::InvalidPtx, "kernel ", kernel.name, ", ", branch.where(),
         ": there is no label '", jump.label, "'");
  }

  /// Poisoning every register would cost more than most kernels take to run,
  /// so only those are listed that no unguarded write precedes in the text.
  void findUndefinedRegisters() {
    std::vector<bool> settled(kernel.registers.size());
    for (const Instruction &instruction : kernel.code) {
      for (Slot slot : instruction.reads) {
        if (!settled[slot])
          kernel.undefined.push_back(slot);
        settled[slot] = true;
      }
      if (!instruction.guard)
        for (Slot slot : instruction.writes)
          settled[slot] = true;
    }
  }

  const Module &module;
  Kernel &kernel;
  Symbols symbols;
  /// An empty instruction at the current source position.
  Instruction located;
  std::vector<Jump> jumps;
  std::vector<const FunctionText *> callers;
};

} // namespace

Kernel buildKernel(const Module &module, std::string_view name) {
  Kernel kernel;
  kernel.name = name;
  KernelBuilder(module, kernel).build(module.functions.at(name));
  return kernel;
}

} // namespace kiln::sim
