// The `kiln run` command that repeats a call which has failed.

#ifndef KILN_LIB_CONTRACT_REPRODUCTION_H
#define KILN_LIB_CONTRACT_REPRODUCTION_H

#include "Trial.h"

namespace kiln::contract {

/// A case with the inputs that were made for it.
struct MadeCall {
  const Subject &subject;
  const Case &call;
  /// As `describeInputs` gives them.
  const std::map<std::string, std::string> &texts;
  llvm::ArrayRef<execution::Argument> arguments;
  int64_t tiling;
};

/// Saves the inputs that cannot stand on a command line, and gives that line.
std::string writeReproduction(const MadeCall &made, const Options &options,
                              Gate gate, const std::string &where);

} // namespace kiln::contract

#endif // KILN_LIB_CONTRACT_REPRODUCTION_H
