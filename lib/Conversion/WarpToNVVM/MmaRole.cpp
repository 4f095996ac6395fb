// The matmuls of the MMA role, and the consumers' reads of their results.
// `Analysis/MmaRole.h` says how an accumulator lies in its buffer.

#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "Descriptors.h"
#include "TensorMemory.h"
#include "kiln/Dialect/Warp/Analysis/Channels.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;
using namespace kiln::layout;

namespace kiln::device {

Value TensorMemory::bandAddress(warp::RingOp ring, Buffer buffer, int64_t rows,
                                Value band) {
  SmallVector<warp::RingOp> rings = warp::findAccumulatorRings(k.kernel);
  rings.erase(llvm::find(rings, ring), rings.end());
  int64_t sharing = warp::kTensorLanes / rows;
  Value column = b.add(b.div(buffer.offset, warp::kColumnBytes),
                       b.mul(b.div(band, sharing), buffer.type.getShape()[1]));
  Value lane = b.mul(b.rem(band, sharing), kFragmentRows);
  return b.add(b.add(b.add(base, warp::countRingColumns(rings)), column),
               b.mul(lane, kLaneStride));
}

void TensorMemory::start(warp::AccumulatorOp op, Buffer buffer) {
  Value isWritten = k.createVariable(b.getI1Type());
  LLVM::StoreOp::create(b, b.integer(b.getI1Type(), 0), isWritten);
  accumulators[op] = {buffer, isWritten};
  k.set(op, Registers(layoutOf(op).countRegisters(),
                      b.zero(op.getType().getElementType())));
}

/// One instruction serves all the warpgroups that stand side by side, and so
/// reads their left operand only once.
static int64_t chooseWidth(warp::DotOp op, int64_t columns) {
  int64_t narrowest = chooseColumns(op), width = narrowest;
  for (int64_t wider = width; wider <= warp::kWidestInstruction;
       wider += narrowest)
    if (columns % wider == 0 && wider % 16 == 0)
      width = wider;
  return width;
}

void TensorMemory::lowerForRole(warp::DotOp op) {
  auto zeros =
      warp::findChainStart(op).get().getDefiningOp<warp::AccumulatorOp>();
  auto [buffer, isWritten] = accumulators.at(zeros);
  const Layout &layout = op.getLayout().getValue();
  int64_t rows = warp::TensorShare::of(layout)->rows;
  warp::TensorShare whole{rows, layout.getExtent(0) / rows,
                          layout.getExtent(1)};
  TensorMatmul matmul{op, whole, chooseWidth(op, whole.columns), {}};
  for (int64_t band = 0; band < whole.bands; ++band)
    matmul.bands.push_back(bandAddress(warp::ringOf(zeros.getChannel()), buffer,
                                       rows, b.i32(band)));
  Value accumulates = LLVM::LoadOp::create(b, b.getI1Type(), isWritten);
  k.asLeader([&] { matmul.issue(k, accumulates); });
  LLVM::StoreOp::create(b, b.integer(b.getI1Type(), 1), isWritten);
}

void TensorMemory::lower(warp::ReadOp op) {
  warp::TensorShare share = *warp::TensorShare::of(layoutOf(op));
  Position origin = groupOrigin(k, layoutOf(op));
  Registers bands;
  for (int64_t band = 0; band < share.bands; ++band)
    bands.push_back(
        b.add(bandAddress(warp::channelOf(op.getBuffer()).getRing(),
                          bufferOf(k, op.getBuffer()), share.rows,
                          b.add(b.div(origin[0], share.rows), band)),
              origin[1]));
  load(op, bands);
}

} // namespace kiln::device
