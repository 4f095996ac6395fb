// Builds the scalar code of one thread, briefly.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_CODEBUILDER_H
#define KILN_LIB_CONVERSION_WARPTONVVM_CODEBUILDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::device {

/// Fences between the blocks of a cluster that order only shared memory, and so
/// wait for no global store.
inline constexpr llvm::StringLiteral kReleaseSharedToCluster =
    "fence.release.sync_restrict::shared::cta.cluster;";
inline constexpr llvm::StringLiteral kAcquireSharedFromCluster =
    "fence.acquire.sync_restrict::shared::cluster.cluster;";

/// What one thread holds of a value: a scalar for each register of its layout.
using Registers = llvm::SmallVector<mlir::Value>;

/// The scalar type that holds an element: an integer for a float of up to 8
/// bits, `f32` for tf32, and `i32` for the offset of a buffer.
mlir::Type registerType(mlir::Type element);

/// The bits that an element takes in memory.
int64_t storageBits(mlir::Type element);

/// A null predicate stands for "always".
class CodeBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// An integer: a value, or a literal that takes the other operand's type.
  struct Int {
    Int(mlir::Value value) : value(value) {}
    template <std::integral T>
    Int(T literal) : literal(static_cast<int64_t>(literal)) {}

    mlir::Value value;
    int64_t literal = 0;
  };

  /// Constants go to the top of `entry`, once each.
  CodeBuilder(mlir::Location loc, mlir::Block *entry);

  mlir::Value constant(mlir::TypedAttr attribute);
  mlir::Value integer(mlir::Type type, int64_t value);
  mlir::Value real(mlir::Type type, double value);
  mlir::Value i32(int64_t value) { return integer(getI32Type(), value); }
  mlir::Value i64(int64_t value) { return integer(getI64Type(), value); }
  mlir::Value zero(mlir::Type type) { return constant(getZeroAttr(type)); }

  mlir::Value add(mlir::Value a, Int b);
  mlir::Value sub(mlir::Value a, Int b);
  mlir::Value mul(mlir::Value a, Int b);
  /// Division, remainder and the right shift are unsigned.
  mlir::Value div(mlir::Value a, Int b);
  mlir::Value rem(mlir::Value a, Int b);
  mlir::Value shr(mlir::Value a, Int b);
  mlir::Value shl(mlir::Value a, Int b);
  mlir::Value bitAnd(mlir::Value a, Int b);
  mlir::Value bitOr(mlir::Value a, Int b);
  mlir::Value bitXor(mlir::Value a, Int b);
  /// Signed.
  mlir::Value min(mlir::Value a, Int b);
  mlir::Value max(mlir::Value a, Int b);
  mlir::Value clamp(mlir::Value a, Int low, Int high);
  mlir::Value less(mlir::Value a, Int b);
  /// Whether `0 <= a < b`, for a `b` that is not negative.
  mlir::Value below(mlir::Value a, Int b);
  mlir::Value equal(mlir::Value a, Int b);

  mlir::Value both(mlir::Value predicate, mlir::Value other);
  mlir::Value select(mlir::Value predicate, mlir::Value a, mlir::Value b);

  /// Truncates or extends an integer.
  mlir::Value resize(mlir::Value value, mlir::Type type, bool isSigned = false);
  mlir::Value bitcast(mlir::Value value, mlir::Type type);

  /// Elements as memory holds them, in 32-bit words; the last may be part full.
  Registers pack(mlir::ValueRange elements);
  Registers unpack(mlir::ValueRange words, mlir::Type type, int64_t count);
  /// The fields of a struct, or any other value by itself.
  Registers fieldsOf(mlir::Value value);
  /// The struct of `count` fields, or the type itself for one.
  mlir::Type tupleOf(mlir::Type type, size_t count);

  void when(mlir::Value predicate, llvm::function_ref<void()> body);
  /// What `body` gives if the predicate holds, and `otherwise` if not.
  Registers when(mlir::Value predicate, const Registers &otherwise,
                 llvm::function_ref<Registers()> body);
  Registers
  loop(mlir::Value first, Int end, Int step, const Registers &initial,
       llvm::function_ref<Registers(mlir::Value, const Registers &)> body);
  /// At the top of a loop that seldom runs. Unrolled by ptxas, it would still
  /// raise the kernel's registers.
  void keepRolled() { ptx(".pragma \"nounroll\";", {}, {}); }

  mlir::Value intrinsic(const llvm::Twine &name, mlir::Type result,
                        mlir::ValueRange arguments);

  /// Inline PTX that may touch memory. Its first operands are `updated`, which
  /// it gives back; `inputs` follow.
  Registers ptx(const llvm::Twine &text, mlir::ValueRange updated,
                mlir::ValueRange inputs);

  /// Inline PTX that touches nothing but its registers. `$0` is the result.
  mlir::Value purePtx(llvm::StringRef text, mlir::Type result,
                      mlir::ValueRange inputs);

  /// A load or store of up to 16 bytes, such as "ld.global.nc". A load that
  /// does not happen gives `otherwise`.
  Registers loadIf(mlir::Value predicate, llvm::StringRef instruction,
                   mlir::Value address, int64_t bytes,
                   const Registers &otherwise);
  void storeIf(mlir::Value predicate, llvm::StringRef instruction,
               mlir::Value address, int64_t bytes, mlir::ValueRange words);

  /// `pointer` moved on by a number of bytes.
  mlir::Value advance(mlir::Value pointer, Int bytes);

private:
  mlir::Value valueOf(Int number, mlir::Type type);
  template <typename Op>
  mlir::Value binary(mlir::Value a, Int b);
  mlir::Value compare(mlir::arith::CmpIPredicate how, mlir::Value a, Int b);

  mlir::Block *entry;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
};

/// The operands `first` to `first + count` of inline PTX: "{$0, $1}".
std::string operandList(size_t first, size_t count);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_CODEBUILDER_H
