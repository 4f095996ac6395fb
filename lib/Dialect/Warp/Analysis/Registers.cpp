// How many registers a kernel's consumers need, and how many they can have.

#include "kiln/Dialect/Warp/Analysis/Registers.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace kiln::warp {

using layout::kGroupThreads;

/// What a thread needs beside its tiles: addresses, counters and temporaries.
static constexpr int64_t kScalarRegisters = 32;

int64_t countWords(Type tile) {
  auto type = cast<RankedTensorType>(tile);
  Type element = type.getElementType();
  // Conditions live in predicates, or are computed again.
  if (element.isInteger(1))
    return 0;
  int64_t bits = element.isTF32() ? 32 : element.getIntOrFloatBitWidth();
  return llvm::divideCeilSigned(
      cast<LayoutAttr>(type.getEncoding()).getValue().countRegisters() * bits,
      32);
}

/// The tile whose registers `tile` only renames or repeats. Null if it takes
/// none, since it can be made from a scalar at each use.
static Value storageOf(Value tile) {
  Operation *op = tile.getDefiningOp();
  while (isa_and_present<tile::BroadcastOp, tile::ReshapeOp, tile::TransposeOp>(
      op)) {
    tile = op->getOperand(0);
    op = tile.getDefiningOp();
  }
  return isa_and_present<tile::SplatOp, tile::IotaOp, arith::ConstantOp>(op)
             ? Value()
             : tile;
}

/// The fragments of `mma.sync`, or the partial sums of an instruction whose own
/// accumulator is too narrow.
static int64_t countTemporaries(DotOp dot) {
  const target::MatmulInstruction &instruction = dot.getDeclaration();
  int64_t half = countWords(dot.getType()) / 2;
  return (instruction.issuer != target::Issuer::Warpgroup ? half : 0) +
         (needsPromotion(dot) ? half : 0);
}

using Ops = DenseSet<Operation *>;

/// The copies that producers make, and the ops whose results only those need.
static Ops findProducersOps(gpu::GPUFuncOp kernel) {
  Ops ops;
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    auto copy = dyn_cast<CopyOp>(op);
    if (copy ? ringOf(copy.getChannel()).hasMbarriers()
             : !op->use_empty() && tile::isMovable(op) &&
                   llvm::all_of(op->getUsers(), [&](Operation *user) {
                     return ops.contains(user);
                   }))
      ops.insert(op);
  });
  return ops;
}

namespace {

/// The live ranges of one block's tiles, as places in the order of its step. In
/// a loop a range may run past the end, and then wraps round.
class LiveRanges {
public:
  /// `inherited` are the tiles from outside that die within the block.
  LiveRanges(const Step &step, ArrayRef<Value> inherited, const Ops &ignored)
      : step(step) {
    for (auto [place, op] : llvm::enumerate(step.order))
      places[op] = static_cast<int64_t>(place);
    for (Value tile : inherited)
      ranges[tile] = {0, 0};
    for (Operation *op : step.order) {
      if (isa<DotOp>(op))
        extend(op->getResult(0), op, places[op] + 1);
      for (Value input : findInputs(op))
        if (!ignored.contains(input.getDefiningOp()))
          use(input, op, places[op] + countPlacesHeld(input, op));
    }
    // What a loop yields is live up to its use in the next step.
    if (Block &block = step.getBlock();
        !step.getLoop() && block.mightHaveTerminator())
      for (Value result : block.back().getOperands())
        use(result, &block.back(), std::ssize(step.order));
  }

  /// The registers that are live at each place.
  SmallVector<int64_t> count() const {
    int64_t size = std::ssize(step.order);
    SmallVector<int64_t> live(size + 1);
    for (auto [tile, range] : ranges) {
      int64_t words = countWords(tile.getType());
      for (auto [start, end] = range; end > start; start = 0, end -= size) {
        live[start] += words;
        live[std::min(end, size)] -= words;
      }
    }
    std::partial_sum(live.begin(), live.end(), live.begin());
    return live;
  }

  /// The tiles whose last use lies within the op at `place`.
  SmallVector<Value> findDying(int64_t place) const {
    SmallVector<Value> dying;
    for (auto [tile, range] : ranges)
      if (range.first < place && range.second == place + 1)
        dying.push_back(tile);
    return dying;
  }

private:
  /// For how many places from its own `user` keeps an input's registers.
  int64_t countPlacesHeld(Value input, Operation *user) {
    if (user->getNumRegions() > 0)
      return llvm::is_contained(user->getOperands(), input) ? 0 : 1;
    auto dot = dyn_cast<DotOp>(user);
    if (!dot || input == dot.getAddend())
      return 0;
    // An operand is in use until the matmuls that are issued together end.
    return llvm::size(ArrayRef(step.order)
                          .drop_front(places[user])
                          .take_while(llvm::IsaPred<DotOp>));
  }

  void use(Value input, Operation *user, int64_t end) {
    if (!tile::isTile(input) || !(input = storageOf(input)))
      return;
    Step::Origin origin = step.trace(input, user);
    Value tile = storageOf(origin.value);
    Operation *source = tile ? tile.getDefiningOp() : nullptr;
    if (places.contains(source))
      extend(tile, source, end + origin.distance * std::ssize(step.order));
    else if (tile && ranges.contains(tile))
      ranges[tile].second = std::max(ranges[tile].second, end);
  }

  void extend(Value tile, Operation *source, int64_t end) {
    // The results of control flow are counted within it while it runs.
    int64_t start = places[source] + (source->getNumRegions() > 0 ? 1 : 0);
    auto &range = ranges.try_emplace(tile, start, start).first->second;
    range.second = std::max(range.second, end);
  }

  const Step &step;
  DenseMap<Operation *, int64_t> places;
  llvm::MapVector<Value, std::pair<int64_t, int64_t>> ranges;
};

} // namespace

/// Whether `op` is a matmul, or reads the result of one of the MMA role.
static bool givesAccumulator(Operation *op) {
  auto read = dyn_cast<ReadOp>(op);
  return isa<DotOp>(op) || (read && isInTensorMemory(read.getBuffer()));
}

/// The most registers that the tiles of `block` hold at any of its matmuls, or
/// as the consumers read a result of the MMA role and load what joins it.
static int64_t findPeak(Block &block, ArrayRef<Value> inherited,
                        const Step *trial, const Ops &ignored) {
  Step step = trial && &trial->getBlock() == &block ? *trial : Step(block);
  LiveRanges ranges(step, inherited, ignored);
  SmallVector<int64_t> live = ranges.count();
  int64_t peak = 0;
  bool hasResult = false;
  for (auto [place, op] : llvm::enumerate(step.order)) {
    if (auto dot = dyn_cast<DotOp>(op)) {
      peak = std::max(peak, live[place] + countTemporaries(dot));
    } else if (givesAccumulator(op) || (hasResult && isa<tile::LoadOp>(op))) {
      hasResult = true;
      peak = std::max(peak, live[place]);
    } else if (op->getNumRegions() > 0 &&
               llvm::any_of(collect<Operation *>(op), givesAccumulator)) {
      // A loop needs its inputs in every step, but a branch may use them up.
      SmallVector<Value> dying;
      if (isa<scf::IfOp>(op))
        dying = ranges.findDying(static_cast<int64_t>(place));
      int64_t outside = live[place];
      for (Value tile : dying)
        outside -= countWords(tile.getType());
      for (Region &region : op->getRegions())
        for (Block &inner : region)
          peak =
              std::max(peak, outside + findPeak(inner, dying, trial, ignored));
    }
  }
  return peak;
}

int64_t estimateRegisters(gpu::GPUFuncOp kernel, const Step *trial) {
  return findPeak(kernel.front(), {}, trial, findProducersOps(kernel)) +
         kScalarRegisters;
}

/// The most registers that the tiles of `block` hold at an op that needs its
/// operands whole. `ptxas` can run the other ops an element at a time.
static int64_t findHeldPeak(Block &block, const Ops &ignored) {
  Step step(block);
  LiveRanges ranges(step, {}, ignored);
  SmallVector<int64_t> live = ranges.count();
  int64_t peak = 0;
  for (auto [place, op] : llvm::enumerate(step.order)) {
    if (op->getNumRegions() == 0 &&
        !isa<DotOp, tile::ReduceOp, tile::ScanOp, tile::SortOp>(op) &&
        !hasEffect<MemoryEffects::Write>(op))
      continue;
    int64_t outside = live[place];
    peak = std::max(peak, outside);
    if (isa<scf::IfOp>(op))
      for (Value tile : ranges.findDying(static_cast<int64_t>(place)))
        outside -= countWords(tile.getType());
    for (Region &region : op->getRegions())
      for (Block &inner : region)
        peak = std::max(peak, outside + findHeldPeak(inner, ignored));
  }
  return peak;
}

int64_t countHeldRegisters(gpu::GPUFuncOp kernel) {
  Ops ignored = findProducersOps(kernel);
  // An operand that a step computes is made a fragment at a time.
  for (auto dot : collect<DotOp>(kernel))
    for (Value operand : {dot.getLhs(), dot.getRhs()})
      if (Value tile = tile::isTile(operand) ? storageOf(operand) : Value();
          tile && tile.getDefiningOp() &&
          tile.getParentBlock() == dot->getBlock())
        ignored.insert(tile.getDefiningOp());
  return findHeldPeak(kernel.front(), ignored);
}

int64_t getBlocksPerSm(gpu::GPUFuncOp kernel) {
  auto blocks = kernel->getAttrOfType<IntegerAttr>(kBlocksPerSmAttr);
  return blocks ? blocks.getInt() : 1;
}

int64_t countLaunchRegisters(gpu::GPUFuncOp kernel,
                             const target::Limits &limits) {
  int64_t threads = getComputeThreads(kernel) + kGroupThreads;
  int64_t registers = std::min(limits.registersPerBlock,
                               limits.registersPerSm / getBlocksPerSm(kernel));
  return std::min(registers / threads, limits.registersPerThread) /
         kRegisterStep * kRegisterStep;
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
  // A producer's 64-bit index arithmetic spills below the larger of its two
  // counts, which costs less than a spill among the consumers. One that gathers
  // holds an address for each of its rows.
  bool gathers = hasGatheringProducer(kernel);
  // Only WGMMA needs so many registers at once that the last ones are worth it.
  int64_t producer = gathers ? 120 : 56,
          least = gathers ? 72
                  : target.has(target::Capability::Wgmma)
                      ? kLeastProducerRegisters
                      : 40;
  while (producer > least && left(producer) < wanted &&
         left(least) > left(producer))
    producer -= kRegisterStep;
  if (!target.has(target::Capability::Setmaxnreg) ||
      collect<DotOp>(kernel).empty() || consumers % kGroupThreads != 0 ||
      left(producer) <= even)
    return {even, even, false};
  return {left(producer), producer, true};
}

} // namespace kiln::warp
