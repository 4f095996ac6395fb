// What to write in place of Triton's and PyTorch's ways of saying things.

#include "Advice.h"

#include "kiln/Support/Nearest.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"

using llvm::StringRef;

namespace kiln::frontend {

StringRef adviceForIdiom(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"program_id", "num_programs", "blockIdx", "threadIdx"},
             "; a kernel is a loop, as in 'for m in parallel(tiles(M, 128))'")
      .Cases({"load", "make_block_ptr", "make_tensor_descriptor", "advance"},
             "; read a tensor with subscripts, as in 'x[m, n]', which need no "
             "pointers or masks")
      .Case(
          "store",
          "; assign to subscripts, as in 'y[m, n] = value', which need no mask")
      .Case("constexpr",
            "; a constant stands at the top level, as in 'BLOCK = 128'")
      .Case("static_range",
            "; 'for' over a tuple is unrolled, and 'range' is a loop")
      .Cases({"device_print", "static_print", "printf", "breakpoint"},
             "; write 'print(\"x\", x)'")
      .Cases({"str", "format"}, "; write an f-string, as in 'f\"x is {x}\"'")
      .Case("float", "; write 'x.to(f32)'")
      .Case("double", "; write 'x.to(f64)'")
      .Case("half", "; write 'x.to(f16)'")
      .Case("bfloat16", "; write 'x.to(bf16)'")
      .Case("int", "; write 'x.to(i32)'")
      .Case("long", "; write 'x.to(i64)'")
      .Cases({"item", "clone", "detach"},
             "; leave it out, since a value is a number or an array that never "
             "changes")
      .Cases({"flatten", "ravel"}, "; write 'x.reshape([-1])'")
      .Cases({"expand", "expand_as"}, "; write 'broadcast_to(x, axes)'")
      .Cases({"static_assert", "device_assert"}, "; write 'assert'")
      .Cases(
          {"multiple_of", "max_contiguous", "debug_barrier", "contiguous"},
          "; leave it out, since the compiler handles alignment and barriers")
      .Cases({"empty", "empty_like"},
             "; write 'zeros' in a kernel, or 'scratch' in host code")
      .Case("trans", "; write 'x.T'")
      .Case("permute", "; write 'x.transpose(2, 0, 1)'")
      .Cases({"cat", "concat"}, "; write 'concatenate([a, b], axis)'")
      .Case("cast", "; write 'x.to(T)'")
      .Case("amax", "; write 'x.max(axis)'")
      .Case("amin", "; write 'x.min(axis)'")
      .Case("masked_fill", "; write 'where(mask, value, x)'")
      .Cases({"size", "numel"}, "; write 'x.shape', or 'len(t)' for a tile")
      .Cases({"rand", "randn"},
             "; write 'uniform(seed, counter)' or 'normal(seed, counter)'")
      .Case("associative_scan", "; write 'scan(combine, x, axis)'")
      .Cases({"gelu", "silu"}, "; import it from kiln.kernels.activations")
      .Case("softmax", "; write 'e = exp(x - x.max(-1, keepdims=True))', and "
                       "divide by its sum")
      .Cases({"enumerate", "zip"}, "; loop over 'range', and index the tuples")
      .Default("");
}

std::string adviceForKeyword(StringRef name,
                             const std::vector<std::string> &known) {
  StringRef own = llvm::StringSwitch<StringRef>(name)
                      .Cases({"dim", "dims"}, "axis")
                      .Cases({"keepdim", "keep_dims"}, "keepdims")
                      .Case("dtype", "T")
                      .Case("shape", "axes")
                      .Case("fill_value", "value")
                      .Case("num_warps", "warps")
                      .Case("num_stages", "stages")
                      .Default("");
  if (llvm::is_contained(known, own))
    return "; Kiln calls it '" + own.str() + "'";
  if (name == "mask" || name == "other")
    return "; Kiln needs no masks, since the last tile is shorter where it has "
           "to be";
  return known.empty() ? "" : suggestOrList(name, known);
}

} // namespace kiln::frontend
