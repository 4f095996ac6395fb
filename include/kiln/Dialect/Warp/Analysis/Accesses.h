// What can be proved about a kernel's accesses to global memory.

#ifndef KILN_DIALECT_WARP_ANALYSIS_ACCESSES_H
#define KILN_DIALECT_WARP_ANALYSIS_ACCESSES_H

#include "kiln/Dialect/Warp/Analysis/Indices.h"

namespace kiln::warp {

/// TMA's coordinates have 32 bits, and its strides 40 bits of bytes.
inline constexpr int64_t kLargestMappedDimension = int64_t{1} << 30;
inline constexpr int64_t kLargestMappedStride = int64_t{1} << 36;

/// On a `tile.load`: it also prefetches the rows that lie up to this many bytes
/// further along the first dimension.
inline constexpr llvm::StringLiteral kAheadAttr = "warp.ahead";

/// On the stores of parallel iterations that one block has taken over: no two
/// of them reach the same element.
inline constexpr llvm::StringLiteral kOwnElementsAttr = "warp.own_elements";

tile::ViewOp viewOf(tile::AccessOpInterface access);

/// Whether the last axis of the value runs along the tensor's last dimension.
bool isContiguous(tile::AccessOpInterface access);

/// How many elements make 16 bytes.
int64_t fullVectorOf(tile::AccessOpInterface access);

/// How many elements one instruction may move, up to 16 bytes. Such a vector is
/// aligned.
int64_t vectorOf(tile::AccessOpInterface access);
/// The same for vectors that lie inside or outside the tensor as a whole, and
/// for a write, inside or outside the length too.
int64_t wholeVectorOf(tile::AccessOpInterface access);
/// Whether a row may end within a vector, whose elements are then moved singly.
bool takesPartialVectors(tile::AccessOpInterface access);

/// Why TMA cannot make the access, or nothing if it can.
llvm::StringRef whyNotMappable(tile::AccessOpInterface access);
/// The same, whatever the subscripts of its rows.
llvm::StringRef whyTensorIsNotMappable(tile::AccessOpInterface access);

/// A gather of rows that lie together in runs, as those of a paged KV cache do.
struct Pages {
  /// The dimension along which a run's rows follow one another. Each other
  /// subscript is the same throughout a run.
  int64_t dimension;
  int64_t rows;
};

/// The runs of a gather, if each of them can be a box of TMA.
std::optional<Pages> findPages(tile::AccessOpInterface access);

/// TMA moves a buffer in boxes that are one strip wide and this many rows high:
/// whole periods of the swizzle, at most 256, and if possible so that the boxes
/// deal out evenly into `shares`.
int64_t boxRowsOf(BufferType buffer, int64_t shares);

/// Makes the map for those boxes.
mlir::Value createTensorMap(mlir::OpBuilder &builder,
                            tile::AccessOpInterface access, BufferType buffer,
                            int64_t shares);

/// The height of the boxes in which TMA makes `copy`.
int64_t boxRowsOf(CopyOp copy);
/// Makes the map for those boxes, and hands it to `copy`.
void giveTensorMap(CopyOp copy);

/// Whether a range is known to lie within its dimension, up to its length.
bool endsWithin(tile::AccessOpInterface access, int64_t dimension);

/// Whether a range is either `extent` long or ends with its dimension, so that
/// TMA's clipping at the tensor's edge is all the masking that it needs.
bool endsAtEdge(tile::AccessOpInterface access, int64_t dimension,
                int64_t extent);

/// Whether one loop reads the tensor of `load` again after another.
bool isReadTwice(tile::LoadOp load);

/// Whether the cache should let go of what `access` touches first. That is so
/// in a loop that reads a tensor again after an earlier one, for that read and
/// for the stores, which would otherwise push out what is still to be read.
bool isStreaming(tile::AccessOpInterface access);

/// Whether two steps of `loop` may access one element through `access`.
bool mayRevisit(tile::AccessOpInterface access, mlir::Operation *loop);

/// Whether two accesses give the same result in either order, even on one
/// element.
bool commute(tile::AccessOpInterface a, tile::AccessOpInterface b);

/// Whether an access of the same tensor may precede `access` within one
/// parallel iteration, touch its elements, and not commute with it.
bool mayFollowConflict(tile::AccessOpInterface access);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_ACCESSES_H
