// Runs a program's syntax tree on objects, which checks it and emits its IR in
// one walk. Calls are inlined, and what depends on constants alone is resolved.

#ifndef KILN_LIB_FRONTEND_EVALUATOR_H
#define KILN_LIB_FRONTEND_EVALUATOR_H

#include "Builtins.h"
#include "LostUpdates.h"
#include "OpenSizes.h"

#include "kiln/Frontend/Frontend.h"

namespace kiln::frontend {

/// A file, with its constants evaluated. A specialisation is another `Module`
/// of the same file.
struct Module {
  const SyntaxTree *tree;
  std::string path;
  /// Constants that `specialize` has set, which win over defines.
  Scope overrides = {};
  Scope globals = {};
  /// The names that the file assigns to.
  std::vector<std::string> constants = {};
  /// Each entry that the file defines or names, in order.
  std::vector<Declaration> entries = {};
  bool isLoaded = false;
};

/// A variable that a loop assigns to, and that was set before it.
struct Carried {
  std::string name;
  mlir::Location assignment;
  Object initial;
  /// `initial` with its constants made values, which the loop may change.
  Object pattern;
};

class Evaluator {
public:
  Evaluator(llvm::SourceMgr &sources, mlir::MLIRContext &context,
            llvm::ArrayRef<Define> defines, Program &program, Observer observer)
      : emit(&context), sources(sources), defines(defines), program(program),
        observer(observer) {}

  /// Adds the entries of a file to `output`.
  mlir::LogicalResult compile(unsigned buffer, mlir::ModuleOp output,
                              llvm::ArrayRef<std::string> needed);

private:
  using Block = llvm::ArrayRef<Statement>;
  using Names = std::vector<std::pair<std::string, mlir::Location>>;

  /// The state of one inlined call, or of a file's top level.
  struct Frame {
    Module *module;
    Scope locals = {};
    bool isTopLevel = false;
    LostUpdates updates = {};
  };

  /// The loop that runs a range.
  struct Steps {
    Range range;
    mlir::Value start, stop, count;
    /// The name of its size, if that is open.
    mlir::StringAttr open = {};
  };

  // Expressions.cpp
  Evaluated evaluate(const Expr &expression);
  Evaluated evaluateByKind(const Expr &expression);
  Evaluated evaluateCompound(const Expr &expression);
  Evaluated lookup(llvm::StringRef name);
  mlir::LogicalResult reportUnusable(llvm::StringRef name, const Unusable &);
  Evaluated evaluateCondition(const Expr &expression);
  Evaluated evaluateComparison(const Expr &chain);
  Evaluated evaluateLogical(const Expr &expression);
  Evaluated subscript(const Object &base, const Object &subscript);
  /// Like `evaluate`, but a part of a tensor is located and not read.
  Evaluated evaluatePlace(const Expr &expression);
  /// Counts one step of work against the limits.
  mlir::LogicalResult spend();

  // Statements.cpp
  /// Runs a block that no `return` may leave.
  mlir::LogicalResult run(Block block);
  mlir::LogicalResult runIf(const Statement &statement);
  mlir::LogicalResult execute(const Statement &statement);
  mlir::LogicalResult assign(const Expr &target, const Object &value);
  mlir::LogicalResult update(const Statement &statement);
  mlir::LogicalResult require(const Object &condition, llvm::StringRef message);
  mlir::LogicalResult runAssert(const Statement &statement);
  /// Records the variables that `target` has just set, if they are asked for.
  void saveTargets(const Expr &target);

  // WithBlocks.cpp
  mlir::LogicalResult runWith(const Statement &statement);
  mlir::LogicalResult runFused(const Statement &statement);
  mlir::LogicalResult runConcurrently(const Statement &statement);

  // Branches.cpp
  /// Runs `side(true)` or `side(false)` as the condition says, and merges what
  /// they give and what they leave in the variables.
  Evaluated branch(const Object &condition,
                   llvm::function_ref<Evaluated(bool)> side);

  // Returns.cpp
  class FunctionBody;
  /// Runs a function's body in the current frame, and gives what it returns.
  Evaluated runFunction(const Statement &definition);

  // Loops.cpp
  mlir::LogicalResult runFor(const Statement &loop);
  mlir::LogicalResult runSequential(const Statement &loop, const Steps *steps);
  /// Gives false if it changed `carried` and must be tried again.
  mlir::FailureOr<bool> emitSequential(const Statement &loop,
                                       const Steps *steps,
                                       std::vector<Carried> &carried);
  mlir::FailureOr<Steps> countSteps(const Range &range, const Expr *target,
                                    bool isParallel);
  Object stepValue(const Steps &steps, mlir::Value index, const Expr *target);
  /// Sets a loop's variable, and adds it to `emit.loops`.
  mlir::LogicalResult enterStep(const Expr &target, const Object &value,
                                mlir::Value index);
  /// The names that a loop assigns to, each with its last assignment.
  static Names assignedIn(const Statement &loop);

  // Kernels.cpp
  mlir::LogicalResult runParallel(const Statement &loop, const Parallel &);
  mlir::FailureOr<tile::ParallelOp> emitParallel(const Statement &loop,
                                                 const Parallel &);

  // Calls.cpp
  Evaluated evaluateCall(const Expr &call);
  Evaluated invoke(const Object &callee, Arguments arguments);
  Evaluated callFunction(const Function &function, Arguments arguments);

  // EntryCalls.cpp
  mlir::LogicalResult bindEntry(const Function &function, Arguments arguments);
  mlir::LogicalResult settleSize(const Function &function,
                                 const Declaration &size, bool isGiven);
  mlir::LogicalResult inferSizes(const Function &function,
                                 llvm::ArrayRef<std::optional<Object>> values);
  mlir::LogicalResult bindParameter(const Declaration &parameter,
                                    const Object &type, const Object &value);

  // Entries.cpp
  mlir::LogicalResult emitEntry(const Declaration &name,
                                const Function &function,
                                mlir::ModuleOp output);
  mlir::LogicalResult attemptEntry(const Declaration &name,
                                   const Function &function,
                                   mlir::ModuleOp output);
  /// The value that a define or a specialisation gives a size, or `None`.
  Evaluated fixedSize(const Function &function, const Declaration &size);
  /// The annotations of an entry, with its sizes as the frame has them.
  mlir::FailureOr<std::vector<Object>> evaluateSignature(const Statement &);
  /// The annotations of an entry, with its sizes as symbols.
  mlir::FailureOr<std::vector<Object>> symbolicSignature(const Statement &);

  // Modules.cpp
  mlir::FailureOr<Module *> loadFile(unsigned buffer);
  mlir::LogicalResult runTopLevel(Module &module);
  /// The module in which the function's body finds its constants.
  mlir::FailureOr<Module *> moduleOf(const Function &function);
  /// The module that `from name import ...` reads.
  mlir::FailureOr<Module *> findImported(llvm::StringRef name);
  mlir::LogicalResult import(const Statement &statement);

  // Definitions.cpp
  mlir::LogicalResult defineFunction(const Statement &definition);
  mlir::LogicalResult defineConstant(const Expr &name, Object value);
  mlir::LogicalResult recordTunables(const Expr &target, const Expr &value);
  mlir::LogicalResult recordCandidates(const Expr &target,
                                       llvm::ArrayRef<Object> candidates);
  /// The text of the define `name`; empty if there is none.
  llvm::StringRef textOfDefine(llvm::StringRef name) const;
  /// The value of the define `name`, if there is one; it replaces `original`.
  mlir::FailureOr<std::optional<Object>> definedValue(const std::string &name,
                                                      const Object &original);

  // Observe.cpp
  void observe(const Expr &expression, const Object &value);
  void observe(mlir::Location location, llvm::StringRef name,
               const Object &value);

  Emitter emit;
  llvm::SourceMgr &sources;
  llvm::ArrayRef<Define> defines;
  Program &program;
  Observer observer;

  std::deque<SyntaxTree> trees;
  std::deque<Module> modules;
  Frame *frame = nullptr;
  OpenSizes openSizes;
  /// Whether this code runs only on some calls.
  bool isConditional = false;
  /// Whether the paths that pass an early `return` go on as one, and whether
  /// some have in this entry.
  bool joinsPaths = true, hasJoinedPaths = false;
  int depth = 0, importDepth = 0;
  int64_t work = 0, tileCount = 0;
};

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_EVALUATOR_H
