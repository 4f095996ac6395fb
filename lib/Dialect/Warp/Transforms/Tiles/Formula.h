// Real-valued formulas of a kernel's arguments, in which the cost model is
// written.
//
// The model is needed twice. The compiler evaluates it on a few hundred sample
// problems, to decide which tilings are worth having, and the host evaluates it
// at each call. So a formula holds its value for each sample, and can also be
// emitted as IR:
//
//   Formula tiles = cdiv(formulas.input(rows, samples), 128);
//   tiles.getSamples()[7];           // for the eighth problem
//   formulas.emit(builder, tiles);   // arith ops on `rows`
//
// Equal formulas are one node, so what tilings have in common is computed once.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_FORMULA_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_FORMULA_H

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

#include <array>
#include <deque>

namespace kiln::warp {

inline constexpr size_t kSamples = 512;
using Samples = std::array<float, kSamples>;

class Formulas;

class Formula {
public:
  enum class Kind : uint8_t {
    Constant,
    Input,
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    /// Of the first operand, which is not negative.
    Floor,
    SquareRoot,
  };

  /// A constant belongs to no `Formulas`.
  Formula(double value = 0) : constant(static_cast<float>(value)) {}
  template <std::integral T>
  Formula(T value) : constant(static_cast<float>(value)) {}

  std::optional<float> getConstant() const {
    return owner ? std::nullopt : std::optional(constant);
  }
  Samples getSamples() const;
  static Formula combine(Kind kind, Formula a, Formula b = 0);

  Formula &operator+=(Formula other) {
    return *this = combine(Kind::Add, *this, other);
  }
  Formula &operator*=(Formula other) {
    return *this = combine(Kind::Multiply, *this, other);
  }

private:
  friend class Formulas;

  Formulas *owner = nullptr;
  unsigned node = 0;
  float constant = 0;
};

Formula operator+(Formula a, Formula b);
Formula operator-(Formula a, Formula b);
Formula operator*(Formula a, Formula b);
Formula operator/(Formula a, Formula b);
Formula min(Formula a, Formula b);
Formula max(Formula a, Formula b);
Formula floor(Formula a);
Formula sqrt(Formula a);
/// Of whole numbers that are not negative.
Formula cdiv(Formula a, Formula b);

class Formulas {
public:
  /// Stands for an integer that the host has.
  Formula input(mlir::Value value, const Samples &samples);

  /// Computes `formula` as an `f32`, with the inputs that `inputs` maps to. All
  /// calls must build in one block.
  mlir::Value emit(mlir::ImplicitLocOpBuilder &b, Formula formula,
                   const mlir::IRMapping &inputs);

private:
  friend class Formula;

  struct Node {
    Formula::Kind kind;
    unsigned first = 0, second = 0;
    mlir::Value input = {};
    Samples samples = {};
    mlir::Value emitted = {};
  };

  Formula at(unsigned node);
  unsigned nodeOf(Formula formula);
  Formula make(Formula::Kind kind, unsigned first, unsigned second);

  std::deque<Node> nodes;
  llvm::DenseMap<std::tuple<uint8_t, unsigned, unsigned>, unsigned> known;
};

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_TILES_FORMULA_H
