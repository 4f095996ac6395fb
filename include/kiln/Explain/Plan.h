// What the plan decided for a kernel, read back from the warp dialect, with the
// resources that its assembled code takes.

#ifndef KILN_EXPLAIN_PLAN_H
#define KILN_EXPLAIN_PLAN_H

#include "kiln/Target/Architecture.h"
#include "kiln/Target/Occupancy.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace kiln::explain {

struct Place {
  std::string file;
  int64_t line = 0;
  int64_t column = 0;

  bool operator==(const Place &) const = default;
};

Place placeOf(mlir::Location location);

struct Rejection {
  std::string candidate;
  std::string reason;

  bool operator==(const Rejection &) const = default;
};

struct Choice {
  /// What was decided, such as "load" or "reduction".
  std::string kind;
  Place place;
  std::string chosen;
  std::string detail;
  std::vector<Rejection> rejected;
  /// The performance cliff that the choice falls off, if any.
  std::string warning;

  bool operator==(const Choice &) const = default;
};

/// Warps that run the same code.
struct Role {
  std::string name;
  int64_t warps = 0;
  /// What each thread has once the roles have traded registers.
  std::optional<int64_t> registers = {};
};

/// A ring of shared buffers that loads run ahead into.
struct Ring {
  std::string engine;
  int64_t stages = 0;
  int64_t stageBytes = 0;
};

struct KernelPlan {
  std::string name;
  Place place;
  /// The variant that runs when this one's alignment conditions fail.
  std::string fallback;
  /// If the compiler chose its sizes: those in words, and the first kernel
  /// among the tilings of its variant.
  std::string tiling, tilingOf;
  /// For a fused kernel, the single kernels that it stands for.
  std::vector<std::string> phases;
  /// In the order of the source.
  std::vector<Choice> choices;
  std::vector<Role> roles;
  std::vector<Ring> rings;
  int64_t threads = 0;
  int64_t cluster = 1;
  bool persistent = false;
  int64_t sharedBytes = 0;

  /// These come from the assembler, and are the caller's to fill in.
  int64_t registers = 0;
  int64_t spillBytes = 0;
  int64_t stackBytes = 0;
};

/// The kernels of a module on which `warp-plan` has run.
std::vector<KernelPlan> readPlans(mlir::gpu::GPUModuleOp module);

target::Occupancy occupancyOf(const KernelPlan &kernel,
                              const target::Limits &limits);

} // namespace kiln::explain

#endif // KILN_EXPLAIN_PLAN_H
