// Finds the lanes of a long top-k by radix selection, and sorts only those.

#include "kiln/Dialect/Tile/Transforms/RadixSelect.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace kiln::tile {

namespace {

using Compare = arith::CmpIPredicate;

/// The sizes of a top-k, and the digits in which it would be selected.
struct Problem {
  explicit Problem(SortOp op)
      : bits(op.getInput().getType().getElementTypeBitWidth()),
        lanes(op.getInput().getType().getDimSize(op.getAxis())),
        kept(op.getValues().getType().getDimSize(op.getAxis())),
        lines(op.getInput().getType().getNumElements() / lanes) {
    // Three digits of 11 bits cover a 32-bit key. The first reaches into a
    // float's mantissa, so that the atomics of a warp seldom meet in one bin.
    constexpr int64_t kMostDigitBits = 11, kMostBinBits = 12;
    int64_t widest = std::clamp<int64_t>(
        kMostBinBits - llvm::Log2_64_Ceil(lines), 1, kMostDigitBits);
    digits = llvm::divideCeilSigned(bits, widest);
    width = llvm::divideCeilSigned(bits, digits);
  }

  int64_t countWords() const { return bits > 32 ? 2 : 1; }

  bool canSelect() const {
    // The kept lanes are packed in shared memory, and the scan's two counts
    // share a word.
    constexpr int64_t kMostPackedWords = 16384;
    return bits >= 8 && lines * kept * countWords() <= kMostPackedWords &&
           lanes * 2 * kept <= INT32_MAX;
  }

  /// Whether the comparisons that the network is spared outweigh the selection.
  bool isWorthSelecting() const {
    // Instructions: of one comparison, of packing a lane, and of a digit for
    // each lane, for each bin and in the waits of the whole block.
    constexpr int64_t kComparison = 5, kPacking = 15, kLane = 10, kBin = 32,
                      kWaits = 100'000;
    int64_t levels = llvm::Log2_64_Ceil(kept);
    int64_t spared = (lanes - kept) * levels * (levels + 1) / 2 * kComparison;
    int64_t spent = lanes * (kPacking + digits * kLane);
    return lines * countWords() * (spared - spent) >
           digits * (kWaits + (lines << width) * kBin);
  }

  int64_t bits, lanes, kept, lines, digits, width;
};

/// Builds the selection from ops on integers. What holds for a whole line is a
/// scalar, or a tile that lacks the axis.
class Selector {
public:
  Selector(SortOp op, Problem problem, PatternRewriter &rewriter)
      : b(op.getLoc(), rewriter), op(op), input(op.getInput()),
        element(op.getInput().getType().getElementType()),
        word(b.getIntegerType(32 * problem.countWords())), axis(op.getAxis()),
        problem(problem), bits(problem.bits), kept(problem.kept) {}

  /// Gives the values and the positions that `op` would.
  SmallVector<Value, 2> run() {
    Value words = convert(b.createOrFold<arith::BitcastOp>(
                              like(input, b.getIntegerType(bits)), input),
                          word);
    Value places = findPlaces(makeKeys(words));
    Value lanes = convert(addUp(words, places, kept), b.getIntegerType(bits));
    IRMapping packed;
    packed.map(input,
               b.createOrFold<arith::BitcastOp>(like(lanes, element), lanes));
    auto sorted = cast<SortOp>(b.clone(*op, packed));
    Value origins = addUp(positionsAlong(axis, places), places, kept);
    return {sorted.getValues(),
            GatherOp::create(b, origins.getType(), origins,
                             flatten(sorted.getPositions(), kept))};
  }

private:
  /// Unsigned integers that ascend in the order of the sort.
  Value makeKeys(Value words) {
    uint64_t sign = uint64_t{1} << (bits - 1), all = 2 * sign - 1;
    Value keys = words;
    if (element.isFloat()) {
      // A magnitude counts up or down from the middle, where both zeros meet.
      Value magnitude = apply<arith::AndIOp>(words, wide(sign - 1));
      Value middle = repeat(wide(sign), words);
      keys = choose(compare(Compare::eq, magnitude, words),
                    apply<arith::AddIOp>(middle, magnitude),
                    apply<arith::SubIOp>(middle, magnitude));
      keys = choose(
          arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, input, input),
          wide(all), keys);
    } else if (!op.getIsUnsigned()) {
      keys = apply<arith::XOrIOp>(keys, wide(sign));
    }
    return op.getDescending() ? apply<arith::XOrIOp>(keys, wide(all)) : keys;
  }

  /// The last key that is kept, and how many of the lanes that have it are.
  std::pair<Value, Value> findLastKey(Value keys) {
    int64_t width = problem.width;
    Value prefix = wide(0), wanted = number(kept);
    for (int64_t shift = (bits - 1) / width * width; shift >= 0;
         shift -= width) {
      // A key with another prefix falls outside the bins.
      Value first = apply<arith::ShLIOp>(prefix, wide(width));
      Value digits =
          apply<arith::SubIOp>(apply<arith::ShRUIOp>(keys, wide(shift)), first);
      Value counts =
          addUp(repeat(number(1), keys), digits, int64_t{1} << width);
      Value isPassed = compare(Compare::ult, runningSum(counts), wanted);
      prefix = apply<arith::AddIOp>(
          convert(sumWhere(isPassed, number(1)), word), first);
      Value passed = sumWhere(isPassed, counts);
      wanted = apply<arith::SubIOp>(repeat(wanted, passed), passed);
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
    Value amongTies = apply<arith::AddIOp>(
        apply<arith::ShRUIOp>(counts, number(shift)),
        apply<arith::SubIOp>(repeat(number(kept), ties), ties));
    Value ranks =
        choose(isBefore, apply<arith::AndIOp>(counts, number(tie - 1)),
               choose(isTie, amongTies, number(0)));
    return apply<arith::SubIOp>(ranks, number(1));
  }

  static Type like(Value value, Type type) {
    auto tile = dyn_cast<RankedTensorType>(value.getType());
    return tile ? tile.clone(type) : type;
  }
  Value convert(Value value, Type type) {
    return b.createOrFold<ConvertOp>(
        like(value, type), value,
        /*from_unsigned=*/getElementTypeOrSelf(value).getIntOrFloatBitWidth() <
            type.getIntOrFloatBitWidth());
  }
  Value number(int64_t value) {
    return arith::ConstantIntOp::create(b, static_cast<int32_t>(value), 32);
  }
  Value wide(uint64_t value) {
    return arith::ConstantIntOp::create(
        b, word, APInt(64, value).trunc(word.getWidth()));
  }
  /// `value`, which has no axis but `axes`, in the shape of `other`.
  Value spread(Value value, function_ref<bool(uint64_t)> axes, Value other) {
    SmallVector<int64_t> shape(shapeOf(other.getType()));
    for (auto [own, length] : llvm::enumerate(shape))
      length = axes(own) ? length : 1;
    Type type = getElementTypeOrSelf(value);
    return b.createOrFold<BroadcastOp>(
        like(other, type),
        b.createOrFold<ReshapeOp>(RankedTensorType::get(shape, type), value));
  }
  /// `value` in the shape of `other`.
  Value repeat(Value value, Value other) {
    if (shapeOf(value.getType()).size() >= shapeOf(other.getType()).size())
      return value;
    if (!isTile(value))
      return SplatOp::create(b, like(other, value.getType()), value);
    return spread(value, [&](uint64_t own) { return own != axis; }, other);
  }
  Value positionsAlong(uint64_t along, Value tile) {
    auto line =
        RankedTensorType::get(shapeOf(tile.getType())[along], b.getI32Type());
    return spread(
        IotaOp::create(b, line), [&](uint64_t own) { return own == along; },
        tile);
  }
  /// Turns positions within lines of `length` into those within their tile.
  Value flatten(Value positions, int64_t length) {
    Value narrow = convert(positions, b.getI32Type());
    if (problem.lines == 1 && narrow == positions)
      return positions;
    Value flat = repeat(number(0), positions);
    for (auto [own, size] : llvm::enumerate(shapeOf(positions.getType())))
      flat = apply<arith::AddIOp>(
          own == axis ? narrow : positionsAlong(own, positions),
          apply<arith::MulIOp>(flat, number(own == axis ? length : size)));
    Value bound = convert(number(length), getElementTypeOrSelf(positions));
    return choose(compare(Compare::ult, positions, bound), flat, number(-1));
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
    SmallVector<int64_t> shape(shapeOf(weights.getType()));
    shape[axis] = bins;
    return HistogramOp::create(
        b, RankedTensorType::get(shape, getElementTypeOrSelf(weights)),
        Combiner::Sum, weights, flatten(positions, bins));
  }
  Value runningSum(Value tile) {
    return ScanOp::create(b, tile.getType(), Combiner::Sum, tile, axis);
  }
  Value sumWhere(Value condition, Value terms) {
    SmallVector<int64_t> shape(shapeOf(condition.getType()));
    shape.erase(shape.begin() + axis);
    Type type = b.getI32Type();
    return ReduceOp::create(
        b, shape.empty() ? type : RankedTensorType::get(shape, type),
        Combiner::Sum, choose(condition, terms, number(0)), axis);
  }

  ImplicitLocOpBuilder b;
  SortOp op;
  Value input;
  Type element;
  /// The type of the keys.
  IntegerType word;
  uint64_t axis;
  Problem problem;
  int64_t bits, kept;
};

} // namespace

LogicalResult selectBeforeSorting(SortOp op, PatternRewriter &rewriter) {
  Problem problem(op);
  if (!problem.canSelect() || !problem.isWorthSelecting())
    return failure();
  rewriter.replaceOp(op, Selector(op, problem, rewriter).run());
  return success();
}

} // namespace kiln::tile
