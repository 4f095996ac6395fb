// Channels, which bring tiles from global into shared memory ahead of use.

#ifndef KILN_WARP_CHANNEL_OPS_TD
#define KILN_WARP_CHANNEL_OPS_TD

include "kiln/Dialect/Warp/IR/WarpBase.td"

def Warp_ChannelOp : Warp_Op<"channel"> {
  let summary = "A ring of shared buffers, used first in, first out";
  let description = [{
    A stage goes through `acquire`, one `copy` for each buffer, `commit`, `wait`
    and `release`. Each of those steps walks the ring on its own, so filling may
    run ahead of waiting, and releasing may lag.

    A `bulk` channel is filled by TMA and guarded by mbarriers. With `multicast`,
    a stage is free once every block of the cluster has released it. Any other
    channel is filled by the threads that read it, and guarded by barriers.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$stages,
                       UnitAttr:$bulk, UnitAttr:$multicast,
                       OptionalAttr<I64Attr>:$offset,
                       OptionalAttr<I64Attr>:$barriers);
  let results = (outs Res<Warp_ChannelType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
  let extraClassDeclaration = [{
    /// Where a buffer starts within its stage.
    int64_t getBufferOffset(size_t index);
    int64_t getStageBytes();
    /// All stages, without the padding of the last.
    int64_t getBytes();
    int64_t getAlignment();
  }];
}

class Warp_ChannelStepOp<string mnemonic, dag flags = (ins)> : Warp_Op<mnemonic> {
  let arguments = !con((ins Warp_ChannelType:$channel), flags);
  let assemblyFormat = "$channel attr-dict `:` type($channel)";
}

def Warp_AcquireOp : Warp_ChannelStepOp<"acquire", (ins UnitAttr:$free)> {
  let summary = "Waits until the next stage may be filled, unless known `free`";
}

def Warp_CommitOp : Warp_ChannelStepOp<"commit"> {
  let summary = "Ends the filling of a stage";
}

def Warp_DrainOp : Warp_ChannelStepOp<"drain"> {
  let summary = "Leaves the ring empty";
  let description = [{
    Drops the stages that the threads filled and nobody will wait for. On a bulk
    channel, waits until every stage has been released.
  }];
}

def Warp_WaitOp : Warp_ChannelStepOp<"wait",
    (ins DefaultValuedOptionalAttr<I64Attr, "0">:$pending)> {
  let summary = "Waits until the oldest stage is filled, and gives its buffers";
  let description = [{ At least `pending` commits have followed that stage's. }];
  let results = (outs Variadic<Warp_BufferType>:$buffers);
  let assemblyFormat = "$channel attr-dict `:` type($channel) `->` type($buffers)";
  let hasVerifier = 1;
}

def Warp_ReleaseOp : Warp_ChannelStepOp<"release"> {
  let summary = "Gives the oldest stage back";
}

def Warp_CopyOp : Warp_Op<"copy",
    [AttrSizedOperandSegments, Tile_AccessOpInterface]> {
  let summary = "Copies part of a tensor into a buffer of the acquired stage";
  let description = [{
    With a `map`, TMA copies the whole buffer, whatever the lengths. `peers`
    then lists, as pairs of count and stride in cluster rank, the blocks that
    need the same tile: each copies a share of it to all.

    Without one, the threads copy in the given `layout`, and lanes past the
    lengths become zero. An `asynchronous` copy uses `cp.async` if the rows are
    aligned, which it tests unless that is proved.
  }];
  let arguments = !con((ins Tile_TensorType:$tensor), Tile_subscripts,
      (ins DenseI64ArrayAttr:$capacities, Warp_ChannelType:$channel, I64Attr:$index,
           Optional<AnyType>:$map, OptionalAttr<DenseI64ArrayAttr>:$peers,
           OptionalAttr<Warp_LayoutAttr>:$layout, UnitAttr:$asynchronous));
  let assemblyFormat = !strconcat(Tile_subscriptSyntax, [{
    `to` $channel `` `[` $index `]` (`by` $map^ `:` type($map))? attr-dict `:`
    qualified(type($tensor)) `,` type($channel)
  }]);
  let extraClassDeclaration = [{
    BufferType getBufferType() {
      return getChannel().getType().getBuffers()[getIndex()];
    }
  }];
  let hasVerifier = 1;
}

def Warp_ClearTailOp : Warp_Op<"clear_tail"> {
  let summary = "Zeroes a buffer from `length` on along one axis";
  let arguments = (ins Warp_BufferType:$buffer, I64Attr:$axis, I64:$length);
  let assemblyFormat = "$buffer `axis` $axis `from` $length attr-dict `:` type($buffer)";
}

#endif // KILN_WARP_CHANNEL_OPS_TD
