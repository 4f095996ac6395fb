// Verifies a call of many kernels one launch at a time.
//
// A sample of a kernel's iterations needs all that the kernels before it have
// written, and bounds on rounding grow from each kernel to the next. So a whole
// model can be neither sampled nor bounded from its inputs. Here the
// interpreter runs beside the device, and starts each kernel from the device's
// own values.

#ifndef KILN_TUNING_LOCKSTEP_H
#define KILN_TUNING_LOCKSTEP_H

#include "kiln/Tuning/Rig.h"

namespace kiln::tuning {

/// Whether a host loop of `entry` repeats some kernel.
bool repeatsKernels(mlir::func::FuncOp entry);

/// Numbers the names of the entry's loops and scratch tensors, so that those of
/// a library that is built from it tell which is meant.
void labelForLockstep(mlir::func::FuncOp entry);

/// The loop of a labelled entry that `kernel` runs, in the order of
/// `tile::kernelsOf`. A fused kernel has none.
std::optional<size_t> findLoop(llvm::StringRef kernel);

/// Gives how many elements were verified, or nothing if the call launches a
/// fused kernel. A loop's first launch has a sample of `iterations`.
Result<std::optional<int64_t>>
verifyInLockstep(mlir::func::FuncOp entry, const Problem &problem, Rig &rig,
                 const std::string &library, int64_t iterations);

} // namespace kiln::tuning

#endif // KILN_TUNING_LOCKSTEP_H
