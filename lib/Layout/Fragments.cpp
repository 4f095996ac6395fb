// The layouts that the tensor cores' instructions fix.

#include "kiln/Layout/Fragments.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace kiln::layout {

static constexpr int64_t kWordBits = 32;

Layout accumulatorLayout(int64_t rows, int64_t columns, UnitGrid grid) {
  int64_t unitRows = kFragmentRows * grid.warpsPerUnit;
  int64_t down = llvm::divideCeilSigned(rows, unitRows * grid.rows);
  int64_t across =
      llvm::divideCeilSigned(columns, kFragmentColumns * grid.columns);
  return {2,
          {{1, 2, 1},
           {0, 2, 8},
           {1, across, kFragmentColumns},
           {0, down, unitRows}},
          {{1, 4, 2},
           {0, 8, 1},
           {0, grid.warpsPerUnit, kFragmentRows},
           {0, grid.rows, unitRows * down},
           {1, grid.columns, kFragmentColumns * across},
           Digit::replicated(grid.copies)}};
}

Layout tensorAccumulatorLayout(int64_t rows, int64_t columns, int64_t groups,
                               int64_t granule) {
  int64_t bands = llvm::divideCeilSigned(rows, kGroupThreads);
  int64_t down = std::gcd(bands, groups), across = groups / down;
  int64_t share = llvm::divideCeilSigned(columns, granule * across) * granule;
  return {2,
          {{1, 2, 1},
           {0, 2, 8},
           {1, share / kFragmentColumns, kFragmentColumns},
           {0, 2, kFragmentRows},
           {0, bands / down, kGroupThreads}},
          {{1, 4, 2},
           {0, 8, 1},
           {0, kWarpsPerGroup, kWarpSize},
           {0, down, kGroupThreads * bands / down},
           {1, across, share}}};
}

/// The thread digits above those of a warpgroup.
static Digits groupsOf(const Layout &layout) {
  return Digits(llvm::ArrayRef(layout.getWarps()).drop_front(2));
}

/// How much of `axis` one of the `units` holds.
static int64_t shareOf(const Layout &accumulator, int axis,
                       const Digits &units) {
  int64_t share = accumulator.getExtent(axis);
  for (const Digit &digit : units)
    if (digit.axis == axis)
      share /= digit.size;
  return share;
}

int64_t warpgroupColumns(const Layout &accumulator, int64_t limit) {
  int64_t share = shareOf(accumulator, 1, accumulator.getWarps());
  while (share % limit != 0)
    limit -= kFragmentColumns;
  return limit;
}

/// An operand whose `depthAxis` is K and whose other axis follows the
/// accumulator's.
static Layout operandLayout(const Layout &accumulator, int depthAxis,
                            int64_t depth, int64_t elementBits) {
  int64_t perWord = kWordBits / elementBits;
  int kept = 1 - depthAxis;
  bool isSliced = accumulator.getRank() > 2;
  int64_t step = 8 * perWord, slices = isSliced ? accumulator.getExtent(2) : 1;
  Layout outer =
      (isSliced ? accumulator.drop(2) : accumulator).collapse(depthAxis);
  Digits registers = {{depthAxis, perWord, 1},
                      {depthAxis, 2, 4 * perWord},
                      {depthAxis, depth / (step * slices), step * slices}};
  // The lanes cover the first eight positions of the other axis.
  for (const Digit &digit : primeDigits(outer.getRegisters()))
    if (digit.stride >= 8)
      registers.push_back(digit);
  Digits threads = {{depthAxis, 4, perWord}, {kept, 8, 1}};
  threads.append(isSliced ? Digits{{depthAxis, slices, step}}
                          : outer.getWarps());
  return {2, registers, threads};
}

Layout lhsLayout(const Layout &accumulator, int64_t depth,
                 int64_t elementBits) {
  return operandLayout(accumulator, 1, depth, elementBits);
}

Layout rhsLayout(const Layout &accumulator, int64_t depth,
                 int64_t elementBits) {
  return operandLayout(accumulator, 0, depth, elementBits);
}

/// `threads`, followed by `units`. Those along `axis` of the accumulator walk
/// the rows of the scales, and the others replicate.
static Digits followRows(Digits threads, const Digits &units, int axis) {
  for (const Digit &digit : units)
    threads.push_back(digit.axis == axis ? Digit{0, digit.size, digit.stride}
                                         : Digit::replicated(digit.size));
  return threads;
}

Layout scaleLayout(const Layout &accumulator, int axis, int64_t blocks) {
  return {2,
          {{1, blocks, 1},
           {0, shareOf(accumulator, axis, accumulator.getWarps()) / 8, 8}},
          followRows({Digit::replicated(4), {0, 8, 1}}, accumulator.getWarps(),
                     axis)};
}

Layout tensorScaleLayout(const Layout &accumulator, int axis, int64_t blocks) {
  Digits groups = groupsOf(accumulator);
  return {2,
          {{1, blocks, 1},
           {0, shareOf(accumulator, axis, groups) / kWarpSize, kWarpSize}},
          followRows({{0, kWarpSize, 1}, Digit::replicated(kWarpsPerGroup)},
                     groups, axis)};
}

/// Whether the digits count through `axis` in steps of `stride`.
static bool countsAlong(llvm::ArrayRef<Digit> digits, int axis,
                        int64_t stride) {
  for (const Digit &digit : digits) {
    if (digit != Digit{axis, 2, stride})
      return false;
    stride *= 2;
  }
  return true;
}

/// `.trans` moves pairs of bytes, so a lane gets two neighbours from each of
/// two rows. Those rows, like the quad's, may lie anywhere.
static std::optional<MatrixMove> findTransposedBytes(const Layout &layout) {
  Digits lanes = layout.getLanes();
  Digit across{1, 2, 1}, down{0, 2, 1};
  if (lanes[1].axis != 0 || layout.getRun(0) % 2 != 0 ||
      layout.getRun(1) != 2 ||
      !countsAlong(llvm::ArrayRef(lanes).drop_front(2), 1, 2))
    return std::nullopt;
  MatrixMove move{.transposed = true,
                  .rows = {down, lanes[0], lanes[1]},
                  .word = {across, down},
                  .matrices = primeDigits(layout.getRegisters())};
  llvm::erase_if(move.matrices, [&](Digit digit) {
    return llvm::is_contained(move.word, digit);
  });
  return move;
}

std::optional<MatrixMove> findMatrixMove(const Layout &layout,
                                         int64_t elementBits) {
  if (elementBits < 4 || elementBits > kWordBits)
    return std::nullopt;
  int last = layout.getRank() - 1;
  int64_t perWord = kWordBits / elementBits;
  Digits lanes = layout.getLanes();
  auto quad = llvm::ArrayRef(lanes).take_front(2);
  auto octet = llvm::ArrayRef(lanes).drop_front(2);

  // The quad, with each lane's word, runs along the buffer's rows or across.
  int axis = quad[0].axis;
  if (elementBits == 8 && last == 1 && axis == 0)
    return findTransposedBytes(layout);
  if (quad[0].isReplicated() || !countsAlong(quad, axis, perWord) ||
      layout.getRun(axis) != perWord ||
      llvm::any_of(octet, [](Digit digit) { return digit.isReplicated(); }))
    return std::nullopt;
  MatrixMove move{.transposed = axis != last};
  for (const Digit &digit : primeDigits(layout.getRegisters()))
    (digit.axis == axis && digit.stride < perWord ? move.word : move.matrices)
        .push_back(digit);
  if (!move.transposed) {
    move.rows.assign(octet.begin(), octet.end());
    return move;
  }
  if (elementBits != 16 || !countsAlong(octet, last, 1))
    return std::nullopt;
  move.rows = {{axis, 8, 1}};
  return move;
}

} // namespace kiln::layout
