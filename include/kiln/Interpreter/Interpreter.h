// Runs the tile dialect on the CPU. What it computes is what a program means.
//
// A device may fuse, reorder and approximate, so its floats differ a little.
// On request, each lane therefore carries a *tolerance*: how far from it the
// lane of a correct device may lie. Inputs have none. Each op passes on those
// of its operands, by computing at the ends of their intervals, and adds its
// own rounding. So 1.0 +- 0.001 converts to the bf16 1.0 exactly, while a value
// halfway between two bf16s gets a tolerance of one step. A comparison too
// close to call, and all that hangs on it, gets an infinite one.
//
// Intervals grow exponentially along a recurrence or a chain of matmuls. A
// slower run narrows them by following sample errors through the program.

#ifndef KILN_INTERPRETER_INTERPRETER_H
#define KILN_INTERPRETER_INTERPRETER_H

#include "kiln/Interpreter/HostTensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace kiln::interpreter {

/// An argument of an entry: a tensor, or else a scalar or a size.
struct Argument {
  std::optional<HostTensor> tensor = {};
  Number scalar = {};
  /// The tensor already holds its final values, such as a device's. The run
  /// starts after the last kernel that writes such a tensor, and all else that
  /// the kernels before would have written may hold anything.
  bool isFinal = false;
};

/// Runs only some iterations of a large kernel: its first, its last, and some
/// between. What the others might have written gets the tolerance `kSkipped`.
struct Sampling {
  int64_t iterations;
  /// If set, the sample of a kernel that has run before.
  std::optional<int64_t> repeatedIterations = {};
  /// Set by the run.
  bool hasSkipped = false;
};

/// The rows of a parameter or a scratch tensor that a kernel may have changed.
struct Written {
  mlir::Value root;
  llvm::StringRef name;
  HostTensor *tensor;
  int64_t firstRow, endRow;
  /// The elements that the interpreter has computed, with their tolerances.
  std::vector<int64_t> changed = {};
};

class Recording;

struct Options {
  /// Reports each access outside a tensor, and fails at the end.
  bool strict = false;
  /// Keeps `f32` arithmetic in `double`. It still overflows as `f32` does, and
  /// conversions and stores still round.
  bool float64 = false;
  /// Fills in the `tolerances` of the tensors that are written.
  bool tolerances = false;
  /// What `sm_count()` gives.
  int64_t multiprocessors = 8;
  /// Needs `tolerances`.
  Sampling *sampling = nullptr;
  /// Collects the kernels that host code reaches, instead of running them.
  llvm::DenseSet<mlir::Operation *> *kernels = nullptr;
  /// Narrows the tolerances by sample errors, and finds each `typicalShare`.
  /// Needs `tolerances`, and takes several times as long.
  bool deviations = false;
  /// Fails at the first store of a NaN, and names where that NaN arose.
  bool findsNan = false;
  /// Where `print` writes. Without it, nothing is printed.
  llvm::raw_ostream *output = nullptr;
  /// Receives the variables that are saved, even if the run fails.
  Recording *recording = nullptr;
  /// Is called after each kernel that has iterations, and gives the written
  /// rows their exact values, such as a device's. Needs `tolerances`.
  std::function<mlir::LogicalResult(mlir::Operation *, llvm::ArrayRef<Written>)>
      reviewer = {};
};

/// Runs `entry` on arguments of the types and shapes that it declares. A failed
/// assert, a race between iterations and the like are diagnostics.
mlir::LogicalResult interpret(mlir::func::FuncOp entry,
                              llvm::MutableArrayRef<Argument> arguments,
                              const Options &options = {});

} // namespace kiln::interpreter

#endif // KILN_INTERPRETER_INTERPRETER_H
