// The values that a program's variables take during a run of the interpreter.

#ifndef KILN_INTERPRETER_RECORDING_H
#define KILN_INTERPRETER_RECORDING_H

#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Interpreter/HostTensor.h"

#include "llvm/ADT/MapVector.h"

namespace kiln::interpreter {

/// All that one assignment gave its variable, or a scratch tensor's contents.
struct SavedArray {
  /// "acc.7" for an assignment on line 7, and "acc.7-2" where inlining or
  /// unrolling has made a second copy of it.
  std::string name;
  /// What each dimension counts, as in "step of k, m, n"; empty for a tensor.
  std::string axes;
  HostTensor tensor;
};

class Recording {
public:
  explicit Recording(std::vector<std::string> variables)
      : variables(std::move(variables)) {}

  /// Whether `entry` has a value or a scratch tensor of this name to record.
  static bool isSavedBy(mlir::Operation *entry, llvm::StringRef variable);

  void addElement(tile::SaveOp op, llvm::ArrayRef<int64_t> position,
                  Number value);
  /// Keeps a scratch tensor if its name is among the variables.
  void addScratch(llvm::StringRef name, HostTensor tensor);

  /// Elements that were never assigned are NaN, or else zero.
  Result<std::vector<SavedArray>> takeArrays();

private:
  struct Elements {
    /// One position after another.
    std::vector<int64_t> positions;
    std::vector<Number> values;
  };
  static Result<HostTensor> assemble(tile::SaveOp op, const Elements &elements);

  std::vector<std::string> variables;
  llvm::MapVector<tile::SaveOp, Elements> assignments;
  std::vector<SavedArray> arrays;
};

} // namespace kiln::interpreter

#endif // KILN_INTERPRETER_RECORDING_H
