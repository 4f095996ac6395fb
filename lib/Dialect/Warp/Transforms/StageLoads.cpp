// Routes the loads round products through channels.

#include "StagingBuffers.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Products.h"
#include "kiln/Dialect/Warp/Analysis/Slice.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_STAGELOADS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

using target::Capability;

enum class Engine : uint8_t { Bulk, Asynchronous, Plain };

struct StagedLoad {
  tile::LoadOp load;
  Engine engine;
  /// The first op of the load's block that multiplies it, if any does.
  Operation *product;
};

/// Where a tile's lanes go before they are combined along an axis.
struct Reach {
  explicit Reach(tile::LoadOp load) {
    SetVector<Value> values;
    values.insert(load);
    for (size_t i = 0; i < values.size(); ++i) {
      for (OpOperand &use : values[i].getUses()) {
        Operation *user = use.getOwner();
        if (auto access = dyn_cast<tile::AccessOpInterface>(user)) {
          subscript |= llvm::is_contained(access.getSubscripts(), values[i]);
        } else if (isa<DotOp>(user)) {
          Operation *top = load->getBlock()->findAncestorOpInBlock(*user);
          if (use.getOperandNumber() < 2 &&
              (!product || top->isBeforeInBlock(product)))
            product = top;
        } else if (tile::isMovable(user) && !isa<tile::ReduceOp>(user)) {
          values.insert_range(user->getResults());
        }
      }
    }
  }

  Operation *product = nullptr;
  bool subscript = false;
};

/// A producer takes the registers that a second block would have. That does not
/// pay if the threads must gather every operand that the loops read.
bool isWorthAProducer(gpu::GPUFuncOp kernel) {
  SmallVector<tile::LoadOp> repeated = collect<tile::LoadOp>(kernel);
  llvm::erase_if(repeated, [](tile::LoadOp load) {
    return !load->getParentOfType<scf::ForOp>() || !Reach(load).product;
  });
  return repeated.empty() || llvm::any_of(repeated, [](tile::LoadOp load) {
           return whyNotMappable(load).empty();
         });
}

/// Chooses how to copy `load`, or nothing where it should go to registers.
std::optional<StagedLoad> plan(tile::LoadOp load,
                               const target::Architecture &target,
                               bool worthAProducer) {
  if (!tile::isTile(load))
    return std::nullopt;
  Decision decision(load, "load");
  auto direct = [&](const Twine &reason) {
    decision.choose("ld.global", reason);
    return std::nullopt;
  };
  Reach reach(load);
  Operation *parent = load->getParentOp();
  bool besideProduct =
      isa<scf::ForOp>(parent) && !collect<DotOp>(parent).empty();
  if (reach.subscript || (!reach.product && !besideProduct))
    return direct("no product waits for it");
  if (!findCopyableLoad(load))
    return direct(tile::isWrittenByKernel(load)
                      ? "it may see one of the kernel's stores"
                      : "it is not rows of a tensor");

  Slice addresses(load->getParentOfType<gpu::GPUFuncOp>().getBody());
  addresses.addControlOf(load);
  for (Value operand : load->getOperands())
    addresses.add(operand);
  StringRef obstacle = whyNotMappable(load);
  if (decision.require(target, Capability::Tma, "tma") &&
      decision.require(obstacle.empty(), "tma", obstacle) &&
      decision.require(addresses.isScalar(), "tma",
                       "its address depends on what the kernel computes") &&
      decision.require(worthAProducer, "tma",
                       "a producer would serve no load of the loops")) {
    decision.choose("tma");
    return StagedLoad{load, Engine::Bulk, reach.product};
  }
  bool endsOnByte = divisorOf(load.getLengths().back()) *
                        load.getTensor().getType().getStorageBits() >=
                    8;
  if (decision.require(target, Capability::CpAsync, "cp.async") &&
      decision.require(vectorOf(load) == fullVectorOf(load) && endsOnByte,
                       "cp.async",
                       "its rows are not known to be aligned to 16 bytes")) {
    decision.choose("cp.async");
    return StagedLoad{load, Engine::Asynchronous, reach.product};
  }
  if (!reach.product)
    return direct("nothing can copy it in the background");
  if (target.has(Capability::CpAsync) &&
      load.getTensor().getType().getStorageBits() >= 8) {
    decision.choose(
        "ld.global",
        "through shared memory, or cp.async where the rows turn out aligned");
    return StagedLoad{load, Engine::Asynchronous, reach.product};
  }
  decision.choose("ld.global", "through shared memory");
  return StagedLoad{load, Engine::Plain, reach.product};
}

/// Moves what `load` needs above `first`, if it does not depend on anything
/// that must stay below.
bool hoistOperands(tile::LoadOp load, Operation *first,
                   ArrayRef<StagedLoad> all) {
  Slice slice(*load->getParentRegion());
  for (Value operand : load->getOperands())
    slice.add(operand);
  SmallVector<Operation *> moved;
  for (Operation *op = first; op != load; op = op->getNextNode()) {
    if (!slice.contains(op))
      continue;
    if (!tile::isMovable(op) ||
        llvm::any_of(all, [&](StagedLoad staged) { return staged.load == op; }))
      return false;
    moved.push_back(op);
  }
  for (Operation *op : moved)
    op->moveBefore(first);
  return true;
}

using Group = SmallVector<StagedLoad>;

/// Whether `product` takes its left operand from `group`.
bool takesLeftFrom(Operation *product, ArrayRef<StagedLoad> group) {
  auto dot = dyn_cast<DotOp>(product);
  return dot && llvm::any_of(group, [&](StagedLoad staged) {
           return staged.load == findCopyableLoad(dot.getLhs());
         });
}

/// Whether ptxas could interleave two products if no wait stood between them.
bool canInterleave(Operation *first, Operation *second) {
  auto dot = dyn_cast<DotOp>(second);
  if (!dot || dot.getDeclaration().issuer != target::Issuer::Warp)
    return false;
  Slice operands(*dot->getParentRegion());
  operands.add(dot.getLhs());
  operands.add(dot.getRhs());
  return !operands.contains(first);
}

/// Loads share a stage to share its synchronisation. A bulk stage is kept to
/// products that start together, so that none waits for a later one's loads.
SmallVector<Group> groupLoads(ArrayRef<StagedLoad> loads) {
  SmallVector<Group> groups;
  for (StagedLoad staged : loads) {
    bool bulk = staged.engine == Engine::Bulk;
    auto reversed = llvm::reverse(groups);
    auto group = llvm::find_if(reversed, [&](Group &candidate) {
      StagedLoad &first = candidate.front();
      return first.load->getBlock() == staged.load->getBlock() &&
             (first.engine == Engine::Bulk) == bulk &&
             (!bulk || !first.product || !staged.product ||
              first.product == staged.product ||
              takesLeftFrom(staged.product, candidate) ||
              canInterleave(first.product, staged.product));
    });
    if (group != reversed.end() &&
        hoistOperands(staged.load, group->front().load, loads))
      group->push_back(staged);
    else
      groups.push_back({staged});
  }
  return groups;
}

/// Zeroes what TMA copied from past the tile's end but before the tensor's.
void clearTails(ImplicitLocOpBuilder &b, tile::LoadOp load, Value buffer,
                ArrayRef<BufferUse> uses) {
  auto access = cast<tile::AccessOpInterface>(*load);
  for (auto [dimension, start] : llvm::enumerate(load.getSubscripts())) {
    auto d = static_cast<int64_t>(dimension);
    int axis = access.getAxis(d);
    if (axis < 0)
      continue;
    int64_t capacity = load.getCapacities()[axis], extent = 0;
    if (llvm::is_contained(load.getZeroed(), axis))
      extent = capacity;
    for (BufferUse use : uses)
      if (use.getDepthAxis() == axis &&
          std::cmp_less(capacity, use.dot.getDepth()))
        extent = std::max<int64_t>(extent, use.dot.getDepth());
    if (extent == 0 || endsAtEdge(access, d, extent))
      continue;
    Value length = load.getLengths()[axis];
    Value copied = tile::LengthOp::create(
        b, start, viewOf(access).getDimensions()[d], extent);
    Value early =
        arith::CmpIOp::create(b, arith::CmpIPredicate::slt, length, copied);
    OpBuilder inner = scf::IfOp::create(b, early).getThenBodyBuilder();
    ClearTailOp::create(inner, b.getLoc(), buffer, axis, length);
  }
}

void createCopy(ImplicitLocOpBuilder &b, StagedLoad staged, ChannelOp channel,
                size_t index) {
  tile::LoadOp load = staged.load;
  BufferType buffer = channel.getType().getBuffers()[index];
  Value map;
  LayoutAttr layout;
  if (staged.engine == Engine::Bulk) {
    OpBuilder top(channel);
    map = createTensorMap(top, load, buffer, /*shares=*/1);
  } else {
    int64_t threads =
        getComputeThreads(load->getParentOfType<gpu::GPUFuncOp>());
    layout = LayoutAttr::get(
        b.getContext(), layout::Layout::ofVectors(buffer.getShape(), threads,
                                                  fullVectorOf(load)));
  }
  CopyOp::create(b, load.getLoc(), load.getTensor(), load.getSubscripts(),
                 load.getLengths(), load.getKinds(), load.getCapacities(),
                 channel, index, map, DenseI64ArrayAttr(), layout,
                 staged.engine == Engine::Asynchronous);
}

void stage(Group &group, Operation *kernelLoop) {
  SmallVector<SmallVector<BufferUse>> uses;
  SmallVector<BufferType> buffers;
  for (StagedLoad staged : group) {
    uses.push_back(findBufferUses(staged.load));
    buffers.push_back(chooseBuffer(staged.load, uses.back()));
  }
  tile::LoadOp first = group.front().load;
  bool bulk = group.front().engine == Engine::Bulk;
  ImplicitLocOpBuilder b(first.getLoc(), kernelLoop);
  auto channel = ChannelOp::create(b, ChannelType::get(b.getContext(), buffers),
                                   /*stages=*/1, bulk, /*multicast=*/false,
                                   IntegerAttr(), IntegerAttr());
  b.setInsertionPoint(first);
  AcquireOp::create(b, channel);
  for (auto [index, staged] : llvm::enumerate(group))
    createCopy(b, staged, channel, index);
  CommitOp::create(b, channel);
  auto wait = WaitOp::create(
      b, SmallVector<Type>(buffers.begin(), buffers.end()), channel);

  for (auto [staged, buffer, direct] :
       llvm::zip(group, wait.getBuffers(), uses)) {
    b.setLoc(staged.load.getLoc());
    b.setInsertionPoint(staged.load);
    if (bulk)
      clearTails(b, staged.load, buffer, direct);
    for (BufferUse use : direct)
      use.bind(buffer);
    staged.load.replaceAllUsesWith(
        ReadOp::create(b, staged.load.getType(), buffer, DenseI64ArrayAttr())
            .getResult());
    staged.load.erase();
  }
}

/// Releases the stage after the last op that uses one of its buffers.
void release(WaitOp wait) {
  Operation *last = wait;
  for (Operation *user : wait->getUsers()) {
    Operation *top = wait->getBlock()->findAncestorOpInBlock(*user);
    if (last->isBeforeInBlock(top))
      last = top;
  }
  OpBuilder b(last->getBlock(), std::next(last->getIterator()));
  ReleaseOp::create(b, wait.getLoc(), wait.getChannel());
}

LogicalResult stageLoads(gpu::GPUFuncOp kernel,
                         const target::Architecture &target) {
  SmallVector<StagedLoad> loads;
  bool producer = isWorthAProducer(kernel);
  for (auto load : collect<tile::LoadOp>(kernel))
    if (auto staged = plan(load, target, producer))
      loads.push_back(*staged);
  for (Group &group : groupLoads(loads))
    stage(group, kernel.front().findAncestorOpInBlock(*group.front().load));
  shareComputedOperands(kernel);
  tile::eraseDeadOps(kernel);
  for (auto wait : collect<WaitOp>(kernel))
    release(wait);
  return success();
}

struct StageLoads : impl::StageLoadsBase<StageLoads> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {}, stageLoads)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
