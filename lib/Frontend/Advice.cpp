// What to write in place of a name that Kiln lacks.

#include "Advice.h"

#include "Builtins.h"

#include "kiln/Support/Nearest.h"

#include "llvm/ADT/StringSwitch.h"

using llvm::StringRef;

namespace kiln::frontend {

/// For what other libraries have both as a function and as a method.
static StringRef formulaFor(StringRef name) {
  if (StringRef idiom = adviceForIdiom(name); !idiom.empty())
    return idiom;
  return llvm::StringSwitch<StringRef>(name)
      .Case("clamp", "; write 'clip(x, low, high)'")
      .Case("relu", "; write 'max(x, 0)'")
      .Case("softplus", "; write 'logaddexp(x, 0)'")
      .Case("dot", "; write 'a @ b'")
      .Case("pow", "; write 'x ** y'")
      .Case("unsqueeze", "; write 'x[:, None]'")
      .Case("gather", "; write 'x[positions]' or 'take_along_axis'")
      .Case("bincount", "; write 'histogram(x, bins)'")
      .Default("");
}

static StringRef typeFor(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Case("float64", "f64")
      .Case("float32", "f32")
      .Cases({"float16", "half"}, "f16")
      .Case("bfloat16", "bf16")
      .Case("float8_e4m3fn", "e4m3")
      .Case("float8_e5m2", "e5m2")
      .Cases({"float4_e2m1fn", "float4_e2m1fn_x2"}, "e2m1")
      .Case("float8_e8m0fnu", "e8m0")
      .Case("int64", "i64")
      .Case("int32", "i32")
      .Case("int16", "i16")
      .Case("int8", "i8")
      .Case("uint32", "u32")
      .Case("uint16", "u16")
      .Case("uint8", "u8")
      .Default("");
}

std::string adviceForName(StringRef name,
                          const std::vector<std::string> &known) {
  if (StringRef type = typeFor(name); !type.empty())
    return "; did you mean '" + type.str() + "'?";
  StringRef advice =
      llvm::StringSwitch<StringRef>(name)
          .Case("int", "; the integer types are i64, i32 and narrower, and "
                       "'.to' converts")
          .Case("float",
                "; the float types are f64, f32 and narrower, 'inf' is a "
                "constant, and '.to' converts")
          .Cases({"np", "numpy", "math", "torch", "tl"},
                 "; Kiln's functions, such as 'exp', need no prefix")
          .Default(formulaFor(name));
  return advice.empty() ? didYouMean(name, known) : advice.str();
}

std::string adviceForAttribute(StringRef name,
                               const std::vector<std::string> &known) {
  if (const auto found = builtinScope().find(name);
      found != builtinScope().end() && found->second.as<Builtin>())
    return "; it is a function, as in '" + name.str() + "(x)'";
  StringRef advice = formulaFor(name);
  return advice.empty() ? suggestOrList(name, known) : advice.str();
}

} // namespace kiln::frontend
