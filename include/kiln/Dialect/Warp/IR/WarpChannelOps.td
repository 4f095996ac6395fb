// Rings and channels, which bring tiles into shared memory ahead of their use.

#ifndef KILN_WARP_CHANNEL_OPS_TD
#define KILN_WARP_CHANNEL_OPS_TD

include "kiln/Dialect/Warp/IR/WarpBase.td"

def Warp_RingOp : Warp_Op<"ring"> {
  let summary = "A circular buffer of pipeline stages in shared memory";
  let description = [{
    The role `filler` writes the stages and the role `reader` reads them. Role 0
    is the consumers. If the two differ, each stage has a full and an empty
    mbarrier. If they are the same, barriers guard the stages. Either way, each
    `warp.copy` has an engine of its own.

    With `multicast`, a stage is free once every block of the cluster has
    released it. `offset` and `barriers` are places in shared memory.

    The stages of a ring in `tensor_memory` hold accumulators. The MMA role fills
    them with matmuls, and the consumers read them.

    ```mlir
    %ring = warp.ring {filler = 1 : i64, stages = 4 : i64}
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$stages,
      DefaultValuedOptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$filler,
      DefaultValuedOptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$reader,
      UnitAttr:$multicast, OptionalAttr<I64Attr>:$offset,
      OptionalAttr<I64Attr>:$barriers, UnitAttr:$tensor_memory);
  let results = (outs Res<Warp_RingType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict";
  let extraClassDeclaration = [{
    bool hasMbarriers() { return getFiller() != getReader(); }
    ::llvm::SmallVector<ChannelOp> getChannels();
    /// Whether some copy into the ring uses that engine.
    bool usesTma();
    bool usesCpAsync();
    /// The distance from one stage to the next.
    int64_t getStageBytes();
    /// All stages, without the padding of the last.
    int64_t getBytes();
    int64_t getAlignment();
  }];
  let hasVerifier = 1;
}

def Warp_ChannelOp : Warp_Op<"channel"> {
  let summary = "A first-in, first-out queue of buffers in a ring";
  let description = [{
    A stage goes through `acquire`, the `copy` ops of its buffers, `commit`,
    `wait` and `release`. Filling, waiting and releasing each keep their own
    place in the ring, so filling may run ahead of waiting, and releasing may
    lag.

    Loops that follow one another can give their channels the same ring. The
    filler then runs on from one loop into the next.

    ```mlir
    %channel = warp.channel %ring : !warp.channel<!warp.buffer<64x64xbf16, swizzled 128>>
    ```
  }];
  let arguments = (ins Warp_RingType:$storage);
  let results = (outs Res<Warp_ChannelType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$storage attr-dict `:` qualified(type($result))";
  let extraClassDeclaration = [{
    RingOp getRing();
    bool usesTma();
    bool usesCpAsync();
    /// Where a buffer starts within its stage.
    int64_t getBufferOffset(size_t index);
    /// The bytes of one stage, up to the end of its last buffer.
    int64_t getBytes();
  }];
  let hasVerifier = 1;
}

class Warp_ChannelStepOp<string mnemonic, dag flags = (ins)> : Warp_Op<mnemonic> {
  let arguments = !con((ins Warp_ChannelType:$channel), flags);
  let assemblyFormat = "$channel attr-dict `:` type($channel)";
  let hasVerifier = 1;
}

def Warp_AcquireOp : Warp_ChannelStepOp<"acquire", (ins UnitAttr:$free)> {
  let summary = "Waits until the next stage may be filled";
  let description = [{
    In a ring that barriers guard, `free` says that an earlier barrier has
    already made sure of that.

    ```mlir
    warp.acquire %channel : <!warp.buffer<64x64xbf16, swizzled 128>>
    ```
  }];
}

def Warp_CommitOp : Warp_ChannelStepOp<"commit"> {
  let summary = "Ends the filling of a stage";
  let description = [{
    The stage is full once the copies that were issued for it have landed.

    ```mlir
    warp.commit %channel : <!warp.buffer<64x64xbf16, swizzled 128>>
    ```
  }];
}

def Warp_DrainOp : Warp_ChannelStepOp<"drain"> {
  let summary = "Lets a ring's filler finish";
  let description = [{
    Waits for the filler's `cp.async` copies. A ring that barriers guard then
    drops the stages that nobody will wait for. In a ring that is multicast or
    that the MMA role reads, the filler also waits until every stage has been
    released.

    ```mlir
    warp.drain %channel : <!warp.buffer<64x64xbf16, swizzled 128>>
    ```
  }];
}

def Warp_WaitOp : Warp_ChannelStepOp<"wait",
    (ins DefaultValuedOptionalAttr<I64Attr, "0">:$pending)> {
  let summary = "Waits until the oldest stage is full, and gives its buffers";
  let description = [{
    In a ring that barriers guard, at least `pending` commits have followed that
    stage's.

    ```mlir
    %keys = warp.wait %channel : <!warp.buffer<64x64xbf16, swizzled 128>>
        -> !warp.buffer<64x64xbf16, swizzled 128>
    ```
  }];
  let results = (outs Variadic<Warp_BufferType>:$buffers);
  let assemblyFormat = "$channel attr-dict `:` type($channel) `->` type($buffers)";
}

def Warp_ReleaseOp : Warp_ChannelStepOp<"release",
    (ins OptionalAttr<I64Attr>:$keep)> {
  let summary = "Gives the oldest stage that is held back to the filler";
  let description = [{
    With `keep`, it does so only if more than that many stages are held. A loop
    whose matmuls stay in flight keeps 1, and so releases nothing in its first
    step.

    ```mlir
    warp.release %channel {keep = 1 : i64} : <!warp.buffer<64x64xbf16, swizzled 128>>
    ```
  }];
}

def Warp_CopyOp : Warp_Op<"copy",
    [AttrSizedOperandSegments, Tile_AccessOpInterface]> {
  let summary = "Copies part of a tensor into a buffer of the acquired stage";
  let description = [{
    The last axis runs along the buffer's rows, and the other axes count through
    the rows in row-major order.

    With a `map`, TMA copies the whole buffer, whatever the lengths. With
    `first_row` it fills only as many rows as the first axis has, from that one
    on, which is how one page of a gather arrives. `peers` lists, as pairs of
    count and stride in cluster rank, the blocks that need the same tile: each
    copies a share of it to all.

    TMA takes longer over rows outside the tensor than over those within. A copy
    whose rows past the edge may hold anything has a `tail` map too, with which
    the tensor's last tile copies only the rows that exist.

    Without a map, the filler's threads copy in the given `layout`, and elements
    past the lengths become zero. An `asynchronous` copy uses `cp.async` if the
    rows are aligned, which it tests unless that is proved.

    ```mlir
    warp.copy %a[%m +: %rows, %k +: %depth] to %channel[0] by %map : !llvm.ptr
        {capacities = array<i64: 64, 64>}
        : !tile.tensor<?x?xbf16>, <!warp.buffer<64x64xbf16, swizzled 128>>
    ```
  }];
  let arguments = !con((ins Tile_TensorType:$tensor), Tile_subscripts,
      (ins DenseI64ArrayAttr:$capacities, Warp_ChannelType:$channel, I64Attr:$index,
           Optional<AnyType>:$map, Optional<AnyType>:$tail,
           OptionalAttr<DenseI64ArrayAttr>:$peers,
           OptionalAttr<Warp_LayoutAttr>:$layout, UnitAttr:$asynchronous,
           OptionalAttr<I64Attr>:$first_row));
  let assemblyFormat = !strconcat(Tile_subscriptSyntax, [{
    `to` $channel `` `[` $index `]` (`by` $map^ `:` type($map))?
    (`tail` $tail^ `:` type($tail))? attr-dict `:`
    qualified(type($tensor)) `,` type($channel)
  }]);
  let extraClassDeclaration = [{
    BufferType getBufferType() {
      return getChannel().getType().getBuffers()[getIndex()];
    }
    /// How many of the buffer's rows the copy fills.
    int64_t countRows() {
      return getFirstRow() ? getCapacities().front() : getBufferType().getRows();
    }
  }];
  let hasVerifier = 1;
}

def Warp_AccumulatorOp : Warp_Op<"accumulator"> {
  let summary = "Zeros that lie in a buffer of the acquired stage of tensor memory";
  let description = [{
    The matmuls that add to the result, directly or round loops, do so in that
    buffer. The stage is full once all that come before its commit have ended.
    Without any such matmul, the buffer holds anything.

    ```mlir
    warp.acquire %results : <!warp.buffer<128x256xf32, plain 128>>
    %zeros = warp.accumulator %results[0]
        : <!warp.buffer<128x256xf32, plain 128>> -> tensor<128x256xf32, #accumulator>
    %sum = warp.dot "tcgen05.bf16" %a, %b, %zeros ...
    warp.commit %results : <!warp.buffer<128x256xf32, plain 128>>
    ```
  }];
  let arguments = (ins Warp_ChannelType:$channel, I64Attr:$index);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat =
      "$channel `` `[` $index `]` attr-dict `:` type($channel) `->` type($result)";
  let hasVerifier = 1;
}

def Warp_ClearTailOp : Warp_Op<"clear_tail"> {
  let summary = "Zeroes a buffer from `length` on along one axis";
  let description = [{
    TMA zeroes only what lies outside the tensor. This op zeroes the rest of a
    tile that ends before the tensor does. All consumers take part.

    ```mlir
    warp.clear_tail %values axis 0 from %length : <64x64xbf16, swizzled 128>
    ```
  }];
  let arguments = (ins Warp_BufferType:$buffer, I64Attr:$axis, I64:$length);
  let assemblyFormat = "$buffer `axis` $axis `from` $length attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Warp_SendOp : Warp_Op<"send"> {
  let summary = "Passes a scalar from one role to another";
  let description = [{
    A producer repeats the scalar arithmetic that its copies need. What it
    cannot repeat, such as a reduction or the result of an atomic, is sent to it.
    A producer that draws tickets from a queue itself sends them to the consumers
    instead. The op stands for a whole fill of the channel, whose ring names the
    sender as its filler.

    ```mlir
    warp.send %ticket to %mailbox : i32, <!warp.buffer<16xi64, plain 128>>
    ```
  }];
  let arguments = (ins Tile_Scalar:$value, Warp_ChannelType:$channel);
  let assemblyFormat =
      "$value `to` $channel attr-dict `:` type($value) `,` type($channel)";
  let hasVerifier = 1;
}

def Warp_ReceiveOp : Warp_Op<"receive"> {
  let summary = "Waits for the scalar that `warp.send` passes";
  let description = [{
    ```mlir
    %ticket = warp.receive %mailbox : <!warp.buffer<16xi64, plain 128>> -> i32
    ```
  }];
  let arguments = (ins Warp_ChannelType:$channel);
  let results = (outs Tile_Scalar:$result);
  let assemblyFormat = "$channel attr-dict `:` type($channel) `->` type($result)";
  let hasVerifier = 1;
}

#endif // KILN_WARP_CHANNEL_OPS_TD
