// The steps of fusion-plan.

#ifndef KILN_LIB_DIALECT_FUSION_TRANSFORMS_PLANNING_H
#define KILN_LIB_DIALECT_FUSION_TRANSFORMS_PLANNING_H

#include "kiln/Dialect/Fusion/IR/Fusion.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"
#include "kiln/Target/Costs.h"

namespace kiln::fusion {

using warp::streamerOf;

/// Eight warps that hold tiles, and a warpgroup for the producers.
inline constexpr int64_t kMostWarps = 12;

// PlanPhase.cpp
/// The registers that each thread of so many warps can have.
int64_t countEvenRegisters(const target::Limits &limits);
using Planner = llvm::function_ref<mlir::LogicalResult(mlir::gpu::GPUModuleOp)>;
/// Plans the kernels of a phase. Gives the reason why the loop cannot be a
/// phase, or nothing.
std::string planPhase(PhaseOp phase, const target::Architecture &target,
                      Planner plan);

// Distances.cpp
/// For each phase, the fewest phases that can have begun since the last one
/// that `matters` to it began, counting itself. That is 1 if such a phase may
/// run just before it, and never more than `KILN_COUNTERS`.
llvm::SmallVector<int64_t>
findDistances(mlir::FunctionOpInterface kernel,
              llvm::function_ref<bool(size_t earlier, size_t later)> matters);

// SharedMemory.cpp
/// What a phase may take if the next one's streamer is to work beside it.
int64_t halfOfShared(const target::Limits &limits);
/// What a phase may take at most.
int64_t mostOfShared(const target::Limits &limits);
/// Places the phases and their mbarriers, sets their `reuse`, and gives the
/// bytes that a block needs.
int64_t allocateShared(mlir::FunctionOpInterface kernel,
                       const target::Limits &limits);

} // namespace kiln::fusion

#endif // KILN_LIB_DIALECT_FUSION_TRANSFORMS_PLANNING_H
