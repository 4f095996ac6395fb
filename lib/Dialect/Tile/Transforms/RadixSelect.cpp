// Finds the lanes of a long top-k by radix selection, and sorts only those.

#include "kiln/Dialect/Tile/Transforms/RadixSelect.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace kiln::tile {

namespace {

using Compare = arith::CmpIPredicate;

/// Three digits cover a 32-bit key. The first reaches into a float's mantissa,
/// so that the atomics of a warp seldom meet in one bin.
constexpr int64_t kMostDigitBits = 11;

/// Whether the comparisons that the network is spared outweigh the selection.
bool isWorthSelecting(int64_t lanes, int64_t kept) {
  // Instructions: of one comparison, of the selection for each lane, and of its
  // work on the bins.
  constexpr int64_t kComparison = 5, kLane = 45, kBins = 500'000;
  int64_t levels = llvm::Log2_64_Ceil(kept);
  return (lanes - kept) * levels * (levels + 1) / 2 * kComparison >
         lanes * kLane + kBins;
}

/// Builds the selection from ops on lines of `i32`.
class Selector {
public:
  Selector(SortOp op, PatternRewriter &rewriter)
      : b(op.getLoc(), rewriter), op(op), input(op.getInput()),
        element(op.getInput().getType().getElementType()),
        bits(element.getIntOrFloatBitWidth()),
        kept(op.getValues().getType().getNumElements()) {}

  /// Gives the values and the positions that `op` would.
  SmallVector<Value, 2> run() {
    Value words = b.createOrFold<ConvertOp>(
        like(input, b.getI32Type()),
        b.createOrFold<arith::BitcastOp>(like(input, b.getIntegerType(bits)),
                                         input),
        /*from_unsigned=*/bits < 32);
    Value places = findPlaces(makeKeys(words));
    Value lanes = b.createOrFold<ConvertOp>(
        lineOf(kept, b.getIntegerType(bits)), addUp(words, places, kept));
    IRMapping packed;
    packed.map(input,
               b.createOrFold<arith::BitcastOp>(lineOf(kept, element), lanes));
    auto sorted = cast<SortOp>(b.clone(*op, packed));
    Value origins = addUp(IotaOp::create(b, words.getType()), places, kept);
    return {sorted.getValues(), GatherOp::create(b, origins.getType(), origins,
                                                 sorted.getPositions())};
  }

private:
  /// Unsigned integers that ascend in the order of the sort.
  Value makeKeys(Value words) {
    int64_t sign = int64_t{1} << (bits - 1), all = 2 * sign - 1;
    Value keys = words;
    if (element.isFloat()) {
      // A magnitude counts up or down from the middle, where both zeros meet.
      Value magnitude = apply<arith::AndIOp>(words, number(sign - 1));
      Value middle = repeat(number(sign), words);
      keys = choose(compare(Compare::eq, magnitude, words),
                    apply<arith::AddIOp>(middle, magnitude),
                    apply<arith::SubIOp>(middle, magnitude));
      keys = choose(
          arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, input, input),
          number(all), keys);
    } else if (!op.getIsUnsigned()) {
      keys = apply<arith::XOrIOp>(keys, number(sign));
    }
    return op.getDescending() ? apply<arith::XOrIOp>(keys, number(all)) : keys;
  }

  /// The last key that is kept, and how many of the lanes that have it are.
  std::pair<Value, Value> findLastKey(Value keys) {
    int64_t width = llvm::divideCeilSigned(
        bits, llvm::divideCeilSigned(bits, kMostDigitBits));
    Value prefix = number(0), wanted = number(kept);
    for (int64_t shift = (bits - 1) / width * width; shift >= 0;
         shift -= width) {
      // A key with another prefix falls outside the bins.
      Value first = apply<arith::ShLIOp>(prefix, number(width));
      Value digits = apply<arith::SubIOp>(
          apply<arith::ShRUIOp>(keys, number(shift)), first);
      Value counts =
          addUp(repeat(number(1), keys), digits, int64_t{1} << width);
      Value isPassed = compare(Compare::ult, runningSum(counts), wanted);
      prefix = apply<arith::AddIOp>(first, sumWhere(isPassed, number(1)));
      wanted = apply<arith::SubIOp>(wanted, sumWhere(isPassed, counts));
    }
    return {prefix, wanted};
  }

  /// Where each lane goes among those that are kept, or a place outside them.
  /// The lanes before the last key come first, and equal lanes stay in order.
  Value findPlaces(Value keys) {
    auto [last, ties] = findLastKey(keys);
    // One scan counts both kinds, the ties in its upper bits.
    int64_t shift = llvm::Log2_64_Ceil(kept + 1), tie = int64_t{1} << shift;
    Value isBefore = compare(Compare::ult, keys, last);
    Value isTie = compare(Compare::eq, keys, last);
    Value counts = runningSum(
        choose(isBefore, number(1), choose(isTie, number(tie), number(0))));
    Value amongTies =
        apply<arith::AddIOp>(apply<arith::ShRUIOp>(counts, number(shift)),
                             apply<arith::SubIOp>(number(kept), ties));
    Value ranks =
        choose(isBefore, apply<arith::AndIOp>(counts, number(tie - 1)),
               choose(isTie, amongTies, number(0)));
    return apply<arith::SubIOp>(ranks, number(1));
  }

  static RankedTensorType lineOf(int64_t length, Type type) {
    return RankedTensorType::get({length}, type);
  }
  static RankedTensorType like(Value line, Type type) {
    return cast<RankedTensorType>(line.getType()).clone(type);
  }
  Value number(int64_t value) {
    return arith::ConstantIntOp::create(b, static_cast<int32_t>(value), 32);
  }
  /// `value` in the shape of `other`.
  Value repeat(Value value, Value other) {
    if (isTile(value) || !isTile(other))
      return value;
    return SplatOp::create(b, like(other, value.getType()), value);
  }
  template <typename Op>
  Value apply(Value x, Value y) {
    return b.createOrFold<Op>(x, repeat(y, x));
  }
  Value compare(Compare predicate, Value x, Value y) {
    return arith::CmpIOp::create(b, predicate, x, repeat(y, x));
  }
  Value choose(Value condition, Value x, Value y) {
    Value chosen = repeat(x, condition);
    return arith::SelectOp::create(b, condition, chosen, repeat(y, condition));
  }
  Value addUp(Value weights, Value positions, int64_t bins) {
    return HistogramOp::create(b, lineOf(bins, b.getI32Type()), Combiner::Sum,
                               weights, positions);
  }
  Value runningSum(Value line) {
    return ScanOp::create(b, line.getType(), Combiner::Sum, line, 0);
  }
  Value sumWhere(Value condition, Value terms) {
    return ReduceOp::create(b, b.getI32Type(), Combiner::Sum,
                            choose(condition, terms, number(0)), 0);
  }

  ImplicitLocOpBuilder b;
  SortOp op;
  Value input;
  Type element;
  int64_t bits, kept;
};

} // namespace

LogicalResult selectBeforeSorting(SortOp op, PatternRewriter &rewriter) {
  RankedTensorType type = op.getInput().getType();
  int64_t lanes = type.getNumElements();
  int64_t kept = op.getValues().getType().getNumElements();
  // The scan's two counts share a word.
  if (type.getRank() != 1 || type.getElementTypeBitWidth() < 8 ||
      type.getElementTypeBitWidth() > 32 || lanes * 2 * kept > INT32_MAX ||
      !isWorthSelecting(lanes, kept))
    return failure();
  rewriter.replaceOp(op, Selector(op, rewriter).run());
  return success();
}

} // namespace kiln::tile
