// The orders in which a grid's blocks walk the iterations of a parallel loop.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_WALKORDERS_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_WALKORDERS_H

#include "kiln/Dialect/Warp/Analysis/Indices.h"

namespace kiln::warp {

/// A grid has room for this many blocks, and their indices have 32 bits.
inline constexpr int64_t kMostBlocks = INT32_MAX;

/// Arithmetic on counts and indices, none of which is negative.
struct Counter : mlir::ImplicitLocOpBuilder {
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  mlir::Value number(int64_t value) {
    return mlir::arith::ConstantIntOp::create(*this, value, 64);
  }
  mlir::Value add(mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::AddIOp>(a, b);
  }
  mlir::Value sub(mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::SubIOp>(a, b);
  }
  mlir::Value mul(mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::MulIOp>(a, b);
  }
  mlir::Value div(mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::DivUIOp>(a, b);
  }
  mlir::Value rem(mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::RemUIOp>(a, b);
  }
  mlir::Value min(mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::MinUIOp>(a, b);
  }
  mlir::Value max(mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::MaxUIOp>(a, b);
  }
  mlir::Value divUp(mlir::Value a, mlir::Value b) {
    return div(add(a, sub(b, number(1))), b);
  }
  mlir::Value less(mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::ult, a,
                                             b);
  }
  mlir::Value pick(mlir::Value condition, mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::SelectOp>(condition, a, b);
  }
  mlir::Value product(mlir::ValueRange values) {
    mlir::Value result = number(1);
    for (mlir::Value value : values)
      result = mul(result, value);
    return result;
  }
  /// `value`, which is known not to exceed `highest`, in a form that shows
  /// that.
  mlir::Value atMost(mlir::Value value, uint64_t highest) {
    uint64_t mask = llvm::maskTrailingOnes<uint64_t>(llvm::bit_width(highest));
    if (highest > kMostBlocks || rangeOf(value).getUnsignedMax().ule(mask))
      return value;
    return createOrFold<mlir::arith::AndIOp>(
        value, number(static_cast<int64_t>(mask)));
  }
};

/// Which iterations of a loop are this cluster's: `first`, and each `step` on.
struct Share {
  mlir::Value first;
  mlir::Value step;
};

/// The indices of iteration `item`, the last fastest. With `band`, the last two
/// are walked in bands of that many rows, the rows fastest.
llvm::SmallVector<mlir::Value> unravel(Counter &b, mlir::Value item,
                                       llvm::ArrayRef<mlir::Value> counts,
                                       int64_t band);

/// The same, in bands of the last index and of an earlier one, `rows`.
llvm::SmallVector<mlir::Value>
unravelInBands(Counter &b, mlir::Value item,
               llvm::SmallVector<mlir::Value> counts, size_t rows,
               int64_t band);

/// Balances iterations whose length follows the last index. They are sorted by
/// that index and dealt out in rounds, every second of which runs backwards.
///
/// Sorting all of them would leave the blocks in flight nothing to share in the
/// L2, so the rows (the combinations of the earlier indices) are cut into
/// sections of about two rounds. These are sorted up and down in turn, so that
/// the length never jumps, and the last ends with its shortest iterations.
class Snake {
public:
  Snake(Counter &b, Share share) : b(b), share(share) {}

  /// How many of `total` iterations are this cluster's.
  mlir::Value countRounds(mlir::Value total) const;
  llvm::SmallVector<mlir::Value>
  getIndices(mlir::Value round, llvm::ArrayRef<mlir::Value> counts) const;

private:
  mlir::Value isOdd(mlir::Value number) const;
  mlir::Value placeIn(mlir::Value round) const;

  Counter &b;
  Share share;
};

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_WALKORDERS_H
