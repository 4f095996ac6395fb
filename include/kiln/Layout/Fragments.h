// The layouts that the tensor cores' instructions fix.
//
// `mma.sync` and WGMMA agree on what one warp holds: 16 x 8 pieces of the
// accumulator, and operands in 32-bit registers that four neighbouring lanes
// lay along K. They differ in how warps share a tile.

#ifndef KILN_LAYOUT_FRAGMENTS_H
#define KILN_LAYOUT_FRAGMENTS_H

#include "kiln/Layout/Layout.h"

namespace kiln::layout {

inline constexpr int64_t kFragmentRows = 16;
inline constexpr int64_t kFragmentColumns = 8;

/// How the units that issue an instruction, warps or warpgroups, divide an
/// accumulator.
struct UnitGrid {
  int64_t warpsPerUnit = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  /// Units that repeat others' work, where the tile is too small to share.
  int64_t copies = 1;
};

/// The layout of a `rows` x `columns` accumulator. Each unit holds one solid
/// block.
Layout accumulatorLayout(int64_t rows, int64_t columns, UnitGrid grid);

/// The same for `tcgen05.mma` with 128 rows, of which each warp holds 32. A
/// warpgroup's columns are a multiple of `granule`.
Layout tensorAccumulatorLayout(int64_t rows, int64_t columns, int64_t groups,
                               int64_t granule);

/// The N of each WGMMA that adds to `accumulator`, which is at most `limit`.
int64_t warpgroupColumns(const Layout &accumulator, int64_t limit = 256);

/// The layouts of the M x `depth` and `depth` x N operands that go with
/// `accumulator`. `depth` is a multiple of the instruction's.
Layout lhsLayout(const Layout &accumulator, int64_t depth, int64_t elementBits);
Layout rhsLayout(const Layout &accumulator, int64_t depth, int64_t elementBits);

/// The layouts of a block-scaled operand's scales, which have a row for each
/// position on `axis` of `accumulator`, and `blocks` columns. For `mma.sync`, a
/// thread holds the rows whose codes it holds. For tensor memory, each warp
/// holds all rows of its warpgroup, with a lane for each of 32.
Layout scaleLayout(const Layout &accumulator, int axis, int64_t blocks);
Layout tensorScaleLayout(const Layout &accumulator, int axis, int64_t blocks);

/// How `ldmatrix` and `stmatrix` can move a layout to or from a buffer.
struct MatrixMove {
  /// Whether the instruction needs `.trans`.
  bool transposed;
  /// The digits that walk the eight rows of a matrix.
  Digits rows;
  /// The register digits within one 32-bit word.
  Digits word;
  /// The other register digits, as primes: each value of them is one matrix.
  Digits matrices;
};

/// The move for a buffer that is contiguous along the last axis, if any.
std::optional<MatrixMove> findMatrixMove(const Layout &layout,
                                         int64_t elementBits);

} // namespace kiln::layout

#endif // KILN_LAYOUT_FRAGMENTS_H
