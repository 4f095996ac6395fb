// What a program does only to be debugged: `print`, run-time checks, and the
// recording of variables.

#ifndef KILN_LIB_FRONTEND_DEBUGGING_H
#define KILN_LIB_FRONTEND_DEBUGGING_H

#include "Builtins.h"

namespace kiln::frontend {

/// An f-string of these parts: a plain string if all are constants.
Evaluated formatString(Emitter &emit, std::vector<Object> parts);

/// The builtin `print`.
Evaluated print(const Call &call);

/// Ends the kernel unless each element of `holds` is true. It first prints
/// `message`, which is a string or an f-string, and the error quotes `summary`.
mlir::LogicalResult checkAtRunTime(Emitter &emit, const Array &holds,
                                   const Object &message,
                                   llvm::StringRef summary);

/// Prints a line whenever an access reaches outside its tensor. Each subscript
/// is a tile or integers, and those that have axes broadcast to `gathered`.
mlir::LogicalResult reportIfOutside(Emitter &emit, const Tensor &tensor,
                                    llvm::ArrayRef<Object> subscripts,
                                    llvm::ArrayRef<Axis> gathered);

/// Has the interpreter record `value` under the name of its variable.
void saveVariable(Emitter &emit, llvm::StringRef name, const Object &value);

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_DEBUGGING_H
