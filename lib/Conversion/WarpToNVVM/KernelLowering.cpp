// The state of lowering one kernel: registers, threads and synchronisation.

#include "KernelLowering.h"

#include "Printing.h"
#include "TensorMemory.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using kiln::layout::kWarpSize;

namespace kiln::device {

/// Barrier 0 is the whole block's, producer included.
static constexpr int64_t kComputeBarrier = 1;
/// A kernel that needs no more than this has registers to spare for addresses.
static constexpr int64_t kRoomyRegisters = 200;
/// The same, where two blocks share an SM.
static constexpr int64_t kRoomyRegistersOfTwo = 120;

KernelLowering::KernelLowering(gpu::GPUFuncOp kernel,
                               const target::Architecture &target,
                               LLVM::LLVMFuncOp function, LLVM::GlobalOp memory)
    : b(kernel.getLoc(), &function.front()), kernel(kernel),
      launch(kernel->getAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr)),
      warps(warp::getComputeWarps(kernel)), target(target),
      entry(function.front()) {
  setAll(kernel.getArguments(), function.getArguments());
  shared = LLVM::AddressOfOp::create(b, memory);
  thread = NVVM::ThreadIdXOp::create(
      b, b.getI32Type(),
      LLVM::ConstantRangeAttr::get(b.getContext(), 32, 0, launch.getThreads()));
  lane = b.rem(thread, kWarpSize);
  warp = b.div(thread, kWarpSize);
  studyKernel();
  if (hasUniformWarp)
    warp = shuffleFrom(warp, b.i32(0));
}

KernelLowering::KernelLowering(const KernelLowering &fused,
                               gpu::GPUFuncOp phase, const Registers &inputs,
                               int64_t base)
    : b(fused.b), kernel(phase), launch(fused.launch),
      warps(warp::getComputeWarps(phase)), warp(fused.warp), isPhase(true),
      target(fused.target), entry(fused.entry),
      shared(b.advance(fused.shared, base)), roleThreads(fused.roleThreads) {
  // Each run reads its numbers anew. LLVM would otherwise hoist what all phases
  // compute from them out of the kernel's loops, and keep it in registers.
  for (auto [argument, input] : llvm::zip(phase.getArguments(), inputs)) {
    Value own = input.getType().isInteger(64) ? b.ptx("", input, {})[0] : input;
    // The mask shows LLVM the variant's bounds, so that it computes in 32 bits.
    if (auto within = phase.getArgAttrOfType<DenseI64ArrayAttr>(
            argument.getArgNumber(), warp::kWithinAttr);
        within && within[0] >= 0)
      own = b.bitAnd(own, llvm::NextPowerOf2(within[1]) - 1);
    set(argument, {own});
  }
  studyKernel();
  forgetThread();
  if (hasUniformWarp && !isSingleThread())
    warp = shuffleFrom(b.div(thread, kWarpSize), b.i32(0));
}

void KernelLowering::studyKernel() {
  for (auto dot : warp::collect<warp::DotOp>(kernel))
    hasWgmma |= dot.getDeclaration().issuer == target::Issuer::Warpgroup;
  // Only after a shuffle does ptxas know that all lanes agree, and keep
  // descriptors and coordinates in uniform registers.
  hasUniformWarp = hasWgmma || !kernel.getOps<warp::RolesOp>().empty();
  isShortOfRegisters = warp::estimateRegisters(kernel) >
                       (warp::getBlocksPerSm(kernel) > 1 ? kRoomyRegistersOfTwo
                                                         : kRoomyRegisters);
}

static int64_t countRegisters(Value value) {
  return tile::isTile(value) ? layoutOf(value).countRegisters() : 1;
}

SmallVector<Type> registerTypes(ValueRange values) {
  SmallVector<Type> types;
  for (Value value : values)
    types.append(countRegisters(value),
                 registerType(getElementTypeOrSelf(value)));
  return types;
}

Registers KernelLowering::getAll(ValueRange values) const {
  Registers all;
  for (Value value : values)
    all.append(get(value));
  return all;
}

void KernelLowering::setAll(ValueRange values, ValueRange held) {
  for (Value value : values) {
    set(value, held.take_front(countRegisters(value)));
    held = held.drop_front(countRegisters(value));
  }
}

Value KernelLowering::at(Value tile, ArrayRef<int64_t> offset) const {
  return registers.at(tile)[*layoutOf(tile).findRegister(offset)];
}

void KernelLowering::reject(Operation *op) {
  op->emitOpError("cannot stand in a planned kernel whose launch is bound");
  failed = true;
  for (Value result : op->getResults())
    for (Type type : registerTypes(result))
      registers[result].push_back(LLVM::PoisonOp::create(b, type));
}

void KernelLowering::lowerOp(Operation *op) {
  if (takeOver && takeOver(op))
    return;
  auto widened = [&](Value number) {
    set(op->getResult(0), {b.resize(number, b.getI64Type())});
  };
  TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::IfOp, scf::WhileOp, gpu::ReturnOp,
            arith::ConstantOp, tile::CountOp, tile::LengthOp, tile::ConvertOp,
            tile::IotaOp, tile::SplatOp, tile::BroadcastOp, tile::ReshapeOp,
            tile::TransposeOp, tile::MaskOp, tile::ReduceOp, tile::ScanOp,
            tile::LoadOp, tile::StoreOp, tile::AtomicOp, warp::RolesOp,
            warp::RelayoutOp, warp::PartialReduceOp, warp::PartOp,
            warp::PartsOp, warp::ReducePartsOp, warp::StoreOp, warp::ReadOp,
            warp::ShareOp, warp::ClearTailOp, warp::RingOp, warp::SendOp,
            warp::ReceiveOp, warp::AcquireOp, warp::CopyOp, warp::CommitOp,
            warp::DrainOp, warp::TakeTurnOp, warp::PassTurnOp, warp::WaitOp,
            warp::ReleaseOp, warp::DotOp, warp::DotWaitOp>(
          [&](auto known) { lower(*this, known); })
      .Case<tile::ExchangeOp, tile::GatherOp, tile::HistogramOp, tile::SortOp,
            tile::SliceOp, tile::StackOp, tile::PrintOp, arith::MulFOp>(
          [&](auto known) { lower(*this, known); })
      .Case([&](warp::AccumulatorOp zeros) { lower(*this, zeros); })
      .Case([&](warp::BarrierOp) { barrier(); })
      .Case([&](warp::BlockIndexOp) {
        widened(NVVM::BlockIdXOp::create(b, b.getI32Type()));
      })
      .Case([&](warp::BlockCountOp) {
        widened(NVVM::GridDimXOp::create(b, b.getI32Type()));
      })
      // Users read the operands of a view or a channel, and the parent those of
      // a terminator.
      .Case<tile::ViewOp, warp::ChannelOp, scf::YieldOp, scf::ConditionOp>(
          [](Operation *) {})
      .Default([&](Operation *) {
        if (tile::isLanewise(op))
          lowerLanewise(*this, op);
        else
          reject(op);
      });
}

void KernelLowering::forgetThread() {
  thread = b.bitAnd(
      b.ptx("mov.u32 $0, %tid.x;", b.i32(0), {}).front(),
      llvm::PowerOf2Ceil(roleThreads > 1 ? roleThreads : launch.getThreads()) -
          1);
  lane = b.rem(thread, kWarpSize);
  if (!hasUniformWarp)
    warp = b.div(thread, kWarpSize);
}

void KernelLowering::asSingleThread(function_ref<void()> body) {
  llvm::SaveAndRestore<int64_t> threads(roleThreads, 1);
  b.when(elect(), body);
}

void KernelLowering::lowerProducer(Block &block, int64_t producerWarps) {
  // The MMA role keeps its whole warp, which clears the tails of operands.
  if (producerWarps == 1 &&
      !block.walk([](warp::DotOp) { return WalkResult::interrupt(); })
           .wasInterrupted())
    return asSingleThread([&] { lowerBlock(block); });
  llvm::SaveAndRestore threads(roleThreads, producerWarps * kWarpSize);
  // Such a role begins at a multiple of its size.
  llvm::SaveAndRestore ownThread(thread, b.rem(thread, roleThreads));
  llvm::SaveAndRestore ownWarp(warp, b.rem(warp, producerWarps));
  lowerBlock(block);
}

void KernelLowering::asLeader(function_ref<void()> body) {
  if (isSingleThread())
    return body();
  b.when(b.equal(warp, 0), [&] { b.when(elect(), body); });
}

void KernelLowering::deferCopy(std::function<void()> issue) {
  deferredCopies.emplace_back(b.getLoc(), std::move(issue));
}

void KernelLowering::issueCopies(int64_t shares) {
  Location outer = b.getLoc();
  for (int64_t left =
           llvm::divideCeilSigned(std::ssize(deferredCopies), shares);
       left > 0; --left) {
    b.setLoc(deferredCopies.front().first);
    deferredCopies.front().second();
    deferredCopies.pop_front();
  }
  b.setLoc(outer);
}

Registers KernelLowering::lowerBlock(Block &block) {
  llvm::SaveAndRestore outerWait(awaitEarlier);
  Location outer = b.getLoc();
  auto outerNumbers = std::tuple(thread, lane, warp);
  // Positions that a rare branch needs would otherwise be held round its loop.
  if (isa<scf::IfOp>(block.getParentOp()) &&
      llvm::any_of(block, llvm::IsaPred<tile::IotaOp, warp::StoreOp>))
    forgetThread();
  DenseMap<Operation *, Chain> chains = findLongChains(block);
  DenseSet<Operation *> inChains;
  for (const Chain &chain : llvm::make_second_range(chains))
    inChains.insert_range(chain);
  for (Operation &op : block) {
    b.setLoc(op.getLoc());
    if (awaitEarlier && warp::needsEarlierKernels(op)) {
      issueCopies();
      std::exchange(awaitEarlier, nullptr)();
    }
    if (auto chain = chains.find(&op); chain != chains.end())
      lowerLongChain(*this, chain->second);
    if (inChains.contains(&op))
      continue;
    if (op.getNumRegions() > 0 || isa<warp::CommitOp>(op))
      issueCopies();
    // So would the swizzled addresses that a step's writes need, and those of
    // what a tile reads once.
    if (isShortOfRegisters && (isa<warp::ShareOp, warp::StoreOp>(op) ||
                               (isa<warp::ReadOp>(op) &&
                                op.getParentOp()->hasAttr(warp::kTilesAttr))))
      forgetThread();
    if (tensorMemory && isa<scf::ForOp, scf::WhileOp>(op))
      tensorMemory->enter(&op);
    lowerOp(&op);
    if (tensorMemory)
      tensorMemory->leave(&op);
    // An epilogue's addresses would otherwise be held through all matmuls.
    if (op.getNumRegions() > 0 && !warp::collect<warp::DotOp>(&op).empty())
      forgetThread();
  }
  std::tie(thread, lane, warp) = outerNumbers;
  b.setLoc(outer);
  if (block.empty() || !block.back().hasTrait<OpTrait::IsTerminator>())
    return {};
  return getAll(block.back().getOperands());
}

void KernelLowering::addDigits(Position &position, ArrayRef<Digit> digits,
                               Value number) {
  int64_t weight = 1;
  for (size_t i = 0; i < digits.size(); ++i) {
    // Digits that continue one another are one field of the number.
    Digit digit = digits[i];
    while (i + 1 < digits.size() && digits[i + 1].axis == digit.axis &&
           digits[i + 1].stride == digit.stride * digit.size)
      digit.size *= digits[++i].size;
    if (!digit.isReplicated())
      position[digit.axis] =
          b.add(b.mul(b.rem(b.div(number, weight), digit.size), digit.stride),
                position[digit.axis]);
    weight *= digit.size;
  }
}

Position KernelLowering::warpPosition(const Layout &layout) {
  Position position(layout.getRank(), b.i32(0));
  addDigits(position, layout.getWarps(), warp);
  return position;
}

Position KernelLowering::threadPosition(const Layout &layout) {
  Position position = warpPosition(layout);
  addDigits(position, layout.getLanes(), lane);
  return position;
}

Value KernelLowering::isOwner(const Layout &layout) {
  Value owner;
  int64_t weight = 1;
  for (const Digit &digit : layout.getThreads()) {
    if (digit.isReplicated())
      owner =
          b.both(owner, b.equal(b.rem(b.div(thread, weight), digit.size), 0));
    weight *= digit.size;
  }
  return owner;
}

Value KernelLowering::isInside(const Layout &layout, ArrayRef<int64_t> shape,
                               const Position &position,
                               ArrayRef<int64_t> offset) {
  Coordinates furthest = layout.getThreadOffset(layout.countThreads() - 1);
  Value inside;
  for (int axis = 0; axis < layout.getRank(); ++axis)
    if (offset[axis] + furthest[axis] >= shape[axis])
      inside =
          b.both(inside, b.less(position[axis], shape[axis] - offset[axis]));
  return inside;
}

void KernelLowering::barrier() {
  if (launch.getThreads() == warps * kWarpSize)
    NVVM::Barrier0Op::create(b);
  else
    namedBarrier(b.i32(kComputeBarrier), warps * kWarpSize);
}

void KernelLowering::namedBarrier(Value number, int64_t threads) {
  // The dialect's op does not always parse again once it has been printed.
  LLVM::CallIntrinsicOp::create(
      b, b.getStringAttr("llvm.nvvm.barrier.cta.sync.aligned.count"),
      ValueRange{number, b.i32(threads)});
}

void KernelLowering::syncWarp() { NVVM::SyncWarpOp::create(b, b.i32(-1)); }

void KernelLowering::fenceProxy() {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(b.getContext(),
                                 NVVM::SharedSpace::shared_cta));
}

Value KernelLowering::elect() {
  return NVVM::ElectSyncOp::create(b, b.getI1Type(), Value());
}

Value KernelLowering::shuffleXor(Value value, int64_t mask) {
  Registers words = b.pack(value);
  for (Value &word : words)
    word = NVVM::ShflOp::create(b, b.getI32Type(), b.i32(-1), word, b.i32(mask),
                                b.i32(kWarpSize - 1), NVVM::ShflKind::bfly,
                                UnitAttr());
  return b.unpack(words, value.getType(), 1).front();
}

Value KernelLowering::shuffleFrom(Value word, Value source) {
  return NVVM::ShflOp::create(b, b.getI32Type(), b.i32(-1), word, source,
                              b.i32(kWarpSize - 1), NVVM::ShflKind::idx,
                              UnitAttr());
}

Value KernelLowering::createVariable(Type type) {
  Value one = b.i32(1);
  OpBuilder top(&entry, std::next(one.getDefiningOp()->getIterator()));
  return LLVM::AllocaOp::create(
      top, b.getLoc(), LLVM::LLVMPointerType::get(b.getContext()), type, one);
}

Value KernelLowering::createCounter(Type type) {
  Value variable = createVariable(type);
  ImplicitLocOpBuilder top(b.getLoc(), b.getContext());
  top.setInsertionPointAfterValue(variable);
  LLVM::StoreOp::create(top, LLVM::ConstantOp::create(top, type, 0), variable);
  return variable;
}

Value KernelLowering::sharedAddress(Value offset) {
  return b.add(LLVM::PtrToIntOp::create(b, b.getI32Type(), shared).getResult(),
               offset);
}

} // namespace kiln::device
