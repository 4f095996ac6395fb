// Loops, branches and roles, over registers.

#include "TensorMemory.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::device {

/// Whether a tile's registers go round a loop in whole words. LLVM would
/// otherwise give each narrow element a register, and pack them again at every
/// use.
static bool travelsPacked(Value value) {
  Type element = getElementTypeOrSelf(value);
  return tile::isTile(value) && !element.isInteger(1) &&
         storageBits(element) < 32;
}

/// The registers of `tile` in the order in which they are packed: along the
/// axis on which a thread holds the most neighbours, since those are converted
/// and stored together. For a transposed accumulator, that is not the last
/// axis.
static SmallVector<int64_t> findPackingOrder(Value tile) {
  const Layout &layout = layoutOf(tile);
  auto axes = llvm::to_vector(llvm::seq<int64_t>(layout.getRank()));
  llvm::sort(axes, [&](int a, int b) {
    return std::pair(layout.getRun(a), a) < std::pair(layout.getRun(b), b);
  });
  Layout packed = layout.permute(axes);
  SmallVector<int64_t> back = invertPermutationVector(axes), order;
  for (int64_t i = 0; i < layout.countRegisters(); ++i)
    order.push_back(*layout.findRegister(
        applyPermutation(packed.getRegisterOffset(i), back)));
  return order;
}

static Registers send(KernelLowering &k, ValueRange values) {
  Registers words;
  for (Value value : values)
    words.append(
        travelsPacked(value)
            ? k.b.pack(applyPermutation(k.get(value), findPackingOrder(value)))
            : k.get(value));
  return words;
}

static void receive(KernelLowering &k, ValueRange values, ValueRange words) {
  for (Value value : values) {
    SmallVector<Type> types = registerTypes(value);
    size_t count = types.size();
    if (travelsPacked(value)) {
      count = llvm::divideCeil(count * storageBits(types.front()), 32);
      k.set(value, applyPermutation(
                       k.b.unpack(words, types.front(), std::ssize(types)),
                       invertPermutationVector(findPackingOrder(value))));
    } else {
      k.set(value, words.take_front(count));
    }
    words = words.drop_front(count);
  }
}

void lower(KernelLowering &k, scf::ForOp op) {
  Registers results =
      k.b.loop(k.scalar(op.getLowerBound()), k.scalar(op.getUpperBound()),
               k.scalar(op.getStep()), send(k, op.getInitArgs()),
               [&](Value index, const Registers &carried) {
                 k.set(op.getInductionVar(), {index});
                 receive(k, op.getRegionIterArgs(), carried);
                 k.lowerBlock(*op.getBody());
                 return send(k, op.getYieldedValues());
               });
  receive(k, op.getResults(), results);
}

/// Lowers `from` into a new block of `to`, and gives what it yields.
static Registers lowerRegion(KernelLowering &k, Region &from, Region &to) {
  k.b.createBlock(&to);
  return k.lowerBlock(from.front());
}

void lower(KernelLowering &k, scf::IfOp op) {
  auto branch = scf::IfOp::create(
      k.b, registerTypes(op.getResults()), k.scalar(op.getCondition()),
      /*addThenBlock=*/false, /*addElseBlock=*/false);
  OpBuilder::InsertionGuard guard(k.b);
  for (auto [from, to] : llvm::zip(op.getRegions(), branch.getRegions()))
    if (!from->empty())
      scf::YieldOp::create(k.b, lowerRegion(k, *from, *to));
  k.setAll(op.getResults(), branch.getResults());
}

/// The constant step of a loop that only looks for the first index at which a
/// test of scalars fails.
static std::optional<int64_t> findSearchStep(scf::WhileOp op) {
  auto isScalar = [](Operation *inner) {
    return (tile::isMovable(inner) ||
            isa<scf::IfOp, scf::YieldOp, scf::ConditionOp>(inner)) &&
           llvm::none_of(inner->getResults(), tile::isTile);
  };
  if (op.getNumResults() != 1 ||
      !(op.getType(0).isInteger(32) || op.getType(0).isInteger(64)) ||
      !llvm::equal(op.getConditionOp().getArgs(), op.getBeforeArguments()) ||
      !llvm::all_of(llvm::drop_begin(warp::collect<Operation *>(op)), isScalar))
    return std::nullopt;
  auto next = op.getYieldOp().getOperand(0).getDefiningOp<arith::AddIOp>();
  return next && next.getLhs() == op.getAfterArguments().front()
             ? getConstantIntValue(next.getRhs())
             : std::nullopt;
}

/// Each lane of the warp tests another index, so a search seldom loops at all.
static void lowerSearch(KernelLowering &k, scf::WhileOp op, int64_t step) {
  CodeBuilder &b = k.b;
  Type type = op.getType(0), word = b.getI32Type();
  auto advance = [&](Value first, Value lanes) {
    return b.add(first, b.mul(b.resize(lanes, type), step));
  };
  auto search = scf::WhileOp::create(
      b, TypeRange{type, word}, k.get(op.getInits().front()), [](auto &&...) {},
      [](auto &&...) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(search.getBeforeBody());
  Value first = search.getBeforeArguments().front();
  k.set(op.getBeforeArguments().front(), {advance(first, k.lane)});
  k.lowerBlock(*op.getBeforeBody());
  Value found = b.intrinsic(
      "llvm.nvvm.vote.ballot.sync", word,
      {b.i32(-1), b.bitXor(k.scalar(op.getConditionOp().getCondition()), 1)});
  scf::ConditionOp::create(b, b.equal(found, 0), ValueRange{first, found});
  b.setInsertionPointToEnd(search.getAfterBody());
  scf::YieldOp::create(
      b, advance(search.getAfterArguments().front(), b.i32(layout::kWarpSize)));
  b.setInsertionPointAfter(search);
  Value lane = LLVM::CountTrailingZerosOp::create(b, search.getResult(1),
                                                  /*is_zero_poison=*/true);
  k.set(op.getResult(0), {advance(search.getResult(0), lane)});
}

void lower(KernelLowering &k, scf::WhileOp op) {
  if (auto step = k.isSingleThread() ? std::nullopt : findSearchStep(op))
    return lowerSearch(k, op, *step);
  CodeBuilder &b = k.b;
  Registers initial = send(k, op.getInits());
  OperationState state(b.getLoc(), scf::WhileOp::getOperationName(), initial,
                       TypeRange());
  auto lowerPart = [&](Block &from, TypeRange types) {
    b.createBlock(state.addRegion(), {}, types,
                  SmallVector<Location>(types.size(), b.getLoc()));
    receive(k, from.getArguments(), b.getInsertionBlock()->getArguments());
    k.lowerBlock(from);
  };
  {
    OpBuilder::InsertionGuard guard(b);
    lowerPart(*op.getBeforeBody(), ValueRange(initial).getTypes());
    Registers passed = send(k, op.getConditionOp().getArgs());
    scf::ConditionOp::create(b, k.scalar(op.getConditionOp().getCondition()),
                             passed);
    state.addTypes(ValueRange(passed).getTypes());
    lowerPart(*op.getAfterBody(), state.types);
    scf::YieldOp::create(b, send(k, op.getYieldOp().getOperands()));
  }
  receive(k, op.getResults(), b.create(state)->getResults());
}

/// Blocks exchange data only through mbarriers, so their meeting may be
/// relaxed. `fence.mbarrier_init` makes it publish the initialisation of those.
static void meetCluster(KernelLowering &k) {
  NVVM::ClusterArriveRelaxedOp::create(k.b, UnitAttr());
  NVVM::ClusterWaitOp::create(k.b, UnitAttr());
}

/// The next kernel may start at once, so that its blocks begin their own early
/// loads as soon as an SM has room. A streamer never waits, and a kernel
/// without roles only where it must.
static void overtakeEarlierKernel(KernelLowering &k) {
  NVVM::GriddepcontrolOp::create(k.b,
                                 NVVM::GridDepActionKind::launch_dependents);
  auto wait = [&k] {
    NVVM::GriddepcontrolOp::create(k.b, NVVM::GridDepActionKind::wait);
  };
  int64_t streamer = warp::streamerOf(k.kernel);
  if (streamer == 0) {
    k.awaitEarlier = wait;
    return;
  }
  ArrayRef<int64_t> warps =
      (*k.kernel.getOps<warp::RolesOp>().begin()).getWarps();
  Value place = k.b.sub(k.warp, llvm::sum_of(warps.take_front(streamer)));
  k.b.when(k.b.bitXor(k.b.below(place, warps[streamer]), 1), wait);
}

void followEarlierKernel(KernelLowering &k) {
  if (k.launch.getDependent() && k.kernel->hasAttr(warp::kEarlyAttr))
    return overtakeEarlierKernel(k);
  if (k.launch.getDependent())
    NVVM::GriddepcontrolOp::create(k.b, NVVM::GridDepActionKind::wait);
  // Of two kernels that overlap, the later must never hold the columns that the
  // earlier is waiting for.
  if (k.tensorMemory)
    k.tensorMemory->allocate();
  if (k.launch.getDependent())
    NVVM::GriddepcontrolOp::create(k.b,
                                   NVVM::GridDepActionKind::launch_dependents);
}

/// The named barrier at which warpgroup 0 waits for its turn; the others
/// follow.
static constexpr int64_t kFirstTurnBarrier = 2;
static constexpr int64_t kTurnThreads = 2 * layout::kGroupThreads;

static Value ownGroup(KernelLowering &k) {
  return k.b.div(k.warp, layout::kWarpsPerGroup);
}

static void takeTurn(KernelLowering &k) {
  k.namedBarrier(k.b.add(ownGroup(k), kFirstTurnBarrier), kTurnThreads);
}

static void passTurn(KernelLowering &k) {
  Value next =
      k.b.rem(k.b.add(ownGroup(k), 1), k.warps / layout::kWarpsPerGroup);
  NVVM::BarrierArriveOp::create(k.b, k.b.add(next, kFirstTurnBarrier),
                                k.b.i32(kTurnThreads));
}

void lower(KernelLowering &k, warp::TakeTurnOp) { takeTurn(k); }
void lower(KernelLowering &k, warp::PassTurnOp) { passTurn(k); }

/// The last warpgroup opens the circle of turns, and the first one closes it.
void lowerConsumers(KernelLowering &k, warp::RolesOp op) {
  bool inTurns = !warp::collect<warp::TakeTurnOp>(op).empty();
  if (inTurns)
    k.b.when(k.b.equal(ownGroup(k), k.warps / layout::kWarpsPerGroup - 1),
             [&] { passTurn(k); });
  k.lowerBlock(op.getRoles().front().front());
  if (inTurns)
    k.b.when(k.b.equal(ownGroup(k), 0), [&] { takeTurn(k); });
}

/// Fetches TMA's descriptors while the block sets itself up.
static void prefetchTensorMaps(KernelLowering &k) {
  k.b.when(k.b.equal(k.thread, k.warps * layout::kWarpSize), [&] {
    for (BlockArgument argument : k.kernel.getArguments())
      if (k.kernel.getArgAttr(argument.getArgNumber(),
                              LLVM::LLVMDialect::getByValAttrName()))
        k.b.ptx("prefetch.tensormap [$0];", {}, k.scalar(argument));
  });
}

void lower(KernelLowering &k, warp::RolesOp op) {
  CodeBuilder &b = k.b;
  bool clustered = k.launch.getCluster() > 1;
  prefetchTensorMaps(k);
  // Nobody may touch a barrier before its block has initialised it.
  NVVM::FenceMbarrierInitOp::create(b);
  if (clustered)
    meetCluster(k);
  else
    NVVM::Barrier0Op::create(b);
  followEarlierKernel(k);

  auto rebalance = [&](size_t role, NVVM::SetMaxRegisterAction action) {
    if (auto counts = op.getRegisters())
      NVVM::SetMaxRegisterOp::create(b, (*counts)[role], action);
  };
  auto branch =
      scf::IfOp::create(b, b.less(k.warp, k.warps), /*withElseRegion=*/true);
  b.setInsertionPoint(branch.thenYield());
  rebalance(0, NVVM::SetMaxRegisterAction::increase);
  lowerConsumers(k, op);

  b.setInsertionPoint(branch.elseYield());
  rebalance(1, NVVM::SetMaxRegisterAction::decrease);
  int64_t first = k.warps;
  for (auto [region, warps] :
       llvm::drop_begin(llvm::zip(op.getRoles(), op.getWarps()))) {
    // The last role of a pair is the MMA role, which the first block runs.
    bool isShared = isPaired(k) && &region == &op.getRoles().back();
    b.when(b.both(isShared ? leadsPair(k) : Value(),
                  b.below(b.sub(k.warp, first), warps)),
           [&] { k.lowerProducer(region.front(), warps); });
    first += warps;
  }

  b.setInsertionPointAfter(branch);
  if (clustered)
    meetCluster(k);
}

void lower(KernelLowering &k, gpu::ReturnOp op) {
  if (k.tensorMemory)
    k.tensorMemory->release();
  // Shared memory must outlive the TMA stores that read it.
  if (llvm::any_of(warp::collect<warp::StoreOp>(k.kernel),
                   [](warp::StoreOp store) { return !!store.getMap(); }))
    NVVM::CpAsyncBulkWaitGroupOp::create(k.b, 0, k.b.getUnitAttr());
  LLVM::ReturnOp::create(k.b, ValueRange());
}

} // namespace kiln::device
