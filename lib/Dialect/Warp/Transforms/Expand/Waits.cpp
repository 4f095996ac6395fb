// Makes WGMMAs asynchronous, and waits for them as late as possible.

#include "Expansion.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"

using namespace mlir;

namespace kiln::warp {

namespace {

/// Places the waits of one block. Nothing is in flight across its ends, unless
/// it is the body of a loop that the scheduler has marked so.
class WaitPlacer {
public:
  explicit WaitPlacer(Block &block)
      : block(block), loop(Loop::around(&block)) {}
  void run();

private:
  struct Pending {
    DotOp dot;
    /// Whether a later matmul has taken the accumulator over.
    bool continued = false;
    /// The releases that must follow this matmul's end.
    SmallVector<ReleaseOp> releases;
  };

  bool readsRegisters(DotOp dot) const;
  bool replacesOperand(Operation *op, DotOp dot) const;
  size_t countNeededBy(Operation *op);
  void retire(size_t count, Operation *before);
  void holdBack(ReleaseOp release);
  void keepInFlight();

  Block &block;
  std::optional<Loop> loop;
  SmallVector<Pending> inFlight;
  bool hasWaitedForSome = false;
};

void insertWait(OpBuilder &b, Location loc, ValueRange results,
                size_t pending) {
  auto wait = DotWaitOp::create(b, loc, results.getTypes(), results, pending);
  for (auto [result, ready] : llvm::zip(results, wait.getResults()))
    Value(result).replaceAllUsesExcept(ready, wait);
}

/// The op that writes the registers of `tile`. A mask does not count, since it
/// is left only in a loop's last step.
Operation *findWriter(Value tile) {
  Operation *source = tile.getDefiningOp();
  while (isa_and_present<tile::TransposeOp, tile::MaskOp>(source))
    source = source->getOperand(0).getDefiningOp();
  return source;
}

/// Whether the registers of `tile` are written after `op`.
bool isMadeAfter(Value tile, Operation *op) {
  Operation *source = findWriter(tile);
  return source && source->getBlock() == op->getBlock() &&
         op->isBeforeInBlock(source);
}

/// Whether `dot` reads registers that are free for reuse once it has ended.
/// Those of an operand that its loop holds never are.
bool WaitPlacer::readsRegisters(DotOp dot) const {
  return tile::isTile(dot.getLhs()) && (!loop || loop->defines(dot.getLhs()));
}

/// Whether `op` writes a buffer that `dot` reads, or makes the next step's
/// value of a left operand that goes round the loop, and so may take its
/// registers.
bool WaitPlacer::replacesOperand(Operation *op, DotOp dot) const {
  if (auto carried = dyn_cast<BlockArgument>(dot.getLhs());
      loop && carried && tile::isTile(carried) &&
      carried.getOwner() == &block &&
      findWriter(loop->getYielded(carried)) == op)
    return true;
  return llvm::any_of(collect<ShareOp>(op), [&](ShareOp share) {
    return overwrites(share, dot.getLhs()) || overwrites(share, dot.getRhs());
  });
}

/// How many of the oldest matmuls must have ended before `op`.
size_t WaitPlacer::countNeededBy(Operation *op) {
  auto dot = dyn_cast<DotOp>(op);
  if (dot ? !dot.getAsynchronous() : !collect<DotOp>(op).empty())
    return inFlight.size();
  // ptxas loses count of what is pending across the loop that pads a buffer.
  if (llvm::any_of(collect<ShareOp>(op), isPadded))
    return inFlight.size();
  // ptxas serializes all WGMMAs of a kernel if one is issued after a wait that
  // has given a result and left others pending.
  if (dot && hasWaitedForSome)
    return inFlight.size();
  // One left operand at a time is worth its registers, unless both are already
  // there.
  if (dot && llvm::any_of(inFlight, [&](const Pending &pending) {
        return readsRegisters(pending.dot) && readsRegisters(dot) &&
               isMadeAfter(dot.getLhs(), pending.dot);
      }))
    return inFlight.size();
  size_t count = 0;
  for (auto [i, pending] : llvm::enumerate(inFlight)) {
    Value result = pending.dot;
    if (dot && result == dot.getAddend() && result.hasOneUse() &&
        dot.getInstruction() == pending.dot.getInstruction())
      pending.continued = true;
    else if (replacesOperand(op, pending.dot) ||
             llvm::any_of(result.getUsers(), [&](Operation *user) {
               return op->isAncestor(user);
             }))
      count = i + 1;
  }
  return count;
}

void WaitPlacer::retire(size_t count, Operation *before) {
  if (count == 0)
    return;
  // Before 13.3, ptxas may reuse the registers of a left operand too early
  // unless the wait that frees them leaves nothing pending.
  if (llvm::any_of(
          ArrayRef(inFlight).take_front(count),
          [&](const Pending &pending) { return readsRegisters(pending.dot); }))
    count = inFlight.size();
  SmallVector<Value> results;
  for (Pending &pending : MutableArrayRef(inFlight).take_front(count))
    if (!pending.continued)
      results.push_back(pending.dot);
  OpBuilder b(before);
  insertWait(b, inFlight[count - 1].dot.getLoc(), results,
             inFlight.size() - count);
  for (Pending &pending : MutableArrayRef(inFlight).take_front(count))
    for (ReleaseOp release : pending.releases)
      release->moveBefore(before);
  inFlight.erase(inFlight.begin(), inFlight.begin() + count);
  hasWaitedForSome = !inFlight.empty();
}

void WaitPlacer::holdBack(ReleaseOp release) {
  Operation *channel = release.getChannel().getDefiningOp();
  for (Pending &pending : llvm::reverse(inFlight))
    if (channelOf(pending.dot.getLhs()) == channel ||
        channelOf(pending.dot.getRhs()) == channel)
      return pending.releases.push_back(release);
}

/// Ends a step by waiting only for the step before, whose stages it releases.
void WaitPlacer::keepInFlight() {
  SmallVector<ReleaseOp> releases;
  SmallVector<Value> results;
  for (Pending &pending : inFlight) {
    releases.append(pending.releases);
    if (!pending.continued)
      results.push_back(loop->getOp()->getResult(
          pending.dot->use_begin()->getOperandNumber()));
  }
  ImplicitLocOpBuilder b(inFlight.back().dot.getLoc(), block.getTerminator());
  auto waitAndRelease = [&](ValueRange ready, size_t pending, uint64_t keep) {
    insertWait(b, b.getLoc(), ready, pending);
    for (ReleaseOp release : releases)
      cast<ReleaseOp>(b.clone(*release)).setKeep(keep);
  };
  waitAndRelease({}, inFlight.size(), 1);
  b.setInsertionPointAfter(loop->getOp());
  waitAndRelease(results, 0, 0);
  for (ReleaseOp release : releases)
    release.erase();
}

void WaitPlacer::run() {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (op->hasTrait<OpTrait::IsTerminator>()) {
      if (loop && loop->getOp()->hasAttr(kInFlightAttr) &&
          inFlight.size() == collect<DotOp>(loop->getOp()).size())
        return keepInFlight();
      return retire(inFlight.size(), op);
    }
    auto dot = dyn_cast<DotOp>(op);
    if (dot)
      dot.setAsynchronous(canRunInBackground(dot));
    retire(countNeededBy(op), op);
    if (dot && dot.getAsynchronous())
      inFlight.push_back({.dot = dot});
    if (auto release = dyn_cast<ReleaseOp>(op))
      holdBack(release);
  }
  assert(inFlight.empty() && "a matmul outside all loops is used in its block");
}

} // namespace

void placeWaits(Block &block) { WaitPlacer(block).run(); }

} // namespace kiln::warp
