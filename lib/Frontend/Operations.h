// What the language's operators and subscripts do to objects.

#ifndef KILN_LIB_FRONTEND_OPERATIONS_H
#define KILN_LIB_FRONTEND_OPERATIONS_H

#include "Emitter.h"

#include "kiln/Dialect/Tile/Transforms/Sums.h"

namespace kiln::frontend {

using tile::constantDifference;

// Folding.cpp

/// An operator on constants: in `double`, or in wrapping 64-bit integers.
Number fold(Operator op, const Number &a, const Number &b);
/// Whether arithmetic on these integers leaves the range of `i64`.
bool overflows(Operator op, int64_t a, int64_t b);

// Operators.cpp

Evaluated binary(Emitter &emit, Operator op, const Object &a, const Object &b);
Evaluated unary(Emitter &emit, llvm::StringRef op, const Object &operand);
/// A scalar as a condition: a constant bool, or a `bool` scalar.
Evaluated truthOf(Emitter &emit, const Object &object);
/// The type that a choice between two numeric objects has.
Element commonElement(Emitter &emit, const Object &a, const Object &b);
Evaluated where(Emitter &emit, const Object &condition, const Object &a,
                const Object &b);

// Arithmetic.cpp

/// An operator on two numeric objects whose axes combine, done in `element`.
Array arithmetic(Emitter &emit, Operator op, const Object &a, const Object &b,
                 Element element);

// Product.cpp

Evaluated product(Emitter &emit, const Object &a, const Object &b);

// Access.cpp

/// The members of a tuple of subscripts, or the one subscript.
llvm::ArrayRef<Object> subscriptsOf(const Object &subscript);
/// Checks that a tensor may have this element type and this many dimensions.
mlir::LogicalResult checkTensorType(Emitter &emit, Element element,
                                    size_t rank);
mlir::FailureOr<Place> locate(Emitter &emit, const Tensor &tensor,
                              const Object &subscript);
Array load(Emitter &emit, const Place &place);
mlir::LogicalResult store(Emitter &emit, const Place &place,
                          const Object &value);
Evaluated atomic(Emitter &emit, tile::Combiner combiner, const Place &place,
                 const Object &value);
/// `expected` is `None` for a plain exchange.
Evaluated exchange(Emitter &emit, const Place &place, const Object &expected,
                   const Object &value);
/// The positions of a tile.
mlir::FailureOr<Array> positionsOf(Emitter &emit, const Tile &tile);

// Pieces.cpp

/// `count` positions, `step` apart from `start` on.
struct Stride {
  int64_t start, step, count;
};
/// A slice of constants clips, and counts from the end, as Python's does.
Stride clipSlice(const Slice &slice, int64_t capacity);
/// The same for an axis of a value, where the slice may not be empty.
mlir::FailureOr<Stride> resolveSlice(Emitter &emit, const Axis &axis,
                                     const Slice &slice);
/// An integer subscript as an `i64`. A negative constant counts from the end.
mlir::FailureOr<Array> resolvePosition(Emitter &emit, const Axis &axis,
                                       const Object &position);
/// The lanes `index`, an `i64`, of an axis; the index's axes take its place.
/// A position that the axis lacks gives zero.
mlir::FailureOr<Array> take(Emitter &emit, const Array &array, size_t axis,
                            const Array &index);
Evaluated subscriptValue(Emitter &emit, const Array &array,
                         const Object &subscript);

// Parts.cpp

/// Whether `target` is `name[...]`, for one of `variables` that holds a value.
bool isPartOfValue(const Expr &target, const Scope &variables);
/// `array` with `value` in the place of `array[subscript]`.
Evaluated replacePart(Emitter &emit, const Array &array,
                      const Object &subscript, const Object &value);

// Gathers.cpp

/// The row-major position, as an `i32`, of the lane of `axes` that `indices`
/// name, one for each axis; -1 where there is no such lane.
Array flatPositions(Emitter &emit, llvm::ArrayRef<Axis> axes,
                    llvm::ArrayRef<Array> indices);
/// Each lane's own.
Array flatPositions(Emitter &emit, llvm::ArrayRef<Axis> axes);
Array gatherFlat(Emitter &emit, const Array &array, const Array &positions);

struct AxisIndex {
  size_t axis;
  Array index;
};
/// The lanes that positions on some axes name, in ascending order of the axes.
/// The positions broadcast together, and their axes take the place of the
/// first.
mlir::FailureOr<Array> gather(Emitter &emit, const Array &array,
                              llvm::ArrayRef<AxisIndex> indices);
/// Combines each weight into the lane of `bins` at its flat position.
Array combineInBins(Emitter &emit, tile::Combiner combiner,
                    const Array &weights, const Array &positions,
                    llvm::ArrayRef<Axis> bins);

// Blocks.cpp

/// A constant axis of another capacity, or a tile in coarser or finer steps.
Axis resizeAxis(Emitter &emit, const Axis &axis, int64_t capacity);
/// `tile * factor` or `tile // factor`.
Evaluated scaleTile(Emitter &emit, Operator op, const Tile &tile,
                    const Object &factor);
/// The language's `reshape`. Lanes that did not exist before hold `fill`.
mlir::FailureOr<Array> regroup(Emitter &emit, const Array &array,
                               llvm::ArrayRef<Axis> axes, const Number &fill);

// TypeMethods.cpp

/// The same bits, as a type of the same width.
Array reinterpret(Emitter &emit, Array array, Element element);

// Shapes.cpp

/// The positions along one of `axes`, with unit axes in place of the others.
Array positionsAlong(Emitter &emit, llvm::ArrayRef<Axis> axes, size_t axis,
                     Element element);
Array transpose(Emitter &emit, const Array &array,
                llvm::ArrayRef<int64_t> permutation);

// Reductions.cpp

/// What a combiner leaves every value of the type unchanged by.
Number identityOf(tile::Combiner combiner, Element element);
/// The combiner that orders values of the type rightly.
tile::Combiner withSignOf(Element element, tile::Combiner combiner);
/// Combines along one axis of an array whose type arithmetic is done in.
Array reduce(Emitter &emit, tile::Combiner combiner, const Array &array,
             size_t axis);

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_OPERATIONS_H
