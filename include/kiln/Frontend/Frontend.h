// Turns Kiln source into the tile dialect. docs/language.md describes what it
// accepts.

#ifndef KILN_FRONTEND_FRONTEND_H
#define KILN_FRONTEND_FRONTEND_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <map>
#include <string>
#include <variant>
#include <vector>

namespace llvm {
class SourceMgr;
} // namespace llvm

namespace kiln::frontend {

/// `-D name=value`. The value is a constant expression, such as `f16` or `2*8`.
struct Define {
  std::string name;
  std::string value;
};

/// Defines that no program can name. The first two turn on the asserts in
/// kernels, and the report of accesses outside a tensor. The third lists, with
/// commas between them, the variables whose values the interpreter is to
/// record.
inline constexpr llvm::StringLiteral kCheckedAsserts = "checked asserts";
inline constexpr llvm::StringLiteral kCheckedBounds = "checked bounds";
inline constexpr llvm::StringLiteral kSavedVariables = "saved variables";

/// A constant written `NAME = tune(...)`. Values are spelled as `-D` takes
/// them.
struct Tunable {
  std::string name;
  /// The default first.
  std::vector<std::string> candidates;
  /// What this compilation used.
  std::string value;
  /// Whether `-D` chose the value.
  bool isDefined = false;
};

/// Where an entry comes from.
struct Origin {
  /// The file that exports it, and the defines that the file has a use for.
  std::string file;
  std::vector<std::string> usedDefines;
  /// The `def` that it is or specialises, and the file that holds it.
  std::string definition, definitionFile;
  /// What `specialize` has set, spelled as `-D` takes it.
  std::map<std::string, std::string> specialized;
  /// Each entry of the file or of its imports that has the same `def`, this one
  /// included, as its file and its name.
  std::vector<std::pair<std::string, std::string>> relatives;
  /// The numbers among the constants that its body sees.
  std::map<std::string, std::variant<int64_t, double>> constants;
};

struct Program {
  /// Null after an error, which the context's diagnostic handler has received.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<Tunable> tunables;
  /// By the name of each entry that came from Kiln source.
  std::map<std::string, Origin> origins;
  /// The defines that named a constant or a size of this program.
  std::vector<std::string> usedDefines;
  /// Every constant and size that a define could name.
  std::vector<std::string> definable;

  explicit operator bool() const { return static_cast<bool>(module); }
};

/// What a name or an operator stands for, one time that it is evaluated.
struct Mention {
  mlir::FileLineColLoc position;
  /// Such as "acc: f32[m, n]".
  std::string meaning;
  /// Where a function or a tensor is declared; otherwise null.
  mlir::FileLineColLoc definition;
};
using Observer = llvm::function_ref<void(const Mention &)>;

/// Compiles buffer `buffer` of `sources`, to which imported files are added.
/// The module is verified, and its ops carry file, line and column. A define
/// that names nothing is left to the caller, since it may suit another file.
///
/// If some entries are `needed`, any other that has an error is left out, and
/// none of those draws a diagnostic.
Program compile(llvm::SourceMgr &sources, unsigned buffer,
                mlir::MLIRContext &context, llvm::ArrayRef<Define> defines = {},
                Observer observer = {},
                llvm::ArrayRef<std::string> needed = {});

} // namespace kiln::frontend

#endif // KILN_FRONTEND_FRONTEND_H
