// How many registers a kernel's consumers need, and how many they can have.

#ifndef KILN_DIALECT_WARP_ANALYSIS_REGISTERS_H
#define KILN_DIALECT_WARP_ANALYSIS_REGISTERS_H

#include "kiln/Dialect/Warp/Analysis/Step.h"

namespace kiln::warp {

/// Registers are handed out in steps of this many.
inline constexpr int64_t kRegisterStep = 8;
/// The fewest that `setmaxnreg` leaves a thread.
inline constexpr int64_t kLeastProducerRegisters = 24;

/// The registers that a tile of this type takes in each thread.
int64_t countWords(mlir::Type tile);

/// About how many registers a consumer needs: the most that are live when a
/// matmul is issued under the recorded schedule, and some for addresses. With
/// `trial`, that schedule takes the place of its block's.
int64_t estimateRegisters(mlir::gpu::GPUFuncOp kernel,
                          const Step *trial = nullptr);

/// The most registers that a consumer's tiles must hold at once. Unlike the
/// estimate, it leaves out scalars and temporaries, and needs no matmul.
int64_t countHeldRegisters(mlir::gpu::GPUFuncOp kernel);

/// How many blocks of the kernel should find registers on one SM.
int64_t getBlocksPerSm(mlir::gpu::GPUFuncOp kernel);

/// The registers that each thread has at launch, beside a producer's warpgroup.
int64_t countLaunchRegisters(mlir::gpu::GPUFuncOp kernel,
                             const target::Limits &limits);

/// For each thread of the consumers and of the producers.
struct RegisterShares {
  int64_t consumer;
  int64_t producer;
  /// Whether they differ from an even split, and so take `setmaxnreg`.
  bool rebalanced;
};

/// Gives the consumers `wanted` registers, or as many as there can be.
RegisterShares shareRegisters(mlir::gpu::GPUFuncOp kernel,
                              const target::Architecture &target,
                              int64_t wanted);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_REGISTERS_H
