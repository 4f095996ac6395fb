// What an expression evaluates to. The front end runs the program on these
// objects: what is known at compile time is computed, and the rest leaves IR.

#ifndef KILN_LIB_FRONTEND_OBJECT_H
#define KILN_LIB_FRONTEND_OBJECT_H

#include "kiln/Dialect/Tile/IR/Element.h"
#include "kiln/Frontend/Syntax.h"

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Value.h"

#include <map>
#include <memory>

namespace kiln::frontend {

using tile::Element;

// clang-format off
enum class Kind : uint8_t {
  None, Number, Type, Text, Tuple, Array, Tensor, Tile, Range, Parallel, Slice,
  Place, Function, Builtin, Symbolic, TensorSpec, Unusable, Formatted,
};
// clang-format on

/// An immutable object of one of the structs below, or `None`.
class Object {
public:
  Object() = default;
  template <typename T>
    requires requires { T::kKind; }
  Object(T object)
      : kind(T::kKind), data(std::make_shared<const T>(std::move(object))) {}

  template <typename T>
  const T *as() const {
    return kind == T::kKind ? static_cast<const T *>(data.get()) : nullptr;
  }
  Kind getKind() const { return kind; }
  bool isNone() const { return kind == Kind::None; }
  bool isNumeric() const { return kind == Kind::Number || kind == Kind::Array; }
  /// Whether both come from one evaluation, which is stricter than equality.
  bool isSameAs(const Object &other) const { return data == other.data; }

private:
  Kind kind = Kind::None;
  std::shared_ptr<const void> data;
};

using Evaluated = mlir::FailureOr<Object>;
using Scope = std::map<std::string, Object, std::less<>>;

/// A literal or a constant, which takes its type from where it is used.
struct Number {
  static constexpr Kind kKind = Kind::Number;
  /// Its type when alone: `F32`, `I64` or `Bool`.
  Element element;
  int64_t integer;
  double real;

  static Number ofInteger(int64_t value) {
    return {Element::I64, value, static_cast<double>(value)};
  }
  static Number ofFloat(double value) { return {Element::F32, 0, value}; }
  static Number ofBool(bool value) {
    return {Element::Bool, value, static_cast<double>(value)};
  }
  /// Whether `type` has exactly this value.
  bool fits(Element type, mlir::MLIRContext *context) const;
};

struct ElementType {
  static constexpr Kind kKind = Kind::Type;
  Element element;
};

struct Text {
  static constexpr Kind kKind = Kind::Text;
  std::string text;
};

/// An f-string with run-time values in it, which only `print` and `assert`
/// take.
struct Formatted {
  static constexpr Kind kKind = Kind::Formatted;
  std::vector<Object> parts;
};

struct Tuple {
  static constexpr Kind kKind = Kind::Tuple;
  std::vector<Object> members;
  /// The members, counted through the tuples among them.
  int64_t weight = 0;
};

struct Axis {
  int64_t capacity;
  /// Where the axis was made.
  mlir::Location origin;
  /// Which loop's tile it comes from, or 0 for a constant axis.
  int64_t tile = 0;
  /// Null where the length is always the capacity.
  mlir::Value length = {};
  /// The variable of that loop.
  llvm::StringRef name = {};
  /// For an axis such as `k // 32`, the capacity and the length of `k`.
  int64_t tileSize = 0;
  mlir::Value tileLength = {};

  bool isUnit() const { return !tile && capacity == 1; }
  bool operator==(const Axis &other) const {
    return tile == other.tile && capacity == other.capacity;
  }
};
using Axes = llvm::SmallVector<Axis, 2>;

/// The product of the capacities.
int64_t countLanes(llvm::ArrayRef<Axis> axes);

/// A run-time value: a scalar where it has no axes.
struct Array {
  static constexpr Kind kKind = Kind::Array;
  mlir::Value value;
  Element element;
  Axes axes = {};
};

enum class Access : uint8_t { In, Out, InOut };

struct Tensor {
  static constexpr Kind kKind = Kind::Tensor;
  mlir::Value value;
  Element element;
  std::vector<Object> dimensions;
  Access access;
  std::string name;
  mlir::Location declaration;
};

struct Tile {
  static constexpr Kind kKind = Kind::Tile;
  mlir::Value start;
  Axis axis;
};

/// `range(...)`, or `tiles(...)`, whose step is the tile's size.
struct Range {
  static constexpr Kind kKind = Kind::Range;
  Object start, stop, step;
  bool isTiled;
  mlir::Location location;
};

struct Parallel {
  static constexpr Kind kKind = Kind::Parallel;
  std::vector<Range> ranges;
  llvm::SmallVector<int64_t> cluster = {};
  std::optional<int64_t> stages = {}, warps = {};
};

struct Slice {
  static constexpr Kind kKind = Kind::Slice;
  Object start, stop, step;
};

/// A part of a tensor, which has not been read.
struct Place {
  static constexpr Kind kKind = Kind::Place;
  Tensor tensor;
  Axes axes = {};
  llvm::SmallVector<mlir::Value> subscripts = {};
  llvm::SmallVector<int8_t> kinds = {};
};

struct Module;

struct Function {
  static constexpr Kind kKind = Kind::Function;
  const Statement *definition;
  Module *module;
  /// The constants and sizes that `specialize` has set.
  Scope overrides = {};
  /// The sizes of `entry[M, N]`.
  std::vector<Object> sizes = {};
};

struct BuiltinSpec;

struct Builtin {
  static constexpr Kind kKind = Kind::Builtin;
  const BuiltinSpec *spec;
  /// The `x` of a method `x.name`.
  Object self = {};
};

/// Arithmetic on sizes, while a signature is read.
struct Symbolic {
  static constexpr Kind kKind = Kind::Symbolic;
  mlir::AffineExpr expression;
};

/// An annotation such as `out[f32[M, N]]`.
struct TensorSpec {
  static constexpr Kind kKind = Kind::TensorSpec;
  Element element;
  std::vector<Object> dimensions;
  Access access = Access::In;
};

/// A variable that control flow has left without one meaning. That is an error
/// only if something reads it, so names can be reused freely.
struct Unusable {
  static constexpr Kind kKind = Kind::Unusable;
  /// Follows the variable's name in the message.
  std::string reason;
  mlir::Location cause;
  /// Whether the error stands at `cause`, and not at the read.
  bool blamesCause = false;
};

/// The integer that `object` is, if it is a constant one.
std::optional<int64_t> constantInteger(const Object &object);
/// The type of a number or an array.
Element elementOf(const Object &numeric);
/// The axes of an array; none for other objects.
llvm::ArrayRef<Axis> axesOf(const Object &object);
/// Whether `object` is a scalar integer, constant or not.
bool isInteger(const Object &object);
/// Whether `object` is integers of any shape, as a subscript may be.
bool isPosition(const Object &object);
/// Whether `object` is fully known at compile time.
bool isConstant(const Object &object);
/// Whether the two are known to stand for the same thing.
bool areEqual(const Object &a, const Object &b);

/// For messages: "m", "[m, 64]", "an f32[m, 64] value".
std::string describe(const Axis &axis);
std::string describe(llvm::ArrayRef<Axis> axes);
std::string describe(const Object &object);
/// A constant as source text.
std::string spell(const Object &constant);

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_OBJECT_H
