// The fusion dialect: many parallel loops in one persistent kernel.

#ifndef KILN_FUSION_TD
#define KILN_FUSION_TD

include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Fusion_Dialect : Dialect {
  let name = "fusion";
  let cppNamespace = "::kiln::fusion";
  let summary = "Runs the kernels of a `with fused()` block as one kernel";
  let description = [{
    A *fused kernel* holds the block's host loops and branches, with a
    `fusion.phase` where each launch stood. The code of a phase is an ordinary
    kernel in a `gpu.module` of its own within the image, so the `warp` passes
    plan it as they would any other. Lowering then inlines it.

    Until `fusion-plan`, a fused kernel is a `func.func`, which the `warp`
    passes do not see. Its first argument is the address of its counters. Its
    second is null, or where `kiln bench` wants the time of each phase added.

    | attribute | on | meaning |
    |---|---|---|
    | `fusion.kernel` | function | it is a fused kernel |
    | `fusion.base` | a phase's kernel | where its shared memory begins in the block's |
    | `fusion.progress` | fused kernel | the place in shared memory that counts the block's finished phases |
    | `fusion.otherwise` | a condition of host code, or a `tile.parallel` | why the loops are launched singly where it is false, or always |
  }];
}

class Fusion_Op<string mnemonic, list<Trait> traits = []>
    : Op<Fusion_Dialect, mnemonic, traits>;

def Fusion_PhaseOp : Fusion_Op<"phase"> {
  let summary = "Runs this block's share of one parallel loop";
  let description = [{
    `choice` numbers the kernels of the module `code`. It is the same throughout
    a launch, and is negative if the launch cannot reach the op. The kernel
    takes as many of `inputs` as it has arguments. `single` is the kernel that
    runs the same loop alone, and takes a prefix of them too. `loop` is that
    loop's number in its entry.

    Phases are numbered in the order of the text. `conflicts` lists those that
    write what this one accesses, or read what it writes. The plan turns that
    into distances, counted in the phases that have run: the phase begins when
    all blocks have ended the one `wait` before it, and its streamer begins when
    its own block has ended the one `reuse` before it.

    ```mlir
    fusion.phase @step_fused_phase1[%choice](%address, %N, %layer) single @step_kernel1
        loop 1 conflicts [0, 1] {wait = 1, reuse = 2} : !llvm.ptr<1>, i64, i64
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$code, I64:$choice,
                       Variadic<AnyType>:$inputs, FlatSymbolRefAttr:$single,
                       I64Attr:$loop,
                       DenseI64ArrayAttr:$conflicts,
                       DefaultValuedOptionalAttr<I64Attr, "1">:$wait,
                       DefaultValuedOptionalAttr<I64Attr, "1">:$reuse);
  let assemblyFormat = [{
    $code `` `[` $choice `]` `` `(` $inputs `)` `single` $single `loop` $loop
    `conflicts` $conflicts attr-dict (`:` type($inputs)^)?
  }];
  let extraClassDeclaration = [{
    ::mlir::gpu::GPUModuleOp getModule();
    /// In the order in which `choice` numbers them.
    ::llvm::SmallVector<::mlir::gpu::GPUFuncOp> getKernels();
  }];
  let hasVerifier = 1;
}

def Fusion_TryLaunchOp : Fusion_Op<"try_launch"> {
  let summary = "Launches a fused kernel if it suits the call; host code";
  let description = [{
    Gives whether it did. Otherwise the host code that follows launches the
    loops singly. The operand for a phase's choice is 0, or -1 where the call
    cannot reach the phase. `bind-launches` replaces the op, with false if the
    plan has removed the kernel.

    ```mlir
    %done = fusion.try_launch @sm_90a::@step_fused on %stream(%counters, %N)
        : !llvm.ptr, (!llvm.ptr<1>, i64)
    ```
  }];
  let arguments = (ins SymbolRefAttr:$kernel, AnyType:$stream,
                       Variadic<AnyType>:$inputs);
  let results = (outs I1:$launched);
  let assemblyFormat = [{
    $kernel `on` $stream `` `(` $inputs `)` attr-dict
    `:` type($stream) `,` `(` type($inputs) `)`
  }];
}

#endif // KILN_FUSION_TD
