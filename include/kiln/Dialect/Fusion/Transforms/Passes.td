// The pass that plans fused kernels.

#ifndef KILN_FUSION_PASSES_TD
#define KILN_FUSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def PlanFusion : Pass<"fusion-plan", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Plans the phases of each fused kernel, and how they share a block";
  let description = [{
    Runs `warp-plan` on each phase, for a target that is cut down to what a
    phase can have: no clusters, no tensor memory, an even split of the
    registers, and half of the shared memory where that will do. It then decides
    what each phase waits for, which producer runs ahead as the *streamer*, and
    where each phase lies in shared memory.

    The fused kernel becomes a `gpu.func`. If there is a streamer, its loops
    stand twice:

    ```mlir
    warp.roles warps [5, 1] {
      scf.for %layer = ... { fusion.phase @qkv[...] ...  fusion.phase @attend[...] ... }
    }, {
      scf.for %layer = ... { fusion.phase @qkv[...] ...  fusion.phase @attend[...] ... }
    }
    ```

    A kernel that cannot be fused is removed, and the reason is recorded on the
    single kernel of the loop at fault.
  }];
}

#endif // KILN_FUSION_PASSES_TD
