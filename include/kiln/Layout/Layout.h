// A layout says which element of a tile each register of each thread holds.
//
// Write a thread's number, and a register's, in a mixed radix. A layout gives
// each digit an axis and a stride, and the element's coordinate on an axis is
// the sum of that axis's digits times their strides. The 16 x 8 accumulator of
// `mma.sync` is
//
//   threads    4 along axis 1, stride 2;  8 along axis 0, stride 1
//   registers  2 along axis 1, stride 1;  2 along axis 0, stride 8
//
// Thread 6 has the digits (2, 1) and register 3 has (1, 1), so that register
// holds row 1 + 8 = 9, column 2 * 2 + 1 = 5.
//
// A digit may have any size, so a tile of 96 or 176 is no special case. A
// thread digit with no axis replicates: threads that differ only there hold the
// same elements. A layout may cover more than its tile. Lanes in that overhang
// hold anything, like lanes past an axis's length.
//
// Invariant: sorted by stride, the digits of an axis count through it without a
// gap or an overlap. Layouts are kept in one canonical form, so two that place
// every element alike compare equal.

#ifndef KILN_LAYOUT_LAYOUT_H
#define KILN_LAYOUT_LAYOUT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace kiln::layout {

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kWarpsPerGroup = 4;
inline constexpr int64_t kGroupThreads = kWarpsPerGroup * kWarpSize;
/// The widest access that one thread makes, in bits.
inline constexpr int64_t kVectorBits = 128;

struct Digit {
  static constexpr int kReplicated = -1;

  int axis;
  int64_t size;
  int64_t stride;

  static Digit replicated(int64_t size) { return {kReplicated, size, 0}; }
  bool isReplicated() const { return axis == kReplicated; }
  bool operator==(const Digit &) const = default;
};

/// Least significant first.
using Digits = llvm::SmallVector<Digit, 6>;
using Coordinates = llvm::SmallVector<int64_t, 4>;

/// How many numbers the digits count through.
int64_t countOf(llvm::ArrayRef<Digit> digits);
/// The coordinates that `number` stands for.
Coordinates offsetOf(llvm::ArrayRef<Digit> digits, int rank, int64_t number);
/// The same digits, each split into its prime factors, twos first.
Digits primeDigits(llvm::ArrayRef<Digit> digits);

class Layout {
public:
  Layout(int rank, llvm::ArrayRef<Digit> registers,
         llvm::ArrayRef<Digit> threads);

  /// Each thread holds `vector` neighbours on the last axis, and neighbouring
  /// threads hold what follows.
  static Layout ofVectors(llvm::ArrayRef<int64_t> shape, int64_t threads,
                          int64_t vector);
  /// The same, with shorter vectors where threads would be left idle.
  static Layout coalesced(llvm::ArrayRef<int64_t> shape, int64_t threads,
                          int64_t vector);

  int getRank() const { return rank; }
  llvm::ArrayRef<Digit> getRegisters() const { return registers; }
  llvm::ArrayRef<Digit> getThreads() const { return threads; }
  int64_t countRegisters() const { return countOf(registers); }
  int64_t countThreads() const { return countOf(threads); }
  /// The thread digits within a warp, one for each bit of the lane's number.
  Digits getLanes() const;
  /// The thread digits above those, as primes.
  Digits getWarps() const;

  /// Whether the invariant holds, on whole warps.
  bool isValid() const;
  /// How much of `axis` is covered, overhang included.
  int64_t getExtent(int axis) const;
  /// How many neighbours on `axis` a thread holds together.
  int64_t getRun(int axis) const;

  Coordinates getRegisterOffset(int64_t index) const {
    return offsetOf(registers, rank, index);
  }
  Coordinates getThreadOffset(int64_t thread) const {
    return offsetOf(threads, rank, thread);
  }
  /// The register with this offset, if there is one.
  std::optional<int64_t> findRegister(llvm::ArrayRef<int64_t> offset) const;

  /// The layout of a value that is broadcast along `axis` into this one.
  Layout collapse(int axis) const;
  /// The layout of what a reduction along `axis` gives.
  Layout drop(int axis) const;
  /// Axis `i` of the result is axis `permutation[i]` of this layout.
  Layout permute(llvm::ArrayRef<int64_t> permutation) const;
  /// The layout under shape `to` in which no element moves, if there is one.
  std::optional<Layout> reshape(llvm::ArrayRef<int64_t> from,
                                llvm::ArrayRef<int64_t> to) const;

  bool operator==(const Layout &) const = default;

private:
  int rank;
  Digits registers;
  Digits threads;
};

llvm::hash_code hash_value(const Layout &layout); // NOLINT: LLVM's name for it

} // namespace kiln::layout

#endif // KILN_LAYOUT_LAYOUT_H
