// Computes a piece of a tile from pieces of what it is made of, back to the
// loads, so that the whole tile never exists.

#ifndef KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_PIECES_H
#define KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_PIECES_H

#include "kiln/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kiln::warp {

/// A tile, seen as pieces of `size` lanes along `axis`. The last piece may
/// reach past the tile's end, and then holds anything there.
struct Cut {
  mlir::Value tile;
  int64_t axis, size;

  int64_t getCapacity() const { return tile::shapeOf(tile.getType())[axis]; }
  mlir::RankedTensorType getPieceType() const;
  bool operator==(const Cut &) const = default;
};

/// The cuts of an access's gather subscripts that go with a cut of its `axis`.
llvm::SmallVector<Cut> cutSubscripts(tile::AccessOpInterface access,
                                     int64_t axis, int64_t size);

/// For each operand of the op that gives `cut`'s tile, the cut that a piece
/// needs of it. An operand that is needed whole has a null tile. Nothing if the
/// op cannot give a piece by itself.
std::optional<llvm::SmallVector<Cut>> cutOperands(Cut cut);

/// `wanted` and all cuts that their pieces are computed from. Nothing if some
/// op cannot give a piece. The caller must see that the loads can be made
/// again.
std::optional<llvm::SmallVector<Cut>> traceCuts(llvm::ArrayRef<Cut> wanted);

/// Emits the pieces that have one number.
class PieceEmitter {
public:
  PieceEmitter(mlir::ImplicitLocOpBuilder &builder, mlir::Value number,
               llvm::ArrayRef<Cut> traced = {})
      : b(builder), number(number), traced(traced) {}

  /// `cut` must be among those that were traced.
  mlir::Value emit(Cut cut);
  /// Copies `access` for the piece of its `axis`. The caller gives the copy its
  /// value, or the type of its result.
  mlir::Operation *emit(tile::AccessOpInterface access, int64_t axis,
                        int64_t size);
  /// Moves the range and the length of an access or a mask to the piece.
  void narrow(mlir::Operation *op, int64_t axis, int64_t capacity,
              int64_t size);
  /// The positions of the piece, given those within it.
  mlir::Value shift(tile::IotaOp within);
  /// How many of the first `length` lanes of an axis lie in the piece.
  mlir::Value lengthWithin(mlir::Value length, int64_t capacity, int64_t size);

private:
  mlir::Value offsetOf(int64_t size);
  mlir::Value compute(Cut cut);
  llvm::SmallVector<Cut> findCuts(mlir::ValueRange tiles) const;
  void repeatWithPieces(mlir::Operation *op);

  mlir::ImplicitLocOpBuilder &b;
  mlir::Value number;
  llvm::ArrayRef<Cut> traced;
  /// Within a repeated loop or branch, its values by those of the original.
  mlir::IRMapping copies;
  llvm::DenseMap<std::tuple<mlir::Value, int64_t, int64_t>, mlir::Value> pieces;
};

} // namespace kiln::warp

#endif // KILN_LIB_DIALECT_WARP_TRANSFORMS_SUBDIVIDE_PIECES_H
