// How many registers a kernel's warps need, and can have beside a producer.

#include "RegisterCounts.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Products.h"

using namespace mlir;

namespace kiln::warp {

using layout::kGroupThreads;

int64_t countLhsRegisters(DotOp dot) {
  // One instruction spans eight words of K.
  return dot.getOperandLayout(0).countRegisters() * 8 /
         dot.getDeclaration().depth;
}

int64_t estimateRegisters(gpu::GPUFuncOp kernel) {
  int64_t registers = 40;
  for (auto dot : collect<DotOp>(kernel)) {
    const target::ProductInstruction &instruction = dot.getDeclaration();
    int64_t sums = dot.getLayout().getValue().countRegisters();
    registers += sums + (instruction.trustedTerms > 0 ? sums / 2 : 0);
    if (instruction.issuer != target::Issuer::Warpgroup)
      registers += sums / 2;
    else if (tile::isTile(dot.getLhs()))
      registers += countLhsRegisters(dot);
  }
  return registers;
}

RegisterShares shareRegisters(gpu::GPUFuncOp kernel,
                              const target::Architecture &target,
                              int64_t wanted) {
  int64_t consumers = getComputeThreads(kernel);
  int64_t even = countLaunchRegisters(kernel, target.limits);
  auto left = [&](int64_t producer) {
    int64_t share = even + (even - producer) * kGroupThreads / consumers;
    return std::min(share, target.limits.registersPerThread) / kRegisterStep *
           kRegisterStep;
  };
  // The producer's 64-bit index arithmetic spills below 56, which costs less
  // than a spill among the consumers.
  int64_t producer = 56;
  while (producer > 32 && left(producer) < wanted && left(32) > left(producer))
    producer -= kRegisterStep;
  if (!target.has(target::Capability::Setmaxnreg) ||
      consumers % kGroupThreads != 0 || left(producer) <= even)
    return {even, even, false};
  return {producer, left(producer), true};
}

} // namespace kiln::warp
