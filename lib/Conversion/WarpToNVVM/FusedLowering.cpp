// The code round the phases of a fused kernel.

#include "FusedLowering.h"

#include "kiln/Dialect/Warp/Analysis/Streamer.h"

using namespace mlir;
using kiln::layout::kWarpSize;

namespace kiln::device {

/// The barrier of all warps that run in step. A phase's own warps may be at
/// their lower ones meanwhile.
static constexpr int64_t kPhaseBarrier = 15;

static int64_t integerOf(Operation *op, StringRef name) {
  auto number = op->getAttrOfType<IntegerAttr>(name);
  return number ? number.getInt() : 0;
}

static SmallVector<warp::RingOp> ringsBetweenRoles(gpu::GPUFuncOp kernel) {
  return llvm::filter_to_vector(kernel.getOps<warp::RingOp>(),
                                std::mem_fn(&warp::RingOp::hasMbarriers));
}

FusedLowering::FusedLowering(KernelLowering &fused)
    : fused(fused), b(fused.b), ended(fused.createCounter(b.getI64Type())),
      endedByAll(fused.createCounter(b.getI64Type())) {
  for (fusion::PhaseOp phase : fusion::phasesOf(fused.kernel))
    if (llvm::any_of(phase.getKernels(), [](gpu::GPUFuncOp kernel) {
          return !ringsBetweenRoles(kernel).empty();
        }))
      forChosenKernel(phase, /*inputs=*/{}, [](KernelLowering &k) {
        for (warp::RingOp ring : ringsBetweenRoles(k.kernel))
          initializeBarriers(k, ring);
      });
  // `warp.roles` begins with a barrier of its own.
  if (fused.kernel.getOps<warp::RolesOp>().empty()) {
    meet(fused);
  } else {
    progress = fused.sharedAddress(
        b.i32(integerOf(fused.kernel, fusion::kProgressAttr)));
    b.when(b.equal(fused.thread, 0),
           [&] { b.ptx("st.shared.u64 [$0], 0;", {}, progress); });
  }
  fused.takeOver = [this](Operation *op) {
    auto phase = dyn_cast<fusion::PhaseOp>(op);
    if (phase && this->fused.isSingleThread())
      runAhead(phase);
    else if (phase)
      runInStep(phase);
    return phase != nullptr;
  };
}

static Value load(CodeBuilder &b, Value variable) {
  return LLVM::LoadOp::create(b, b.getI64Type(), variable);
}

Value FusedLowering::counterOf(CodeBuilder &here, Value phase) const {
  return here.advance(
      fused.scalar(fused.kernel.getArgument(0)),
      here.mul(here.rem(phase, +KILN_COUNTERS), +KILN_COUNTER_BYTES));
}

void FusedLowering::meet(KernelLowering &k) const {
  k.syncWarp();
  k.namedBarrier(k.b.i32(kPhaseBarrier), fused.warps * kWarpSize);
}

void FusedLowering::forChosenKernel(fusion::PhaseOp phase, ValueRange inputs,
                                    Body body) {
  for (auto [number, kernel] : llvm::enumerate(phase.getKernels())) {
    b.when(b.equal(fused.scalar(phase.getChoice()), number), [&] {
      KernelLowering k(fused, kernel, fused.getAll(inputs),
                       integerOf(kernel, fusion::kBaseAttr));
      body(k);
      if (k.hasFailed())
        fused.reject(phase);
    });
  }
}

void FusedLowering::inlineKernel(KernelLowering &k,
                                 function_ref<void(warp::RolesOp)> roles) {
  k.takeOver = [&](Operation *op) {
    if (auto ring = dyn_cast<warp::RingOp>(op))
      createCursors(k, ring);
    else if (auto own = dyn_cast<warp::RolesOp>(op))
      roles(own);
    return isa<warp::RingOp, warp::RolesOp, gpu::ReturnOp>(op);
  };
  k.lowerBlock(k.kernel.front());
}

void FusedLowering::resumeRole(KernelLowering &k, warp::RolesOp roles,
                               size_t role) {
  SmallVector<std::pair<warp::RingOp, Value>> kept;
  for (auto [number, ring] : llvm::enumerate(ringsBetweenRoles(k.kernel))) {
    if (ring.getFiller() != role && ring.getReader() != role)
      continue;
    Value &place = places[{k.kernel->getParentOp(), role, number}];
    if (!place)
      place = fused.createCounter(b.getI32Type());
    kept.emplace_back(ring, place);
    moveCursors(k, ring, LLVM::LoadOp::create(k.b, b.getI32Type(), place));
  }
  if (role == 0)
    lowerConsumers(k, roles);
  else
    k.lowerBlock(roles.getRoles()[role].front());
  for (auto [ring, place] : kept)
    LLVM::StoreOp::create(k.b, findPlace(k, ring, role), place);
}

/// Each counter serves every `KILN_COUNTERS`th phase. No block adds to it again
/// before all have done so, since no phase waits for one further back.
void FusedLowering::waitForGrid(KernelLowering &k, Value phase) {
  CodeBuilder &here = k.b;
  here.when(here.less(load(here, endedByAll), here.add(phase, 1)), [&] {
    here.when(here.equal(k.thread, 0), [&] {
      Value blocks = here.resize(NVVM::GridDimXOp::create(here, b.getI32Type()),
                                 b.getI64Type());
      here.ptx(
          "{\n.reg .pred ready;\n.reg .b64 seen;\nKILN_WAIT:\n"
          "ld.acquire.gpu.global.u64 seen, [$0];\n"
          "setp.ge.u64 ready, seen, $1;\n@!ready bra KILN_WAIT;\n}",
          {},
          {counterOf(here, phase),
           here.mul(here.add(here.div(phase, +KILN_COUNTERS), 1), blocks)});
    });
    meet(k);
    LLVM::StoreOp::create(here, here.add(phase, 1), endedByAll);
  });
}

void FusedLowering::stampTime(fusion::PhaseOp phase, int64_t sign) {
  Value timers = fused.scalar(fused.kernel.getArgument(1));
  Value isWanted =
      b.less(b.i64(0),
             LLVM::PtrToIntOp::create(b, b.getI64Type(), timers).getResult());
  Value block = NVVM::BlockIdXOp::create(b, b.getI32Type());
  b.when(b.both(isWanted, b.equal(b.bitOr(block, fused.thread), 0)), [&] {
    Value now = b.ptx("mov.u64 $0, %globaltimer;", b.i64(0), {}).front();
    b.ptx("red.relaxed.gpu.global.add.u64 [$0], $1;", {},
          {b.advance(timers, phase.getLoop() * sizeof(int64_t)),
           b.mul(now, sign)});
  });
}

/// Orders what threads have done in global memory before what TMA does next.
static void fenceGlobalProxy(KernelLowering &k) {
  NVVM::FenceProxyOp::create(k.b, NVVM::ProxyKind::async_global,
                             NVVM::SharedSpaceAttr());
}

static bool storesByTma(gpu::GPUFuncOp kernel) {
  return llvm::any_of(warp::collect<warp::StoreOp>(kernel),
                      [](warp::StoreOp store) { return !!store.getMap(); });
}

static bool hasProducer(fusion::PhaseOp phase) {
  return !warp::collect<warp::RolesOp>(phase.getModule()).empty();
}

void FusedLowering::runInStep(fusion::PhaseOp phase) {
  Value own = load(b, ended);
  stampTime(phase, -1);
  Value awaited = b.sub(own, phase.getWait());
  forChosenKernel(phase, phase.getInputs(), [&](KernelLowering &k) {
    auto streamer = static_cast<size_t>(warp::streamerOf(k.kernel));
    auto lowerRoles = [&](warp::RolesOp roles) {
      k.b.when(k.b.less(k.warp, k.warps), [&] { resumeRole(k, roles, 0); });
      int64_t next = k.warps;
      for (size_t role = 1; role < roles.getWarps().size(); ++role) {
        if (role == streamer)
          continue;
        k.b.when(k.b.equal(k.warp, next++), [&] {
          k.asSingleThread([&] {
            fenceGlobalProxy(k);
            resumeRole(k, roles, role);
          });
        });
      }
    };
    k.awaitEarlier = [&] {
      waitForGrid(k, awaited);
      if (storesByTma(k.kernel))
        fenceGlobalProxy(k);
    };
    bool isIdle =
        k.kernel.getOps<warp::RolesOp>().empty() && k.warps < fused.warps;
    k.b.when(isIdle ? k.b.less(k.warp, k.warps) : Value(), [&] {
      inlineKernel(k, lowerRoles);
      if (storesByTma(k.kernel))
        NVVM::CpAsyncBulkWaitGroupOp::create(k.b, 0, UnitAttr());
    });
  });
  // Idle warps are due at the barrier of the wait too.
  waitForGrid(fused, awaited);
  // TMA may fill next what this phase's threads have read or written.
  if (llvm::any_of(fusion::phasesOf(fused.kernel), hasProducer))
    fused.fenceProxy();
  meet(fused);
  Value next = b.add(own, 1);
  LLVM::StoreOp::create(b, next, ended);
  b.when(b.equal(fused.thread, 0), [&] {
    if (progress)
      b.ptx("st.release.cta.shared.u64 [$0], $1;", {}, {progress, next});
    b.ptx("red.release.gpu.global.add.u64 [$0], 1;", {}, counterOf(b, own));
  });
  stampTime(phase, 1);
}

void FusedLowering::runAhead(fusion::PhaseOp phase) {
  Value next = b.add(load(b, ended), 1);
  LLVM::StoreOp::create(b, next, ended);
  if (llvm::none_of(phase.getKernels(), warp::streamerOf))
    return;
  b.ptx("{\n.reg .pred ready;\n.reg .b64 seen;\nKILN_WAIT:\n"
        "ld.acquire.cta.shared.u64 seen, [$0];\n"
        "setp.ge.s64 ready, seen, $1;\n"
        "@!ready nanosleep.u32 32;\n@!ready bra KILN_WAIT;\n}",
        {}, {progress, b.sub(next, phase.getReuse())});
  forChosenKernel(phase, phase.getInputs(), [&](KernelLowering &k) {
    if (int64_t role = warp::streamerOf(k.kernel))
      inlineKernel(k, [&](warp::RolesOp roles) { resumeRole(k, roles, role); });
  });
}

bool phasesMultiply(gpu::GPUFuncOp kernel) {
  return llvm::any_of(fusion::phasesOf(kernel), [](fusion::PhaseOp phase) {
    return !warp::collect<warp::DotOp>(phase.getModule()).empty();
  });
}

void dissolvePhases(gpu::GPUModuleOp image) {
  for (auto code : llvm::to_vector(image.getOps<gpu::GPUModuleOp>())) {
    for (Operation &op : llvm::make_early_inc_range(*code.getBody()))
      if (isa<LLVM::LLVMFuncOp, LLVM::GlobalOp>(op) &&
          !image.lookupSymbol(SymbolTable::getSymbolName(&op)))
        op.moveBefore(code);
    code.erase();
  }
}

} // namespace kiln::device
