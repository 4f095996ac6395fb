// The warp dialect, its types and its attributes.

#ifndef KILN_WARP_BASE_TD
#define KILN_WARP_BASE_TD

include "kiln/Dialect/Tile/IR/TileAccessInterface.td"
include "kiln/Dialect/Tile/IR/TileBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Warp_Dialect : Dialect {
  let name = "warp";
  let cppNamespace = "::kiln::warp";
  let summary = "How one thread block computes a tile program";
  let description = [{
    The ops of the `tile` dialect stay, and each tile's type gains a layout. This
    dialect adds what a block needs beyond them: shared buffers, channels that
    fill them, matmuls on the tensor cores, and roles. Control flow and scalars
    are the same in every thread of a role.

    | attribute | on | meaning |
    |---|---|---|
    | `warp.target` | `gpu.module` | the architecture |
    | `warp.fallback` | kernel | the variant to launch when this one's conditions fail |
    | `warp.general` | kernel | it assumes nothing of its arguments, and takes the calls that others refuse |
    | `warp.chooser`, `warp.candidates` | kernel, function | the function that picks among a kernel's tilings at each call, and those tilings |
    | `warp.tiling`, `warp.tiling_of` | kernel | the sizes that the compiler chose for it, in words, and the name of its variant's first tiling |
    | `warp.multiple_of` | argument | a condition: divisibility, in bytes for an address |
    | `warp.within` | argument, `warp.grid` | a condition: inclusive bounds |
    | `warp.compute_warps` | kernel | how many warps hold tiles |
    | `warp.overfull` | kernel | its tiles alone need more registers than a consumer can have |
    | `warp.subdivisions`, `warp.form` | program, kernel | the least that each kernel is to be subdivided, and how far it was; see `Subdivisions.h` |
    | `warp.blocks_per_sm` | kernel | how many blocks should share an SM's registers, if more than one |
    | `warp.role_warps`, `warp.role_registers` | kernel | the roles, from scheduling until expansion |
    | `warp.tiles` | loop | it walks the block's share of a parallel loop |
    | `warp.slot` | op | its pipeline stage and its place in the step, from scheduling until expansion |
    | `warp.in_flight` | loop | its matmuls stay in flight from one step into the next |
    | `warp.deferred` | store | it is made during the block's next tile, until expansion |
    | `warp.expanded` | kernel | its schedule has been applied |
    | `warp.cluster` | kernel | the blocks in a cluster, until the launch states it |
    | `warp.paired` | kernel | the two blocks of each cluster share their matmuls |
    | `warp.dynamic`, `warp.persistent` | kernel | it gets a block for each iteration although it has a producer, or only a wave of blocks although it has none; until the launch states that |
    | `warp.tensor_control` | kernel | where shared memory holds the address of its tensor memory, and the mbarriers of its matmuls |
    | `warp.steady` | view, ring | nothing that may overlap the kernel writes the tensor, or any that fills the ring |
    | `warp.early`, `warp.streamer` | kernel | it loads steady tensors before it waits for the kernel ahead, and the role that does so |
    | `warp.awaited` | kernel | what it writes is steady for later kernels, so the next launch is not early |
    | `warp.most_loading` | ring | how many of a streamer's stages may be loading at once |
    | `warp.inbox` | `warp.reduce_parts` | where shared memory receives the other blocks' partial results |
    | `warp.orders_tensors` | `warp.reduce_parts` | its barrier also orders the cluster's accesses to tensors |
    | `warp.launch` | kernel | the shape of its launch |
    | `warp.decisions` | kernel | what the plan chose, and why, for `kiln explain` |
  }];
  let dependentDialects = ["::kiln::tile::TileDialect", "::mlir::gpu::GPUDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Warp_Op<string mnemonic, list<Trait> traits = []>
    : Op<Warp_Dialect, mnemonic, traits>;

def Warp_TargetAttr : AttrDef<Warp_Dialect, "Target"> {
  let mnemonic = "target";
  let summary = "an architecture's document, as far as code depends on it";
  let parameters = (ins "::mlir::DictionaryAttr":$facts);
  let assemblyFormat = "`<` $facts `>`";
  let builders = [AttrBuilder<(ins "const ::kiln::target::Architecture &":$architecture)>];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    ::kiln::target::Architecture getArchitecture() const;
  }];
}

def Warp_LaunchAttr : AttrDef<Warp_Dialect, "Launch"> {
  let mnemonic = "launch";
  let summary = "the shape of a kernel's launch";
  let description = [{
    Blocks, clusters and grids have one dimension, and `shared` counts dynamic
    bytes. A kernel is right for any grid that is a multiple of `cluster`. A
    `persistent` one is fastest when all its blocks are resident together. A
    `dependent` one may start before the kernel ahead of it has ended.
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$shared, "int64_t":$cluster,
                        "bool":$persistent, "bool":$dependent);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Warp_LayoutParameter : AttrParameter<"::kiln::layout::Layout", "",
                                         "const ::kiln::layout::Layout &">;

def Warp_LayoutAttr : AttrDef<Warp_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "which element each register of each thread holds";
  let description = [{
    Lists the digits of a register's number and of a thread's, least significant
    first, each as `(size, axis, stride)`, or `(size)` where it replicates:

    ```mlir
    #warp.layout<rank 2 registers [(2, 1, 1), (2, 0, 8)] threads [(4, 1, 2), (8, 0, 1)]>
    ```
  }];
  let parameters = (ins Warp_LayoutParameter:$value);
  let hasCustomAssemblyFormat = 1;
  let genMnemonicAlias = 1;
}

def Warp_BufferType : TypeDef<Warp_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "a tile of one or two axes in shared memory";
  let description = [{
    Rows are cut into strips of `strip` bytes, and a strip holds all rows before
    the next begins. In a `swizzled` buffer, the 16-byte pieces of a row are
    permuted as TMA and WGMMA expect for a swizzle of that width.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType, "int64_t":$strip,
                        "bool":$swizzled);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The smallest buffer that holds `shape`, with the widest swizzle.
    static BufferType holding(::llvm::ArrayRef<int64_t> shape, ::mlir::Type element);
    int64_t getElementBits() const;
    int64_t getRows() const { return getShape().size() == 2 ? getShape()[0] : 1; }
    int64_t getRowBytes() const { return getShape().back() * getElementBits() / 8; }
    int64_t getStripElements() const { return getStrip() * 8 / getElementBits(); }
    int64_t getBytes() const { return getRows() * getRowBytes(); }
    int64_t getAlignment() const;
  }];
}

def Warp_RingType : TypeDef<Warp_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "the memory and the synchronisation of pipeline stages";
}

def Warp_ChannelType : TypeDef<Warp_Dialect, "Channel"> {
  let mnemonic = "channel";
  let summary = "a queue of stages, each with these buffers";
  let parameters = (ins ArrayRefParameter<"BufferType">:$buffers);
  let assemblyFormat = "`<` $buffers `>`";
}

#endif // KILN_WARP_BASE_TD
