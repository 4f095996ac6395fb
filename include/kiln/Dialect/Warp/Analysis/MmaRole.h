// What the plan asks about the MMA role, the one thread that issues a kernel's
// `tcgen05` matmuls in the consumers' place.
//
// It stands between two kinds of ring, and passes stages on with
// `tcgen05.commit`, so it never waits for a matmul itself:
//
//   producer --operands--> MMA role --accumulators--> consumers
//            shared memory           tensor memory
//
// A buffer of accumulators has a multiple of 128 rows, so its bytes count whole
// columns of tensor memory. Bands of 128 rows lie side by side. Bands of 64
// rows, which use half of the lanes, share their columns two by two.

#ifndef KILN_DIALECT_WARP_ANALYSIS_MMAROLE_H
#define KILN_DIALECT_WARP_ANALYSIS_MMAROLE_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// The dialect describes this attribute.
inline constexpr llvm::StringLiteral kPairedAttr = "warp.paired";

/// A column of tensor memory has 128 lanes of 32 bits.
inline constexpr int64_t kColumnBytes = 512;

/// Whether `ring` brings operands from a producer to the MMA role.
inline bool feedsMmaRole(RingOp ring) {
  return ring.getFiller() != 0 && ring.getReader() != 0;
}

bool isByMmaRole(DotOp dot);

/// Whether `buffer` is one of a ring in tensor memory.
bool isInTensorMemory(mlir::Value buffer);

/// The rings that the MMA role fills. A kernel without any has no such role.
llvm::SmallVector<RingOp> findAccumulatorRings(mlir::gpu::GPUFuncOp kernel);

/// The buffer that holds an accumulator of this type.
BufferType chooseAccumulatorBuffer(mlir::RankedTensorType accumulator);

/// The columns of tensor memory that these rings take.
int64_t countRingColumns(llvm::ArrayRef<RingOp> rings);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_MMAROLE_H
