// The ops that show what a kernel computes.

#ifndef KILN_TILE_DEBUG_OPS_TD
#define KILN_TILE_DEBUG_OPS_TD

include "kiln/Dialect/Tile/IR/TileBase.td"

def Tile_Condition : AnyTypeOf<[I1, StaticShapeTensorOf<[I1]>]>;
def Tile_Position : AnyTypeOf<[I64, StaticShapeTensorOf<[I64]>]>;
def Tile_Shown : AnyTypeOf<[I1, I64, F32, F64,
                            StaticShapeTensorOf<[I1, I64, F32, F64]>]>;

class Tile_DebugOp<string mnemonic>
    : Tile_Op<"debug." # mnemonic, [MemoryEffects<[MemWrite]>]> {
  let hasVerifier = 1;
}

def Tile_PrintOp : Tile_DebugOp<"print"> {
  let summary = "Prints a line for each element whose condition holds";
  let description = [{
    The line has the `values` between the `texts`, so there is one text more
    than there are values. Each value is a scalar, or has the condition's shape.
    The op knows nothing of lengths or positions: the front end masks the
    condition, and passes the positions as further values. The op stands in a
    kernel, and a device prints its lines in any order.

    With `assertion`, the first line also ends the kernel with an error that
    quotes this text.

    ```mlir
    tile.debug.print ["[", "] ", ""] (%i, %x : tensor<64xi64>, tensor<64xf32>)
        if %exists : tensor<64xi1>
    ```
  }];
  let arguments = (ins Tile_Condition:$condition, Variadic<Tile_Shown>:$values,
                       StrArrayAttr:$texts, OptionalAttr<StrAttr>:$assertion);
  let assemblyFormat = [{
    $texts (` ` `(` $values^ `:` type($values) `)`)? `if` $condition attr-dict
    `:` type($condition)
  }];
  let extraClassDeclaration = [{
    /// The most values that CUDA's `printf` takes.
    static constexpr size_t kMostValues = 32;
    /// The `printf` conversion of a value. A bool is passed as a string.
    static const char *conversionOf(::mlir::Type type);
  }];
}

def Tile_SaveOp : Tile_DebugOp<"save"> {
  let summary = "Records each element whose condition holds; interpreter only";
  let description = [{
    All runs of one op fill one array, which has a dimension for each of the
    `positions` and is named after a variable. `axes` names those dimensions.
    The value and each position is a scalar, or has the condition's shape.

    ```mlir
    tile.debug.save "top" ["step n", "m"] %top : tensor<16xf32>
        at (%step, %rows : i64, tensor<16xi64>) if %exists : tensor<16xi1>
    ```
  }];
  let arguments = (ins Tile_Condition:$condition, Tile_Shown:$value,
                       Variadic<Tile_Position>:$positions, StrAttr:$variable,
                       StrArrayAttr:$axes);
  let assemblyFormat = [{
    $variable $axes $value `:` type($value)
    (`at` ` ` `(` $positions^ `:` type($positions) `)`)? `if` $condition attr-dict
    `:` type($condition)
  }];
}

#endif // KILN_TILE_DEBUG_OPS_TD
