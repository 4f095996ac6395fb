// Allocates tensor memory, moves accumulators to and from it, and waits for the
// matmuls that use it. As for WGMMA, the instructions are inline PTX.

#include "TensorMemory.h"

#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"
#include "kiln/Layout/Fragments.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kiln::layout;

namespace kiln::device {

static constexpr int64_t kBarriers = warp::TensorControl::kBarriersPerGroup;
/// One load or store moves at most this many columns.
static constexpr int64_t kWidestPiece = 64;

TensorMemory::TensorMemory(KernelLowering &k, warp::TensorMemoryPlan plan)
    : k(k), b(k.b), plan(std::move(plan)), control(k.kernel),
      controlOffset(
          k.kernel->getAttrOfType<IntegerAttr>(warp::kTensorControlAttr)
              .getInt()),
      commits(k.createCounter(k.b.getI32Type())),
      unawaited(k.createCounter(k.b.getI32Type())) {}

Value TensorMemory::read(Value variable) {
  return LLVM::LoadOp::create(b, b.getI32Type(), variable);
}

Value TensorMemory::ownGroup() { return b.div(k.warp, kWarpsPerGroup); }

Value TensorMemory::groupAddress(int64_t column) {
  Value part = b.div(ownGroup(), plan.getGroupsPerPart());
  Value half = b.rem(ownGroup(), plan.getGroupsPerPart());
  return b.add(b.add(b.add(base, b.mul(part, plan.getPartColumns())),
                     b.mul(half, kFragmentRows * kLaneStride)),
               plan.getRingColumns() + column);
}

Registers TensorMemory::groupBands(warp::TensorShare share, int64_t column) {
  Registers bands;
  for (int64_t band = 0; band < share.bands; ++band)
    bands.push_back(groupAddress(column + band * share.columns));
  return bands;
}

Value TensorMemory::ownLanes(Value address) {
  return b.add(address,
               b.mul(b.rem(k.warp, kWarpsPerGroup), kWarpSize * kLaneStride));
}

Value TensorMemory::barrierOf(Value commit) {
  Value index = b.add(b.mul(ownGroup(), kBarriers), b.rem(commit, kBarriers));
  return b.add(b.mul(index, warp::kMbarrierBytes), controlOffset);
}

void TensorMemory::meet(function_ref<void()> barrier) {
  fenceBeforeSync(k);
  barrier();
  fenceAfterSync(k);
}

void TensorMemory::allocate() {
  Value slot = b.i32(controlOffset + control.getAddressOffset());
  b.when(b.equal(k.warp, 0), [&] {
    b.ptx(llvm::formatv(
              "tcgen05.alloc{0}.sync.aligned.shared::cta.b32 [$0], {1};\n"
              "tcgen05.relinquish_alloc_permit{0}.sync.aligned;",
              blockGroup(k), plan.countColumns()),
          {}, k.sharedAddress(slot));
  });
  b.when(b.less(k.thread, control.groups * kBarriers), [&] {
    Value offset = b.add(b.mul(k.thread, warp::kMbarrierBytes), controlOffset);
    NVVM::MBarrierInitOp::create(b, k.sharedPointer(offset), b.i32(1), Value());
  });
  NVVM::FenceMbarrierInitOp::create(b);
  meet([&] { NVVM::Barrier0Op::create(b); });
  base = loadShared(k, slot, sizeof(uint32_t)).front();
}

void TensorMemory::release() {
  b.when(b.less(k.warp, k.warps), [&] {
    meet([&] { k.barrier(); });
    b.when(b.equal(k.warp, 0), [&] {
      b.ptx("tcgen05.dealloc" + blockGroup(k) + ".sync.aligned.b32 $0, " +
                Twine(plan.countColumns()) + ";",
            {}, base);
    });
  });
}

// The shape 16x256b gives each thread the elements that `mma.sync` would.
void TensorMemory::forEachPiece(
    const Layout &layout, const Registers &bands,
    function_ref<void(Value, ArrayRef<int64_t>)> move) {
  warp::TensorShare share = *warp::TensorShare::of(layout);
  for (int64_t band = 0; band < share.bands; ++band) {
    for (int64_t lane = 0; lane < share.rows / kWarpsPerGroup;
         lane += kFragmentRows) {
      for (int64_t first = 0, width = kWidestPiece; first < share.columns;
           first += width) {
        while (first + width > share.columns)
          width /= 2;
        SmallVector<int64_t> places;
        for (int64_t i = 0; i < width / 2; ++i)
          places.push_back(
              *layout.findRegister({band * share.rows + lane + i / 2 % 2 * 8,
                                    first + i / 4 * 8 + i % 2}));
        move(b.add(ownLanes(bands[band]), lane * kLaneStride + first), places);
      }
    }
  }
}

void TensorMemory::store(Value tile, int64_t column) {
  Registers values = k.get(tile);
  forEachPiece(
      layoutOf(tile),
      groupBands(*warp::TensorShare::of(layoutOf(tile)), column),
      [&](Value address, ArrayRef<int64_t> places) {
        Registers inputs = {address};
        for (int64_t place : places)
          inputs.push_back(values[place]);
        b.ptx(
            llvm::formatv("tcgen05.st.sync.aligned.16x256b.x{0}.b32 [$0], {1};",
                          places.size() / 4, operandList(1, places.size())),
            {}, inputs);
      });
  b.ptx("tcgen05.wait::st.sync.aligned;", {}, {});
}

void TensorMemory::load(Value tile, const Registers &bands) {
  Value unset = LLVM::UndefOp::create(b, getElementTypeOrSelf(tile));
  Registers values(layoutOf(tile).countRegisters());
  forEachPiece(
      layoutOf(tile), bands, [&](Value address, ArrayRef<int64_t> places) {
        size_t count = places.size();
        Registers loaded =
            b.ptx(llvm::formatv(
                      "tcgen05.ld.sync.aligned.16x256b.x{0}.b32 {1}, [${2}];",
                      count / 4, operandList(0, count), count),
                  Registers(count, unset), address);
        for (auto [place, value] : llvm::zip(places, loaded))
          values[place] = value;
      });
  b.ptx("tcgen05.wait::ld.sync.aligned;", {}, {});
  k.set(tile, values);
}

// A wait tells phases apart only by their parity, so none is skipped.
void TensorMemory::waitFor(int64_t pending) {
  Value count = read(unawaited);
  Value oldest = b.sub(read(commits), count);
  b.loop(b.i32(0), b.sub(count, pending), 1, {},
         [&](Value index, const Registers &) {
           Value commit = b.add(oldest, index);
           waitForPhase(k, barrierOf(commit),
                        b.rem(b.div(commit, kBarriers), 2));
           return Registers();
         });
  LLVM::StoreOp::create(b, b.min(count, pending), unawaited);
  fenceAfterSync(k);
}

void TensorMemory::enter(Operation *loop) {
  for (auto [initial, result] :
       llvm::zip(loop->getOperands().take_back(loop->getNumResults()),
                 loop->getResults()))
    if (auto column = plan.findColumn(result); column && !plan.stays(initial))
      store(initial, *column);
}

void TensorMemory::leave(Operation *op) {
  for (Value result : op->getResults()) {
    std::optional<int64_t> column = plan.findColumn(result);
    if (!column || plan.stays(result))
      continue;
    if (!isa<warp::DotWaitOp>(op))
      waitFor(0);
    load(result, groupBands(*warp::TensorShare::of(layoutOf(result)), *column));
  }
}

void TensorMemory::lower(warp::DotOp op) {
  if (warp::isByMmaRole(op))
    lowerForRole(op);
  else
    lowerForGroups(op);
  k.set(op, k.get(op.getAddend()));
}

void TensorMemory::lower(warp::DotWaitOp op) {
  waitFor(static_cast<int64_t>(op.getPending()));
  k.setAll(op.getResults(), k.getAll(op.getInputs()));
}

} // namespace kiln::device
