// An entry under check, with what its contract file and its IR say of it.

#ifndef KILN_LIB_CONTRACT_SUBJECT_H
#define KILN_LIB_CONTRACT_SUBJECT_H

#include "Formula.h"

#include "kiln/Explain/Plan.h"
#include "kiln/Frontend/Frontend.h"

namespace kiln::contract {

using execution::Parameter;
using Trouble = std::optional<Failure>;

/// The values that are valid for one parameter or size. Bounds are included.
struct Rule {
  enum Kind : uint8_t {
    /// `low`, which is also `high`.
    Equal,
    Between,
    /// Sorted along the last dimension.
    Ascending,
    /// Ascending, with `low` first and `high` last.
    Offsets,
    /// With no value twice.
    Distinct,
  };
  std::string name;
  Kind kind;
  Formula low, high;
  /// Whether it comes from the program's use of the tensor, and no file.
  bool isGuessed = false;
};

/// What a contract file states of one entry.
struct Terms {
  /// Each follows those that it depends on.
  std::vector<Rule> rules;
  std::vector<Formula> conditions;
  /// The inputs in which no special value is planted.
  std::set<std::string> finite;
  std::vector<Values> examples;
  /// The outputs whose elements may come in any order, each with the tensor of
  /// offsets that cuts it into segments, or "".
  std::map<std::string, std::string> inAnyOrder;

  const Rule *ruleOf(const std::string &name) const;
};

/// How the program cuts up a size, an integer scalar or a length in a tensor.
struct Axis {
  /// The values at which a tile, a pipeline or a cluster is exactly full, or
  /// with which the program compares.
  std::set<int64_t> boundaries;
  /// The most that one iteration of a loop covers.
  int64_t tile = 1;
  /// Its multiples give rows of whole 16-byte vectors.
  int64_t unit = 1;
  bool isParallel = false;
  /// Whether some sum grows longer with it.
  bool isSummed = false;
};

struct Structure {
  std::map<std::string, Axis> axes;
  bool hasSums = false;
  bool isOrderDependent = false;
  bool isPersistent = false;
  /// The most tilings that a variant of one of its kernels has.
  int64_t tilings = 0;
  /// The open sizes of each tiling by their names, by the kernel's name.
  std::map<std::string, std::map<std::string, int64_t>> sizesOfTilings;
};

struct Subject {
  /// The meaning, in the tile dialect.
  mlir::func::FuncOp reference;
  /// The entry of the library that is held to it.
  std::string name;
  frontend::Origin origin = {};
  std::vector<Parameter> parameters = {};
  Terms terms = {};
  Structure structure = {};
  /// Whether tuning has made the reference differ from the source.
  bool isTuned = false;
  /// The sizes at which it was tuned, near which its further kernels lie.
  std::vector<Values> tunedSizes = {};

  const Parameter *find(llvm::StringRef parameter) const;
  /// Which of a tensor's dimensions depend on `size`.
  std::vector<size_t> dimensionsWith(const Parameter &tensor,
                                     const std::string &size) const;
  std::vector<int64_t> shapeOf(const Parameter &tensor,
                               const Values &values) const;
};

/// The entries that the interpreter can run, each with the terms of the
/// contract file beside its source. Their structure is still to be found.
Result<std::vector<Subject>> findSubjects(const frontend::Program &program);

/// Reads into the subject what the text of the contract file `path` states
/// under `def definition():`, and says whether there is such a block.
Result<bool> readTerms(Subject &subject, llvm::StringRef definition,
                       llvm::StringRef text, llvm::StringRef path);
/// The names of the blocks of a contract file, each with its position.
Result<std::map<std::string, std::string>>
listTerms(llvm::StringRef text, llvm::StringRef path,
          mlir::MLIRContext &context);

/// Adds a rule for each integer tensor that needs one and has none.
void guessRules(Subject &subject);

/// `plans` are those of the entry's kernels, for the devices that will run it.
Structure findStructure(const Subject &subject,
                        llvm::ArrayRef<explain::KernelPlan> plans);

/// While it lives, keeps the first error of a context and shows nothing.
class FirstError {
public:
  explicit FirstError(mlir::MLIRContext *context)
      : handler(context, [this](mlir::Diagnostic &diagnostic) {
          if (failure.message.empty() &&
              diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
            failure = {diagnostic.str(), positionOf(diagnostic.getLocation())};
        }) {}

  Failure failure;

private:
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace kiln::contract

#endif // KILN_LIB_CONTRACT_SUBJECT_H
