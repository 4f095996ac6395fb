// The ops that shape a block and its launch.

#ifndef KILN_WARP_BLOCK_OPS_TD
#define KILN_WARP_BLOCK_OPS_TD

include "kiln/Dialect/Warp/IR/WarpBase.td"
include "mlir/IR/RegionKindInterface.td"

def Warp_InKernel : PredOpTrait<"it stands in a kernel",
    CPred<"$_op.getParentOfType<::mlir::gpu::GPUFuncOp>()">>;

def Warp_GridOp : Warp_Op<"grid", [HasParent<"::mlir::gpu::GPUFuncOp">]> {
  let summary = "Tells the host how many blocks have work";
  let description = [{
    Binding the launch moves the computation of `blocks` to the host.

    ```mlir
    %tiles = arith.muli %rows, %columns : i64
    warp.grid %tiles
    ```
  }];
  let arguments = (ins I64:$blocks);
  let assemblyFormat = "$blocks attr-dict";
}

def Warp_TensorMapOp : Warp_Op<"tensor_map", [Pure]> {
  let summary = "The TMA descriptor of a tensor, which the host encodes";
  let description = [{
    `box` counts elements, outermost dimension first. `swizzle` is 0, 32, 64 or
    128 bytes. Along the dimension that `tail` names, the box is only as long as
    what whole boxes leave of the tensor. With `rounds`, TMA rounds the `f32`
    elements that it loads to `tf32`. The op becomes an argument of the kernel.

    ```mlir
    %map = warp.tensor_map %a {box = array<i64: 128, 64>, swizzle = 128}
        : !tile.tensor<?x?xbf16> -> !llvm.ptr
    ```
  }];
  let arguments = (ins Tile_TensorType:$tensor, DenseI64ArrayAttr:$box,
                       I64Attr:$swizzle,
                       DefaultValuedOptionalAttr<I64Attr, "-1">:$tail,
                       UnitAttr:$rounds);
  let results = (outs AnyType:$result);
  let assemblyFormat =
      "$tensor attr-dict `:` qualified(type($tensor)) `->` type($result)";
  let hasVerifier = 1;
}

def Warp_BlockIndexOp : Warp_Op<"block_index", [Pure, Warp_InKernel]> {
  let summary = "The block's number in the grid";
  let description = [{
    The blocks of a cluster have consecutive numbers.

    ```mlir
    %first = warp.block_index
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Warp_BlockCountOp : Warp_Op<"block_count", [Pure, Warp_InKernel]> {
  let summary = "How many blocks the grid has";
  let description = [{
    A block strides over the tiles by this number:

    ```mlir
    %blocks = warp.block_count
    scf.for %tile = %first to %tiles step %blocks : i64 { ... }
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Warp_PartsOp : Warp_Op<"parts", [Pure, Warp_InKernel]> {
  let summary = "How many blocks share each parallel iteration";
  let description = [{
    This is split-K. The blocks form one cluster, whose size the kernel's chooser
    sets at each call, from 2 to the target's limit.

    ```mlir
    %parts = warp.parts
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Warp_PartOp : Warp_Op<"part", [Pure, Warp_InKernel]> {
  let summary = "The block's number among those that share its iteration";
  let description = [{
    ```mlir
    %part = warp.part
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Warp_RolesOp : Warp_Op<"roles", [SingleBlock, NoTerminator]> {
  let summary = "Warp specialization: runs each region on warps of its own";
  let description = [{
    Region `i` is role `i`, and has `warps[i]` warps. Role 0 is the consumers,
    which hold the tiles and issue the matmuls. The others are producers, which
    fill rings. A producer of one warp runs in a single thread. The last may be
    the MMA role, which issues matmuls in the consumers' place and fills rings in
    tensor memory with the results.

    With `registers`, `setmaxnreg` gives each thread of a role that many. The
    producers share one warpgroup, and so have equal counts.

    ```mlir
    warp.roles warps [8, 1] registers [232, 40] {
      %a = warp.wait %channel : ...
    }, {
      warp.acquire %channel : ...
    }
    ```
  }];
  let arguments = (ins DenseI64ArrayAttr:$warps,
                       OptionalAttr<DenseI64ArrayAttr>:$registers);
  let regions = (region VariadicRegion<SizedRegion<1>>:$roles);
  let assemblyFormat =
      "`warps` $warps (`registers` $registers^)? attr-dict-with-keyword $roles";
  let extraClassDeclaration = [{
    /// All warps of the block, with those that only pad the last warpgroup.
    int64_t countWarps();
  }];
  let hasVerifier = 1;
}

def Warp_BarrierOp : Warp_Op<"barrier", [Warp_InKernel]> {
  let summary = "Waits for all warps that hold tiles, and orders their accesses";
  let description = [{
    Producers take no part in it.

    ```mlir
    tile.store %x, %y[%i +: %n] : tensor<256xf32> -> !tile.tensor<?xf32>
    warp.barrier
    %last = tile.load %y[%j] : !tile.tensor<?xf32> -> f32
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Warp_TakeTurnOp : Warp_Op<"take_turn", [Warp_InKernel]> {
  let summary = "Waits until the warpgroup before this one has passed the turn";
  let description = [{
    The consumers' warpgroups take turns in a circle, beginning with the first.
    No barrier may stand between taking a turn and passing it. This is
    ping-pong scheduling: one warpgroup's matmuls run during the other's softmax.

    ```mlir
    warp.take_turn
    %scores = warp.dot "wgmma.bf16" %queries, %keys, %zeros {asynchronous, ...}
    warp.pass_turn
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Warp_PassTurnOp : Warp_Op<"pass_turn", [Warp_InKernel]> {
  let summary = "Lets the next warpgroup take its turn";
  let description = [{
    It does not wait, so the matmuls of the turn may still be in flight.

    ```mlir
    warp.pass_turn
    %ready = warp.dot_wait %scores pending 0 : tensor<128x128xf32, #accumulator>
    ```
  }];
  let assemblyFormat = "attr-dict";
}

#endif // KILN_WARP_BLOCK_OPS_TD
