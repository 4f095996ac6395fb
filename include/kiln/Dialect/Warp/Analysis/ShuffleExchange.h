// Plans a change of layout by shuffles, where no element leaves its warp.
//
// Such a change permutes digits among a warp's lanes and registers. First each
// register digit that must become a lane is swapped with a lane: the two
// threads that differ there swap half their registers. If the lanes are then
// in the wrong order, or some must still become registers, each word is fetched
// from its lane by one more shuffle.
//
// The four lanes of an accumulator's quad hold the columns 2 and 4, beside the
// registers 1, 8 and 16. Swapping 2 with 8 and 4 with 16 gives each lane eight
// neighbouring columns.

#ifndef KILN_DIALECT_WARP_ANALYSIS_SHUFFLEEXCHANGE_H
#define KILN_DIALECT_WARP_ANALYSIS_SHUFFLEEXCHANGE_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

struct ShuffleExchange {
  /// Nothing if an element changes warps, or the layouts have other digits.
  static std::optional<ShuffleExchange> find(mlir::RankedTensorType from,
                                             mlir::RankedTensorType to);

  /// A register digit takes the place of one bit of the lane's number.
  struct Swap {
    layout::Digit digit;
    size_t lane;
  };

  /// Register digits of both layouts, whose elements travel in one word.
  layout::Digits word;
  llvm::SmallVector<Swap> swaps;
  /// Whether the swaps leave some lane with another lane's words.
  bool gathers = false;
  /// In issue slots of a warp, like that of a `SharedExchange`.
  int64_t cost = 0;
};

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_SHUFFLEEXCHANGE_H
