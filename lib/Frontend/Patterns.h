// How objects pass through control flow, which carries only IR values. An
// object is flattened into those on one side, and rebuilt on the other from a
// pattern: an object of the same form, whose own values do not matter.

#ifndef KILN_LIB_FRONTEND_PATTERNS_H
#define KILN_LIB_FRONTEND_PATTERNS_H

#include "Emitter.h"

namespace kiln::frontend {

/// The run-time values in an object that control flow passes on, in order.
void flatten(const Object &object, llvm::SmallVectorImpl<mlir::Value> &values);
/// `pattern` with its values taken from the front of `values`.
Object rebuild(const Object &pattern, mlir::ValueRange &values);
/// A pattern that can stand for either of the two, if any.
std::optional<Object> unify(Emitter &emit, const Object &a, const Object &b);
/// Appends the values of `object`, converted to the types of `pattern`.
void conform(Emitter &emit, const Object &object, const Object &pattern,
             llvm::SmallVectorImpl<mlir::Value> &values);
/// `object` with each constant number as a value of its own type.
Object materialize(Emitter &emit, const Object &object);
/// Whether a step of a loop that began with `pattern` may end with `last`. A
/// variable whose `initial` value was a constant takes narrower values too.
bool keepsType(Emitter &emit, const Object &initial, const Object &pattern,
               const Object &last);

} // namespace kiln::frontend

#endif // KILN_LIB_FRONTEND_PATTERNS_H
