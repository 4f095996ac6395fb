// Addresses and masks for a thread's accesses to global memory.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_GLOBALACCESS_H
#define KILN_LIB_CONVERSION_WARPTONVVM_GLOBALACCESS_H

#include "KernelLowering.h"

#include <map>

namespace kiln::device {

using Vectors = llvm::SmallVector<Registers, 0>;

/// Works out where the lanes of an access lie. The 64-bit arithmetic and the
/// clipping are done once for the tile, so that a lane costs a 32-bit
/// comparison.
class GlobalAccess {
public:
  /// Offsets count from `position`, which is empty for a scalar.
  GlobalAccess(KernelLowering &k, tile::AccessOpInterface op,
               Position position);

  /// Whether the lane is within the lengths and the tensor.
  mlir::Value exists(const Coordinates &offset);
  /// How many lanes exist from this one on along the last axis, if it does.
  mlir::Value remaining(const Coordinates &offset);
  /// The address of the byte that holds the lane.
  mlir::Value pointer(const Coordinates &offset);
  /// Where a four-bit lane begins in that byte.
  mlir::Value bitInByte(const Coordinates &offset);

  /// The aligned vectors of `count` lanes that begin at `offsets`, each as
  /// `CodeBuilder::pack` gives it. Lanes outside the tensor are zero, and with
  /// `exactly`, so are those past the length.
  Vectors load(llvm::ArrayRef<Coordinates> offsets, int64_t count,
               bool exactly);
  /// Any `count` lanes, each of which is zero unless it exists.
  Registers loadExactly(const Coordinates &offset, int64_t count);
  void store(mlir::Value predicate, llvm::ArrayRef<Coordinates> offsets,
             int64_t count, const Vectors &vectors);
  /// Prefetches these vectors of the rows that lie between half of `bytes` and
  /// `bytes` further along the first dimension.
  void prefetch(llvm::ArrayRef<Coordinates> offsets, int64_t bytes);
  /// Adds an aligned vector of whole words to the tensor, atomically.
  void add(mlir::Value predicate, const Coordinates &offset,
           mlir::ValueRange words);

private:
  Registers loadVector(mlir::Value predicate, mlir::Value address,
                       int64_t count, const Registers &otherwise);
  void storeVector(mlir::Value predicate, mlir::Value address, int64_t count,
                   mlir::ValueRange words);
  mlir::Value existsWhole(Coordinates offset, int64_t count);
  mlir::Value existsInPart(const Coordinates &offset, int64_t count);
  Vectors loadTails(llvm::ArrayRef<Coordinates> offsets, int64_t count,
                    const Vectors &zeros);
  void storeTails(mlir::Value predicate, llvm::ArrayRef<Coordinates> offsets,
                  int64_t count, const Vectors &vectors);
  mlir::Value gathered(int64_t dimension, const Coordinates &offset);
  /// The element offset of the lane's row, and the lane's place in it.
  std::pair<mlir::Value, int64_t> locate(Coordinates offset);

  KernelLowering &k;
  CodeBuilder &b;
  tile::AccessOpInterface op;
  tile::ViewOp view;
  int64_t bits;
  bool streams;
  Registers strides;
  /// The element offset of the thread's first lane, gathers aside.
  mlir::Value first;
  mlir::Value pointsExist;
  /// A lane exists if `0 <= shifted + offset < span` on each axis.
  Position shifted, spans;
  std::map<std::pair<size_t, int64_t>, mlir::Value> onAxis;
  std::map<Coordinates, mlir::Value> rows;
};

/// Calls `visit` with the first register and the offset of each vector.
void forEachVector(
    const Layout &layout, int64_t vector,
    llvm::function_ref<void(int64_t, const Coordinates &)> visit);

/// The offsets of those vectors.
llvm::SmallVector<Coordinates> offsetsOfVectors(const Layout &layout,
                                                int64_t vector);

/// Replaces a field of `bits` bits, which begins `bit` bits into the byte at
/// `pointer`, without disturbing its neighbours. Gives what it held.
mlir::Value updateField(KernelLowering &k, mlir::Value pointer, mlir::Value bit,
                        int64_t bits,
                        llvm::function_ref<mlir::Value(mlir::Value)> update);

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_GLOBALACCESS_H
