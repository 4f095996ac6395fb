// Builds IR for arrays. What returns an `Array` trusts its arguments; what can
// fail checks them and reports at the current location.

#ifndef KILN_LIB_FRONTEND_EMITTER_H
#define KILN_LIB_FRONTEND_EMITTER_H

#include "Object.h"
#include "Try.h"

#include "kiln/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Diagnostics.h"

namespace kiln::frontend {

/// The variable of a `for` loop that is being built.
struct LoopIndex {
  llvm::StringRef name;
  /// A tile or an integer.
  Object value;
  /// How many steps come before this one.
  mlir::Value step;
};

class Emitter : public mlir::OpBuilder {
public:
  explicit Emitter(mlir::MLIRContext *context)
      : OpBuilder(context), location(mlir::UnknownLoc::get(context)) {}

  /// The source of what is being built.
  mlir::Location location;
  bool inKernel = false;
  /// How many stores, atomics and prints have been built.
  int64_t writes = 0;
  /// The calls being inlined, outermost first.
  llvm::SmallVector<std::pair<const Statement *, mlir::Location>> calls;
  /// The loops around what is being built, outermost first.
  llvm::SmallVector<LoopIndex> loops;
  bool checksBounds = false;

  /// An error, with a note for each call that led to it.
  mlir::InFlightDiagnostic error() { return error(location); }
  mlir::InFlightDiagnostic error(mlir::Location at);
  /// A warning, with the same notes. Inlining and unrolling build one line many
  /// times, so only the first with this text at this place is shown.
  void warn(mlir::Location at, const llvm::Twine &message,
            llvm::ArrayRef<std::pair<mlir::Location, std::string>> notes = {});

  /// Starts building in a function's body, at whose top constants go.
  void enter(mlir::Block &body);

  template <typename Op, typename... Arguments>
  Op make(Arguments &&...arguments) {
    return Op::create(*this, location, std::forward<Arguments>(arguments)...);
  }

  /// An op by element, whose result has the type of its last operand.
  template <typename Op, typename... Rest>
  Array map(const Array &first, const Rest &...rest) {
    return apply(Op::getOperationName(), {first, rest...});
  }
  Array apply(llvm::StringRef op, llvm::ArrayRef<Array> operands);
  /// The two have one type, which arithmetic is done in.
  Array compare(Operator op, const Array &a, const Array &b);

  mlir::Type typeOf(Element element, llvm::ArrayRef<Axis> axes);
  Array constant(const Number &number, Element element);
  /// The count of SMs, which is asked for in host code.
  Array multiprocessors();
  Array integer(int64_t value, Element element = Element::I64) {
    return constant(Number::ofInteger(value), element);
  }
  /// The language's `.to`, on a number or an array.
  Array convert(const Object &numeric, Element element);
  Array toArray(const Object &numeric) {
    return convert(numeric, elementOf(numeric));
  }
  /// In the type that arithmetic on it is done in.
  Array widened(const Object &numeric) {
    return convert(numeric, widen(elementOf(numeric)));
  }
  /// An integer scalar as an `i64`.
  mlir::Value position(const Object &integer) {
    return convert(integer, Element::I64).value;
  }

  Axis constantAxis(int64_t capacity) const { return {capacity, location}; }
  mlir::Value lengthOf(const Axis &axis);
  Array iota(const Axis &axis, Element element);
  /// The same lanes under other axes; a scalar counts as one lane.
  Array reshape(const Array &array, llvm::ArrayRef<Axis> axes);
  Array broadcast(const Array &array, llvm::ArrayRef<Axis> axes);
  /// Sets the lanes past the length of axis `axis`, if there can be any.
  Array mask(const Array &array, size_t axis, const Number &fill);

  /// Checks that a value with these axes may be made here.
  mlir::LogicalResult checkAxes(llvm::ArrayRef<Axis> axes);
  /// The axes that the operands broadcast to.
  mlir::FailureOr<Axes> combineAxes(llvm::ArrayRef<Object> operands);
  /// Adds to an error where the two axes came from.
  mlir::LogicalResult explainAxes(mlir::InFlightDiagnostic error, const Axis &a,
                                  const Axis &b);
  /// Checks that `object` is a number or an array; `user` needs it.
  mlir::LogicalResult checkNumeric(const Object &object,
                                   const llvm::Twine &user);
  Evaluated makeTuple(std::vector<Object> members);

private:
  void noteCalls(mlir::InFlightDiagnostic &diagnostic) const;

  llvm::DenseSet<std::pair<mlir::Location, mlir::StringAttr>> warnings;
  mlir::Block *constantBlock = nullptr;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
};

/// The axes that the two broadcast to, if they do.
std::optional<Axes> broadcastAxes(llvm::ArrayRef<Axis> a,
                                  llvm::ArrayRef<Axis> b);

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_EMITTER_H
