// The constants with which the compiler predicts a kernel's time. This header
// needs no LLVM.

#ifndef KILN_TARGET_COSTS_H
#define KILN_TARGET_COSTS_H

#include "kiln/Target/Architecture.h"

#include <span>

namespace kiln::target {

/// Rates are those of one SM, in base units. A document may leave any of these
/// out, and the initial value then stands.
struct Costs {
  /// The SMs of a typical device. A call uses the real number.
  double smCount = 108;
  /// Dense 16-bit matmuls at the full clock, and at the power limit.
  double matmulRate = 2.7e12;
  double sustainedMatmulRate = 2.6e12;
  /// Elementwise operations on 32 bits.
  double elementRate = 90e9;
  /// An SM's share of global memory and of L2 while all SMs read.
  double memoryRate = 16e9;
  double cacheRate = 37e9;
  /// What an SM reads from L2 while the others are idle.
  double loadRate = 60e9;
  double sharedRate = 180e9;
  /// An SM's share of L2.
  double cacheSize = 380e3;
  /// From a load's issue to its data, under load.
  double loadLatency = 0.7e-6;
  /// What a launch, a parallel iteration and a reduction across a cluster take
  /// beyond their work.
  double launchTime = 2.4e-6;
  double tileTime = 1e-6;
  double splitTime = 0.5e-6;
  /// The least time between the starts of two blocks on an SM.
  double blockTime = 0.08e-6;
  /// The bytes that a block passes to the others of its cluster.
  double exchangeRate = 24e9;
  /// An SM's share of global memory for bytes that SMs of several clusters read
  /// at once, and so both halves of L2 fetch. 0 if that costs nothing.
  double scatteredMemoryRate = 0;
  /// The bytes that a kernel may spill with no warning. With 0, a build gives a
  /// kernel that spills smaller tiles.
  double harmlessSpill = 96;
};

struct CostField {
  /// Its key in the table `costs` of a document.
  std::string_view key;
  std::string_view unit;
  double Costs::*member;
};

std::span<const CostField> costFields();
Costs costsOf(const Architecture &architecture);

} // namespace kiln::target

#endif // KILN_TARGET_COSTS_H
