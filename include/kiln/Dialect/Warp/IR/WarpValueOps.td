// The ops that move tiles between registers and buffers, and multiply them.

#ifndef KILN_WARP_VALUE_OPS_TD
#define KILN_WARP_VALUE_OPS_TD

include "kiln/Dialect/Warp/IR/WarpBase.td"

def Warp_ReadOp : Warp_Op<"read"> {
  let summary = "Reads a buffer into registers, from `origin` or from its start";
  let description = [{
    ```mlir
    %right = warp.read %keys {origin = array<i64: 0, 64>}
        : <64x128xbf16, swizzled 128> -> tensor<64x64xbf16, #operand>
    ```
  }];
  let arguments = (ins Arg<Warp_BufferType, "", [MemRead]>:$buffer,
                       OptionalAttr<DenseI64ArrayAttr>:$origin);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `->` type($result)";
  let hasVerifier = 1;
}

def Warp_ShareOp : Warp_Op<"share"> {
  let summary = "Writes a tile into a buffer of its own, padded with zeros";
  let description = [{
    The consumers meet at a barrier before and after. `offset` is the buffer's
    place in shared memory, which it shares with buffers that are live at other
    times.

    ```mlir
    %operand = warp.share %weights
        : tensor<64x64xbf16, #accumulator> -> <64x64xbf16, swizzled 128>
    ```
  }];
  let arguments = (ins Tile_Tile:$value, OptionalAttr<I64Attr>:$offset);
  let results = (outs Warp_BufferType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` type($result)";
  let hasVerifier = 1;
}

def Warp_RelayoutOp : Warp_Op<"relayout", [Pure]> {
  let summary = "The same lanes, in row-major order, under another layout";
  let description = [{
    With `shuffle`, the threads of each warp exchange their registers directly.
    Otherwise the tile passes through shared memory, between barriers.

    ```mlir
    %rows = warp.relayout %x {shuffle}
        : tensor<64x64xbf16, #accumulator> -> tensor<64x64xbf16, #vectors>
    ```
  }];
  let arguments = (ins Tile_Tile:$input, UnitAttr:$shuffle);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Warp_PartialReduceOp : Warp_Op<"partial_reduce", [Pure]> {
  let summary = "The part of a `tile.reduce` that needs no other thread";
  let description = [{
    Each thread combines its own registers along the axis. The result has one
    position on that axis for each thread along it, so a `tile.reduce` of the
    result completes the reduction. With 32 threads down the rows:

    ```mlir
    %parts = warp.partial_reduce sum %x axis 0
        : tensor<128x64xf32, #rows> -> tensor<32x64xf32, #parts>
    ```
  }];
  let arguments = (ins Tile_CombinerAttr:$combiner, Tile_Tile:$input,
                       I64Attr:$axis);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat =
      "$combiner $input `axis` $axis attr-dict `:` type($input) `->` type($result)";
  let extraClassDeclaration = [{
    static ::mlir::RankedTensorType inferType(::mlir::RankedTensorType input,
                                              uint64_t axis);
  }];
  let hasVerifier = 1;
}

def Warp_ReducePartsOp : Warp_Op<"reduce_parts", [Warp_InKernel,
    AllShapesMatch<["input", "result"]>, AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Combines the partial results of the blocks that share an iteration";
  let description = [{
    Each block writes its tile to shared memory, and reads those of all parts in
    the order of their numbers, so the bits are the same in every call. The tile
    has one or two axes, and elements of 32 bits.

    With a `first` row and a count, the op is a reduce-scatter: those rows come
    first in the result, and its other rows hold anything. The count is at most
    the tile's rows over `warp.parts`, rounded up.

    The cluster meets at a barrier, so a producer must have no work left by then.

    ```mlir
    %own = warp.reduce_parts sum %partial rows %first, %count
        : tensor<128x64xf32, #accumulator> -> tensor<128x64xf32, #vectors>
    ```
  }];
  let arguments = (ins Tile_CombinerAttr:$combiner, Tile_Tile:$input,
                       Variadic<I64>:$rows);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $combiner $input (`rows` $rows^)? attr-dict `:` type($input) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// The form of the tile in the scratch area.
    BufferType getBufferType() {
      return BufferType::holding(getType().getShape(), getType().getElementType());
    }
  }];
  let hasVerifier = 1;
}

def Warp_StoreOp : Warp_Op<"store",
    [AttrSizedOperandSegments, Tile_AccessOpInterface]> {
  let summary = "A `tile.store` that each warp passes through shared memory";
  let description = [{
    A warp writes one `box` of its registers at a time into one of its `slots`.
    With a `map`, TMA stores the box, unless the tile ends before the tensor
    does or begins before it, which `exact` rules out. Otherwise the warp reads
    it back and stores whole rows. The box's rows run through all axes but the
    last, in row-major order.

    With `accumulate`, the op stands for a `tile.atomic sum` whose result is
    unused, and TMA adds the box to the tensor.

    With `part`, the op stores only the box of that number. The parts of a value
    are stored in their order.

    ```mlir
    warp.store %x, %c[%m +: %rows, %n +: %columns] by %map : !llvm.ptr
        {box = !warp.buffer<16x64xbf16, swizzled 128>, exact, slots = 2}
        : tensor<128x128xbf16, #accumulator> -> !tile.tensor<?x?xbf16>
    ```
  }];
  let arguments = !con((ins Tile_Tile:$value,
                            Arg<Tile_TensorType, "", [MemWrite]>:$tensor),
      Tile_subscripts,
      (ins Optional<AnyType>:$map, TypeAttrOf<Warp_BufferType>:$box,
           ConfinedAttr<I64Attr, [IntPositive]>:$slots, OptionalAttr<I64Attr>:$offset,
           OptionalAttr<I64Attr>:$part, UnitAttr:$exact, UnitAttr:$accumulate));
  let assemblyFormat = !strconcat("$value `,`", Tile_subscriptSyntax, [{
    (`by` $map^ `:` type($map))? attr-dict `:` type($value) `->`
    qualified(type($tensor))
  }]);
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<int64_t> getCapacities() {
      return getValue().getType().getShape();
    }
    /// How many boxes each warp stores.
    int64_t countBoxes();
    /// The box's side on each axis of the tile.
    ::llvm::SmallVector<int64_t> getBoxShape();
    /// The same for a box of so many rows and columns. The result is smaller
    /// than that box if a warp does not hold one without a gap.
    static ::llvm::SmallVector<int64_t> shapeOfBox(
        const ::kiln::layout::Layout &layout, int64_t rows, int64_t columns);
  }];
  let hasVerifier = 1;
}

def Warp_Operand : AnyTypeOf<[Tile_Tile, Warp_BufferType]>;

def Warp_DotOp : Warp_Op<"dot", [AllTypesMatch<["addend", "result"]>]> {
  let summary = "A matmul by one instruction, from registers or buffers";
  let description = [{
    `instruction` names a row of the table of instructions, and `layout` is the
    accumulator's. A buffer marked `transposed` holds its operand's transpose,
    and is zero from the operand's K up to `depth`. With an origin, the operand
    is the part of the buffer that begins at that row and column.

    An `asynchronous` matmul has only been issued. Its result may be the addend
    of another; any other use needs a `warp.dot_wait`. Its buffers stay in use
    until then.

    A `joined` matmul's instructions also compute the op after it, and a wait
    counts the two as one.

    A block-scaled instruction may take `scales`, the left operand's and the
    right one's. Each has a row for each row, or column, of the result, and cuts
    K into as many equal blocks as it has columns.

    ```mlir
    %next = warp.dot "wgmma.bf16" %a, %b, %acc
        {asynchronous, depth = 64, layout = #accumulator, rhs_transposed}
        : !warp.buffer<128x64xbf16, swizzled 128>, !warp.buffer<256x64xbf16, swizzled 128>
        -> tensor<128x256xf32, #accumulator>
    ```
  }];
  let arguments = (ins Warp_Operand:$lhs, Warp_Operand:$rhs, Tile_Tile:$addend,
                       Variadic<Tile_Tile>:$scales,
                       StrAttr:$instruction, Warp_LayoutAttr:$layout, I64Attr:$depth,
                       UnitAttr:$lhs_transposed, UnitAttr:$rhs_transposed,
                       UnitAttr:$lhs_unsigned, UnitAttr:$rhs_unsigned,
                       UnitAttr:$asynchronous, UnitAttr:$joined,
                       OptionalAttr<DenseI64ArrayAttr>:$lhs_origin,
                       OptionalAttr<DenseI64ArrayAttr>:$rhs_origin);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $instruction $lhs `,` $rhs `,` $addend (`scales` $scales^ `:` type($scales))?
    attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let extraClassDeclaration = [{
    const ::kiln::target::MatmulInstruction &getDeclaration();
    /// Whether operand `side`, 0 or 1, is a buffer that holds the transpose.
    bool isTransposed(unsigned side) {
      return side == 0 ? getLhsTransposed() : getRhsTransposed();
    }
    /// Where operand `side` begins in its buffer, along the operand's own axes.
    std::array<int64_t, 2> getOrigin(unsigned side);
    /// The layout in which the instruction takes operand `side` from registers.
    ::kiln::layout::Layout getOperandLayout(unsigned side);
    /// The same for the scales of that operand.
    ::kiln::layout::Layout getScaleLayout(unsigned side);
    /// Whether the next op is a matmul that this one's instructions can compute.
    bool canJoinNext();
  }];
  let hasVerifier = 1;
}

def Warp_DotWaitOp : Warp_Op<"dot_wait", [AllTypesMatch<["inputs", "results"]>]> {
  let summary = "Waits for all but the last `pending` asynchronous matmuls";
  let description = [{
    The results are the inputs, which no use may bypass.

    ```mlir
    %ready = warp.dot_wait %scores pending 1 : tensor<128x128xf32, #accumulator>
    ```
  }];
  let arguments = (ins Variadic<Tile_Tile>:$inputs,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$pending);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = "$inputs `pending` $pending attr-dict (`:` type($inputs)^)?";
}

#endif // KILN_WARP_VALUE_OPS_TD
