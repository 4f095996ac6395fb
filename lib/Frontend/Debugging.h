// What a program does only to be debugged: `print`, run-time checks, and the
// recording of variables.

#ifndef KILN_LIB_FRONTEND_DEBUGGING_H
#define KILN_LIB_FRONTEND_DEBUGGING_H

#include "Builtins.h"

namespace kiln::frontend {

/// The builtin `print`.
Evaluated print(const Call &call);

/// Ends the kernel with `message` unless each element of `holds` is true.
mlir::LogicalResult checkAtRunTime(Emitter &emit, const Array &holds,
                                   llvm::StringRef message);

/// Prints a line whenever an access reaches outside its tensor. Each subscript
/// is a tile or integers, and those that have axes broadcast to `gathered`.
mlir::LogicalResult reportIfOutside(Emitter &emit, const Tensor &tensor,
                                    llvm::ArrayRef<Object> subscripts,
                                    llvm::ArrayRef<Axis> gathered);

/// Has the interpreter record `value` under the name of its variable.
void saveVariable(Emitter &emit, llvm::StringRef name, const Object &value);

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_DEBUGGING_H
