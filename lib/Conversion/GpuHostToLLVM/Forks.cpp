// Lowers concurrent blocks onto the side streams that `prepare` has made.

#include "Lowering.h"

using namespace mlir;

namespace kiln::host {

static void spliceBefore(Operation *op, Region &branch) {
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         branch.front().getOperations());
}

void flattenForks(Operation *root) {
  root->walk([](tile::ConcurrentOp block) {
    for (Region &branch : block.getBranches())
      spliceBefore(block, branch);
    block.erase();
  });
}

ForkNeeds lowerForks(RuntimeSymbols &symbols, Region &root, int64_t first) {
  SmallVector<tile::ConcurrentOp> blocks;
  root.walk<WalkOrder::PreOrder>([&](tile::ConcurrentOp block) {
    blocks.push_back(block);
    return WalkResult::skip();
  });
  ForkNeeds needs{.streams = first};
  for (tile::ConcurrentOp block : blocks) {
    OpBuilder builder(block);
    RuntimeBuilder runtime(symbols, builder, block.getLoc());
    runtime.attempt("kiln_open_fork", runtime.word(first));
    int64_t next = first + block->getNumRegions();
    for (Region &branch : block.getBranches()) {
      ForkNeeds inner = lowerForks(symbols, branch, next);
      next = inner.streams;
      needs.depth = std::max(needs.depth, inner.depth + 1);
      runtime.attempt("kiln_next_branch");
      spliceBefore(block, branch);
    }
    needs.depth = std::max<int64_t>(needs.depth, 1);
    needs.streams = std::max(needs.streams, next);
    runtime.attempt("kiln_join");
    block.erase();
  }
  return needs;
}

} // namespace kiln::host
