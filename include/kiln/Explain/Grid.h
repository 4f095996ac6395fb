// The launches that one call makes, and how their blocks fill a device.

#ifndef KILN_EXPLAIN_GRID_H
#define KILN_EXPLAIN_GRID_H

#include "kiln/Explain/Plan.h"
#include "kiln/Explain/Work.h"

namespace kiln::explain {

struct Grid {
  std::string entry, kernel;
  int64_t blocks = 0;
  /// The parallel iterations that the blocks share. A persistent kernel has
  /// more of them than blocks. It is empty where the kernel counts them itself.
  std::optional<int64_t> iterations;
  /// How many blocks the device holds at once.
  int64_t resident = 0;
  /// How often the call makes this launch.
  int64_t launches = 1;

  /// How many times over the iterations fill the device.
  double waves() const {
    return static_cast<double>(iterations.value_or(blocks)) /
           static_cast<double>(resident);
  }
};

struct Launches {
  std::vector<Grid> grids;
  /// Why the call launches the loops of a fused block singly.
  std::vector<std::string> unfused;
};

/// Runs the host code of `entry`, which is at the stage `warp` for one target,
/// on dense and aligned tensors. Where a condition is not known, both sides
/// count. The target's device must state its SMs.
Launches findLaunches(mlir::func::FuncOp entry, const Values &values,
                      llvm::ArrayRef<KernelPlan> kernels,
                      const target::Target &target);

} // namespace kiln::explain

#endif // KILN_EXPLAIN_GRID_H
