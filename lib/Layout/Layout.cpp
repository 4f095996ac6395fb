// The algebra of register layouts.

#include "kiln/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using llvm::ArrayRef;

namespace kiln::layout {

static constexpr size_t kLaneBits = 5;

int64_t countOf(ArrayRef<Digit> digits) {
  int64_t count = 1;
  for (const Digit &digit : digits)
    count *= digit.size;
  return count;
}

Coordinates offsetOf(ArrayRef<Digit> digits, int rank, int64_t number) {
  Coordinates offset(rank, 0);
  for (const Digit &digit : digits) {
    if (!digit.isReplicated())
      offset[digit.axis] += number % digit.size * digit.stride;
    number /= digit.size;
  }
  return offset;
}

Digits primeDigits(ArrayRef<Digit> digits) {
  Digits primes;
  for (Digit digit : digits) {
    for (int64_t prime = 2; digit.size > 1; ++prime) {
      for (; digit.size % prime == 0; digit.size /= prime) {
        primes.push_back({digit.axis, prime, digit.stride});
        digit.stride *= prime;
      }
    }
  }
  return primes;
}

/// Drops digits of size 1, and joins each digit that continues the one before.
static Digits merged(ArrayRef<Digit> digits) {
  Digits result;
  for (const Digit &digit : digits) {
    if (digit.size == 1)
      continue;
    if (!result.empty() && result.back().axis == digit.axis &&
        result.back().stride * result.back().size == digit.stride)
      result.back().size *= digit.size;
    else
      result.push_back(digit);
  }
  return result;
}

Layout::Layout(int rank, ArrayRef<Digit> registerDigits,
               ArrayRef<Digit> threadDigits)
    : rank(rank), registers(registerDigits), threads(merged(threadDigits)) {
  // Registers have no order of their own, so they follow the elements'.
  llvm::erase_if(registers, [](Digit digit) { return digit.isReplicated(); });
  llvm::sort(registers, [](const Digit &a, const Digit &b) {
    return std::pair(-a.axis, a.stride) < std::pair(-b.axis, b.stride);
  });
  registers = merged(registers);
}

Layout Layout::coalesced(ArrayRef<int64_t> shape, int64_t threads,
                         int64_t vector) {
  int64_t lanes = llvm::product_of(shape);
  while (vector > 1 && (vector >= 2 * shape.back() ||
                        (vector > 2 && vector * threads > 2 * lanes) ||
                        (vector > 8 && vector * threads > lanes)))
    vector /= 2;
  return ofVectors(shape, threads, vector);
}

Layout Layout::ofVectors(ArrayRef<int64_t> shape, int64_t threads,
                         int64_t vector) {
  int rank = static_cast<int>(shape.size());
  int last = rank - 1;
  Coordinates covered(rank, 1);
  covered[last] = vector;
  Digits registerDigits = {{last, vector, 1}}, threadDigits;
  auto left = [&](int axis) {
    return llvm::divideCeilSigned(shape[axis], covered[axis]);
  };
  auto pickAxis = [&](int64_t prime) {
    // A warp's accesses stay whole sectors even where that leaves an overhang.
    if (left(last) > 1 && covered[last] < 2 * vector)
      return last;
    for (int axis = last; axis >= 0; --axis)
      if (left(axis) % prime == 0)
        return axis;
    int best = last;
    for (int axis = last; axis >= 0; --axis)
      if (left(axis) > left(best))
        best = axis;
    return left(best) > 1 ? best : Digit::kReplicated;
  };
  for (Digit digit : primeDigits(Digit::replicated(threads))) {
    digit.axis = pickAxis(digit.size);
    if (!digit.isReplicated()) {
      digit.stride = covered[digit.axis];
      covered[digit.axis] *= digit.size;
    }
    threadDigits.push_back(digit);
  }
  for (int axis = 0; axis < rank; ++axis)
    registerDigits.push_back({axis, left(axis), covered[axis]});
  return {rank, registerDigits, threadDigits};
}

Digits Layout::getLanes() const {
  return Digits(ArrayRef(primeDigits(threads)).take_front(kLaneBits));
}

Digits Layout::getWarps() const {
  return Digits(ArrayRef(primeDigits(threads)).drop_front(kLaneBits));
}

bool Layout::isValid() const {
  Digits all(registers);
  all.append(threads);
  llvm::sort(all, [](Digit a, Digit b) { return a.stride < b.stride; });
  Coordinates covered(rank, 1);
  for (const Digit &digit : all) {
    if (digit.size < 1 || digit.axis < Digit::kReplicated || digit.axis >= rank)
      return false;
    if (digit.stride != (digit.isReplicated() ? 0 : covered[digit.axis]))
      return false;
    if (!digit.isReplicated())
      covered[digit.axis] *= digit.size;
  }
  return countOf(getLanes()) == kWarpSize;
}

int64_t Layout::getExtent(int axis) const {
  int64_t extent = 1;
  for (const Digit &digit : llvm::concat<const Digit>(registers, threads))
    if (digit.axis == axis)
      extent *= digit.size;
  return extent;
}

int64_t Layout::getRun(int axis) const {
  for (const Digit &digit : registers)
    if (digit.axis == axis && digit.stride == 1)
      return digit.size;
  return 1;
}

std::optional<int64_t> Layout::findRegister(ArrayRef<int64_t> offset) const {
  Coordinates rest(offset);
  int64_t index = 0, weight = 1;
  for (const Digit &digit : registers) {
    int64_t value = offset[digit.axis] / digit.stride % digit.size;
    rest[digit.axis] -= value * digit.stride;
    index += value * weight;
    weight *= digit.size;
  }
  if (llvm::any_of(rest, [](int64_t left) { return left != 0; }))
    return std::nullopt;
  return index;
}

/// The layout in which each digit on axis `a` has moved to `moved(a)`.
static Layout moveAxes(const Layout &layout, int rank,
                       llvm::function_ref<int(int)> moved) {
  auto apply = [&](ArrayRef<Digit> digits) {
    Digits result(digits);
    for (Digit &digit : result) {
      if (!digit.isReplicated())
        digit.axis = moved(digit.axis);
      if (digit.isReplicated())
        digit.stride = 0;
    }
    return result;
  };
  return {rank, apply(layout.getRegisters()), apply(layout.getThreads())};
}

Layout Layout::collapse(int axis) const {
  return moveAxes(*this, rank,
                  [&](int a) { return a == axis ? Digit::kReplicated : a; });
}

Layout Layout::drop(int axis) const {
  return moveAxes(collapse(axis), rank - 1,
                  [&](int a) { return a > axis ? a - 1 : a; });
}

Layout Layout::permute(ArrayRef<int64_t> permutation) const {
  return moveAxes(*this, rank, [&](int a) {
    return static_cast<int>(llvm::find(permutation, a) - permutation.begin());
  });
}

/// Row-major: how many elements one step along `axis` skips.
static int64_t weightOf(ArrayRef<int64_t> shape, int axis) {
  return llvm::product_of(shape.drop_front(axis + 1));
}

/// Appends what `digit` becomes under the shape `to`; false if it straddles a
/// boundary between axes.
static bool reshapeDigit(Digit digit, const Layout &layout,
                         ArrayRef<int64_t> from, ArrayRef<int64_t> to,
                         Digits &result) {
  if (digit.isReplicated()) {
    result.push_back(digit);
    return true;
  }
  int rank = static_cast<int>(to.size());
  int64_t weight = weightOf(from, digit.axis);
  // An axis that survives whole may keep its overhang.
  for (int axis = 0; axis < rank; ++axis) {
    if (to[axis] > 1 && to[axis] == from[digit.axis] &&
        weightOf(to, axis) == weight) {
      result.push_back({axis, digit.size, digit.stride});
      return true;
    }
  }
  if (layout.getExtent(digit.axis) != from[digit.axis])
    return false;
  int64_t step = digit.stride * weight;
  for (int axis = rank - 1; axis >= 0 && digit.size > 1; --axis) {
    int64_t low = weightOf(to, axis), high = low * to[axis];
    if (step >= high)
      continue;
    int64_t size = std::min(digit.size, high / step);
    if (step % low != 0 || high % (step * size) != 0 || digit.size % size != 0)
      return false;
    result.push_back({axis, size, step / low});
    digit.size /= size;
    step *= size;
  }
  return true;
}

std::optional<Layout> Layout::reshape(ArrayRef<int64_t> from,
                                      ArrayRef<int64_t> to) const {
  Digits newRegisters, newThreads;
  for (const Digit &digit : registers)
    if (!reshapeDigit(digit, *this, from, to, newRegisters))
      return std::nullopt;
  for (const Digit &digit : threads)
    if (!reshapeDigit(digit, *this, from, to, newThreads))
      return std::nullopt;
  Layout result(static_cast<int>(to.size()), newRegisters, newThreads);
  return result.isValid() ? std::optional(result) : std::nullopt;
}

llvm::hash_code hash_value(const Layout &layout) { // NOLINT: LLVM's name for it
  llvm::hash_code hash = llvm::hash_value(layout.getRank());
  for (ArrayRef<Digit> digits : {layout.getRegisters(), layout.getThreads()})
    for (const Digit &digit : digits)
      hash = llvm::hash_combine(hash, digit.axis, digit.size, digit.stride);
  return hash;
}

} // namespace kiln::layout
