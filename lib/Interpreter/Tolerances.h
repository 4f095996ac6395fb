// The measures in which the ops state how far a device's result may lie from
// the interpreter's. Interpreter.h gives the idea.

#ifndef KILN_LIB_INTERPRETER_TOLERANCES_H
#define KILN_LIB_INTERPRETER_TOLERANCES_H

#include "kiln/Interpreter/Numbers.h"

#include <cmath>

namespace kiln::interpreter {

/// The tolerance of a lane that may hold anything.
inline constexpr double kUnknown = HUGE_VAL;

/// The relative size of one step of `element`'s last place, at its largest. For
/// `f64` it also covers the rounding of the tolerances themselves.
inline double unitOf(Element element) {
  return element == Element::F64
             ? 0x1p-50
             : std::ldexp(1, 1 - static_cast<int>(precisionOf(element)));
}

/// The error of a sum of `terms` in any order, as a share of the sum of their
/// magnitudes. Roundings mostly cancel, so it grows with the square root.
inline double unitOfSum(Element element, int64_t terms) {
  return unitOf(element) * (4 + std::sqrt(static_cast<double>(terms)));
}

/// How far apart two floats are; unknown where they are of different classes.
inline double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b)))
    return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::fabs(a - b) : kUnknown;
}

} // namespace kiln::interpreter

#endif // KILN_LIB_INTERPRETER_TOLERANCES_H
