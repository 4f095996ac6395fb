// Split-K: the blocks of a cluster each take some steps of a loop that only
// accumulates, and then combine their results through shared memory.
//
// After a matmul's loop, each block finishes some rows of the tile. That is the
// author's own epilogue on a shorter tile, which an open size allows. In other
// kernels every block gets the whole result, and either goes on to its steps of
// the next loop or leaves the rest to the first block.

#include "Forms.h"

#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Dialect/Tile/Transforms/Accumulation.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Parts.h"

using namespace mlir;
using kiln::tile::AccessOpInterface;
using kiln::tile::Combiner;

namespace kiln::warp {

/// The length of the current tile of the open range that `steps` counts. Null
/// for the pieces of a subdivided tile, whose scalars speak of the whole tile.
static tile::LengthOp findPiece(Block &body, tile::CountOp steps) {
  for (auto length : body.getOps<tile::LengthOp>())
    if (steps && tile::isPiece(length) && length->hasAttr(tile::kOpenAttr) &&
        length.getCapacity() == steps.getStep() &&
        length.getStop() == steps.getStop())
      return length;
  return {};
}

/// The dimension in which `access` takes exactly that tile, or -1.
static int64_t findDimension(AccessOpInterface access, tile::LengthOp piece) {
  for (auto [d, start] : llvm::enumerate(access.getSubscripts()))
    if (piece && start == piece.getStart() &&
        access.getKinds()[d] == static_cast<int8_t>(tile::SubscriptKind::Range))
      return static_cast<int64_t>(d);
  return -1;
}

namespace {

class Splitter {
public:
  Splitter(tile::ParallelOp iteration, ArrayRef<scf::ForOp> loops)
      : body(*iteration.getBody()), loops(loops), last(loops.back()),
        b(last.getLoc(), loops.front()) {}

  bool isLegal() const;
  void run();

private:
  bool isInTail(Operation *op) const {
    return last->isBeforeInBlock(body.findAncestorOpInBlock(*op));
  }
  SmallVector<Operation *> getTail() const {
    return llvm::to_vector(llvm::make_pointer_range(
        llvm::make_range(std::next(last->getIterator()), body.end())));
  }
  bool mayWrite(AccessOpInterface write) const;
  bool mayOverwriteInputs() const;
  tile::LengthOp findRows() const;
  SmallVector<Value> shortenTail(tile::LengthOp rows);
  void combineResults(scf::ForOp loop, ValueRange rows);

  Block &body;
  ArrayRef<scf::ForOp> loops;
  scf::ForOp last;
  ImplicitLocOpBuilder b;
  Value part, parts;
};

} // namespace

bool Splitter::mayWrite(AccessOpInterface write) const {
  if (!write->use_empty())
    return false;
  // The barrier of the last loop's results orders the tail after all parts.
  if (isInTail(write))
    return last->getNumResults() > 0;
  // Otherwise each element must belong to one step, whichever loop reaches it.
  auto dimensionOf = [&](AccessOpInterface access) -> int64_t {
    auto loop = dyn_cast<scf::ForOp>(body.findAncestorOpInBlock(*access));
    if (!llvm::is_contained(loops, loop))
      return -1;
    return findDimension(
        access,
        findPiece(*loop.getBody(), tile::asOpenCount(loop.getUpperBound())));
  };
  return dimensionOf(write) >= 0 &&
         llvm::all_of(collect<AccessOpInterface>(body.getParentOp()),
                      [&](AccessOpInterface other) {
                        return other.getTensor() != write.getTensor() ||
                               dimensionOf(other) == dimensionOf(write);
                      });
}

bool Splitter::isLegal() const {
  if (tile::prints(body.getParentOp()))
    return false;
  for (scf::ForOp loop : loops)
    for (BlockArgument carried : loop.getRegionIterArgs())
      if (!tile::findAccumulation(loop, carried))
        return false;
  return llvm::all_of(collect<AccessOpInterface>(body.getParentOp()),
                      [&](AccessOpInterface access) {
                        return isa<tile::LoadOp>(access) || mayWrite(access);
                      });
}

/// Whether the tail writes a tensor that another part may still be reading.
bool Splitter::mayOverwriteInputs() const {
  auto accesses = collect<AccessOpInterface>(body.getParentOp());
  return llvm::any_of(accesses,
                      [&](AccessOpInterface access) {
                        return !isa<tile::LoadOp>(access) && isInTail(access);
                      }) &&
         llvm::any_of(accesses, [&](AccessOpInterface access) {
           return !isInTail(access) && tile::isWrittenByKernel(access);
         });
}

/// The parallel tile whose rows the blocks can share out after the loop: that
/// which is the first axis of every accumulator, and an axis of every write.
tile::LengthOp Splitter::findRows() const {
  if (loops.size() > 1 || last->getNumResults() == 0)
    return {};
  auto hasRows = [&](tile::CountOp count) {
    return count && llvm::all_of(last->getResultTypes(), [&](Type type) {
             ArrayRef<int64_t> shape = tile::shapeOf(type);
             return shape.size() == 2 &&
                    std::cmp_equal(shape.front(), count.getStep());
           });
  };
  tile::LengthOp rows;
  for (Value count : body.getParentOp()->getOperands())
    if (hasRows(tile::asOpenCount(count)))
      rows = findPiece(body, tile::asOpenCount(count));
  if (!rows || isInTail(rows))
    return {};
  for (auto access : collect<AccessOpInterface>(body.getParentOp()))
    if (!isa<tile::LoadOp>(access) &&
        (!isInTail(access) ||
         !llvm::is_contained(access.getLengths(), rows.getResult())))
      return {};
  // What the tail takes from before the loop must be made again for its rows.
  DenseSet<Value> moved = {rows, rows.getStart()};
  for (Operation &op : llvm::make_range(body.begin(), last->getIterator())) {
    if (op.getNumRegions() > 0)
      return {};
    if (llvm::none_of(op.getOperands(),
                      [&](Value operand) { return moved.contains(operand); }))
      continue;
    if (!tile::isMovable(&op) &&
        llvm::any_of(op.getUsers(), [&](auto *user) { return user != last; }))
      return {};
    moved.insert_range(op.getResults());
  }
  return rows;
}

/// Turns the tail into that of this block's rows. Gives the first and the
/// count.
SmallVector<Value> Splitter::shortenTail(tile::LengthOp rows) {
  SmallVector<Operation *> tail = getTail();
  b.setInsertionPointAfter(last);
  Value share = arith::CeilDivUIOp::create(b, rows, parts);
  Value first = arith::MulIOp::create(b, part, share);
  Value start = arith::AddIOp::create(b, rows.getStart(), first);
  Value stop =
      arith::MinSIOp::create(b, arith::AddIOp::create(b, start, share),
                             arith::AddIOp::create(b, rows.getStart(), rows));
  Operation *length = b.clone(*rows);
  length->setOperands({start, stop});

  IRMapping own;
  own.map(rows.getStart(), start);
  own.map(rows.getResult(), length->getResult(0));
  for (Operation &op : llvm::make_range(body.begin(), last->getIterator()))
    if (&op != rows && llvm::any_of(op.getOperands(), [&](Value operand) {
          return own.contains(operand);
        }))
      b.clone(op, own);
  for (Operation *top : tail)
    top->walk([&](Operation *op) {
      for (OpOperand &operand : op->getOpOperands())
        operand.set(own.lookupOrDefault(operand.get()));
    });
  return {first, length->getResult(0)};
}

void Splitter::combineResults(scf::ForOp loop, ValueRange rows) {
  b.setInsertionPointAfterValue(rows.empty() ? loop.getResult(0) : rows.back());
  for (auto [result, carried] :
       llvm::zip(loop.getResults(), loop.getRegionIterArgs())) {
    Combiner combiner = *tile::findAccumulation(loop, carried);
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    Value whole = result;
    if (!tile::isTile(result))
      whole = tile::SplatOp::create(
          b, RankedTensorType::get({1}, result.getType()), result);
    whole = ReducePartsOp::create(b, whole.getType(), combiner, whole, rows);
    if (loop == last && mayOverwriteInputs())
      whole.getDefiningOp()->setAttr(kOrdersTensorsAttr, b.getUnitAttr());
    if (!tile::isTile(result))
      whole = tile::ReduceOp::create(b, result.getType(), combiner, whole, 0);
    for (OpOperand *use : uses)
      use->set(whole);
  }
}

void Splitter::run() {
  tile::LengthOp rows = findRows();
  SmallVector<Operation *> tail = getTail();
  part = PartOp::create(b);
  parts = PartsOp::create(b);
  SmallVector<Value> ownRows = rows ? shortenTail(rows) : SmallVector<Value>();
  for (scf::ForOp loop : loops) {
    tile::shareSteps(loop, part, parts);
    if (loop.getNumResults() > 0)
      combineResults(loop, ownRows);
  }
  if (rows || tail.empty())
    return;
  b.setInsertionPointToEnd(&body);
  auto first = scf::IfOp::create(
      b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, part,
                               arith::ConstantIntOp::create(b, 0, 64)));
  for (Operation *op : tail)
    op->moveBefore(first.thenYield());
}

LogicalResult splitLoops(tile::ParallelOp iteration,
                         ArrayRef<scf::ForOp> loops) {
  Splitter splitter(iteration, loops);
  if (!splitter.isLegal())
    return failure();
  splitter.run();
  return success();
}

} // namespace kiln::warp
