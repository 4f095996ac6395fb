// Adds up the steps of a long loop without visiting them all.

#ifndef KILN_LIB_EXPLAIN_SAMPLING_H
#define KILN_LIB_EXPLAIN_SAMPLING_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <cstdint>
#include <valarray>

namespace kiln::explain {

/// Counts that are added side by side.
using Tally = std::valarray<double>;

/// The sum of `at` over [0, count), which must not be empty. It is exact where
/// all steps but the last lie on a straight line, and close otherwise.
Tally sumBySampling(int64_t count, llvm::function_ref<Tally(int64_t)> at);

} // namespace kiln::explain

#endif // KILN_LIB_EXPLAIN_SAMPLING_H
