// Shows the results of `kiln run`, and writes them to files.

#ifndef KILN_TOOLS_KILN_OUTPUTS_H
#define KILN_TOOLS_KILN_OUTPUTS_H

#include "Command.h"

#include "kiln/Execution/Call.h"
#include "kiln/Interpreter/Recording.h"

namespace kiln::cli {

/// Prints the first elements of each tensor that the entry writes. With `-o`,
/// also writes each as a .npy file.
Exit showOutputs(const Arguments &options,
                 llvm::ArrayRef<execution::Parameter> parameters,
                 llvm::ArrayRef<interpreter::Argument> arguments);

/// The same for the variables of `--save`.
Exit showSaved(const Arguments &options, interpreter::Recording &recording);

} // namespace kiln::cli

#endif // KILN_TOOLS_KILN_OUTPUTS_H
