// Lets one TMA box hold all strips of a low, wide tile.
//
// A swizzled box is at most 128 bytes wide, so a tile of 16 x 512 takes eight
// boxes of 2 KB, and TMA takes longer to start those than to move them. Seen as
// a tensor with a further dimension, which steps from strip to strip, the tile
// is one box with the same layout in shared memory:
//
//   w[N, K], box 16 x 64     becomes     w[K / 64, N, 64], box 8 x 16 x 64

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_WIDEBOXES_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_WIDEBOXES_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// Whether the rows of the access's tensor, and the tile's first column, are
/// whole strips of so many elements, and TMA allows one more dimension.
bool suitsWideBox(tile::AccessOpInterface access, int64_t strip);

/// Gives `copy` such a map if it can have one, and says whether it has.
bool widenBox(CopyOp copy);

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_WIDEBOXES_H
