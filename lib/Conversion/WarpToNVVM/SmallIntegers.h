// Turns small integers into floats without a conversion instruction.
//
// Those are slow. An integer is instead written into the mantissa of a float
// whose last place is 1, its *anchor*, which is then subtracted: in bf16, the
// bits 0x4300 | 5 are 133, and 133 - 128 is 5. A signed one is first moved up
// by half its range.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_SMALLINTEGERS_H
#define KILN_LIB_CONVERSION_WARPTONVVM_SMALLINTEGERS_H

#include "KernelLowering.h"

namespace kiln::device {

/// The values two at a time. An odd one out is its own partner.
llvm::SmallVector<Registers> pairsOf(const Registers &values);

/// A word with two four-bit elements, at `bit` and at `bit + 16`. Its other
/// bits may hold anything.
struct SpreadNibbles {
  mlir::Value word;
  int64_t bit;
};

SpreadNibbles spreadNibbles(CodeBuilder &b, mlir::ValueRange pair);

/// Whether every value of an integer type fits in the mantissa of a 16-bit
/// float.
bool fitsMantissa(mlir::Type integer, mlir::Type real);

Registers integerPairToHalves(CodeBuilder &b, mlir::ValueRange pair,
                              Number from, mlir::Type to);
/// For an integer of up to 16 bits.
mlir::Value smallIntegerToF32(CodeBuilder &b, mlir::Value x, bool isUnsigned);

/// Converts a difference of small integers, such as weights less their zero
/// point, two lanes at a time. Both sides get the same anchor, which cancels.
std::optional<Registers> convertDifference(KernelLowering &k,
                                           tile::ConvertOp op);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_SMALLINTEGERS_H
