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

#ifndef KILN_SPECIALIZE_DISPATCH_H
#define KILN_SPECIALIZE_DISPATCH_H

#include "kiln/Specialize/Specialiser.h"
#include "kiln/Target/Architecture.h"

namespace kiln::specialize {

using Targets = llvm::ArrayRef<const target::Architecture *>;
using OwnedModule = mlir::OwningOpRef<mlir::ModuleOp>;
using Sizes = std::map<std::string, int64_t>;

/// What is known of the one call that a program is compiled for.
struct CallSizes {
  /// Its sizes, and perhaps its integer scalars.
  Sizes sizes;
  /// Of the device; 0 stands for a typical one of each target.
  int64_t multiprocessors = 0;
  /// Whether a kernel whose choice needs more than that may keep just any
  /// tiling.
  bool takesAnyTiling = false;
};

/// How one entry is specialised on one architecture.
struct Dispatch {
  /// A call takes the candidate of the nearest sizes. Each has all of the
  /// entry's sizes, and of two that are equally near, the earlier wins.
  std::vector<std::pair<Sizes, Candidate>> tuned = {};
  /// Takes the calls that the nearest candidate's asserts would refuse, and all
  /// calls if nothing is tuned.
  Candidate base = {};
};

/// By the name of the entry, and then by that of the architecture.
using DispatchTable = std::map<std::string, std::map<std::string, Dispatch>>;

/// A copy of the program, at the stage 'tile', with the table's dispatch for
/// these targets in its entries. Null after an error.
OwnedModule applyDispatch(const Specialiser &specialiser, Targets targets,
                          const DispatchTable &table);

/// The same at the stage 'warp'. Where a target has no room for an entry's
/// defaults, the nearest `tune` values that fit stand in, or else subdivided
/// tiles, with a warning. `beforePlan` gets each module that is about to be
/// planned, of which the last becomes the result. With a `call`, kernels with
/// open sizes keep only the tilings that it takes.
OwnedModule
planToFit(const Specialiser &specialiser, Targets targets,
          const DispatchTable &tuned,
          llvm::function_ref<void(mlir::ModuleOp)> beforePlan = nullptr,
          const CallSizes *call = nullptr);

/// The arguments of an entry that are sizes, by name.
std::map<std::string, mlir::Value> sizesByName(mlir::func::FuncOp entry);

} // namespace kiln::specialize

#endif // KILN_SPECIALIZE_DISPATCH_H
