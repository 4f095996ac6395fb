// Puts several specialisations of an entry behind its one signature.
//
// An entry that was tuned on sm_90a at M=16 and at M=4096 becomes:
//
//   host.if_target "sm_90a" {
//     if M is nearer to 16 than to 4096, and the asserts of the first hold:
//       the first specialisation
//     else ...
//   } else {
//     the entry as it was written
//   }
//
// Outlining then gives each image only the kernels that it can reach.

#ifndef KILN_TUNING_DISPATCH_H
#define KILN_TUNING_DISPATCH_H

#include "kiln/Target/Architecture.h"
#include "kiln/Tuning/Specialiser.h"
#include "kiln/Tuning/TuningFile.h"

namespace kiln::tuning {

using Targets = llvm::ArrayRef<const target::Architecture *>;
using OwnedModule = mlir::OwningOpRef<mlir::ModuleOp>;

/// What stands in for the defaults, by entry and then by architecture.
using Substitutes = std::map<std::string, std::map<std::string, Candidate>>;

/// A copy of the program, at the stage 'tile', with dispatch in the entries
/// that have choices or substitutes for these targets. Null after an error.
OwnedModule applyTuning(const Specialiser &specialiser, Targets targets,
                        llvm::ArrayRef<Choice> choices,
                        const Substitutes &substitutes = {});

/// The same at the stage 'warp'. Where a target has no room for an entry's
/// defaults, the nearest `tune` values that fit stand in, with a warning.
/// `unplanned`, if given, receives the result as it was at the stage 'tile'.
OwnedModule planWithTuning(const Specialiser &specialiser, Targets targets,
                           llvm::ArrayRef<Choice> choices,
                           OwnedModule *unplanned = nullptr);

} // namespace kiln::tuning

#endif // KILN_TUNING_DISPATCH_H
