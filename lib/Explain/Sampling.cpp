// Adds up the steps of a long loop, by halving it until each part is straight.

#include "Sampling.h"

using llvm::function_ref;

namespace kiln::explain {

/// The sum of `at` over [first, last), given its values at both ends. Where it
/// is a straight line, as for a plain or a causal loop, two samples show that.
static Tally sumBetween(function_ref<Tally(int64_t)> at, int64_t first,
                        const Tally &atFirst, int64_t last, const Tally &atLast,
                        int splitsLeft) {
  auto steps = static_cast<double>(last - first);
  if (steps == 1)
    return atFirst;
  Tally slope = (atLast - atFirst) / steps;
  auto onLine = [&](int64_t index, const Tally &value) {
    Tally expected = atFirst + slope * static_cast<double>(index - first);
    return std::abs(value - expected).max() <= 1e-12 * value.max();
  };
  int64_t middle = first + ((last - first) / 2);
  Tally atMiddle = at(middle);
  if (splitsLeft == 0 ||
      (onLine(middle, atMiddle) && onLine(first + 1, at(first + 1))))
    return atFirst * steps + slope * (steps * (steps - 1) / 2);
  return sumBetween(at, first, atFirst, middle, atMiddle, splitsLeft - 1) +
         sumBetween(at, middle, atMiddle, last, atLast, splitsLeft - 1);
}

Tally sumBySampling(int64_t count, function_ref<Tally(int64_t)> at) {
  constexpr int kMostSplits = 6;
  if (count == 1)
    return at(0);
  // The last step stands apart, since it may be ragged.
  Tally atEnd = at(count - 2);
  Tally total = atEnd + at(count - 1);
  if (count > 2)
    total += sumBetween(at, 0, at(0), count - 2, atEnd, kMostSplits);
  return total;
}

} // namespace kiln::explain
