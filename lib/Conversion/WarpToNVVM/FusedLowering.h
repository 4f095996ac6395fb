// Lowers a fused kernel: inlines its phases, and orders them across the grid.
//
// All warps but the streamer run the phases in step:
//
//   the phase's own code, on as many warps as it has; before its first access,
//     wait until every block has ended the phase that this one depends on
//   barrier;  progress = phases ended;  counters[phase % KILN_COUNTERS] += 1
//
// The streamer is one thread that walks the same loops on its own. It waits
// only for `progress` to show that a phase's shared memory is free, and then
// fills the rings of tensors that no phase writes.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_FUSEDLOWERING_H
#define KILN_LIB_CONVERSION_WARPTONVVM_FUSEDLOWERING_H

#include "KernelLowering.h"
#include "kiln/Dialect/Fusion/IR/Fusion.h"

namespace kiln::device {

class FusedLowering {
public:
  /// Emits what the block does before its first phase.
  explicit FusedLowering(KernelLowering &fused);

private:
  using Body = llvm::function_ref<void(KernelLowering &)>;

  /// Runs `body` for the kernel of the phase that the host has chosen.
  void forChosenKernel(fusion::PhaseOp phase, mlir::ValueRange inputs,
                       Body body);
  void runInStep(fusion::PhaseOp phase);
  void runAhead(fusion::PhaseOp phase);
  /// These emit their code where `k` stands.
  void waitForGrid(KernelLowering &k, mlir::Value phase);
  void meet(KernelLowering &k) const;
  /// Adds the time of day to the phase's timer, or subtracts it.
  void stampTime(fusion::PhaseOp phase, int64_t sign);
  /// Lowers a phase's kernel, with `roles` in place of its `warp.roles`.
  void inlineKernel(KernelLowering &k,
                    llvm::function_ref<void(warp::RolesOp)> roles);
  /// Runs one role of a phase, from where it last left its rings.
  void resumeRole(KernelLowering &k, warp::RolesOp roles, size_t role);
  mlir::Value counterOf(CodeBuilder &here, mlir::Value phase) const;

  KernelLowering &fused;
  CodeBuilder &b;
  /// How many phases the thread has ended, and how many all blocks are known to
  /// have.
  mlir::Value ended, endedByAll;
  mlir::Value progress;
  /// Where a role stands in a ring, by the phase's module, the role and the
  /// ring's number.
  llvm::DenseMap<std::tuple<mlir::Operation *, size_t, size_t>, mlir::Value>
      places;
};

/// Whether the kernel is a fused one with a matmul in some phase.
bool phasesMultiply(mlir::gpu::GPUFuncOp kernel);

/// Removes the modules of the phases, once they are inlined. What lowering has
/// declared in them moves to the image.
void dissolvePhases(mlir::gpu::GPUModuleOp image);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_FUSEDLOWERING_H
