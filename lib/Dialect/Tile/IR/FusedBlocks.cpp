// Writes the hints of a `with fused()` block, and finds the block from them.

#include "kiln/Dialect/Tile/IR/FusedBlocks.h"

#include "kiln/Dialect/Tile/IR/Entries.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace kiln::tile {

/// The loops round `kernel`, up to and including `root`.
static int64_t countLoops(Operation *kernel, Operation *root) {
  int64_t loops = 0;
  for (Operation *op = kernel; op != root;) {
    op = op->getParentOp();
    loops += isa<LoopLikeOpInterface>(op) ? 1 : 0;
  }
  return loops;
}

static ArrayRef<int64_t> hintOf(ParallelOp kernel) {
  auto hint = kernel->getAttrOfType<DenseI64ArrayAttr>(kFusedAttr);
  return hint && hint.size() == 2 ? hint.asArrayRef() : ArrayRef<int64_t>();
}

void markFused(Operation *function, iterator_range<Block::iterator> ops) {
  int64_t number = 0;
  for (ParallelOp kernel : kernelsOf(function))
    if (ArrayRef<int64_t> hint = hintOf(kernel); !hint.empty())
      number = std::max(number, hint[0] + 1);
  for (Operation &op : ops)
    for (ParallelOp kernel : kernelsOf(&op))
      kernel->setAttr(kFusedAttr,
                      DenseI64ArrayAttr::get(
                          op.getContext(), {number, countLoops(kernel, &op)}));
}

/// The number of the block that all of `op` belongs to, if there is one.
static std::optional<int64_t> blockOf(Operation *op,
                                      ArrayRef<ParallelOp> kernels) {
  ArrayRef<int64_t> first = hintOf(kernels.front());
  // Any other op, such as a branch on the target, only holds blocks.
  bool isStatement = isa<ParallelOp, ConcurrentOp>(op) ||
                     isa<scf::SCFDialect>(op->getDialect());
  if (first.empty() || !isStatement ||
      llvm::any_of(kernels, [&](ParallelOp kernel) {
        ArrayRef<int64_t> hint = hintOf(kernel);
        return hint.empty() || hint[0] != first[0] ||
               hint[1] < countLoops(kernel, op);
      }))
    return std::nullopt;
  return first[0];
}

static void findBlocksWithin(Operation *owner,
                             SmallVectorImpl<FusedBlock> &found) {
  for (Region &region : owner->getRegions()) {
    std::optional<int64_t> open;
    for (Operation &op : region.getOps()) {
      SmallVector<ParallelOp> kernels = kernelsOf(&op);
      if (kernels.empty())
        continue;
      std::optional<int64_t> own = blockOf(&op, kernels);
      if (own && own != open)
        found.push_back({&op, &op, {}});
      open = own;
      if (own) {
        found.back().last = &op;
        found.back().kernels.append(kernels);
      } else if (!isa<ParallelOp>(op)) {
        findBlocksWithin(&op, found);
      }
    }
  }
}

SmallVector<FusedBlock, 0> findFusedBlocks(Operation *function) {
  SmallVector<FusedBlock, 0> found;
  findBlocksWithin(function, found);
  return found;
}

} // namespace kiln::tile
