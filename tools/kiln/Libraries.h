// What `kiln build` and `kiln check` both make of a command line, so that the
// library which is checked is the one which is built.

#ifndef KILN_TOOLS_KILN_LIBRARIES_H
#define KILN_TOOLS_KILN_LIBRARIES_H

#include "Command.h"

#include "kiln/Specialize/Dispatch.h"

#include "mlir/IR/BuiltinOps.h"

namespace kiln::cli {

/// The file's stem, made an identifier. That of `ops.warp.mlir` is `ops`.
std::string libraryNameOf(llvm::StringRef path);

/// Removes the entries that no --entry names, if any does.
std::optional<Failure> keepEntries(const Arguments &arguments,
                                   mlir::ModuleOp program);

/// What the files of --tuning choose for the program on these targets. Reports
/// its own errors.
mlir::FailureOr<specialize::DispatchTable>
readDispatch(const Invocation &invocation,
             const specialize::Specialiser &specialiser,
             specialize::Targets targets);

} // namespace kiln::cli

#endif // KILN_TOOLS_KILN_LIBRARIES_H
