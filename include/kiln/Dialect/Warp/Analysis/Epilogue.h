// The stores that can overlap the main loop of a block's next tile.

#ifndef KILN_DIALECT_WARP_ANALYSIS_EPILOGUE_H
#define KILN_DIALECT_WARP_ANALYSIS_EPILOGUE_H

#include "kiln/Dialect/Warp/IR/Warp.h"

namespace kiln::warp {

/// A store that TMA makes, so that no later access can observe it, behind the
/// last of a tile's loops whose matmuls stay in flight.
struct Epilogue {
  static std::optional<Epilogue> find(StoreOp store);

  StoreOp store;
  /// The branch by which a block of a cluster that has no tile skips the store.
  mlir::scf::IfOp branch;
  /// The tile's first such loop.
  mlir::Operation *mainLoop = nullptr;
  /// The loops over tiles, the outermost first.
  llvm::SmallVector<mlir::scf::ForOp> tileLoops;
  /// What the store takes from within those.
  llvm::SmallVector<mlir::OpOperand *> inputs;
};

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_EPILOGUE_H
