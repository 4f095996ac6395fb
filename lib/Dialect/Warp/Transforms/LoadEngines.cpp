// Which loads pass through shared memory, which engine copies them, and who
// drives it.

#include "LoadEngines.h"

#include "StagingBuffers.h"
#include "Workload.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace kiln::warp {

bool isBeyondProducer(Value value) {
  Operation *op = value.getDefiningOp();
  return op && op->getNumRegions() == 0 && value.getType().isIntOrFloat() &&
         (!tile::isMovable(op) ||
          llvm::any_of(op->getOperands(), tile::isTile));
}

namespace {

using target::Capability;

constexpr StringLiteral kUnaligned =
    "its rows are not known to be aligned to 16 bytes";

/// Where a tile's elements go before they are combined along an axis.
struct Reach {
  explicit Reach(tile::LoadOp load, ArrayRef<View> views = {}) {
    SetVector<Value> values;
    values.insert(load);
    for (View view : views)
      values.insert(view.load);
    for (size_t i = 0; i < values.size(); ++i) {
      for (OpOperand &use : values[i].getUses()) {
        Operation *user = use.getOwner();
        if (auto access = dyn_cast<tile::AccessOpInterface>(user)) {
          subscript |= llvm::is_contained(access.getSubscripts(), values[i]);
        } else if (isa<DotOp>(user)) {
          Operation *top = load->getBlock()->findAncestorOpInBlock(*user);
          if (use != cast<DotOp>(user).getAddendMutable() &&
              (!matmul || top->isBeforeInBlock(matmul)))
            matmul = top;
        } else if (tile::isMovable(user) && !isa<tile::ReduceOp>(user)) {
          values.insert_range(user->getResults());
        }
      }
    }
  }

  Operation *matmul = nullptr;
  bool subscript = false;
};

int64_t bytesOf(tile::LoadOp load) {
  return llvm::product_of(load.getCapacities()) *
         load.getTensor().getType().getStorageBits() / 8;
}

/// How far `part` lies past `whole`, if that is a constant.
std::optional<int64_t> distanceBetween(Value whole, Value part) {
  if (whole == part)
    return 0;
  if (auto sum = part.getDefiningOp<arith::AddIOp>();
      sum && sum.getLhs() == whole)
    return getConstantIntValue(sum.getRhs());
  std::optional<int64_t> from = getConstantIntValue(whole);
  std::optional<int64_t> to = getConstantIntValue(part);
  return from && to ? llvm::checkedSub(*to, *from) : std::nullopt;
}

/// Where `part` lies in the tile of `whole`, if it begins on a swizzle atom of
/// that tile's buffer and holds the same elements.
std::optional<View> findView(tile::LoadOp whole, tile::LoadOp part) {
  if (whole.getTensor() != part.getTensor() ||
      whole->getBlock() != part->getBlock() ||
      whole.getKinds() != part.getKinds() ||
      whole.getCapacities().size() != 2 || !findCopyableLoad(part) ||
      findRounding(whole) || findRounding(part))
    return std::nullopt;
  auto access = cast<tile::AccessOpInterface>(*whole);
  View view{part, {0, 0}};
  for (int64_t d = 0; d < whole.getTensor().getType().getRank(); ++d) {
    std::optional<int64_t> distance =
        distanceBetween(whole.getSubscripts()[d], part.getSubscripts()[d]);
    if (distance && access.getKind(d) == tile::SubscriptKind::Range)
      view.origin[access.getAxis(d)] = *distance;
    else if (distance != 0)
      return std::nullopt;
  }
  std::array<int64_t, 2> atom = {8, 8 * fullVectorOf(whole)};
  for (int axis : {0, 1}) {
    int64_t start = view.origin[axis], size = part.getCapacities()[axis];
    int64_t capacity = whole.getCapacities()[axis];
    bool same = start == 0 && size == capacity &&
                whole.getLengths()[axis] == part.getLengths()[axis];
    bool within = start >= 0 && start <= capacity - size &&
                  start % atom[axis] == 0 &&
                  isConstantIntValue(whole.getLengths()[axis], capacity) &&
                  isConstantIntValue(part.getLengths()[axis], size);
    if (!same && !within)
      return std::nullopt;
  }
  return view;
}

class EngineChooser {
public:
  EngineChooser(gpu::GPUFuncOp kernel, const target::Architecture &target);

  SmallVector<StagedLoad> run();

private:
  StringRef whyNotPrefetched(tile::LoadOp load);
  bool isWorthStagingForEpilogue(tile::LoadOp load);
  StringRef whyNotTma(tile::LoadOp load);
  StringRef whyNoGatherProducer(tile::LoadOp load);
  std::optional<StagedLoad> choose(tile::LoadOp load, ArrayRef<View> views);

  gpu::GPUFuncOp kernel;
  const target::Architecture &target;
  SmallVector<tile::LoadOp> loads;
  /// Whether its matmuls keep the tensor cores busy. Thin ones wait for memory,
  /// and several small blocks on an SM hide that better than one with a
  /// producer.
  bool isLarge = false;
  /// Whether some loop's operand can be left to a producer, and some to one
  /// that gathers.
  bool hasProducer = true, hasGatherProducer = false;
  /// The shared memory that three stages of the operands would leave.
  int64_t spareBytes;
};

EngineChooser::EngineChooser(gpu::GPUFuncOp kernel,
                             const target::Architecture &target)
    : kernel(kernel), target(target), loads(collect<tile::LoadOp>(kernel)),
      spareBytes(target.limits.sharedOptIn * 7 / 8) {
  llvm::erase_if(loads, std::not_fn(tile::isTile));
  if (getComputeWarps(kernel) == layout::kWarpsPerGroup &&
      suitsTwoSmallBlocks(kernel))
    spareBytes /= 2;
  for (auto dot : collect<DotOp>(kernel))
    isLarge |= *llvm::min_element(dot.getType().getShape()) >= 32 &&
               (dot.getDeclaration().issuer == target::Issuer::Warpgroup ||
                getComputeWarps(kernel) >= 2 * layout::kWarpsPerGroup);
  bool anyInLoop = false, anyByTma = false;
  for (tile::LoadOp load : loads) {
    if (!Reach(load).matmul)
      continue;
    bool inLoop = findEnclosingLoop(load);
    spareBytes -= bytesOf(load) * (inLoop ? 3 : 1);
    anyInLoop |= inLoop;
    if (!inLoop || !findRows(load) || !findCopyableLoad(findRows(load)))
      continue;
    if (whyNotTma(load).empty())
      anyByTma = true;
    else
      hasGatherProducer |= whyNoGatherProducer(load).empty();
  }
  // A producer takes the registers that a second block would have.
  hasProducer = !anyInLoop || anyByTma || hasGatherProducer;
}

/// Whether memory says where the loop's range begins, as it does for a row of a
/// sparse matrix.
bool walksSegment(Loop loop) {
  scf::ForOp counted = loop.getCounted();
  auto count = counted ? counted.getUpperBound().getDefiningOp<tile::CountOp>()
                       : nullptr;
  if (!count)
    return false;
  Slice start(counted->getParentOfType<gpu::GPUFuncOp>().getBody());
  start.add(count.getStart());
  return llvm::any_of(start.getOps(), llvm::IsaPred<tile::LoadOp>);
}

/// In a loop without matmuls, all that staging buys is bytes in flight.
StringRef EngineChooser::whyNotPrefetched(tile::LoadOp load) {
  std::optional<Loop> loop = Loop::around(load->getBlock());
  if (!loop)
    return "no matmul or loop waits for it";
  int64_t bytes = 0, windows = 0;
  // The buffer of a tile with few rows is mostly padding.
  int64_t stage = 0;
  for (auto other : loop->getBody().getOps<tile::LoadOp>()) {
    windows += other.getTensor() == load.getTensor() ? 1 : 0;
    bytes += bytesOf(other);
    Value rows = tile::isTile(other) ? findRows(other) : Value();
    stage += rows && findCopyableLoad(rows) ? chooseBuffer(rows, {}).getBytes()
                                            : bytesOf(other);
    // Staging both passes halves a norm's speed on Hopper.
    if (isReadTwice(other))
      return "two loops read the tensor, the second from the cache";
  }
  if (bytes < getComputeThreads(kernel) * layout::kVectorBits / 8)
    return "a step loads too little to be worth a barrier";
  if (bytes > target.limits.sharedOptIn / 6 || 3 * stage > spareBytes)
    return "shared memory has no room for three steps' loads";
  if (takesAtMost(loop->getOp(), 2))
    return "its loop has two steps at most";
  if (windows > 2)
    return "a step reads several windows of the tensor, which the L1 can serve";
  if (cast<tile::AccessOpInterface>(*load).getGatherRank() > 0 &&
      walksSegment(*loop))
    return "it gathers for a segment, which is seldom as long as a pipeline";
  if (!Lookahead::find(*loop, load.getOperation()))
    return "its address depends on what the step before computes";
  return {};
}

/// A producer can fetch a tile that the epilogue needs while the main loop
/// runs.
bool EngineChooser::isWorthStagingForEpilogue(tile::LoadOp load) {
  bool followsMainLoop = llvm::any_of(*load->getBlock(), [&](Operation &op) {
    return isLoop(&op) && op.isBeforeInBlock(load) &&
           !collect<DotOp>(&op).empty();
  });
  // A producer must end before the parts of a split loop are combined.
  if (!followsMainLoop || !collect<ReducePartsOp>(kernel).empty() ||
      load.getCapacities().size() != 2 || !hasProducer ||
      !whyNotTma(load).empty() || 2 * bytesOf(load) > spareBytes)
    return false;
  spareBytes -= bytesOf(load);
  return true;
}

StringRef EngineChooser::whyNotTma(tile::LoadOp load) {
  auto access = cast<tile::AccessOpInterface>(*load);
  Value rows = findRows(load);
  if (!target.has(Capability::Tma) || !rows || !isContiguous(load))
    return "it is not rows of a tensor";
  ArrayRef<int64_t> capacities = load.getCapacities();
  bool isPadded = chooseBuffer(rows, findBufferUses(rows)).getShape() !=
                  tile::shapeOf(rows.getType());
  if (access.getGatherRank() > 0) {
    if (!findPages(load) || isPadded)
      return "it is a gather whose rows are not known to lie in runs of 8";
    if (!isLarge)
      return "several small blocks on an SM gather faster than a producer";
  }
  if (StringRef obstacle = whyTensorIsNotMappable(load); !obstacle.empty())
    return obstacle;
  if (capacities.size() > 2 && *llvm::max_element(capacities.drop_back()) > 256)
    return "a box has at most 256 elements along each axis";
  if (!tile::isWrittenByKernel(load))
    return {};
  for (int64_t d = 0; d < load.getTensor().getType().getRank(); ++d)
    if (int axis = access.getAxis(d);
        axis >= 0 && (isPadded || access.getGatherRank() > 0 ||
                      !endsAtEdge(access, d, capacities[axis])))
      return "its box may reach elements that another block writes";
  return {};
}

StringRef EngineChooser::whyNoGatherProducer(tile::LoadOp load) {
  if (!target.has(Capability::Tma) || !target.has(Capability::CpAsync) ||
      !target.has(Capability::Setmaxnreg))
    return "the target has no mbarriers, or cannot rebalance registers";
  if (!isLarge || getComputeWarps(kernel) % layout::kWarpsPerGroup != 0)
    return "the block is too small to spare a warpgroup";
  if (vectorOf(load) < fullVectorOf(load)) {
    // A few unaligned scales are not worth a warpgroup beside TMA. A producer
    // has too few registers for the elements of an unaligned gather.
    if (!kernel->hasAttr(kGeneralAttr) ||
        load.getTensor().getType().getStorageBits() < 8 ||
        llvm::any_of(load.getSubscripts(), tile::isTile))
      return kUnaligned;
    if (collect<DotOp>(kernel).size() > 2)
      return "the consumers need all registers for their many matmuls";
  }
  // A producer has no scratch area, so its tiles must need no exchange.
  Slice addresses(kernel.getBody(), isBeyondProducer);
  addresses.addInputsOf(load);
  for (Value value : addresses.getValues()) {
    Operation *op = value.getDefiningOp();
    if (tile::isTile(value) &&
        (!op || tile::shapeOf(value.getType()).size() > 1 ||
         !tile::isMovable(op) ||
         !(tile::isLanewise(op) ||
           isa<tile::IotaOp, tile::SplatOp, tile::MaskOp, tile::LoadOp,
               arith::ConstantOp>(op))))
      return "only the consumers can compute its subscripts";
  }
  return {};
}

std::optional<StagedLoad> EngineChooser::choose(tile::LoadOp load,
                                                ArrayRef<View> views) {
  Decision decision(load, "load");
  Reach reach(load, views);
  auto direct = [&](const Twine &reason) {
    decision.choose("ld.global", reason);
    return std::nullopt;
  };
  auto staged = [&](Engine engine, bool byProducer, StringRef name,
                    const Twine &detail) {
    decision.choose(name, detail);
    return StagedLoad{load, engine, byProducer, reach.matmul,
                      SmallVector<View, 0>(views)};
  };
  if (reach.subscript)
    return direct("it is a subscript");
  // Nothing may follow a nested parallel loop, not even a release.
  if (isa_and_present<tile::ParallelOp>(reach.matmul))
    return direct("it is read once for a nested parallel loop");
  Operation *parent = load->getParentOp();
  bool forMatmul =
      reach.matmul || (isLoop(parent) && !collect<DotOp>(parent).empty());
  StringRef needless = forMatmul ? "" : whyNotPrefetched(load);
  Value rows = findRows(load);
  bool copyable =
      rows && findCopyableLoad(rows) &&
      (rows == load || chooseBuffer(rows, findBufferUses(rows)).getShape() ==
                           tile::shapeOf(rows.getType()));
  if (!needless.empty() && !(copyable && isWorthStagingForEpilogue(load)))
    return direct(needless);
  if (!copyable) {
    if (reach.matmul && findEnclosingLoop(load) && !canLoadEarly(load))
      decision.warn("this matmul operand is not prefetched, since a store of "
                    "the kernel may come before it; store to another tensor, "
                    "or after the loop");
    return direct(canLoadEarly(load) ? "it is not rows of a tensor"
                                     : "it may see one of the kernel's stores");
  }

  if ((forMatmul || !needless.empty()) &&
      decision.require(target, Capability::Tma, "tma")) {
    StringRef obstacle = whyNotTma(load);
    if (decision.require(obstacle.empty(), "tma", obstacle) &&
        decision.require(hasProducer, "tma",
                         "a producer would serve no load of the loops")) {
      std::optional<Pages> pages = findPages(load);
      return staged(Engine::Tma, true, "tma",
                    pages ? "one box for each run of " +
                                std::to_string(pages->rows) + " rows"
                          : "");
    }
  }
  int64_t bits = load.getTensor().getType().getStorageBits();
  bool endsOnByte = divisorOf(load.getLengths().back()) * bits >= 8;
  bool isAligned =
      decision.require(target, Capability::CpAsync, "cp.async") &&
      decision.require(vectorOf(load) == fullVectorOf(load) && endsOnByte,
                       "cp.async", kUnaligned);
  if (!isAligned && !reach.matmul)
    return direct("nothing can copy it in the background");
  if (!isAligned && (!target.has(Capability::CpAsync) || bits < 8))
    return staged(Engine::Registers, false, "ld.global",
                  "through shared memory");
  StringRef obstacle = whyNoGatherProducer(load);
  bool byProducer =
      forMatmul && target.has(Capability::Tma) &&
      decision.require(obstacle.empty(), "a producer", obstacle) &&
      hasGatherProducer;
  if (isAligned)
    return staged(Engine::CpAsync, byProducer, "cp.async",
                  byProducer ? "by a producer warpgroup" : "");
  return staged(Engine::CpAsync, byProducer, "ld.global",
                Twine(byProducer ? "by a producer warpgroup, " : "") +
                    "through shared memory, or cp.async where the rows turn "
                    "out aligned");
}

SmallVector<StagedLoad> EngineChooser::run() {
  SmallVector<StagedLoad> staged;
  DenseMap<Operation *, bool> isView;
  for (auto [i, load] : llvm::enumerate(loads)) {
    if (isView.lookup(load))
      continue;
    SmallVector<View> views;
    for (tile::LoadOp later : ArrayRef(loads).drop_front(i + 1))
      if (std::optional<View> view = findView(load, later);
          view && !isView.lookup(later))
        views.push_back(*view);
    std::optional<StagedLoad> chosen = choose(load, views);
    if (!chosen)
      continue;
    staged.push_back(*chosen);
    for (View view : views) {
      isView[view.load] = true;
      Decision(view.load, "load")
          .choose("a view", "it lies within another load's buffer");
    }
  }
  return staged;
}

} // namespace

SmallVector<StagedLoad> chooseEngines(gpu::GPUFuncOp kernel,
                                      const target::Architecture &target) {
  return EngineChooser(kernel, target).run();
}

} // namespace kiln::warp
