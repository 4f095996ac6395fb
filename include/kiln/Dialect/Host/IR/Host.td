// The host dialect: what code around a launch needs beyond the gpu dialect.

#ifndef KILN_HOST_TD
#define KILN_HOST_TD

include "kiln/Dialect/Tile/IR/TileBase.td"
include "mlir/IR/RegionKindInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Host_Dialect : Dialect {
  let name = "host";
  let cppNamespace = "::kiln::host";
  let summary = "What the code around a launch asks of the running library";
  let description = [{
    Launches are `gpu.launch_func`. This dialect holds the few things that an
    entry needs besides, and that are known only when the library runs: the
    stream, the image that `prepare` loaded, occupancy, and where tensors lie.

    A `gpu.module` with a `warp.target` attribute is an *image*. One without is
    hand-written, and is compiled into every image.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

class Host_Op<string mnemonic, list<Trait> traits = []>
    : Op<Host_Dialect, mnemonic, traits>;

class Host_PointerIn<int space> : Type<
    CPred<"$_self == ::mlir::LLVM::LLVMPointerType::get($_self.getContext(), "
          # space # ")">,
    "a pointer in address space " # space, "::mlir::LLVM::LLVMPointerType">,
  BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext(), "
                # space # ")">;
defvar Host_Pointer = Host_PointerIn<0>;
defvar Host_Address = Host_PointerIn<1>;

def Host_StreamOp : Host_Op<"stream", [MemoryEffects<[MemRead]>]> {
  let summary = "The stream on which this statement of an entry runs";
  let description = [{
    The caller's stream, or within `tile.concurrent` that of the branch.
  }];
  let results = (outs Host_Pointer:$result);
  let assemblyFormat = "attr-dict";
}

def Host_IsLoadedOp : Host_Op<"is_loaded",
    [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Whether `prepare` chose this image";
  let arguments = (ins FlatSymbolRefAttr:$image);
  let results = (outs I1:$result);
  let assemblyFormat = "$image attr-dict";
}

def Host_IfTargetOp : Host_Op<"if_target",
    [RecursiveMemoryEffects, SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Host code for one architecture, and other code for the rest";
  let description = [{
    Tuning puts this in an entry before there are images. Outlining gives each
    image only the kernels of its side, and turns the op into a branch on
    `host.is_loaded`.

    ```mlir
    host.if_target "sm_90a" { ... } else { ... }
    ```
  }];
  let arguments = (ins StrAttr:$target);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = "$target $thenRegion `else` $elseRegion attr-dict";
}

def Host_CapacityOp : Host_Op<"capacity",
    [NoMemoryEffect, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "How many blocks of a kernel the device runs at once";
  let description = [{
    A positive multiple of the cluster size, which `prepare` has queried. The
    kernel's image must be the loaded one.
  }];
  let arguments = (ins SymbolRefAttr:$kernel);
  let results = (outs I64:$result);
  let assemblyFormat = "$kernel attr-dict";
}

def Host_PreferredTilingOp : Host_Op<"preferred_tiling", [Pure]> {
  let summary = "The tiling that a test wants every kernel to take";
  let description = [{
    Tilings count from 1, and 0 leaves the choice to the cost model. This lets
    `kiln check` reach, with small tensors, the tilings that suit large ones.
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Host_RecallOp : Host_Op<"recall",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The tiling that an earlier call chose for the same sizes";
  let description = [{
    Gives what `host.remember` last stored in this thread for the kernel and
    exactly these keys, or 0 if that is no longer known.

    ```mlir
    %known = host.recall @image::@matmul(%m, %n, %k)
    ```
  }];
  let arguments = (ins SymbolRefAttr:$kernel, Variadic<I64>:$keys);
  let results = (outs I64:$result);
  let assemblyFormat = "$kernel `(` $keys `)` attr-dict";
}

def Host_RememberOp : Host_Op<"remember",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Stores a kernel's choice of tiling for `host.recall`";
  let description = [{
    The choice must follow from the keys alone, and must not be 0.

    ```mlir
    host.remember @image::@matmul(%m, %n, %k) = %choice
    ```
  }];
  let arguments = (ins SymbolRefAttr:$kernel, Variadic<I64>:$keys, I64:$choice);
  let assemblyFormat = "$kernel `(` $keys `)` `=` $choice attr-dict";
}

def Host_UnpackOp : Host_Op<"unpack", [Pure, AttrSizedResultSegments]> {
  let summary = "A tensor's address, dimensions and strides";
  let description = [{
    Gives what `tile.view` takes. The stride of a dimension that has at most one
    position is a positive multiple of 128, whatever the caller passed.
  }];
  let arguments = (ins Tile_TensorType:$tensor);
  let results = (outs Host_Address:$address, Variadic<I64>:$dimensions,
                      Variadic<I64>:$strides);
  let builders = [OpBuilder<(ins "::mlir::Value":$tensor)>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Host_TensorMapOp : Host_Op<"tensor_map", [AttrSizedOperandSegments]> {
  let summary = "Encodes a tiled tensor map, which reads zeros past the edges";
  let description = [{
    Dimensions, strides and the box are in elements of `bits` bits, outermost
    first; the last dimension has no stride. `swizzle` is 0, 32, 64 or 128
    bytes. The result points at the 128 bytes that a launch copies.

    Along the dimension that `tail` names, the box is only as long as what whole
    boxes leave of the tensor, or whole if they leave nothing.

    A copy only moves bits, but a TMA reduction adds unsigned integers unless
    `element` names a float type of that width. If that is `tf32`, a load
    rounds its `f32` elements to it.
  }];
  let arguments = (ins Host_Address:$address, Variadic<I64>:$dimensions,
                       Variadic<I64>:$strides, I64Attr:$bits,
                       DenseI64ArrayAttr:$box, I64Attr:$swizzle,
                       OptionalAttr<TypeAttr>:$element,
                       DefaultValuedOptionalAttr<I64Attr, "-1">:$tail);
  let results = (outs Host_Pointer:$result);
  let assemblyFormat = [{
    $address `[` $dimensions `]` `strides` `[` $strides `]` `bits` $bits `box`
    $box `swizzle` $swizzle attr-dict
  }];
  let hasVerifier = 1;
}

#endif // KILN_HOST_TD
