// What WGMMA and `tcgen05.mma` share: the width of one instruction, and the
// descriptors by which it finds its operands in shared memory.

#ifndef KILN_LIB_CONVERSION_WARPTONVVM_DESCRIPTORS_H
#define KILN_LIB_CONVERSION_WARPTONVVM_DESCRIPTORS_H

#include "SharedAccess.h"

namespace kiln::device {

/// The N of each of the instructions that a warpgroup issues for `op`.
int64_t chooseColumns(warp::DotOp op);

/// Where this warpgroup's share of an accumulator begins.
Position groupOrigin(KernelLowering &k, const Layout &accumulator);

/// The descriptors of the pieces of a warpgroup's share of an operand. The MMA
/// role's share is all of it.
class Descriptors {
public:
  Descriptors(KernelLowering &k, warp::DotOp op, unsigned side);

  /// Whether the buffer's rows run along K, as the instruction assumes.
  bool runsAlongDepth() const { return alongDepth; }
  /// `outer` counts along M or N, from where the share begins.
  mlir::Value at(int64_t outer, int64_t depth);

private:
  CodeBuilder &b;
  Buffer buffer;
  bool alongDepth;
  int64_t firstOuter, firstDepth;
  mlir::Value low;
  int64_t high;
};

} // namespace kiln::device

#endif // KILN_LIB_CONVERSION_WARPTONVVM_DESCRIPTORS_H
