// A `tcgen05` matmul that each consumer warpgroup issues for its own share.

#include "BlockScales.h"
#include "Descriptors.h"
#include "TensorMemory.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;
using namespace kiln::layout;

namespace kiln::device {

/// The named barrier of warpgroup 0, after those at which they take turns.
static constexpr int64_t kFirstGroupBarrier = 8;

// The shape 16x128b takes the registers that `mma.sync` would.
void TensorMemory::storeOperand(warp::DotOp op) {
  warp::TensorShare share = *warp::TensorShare::of(op.getLayout().getValue());
  Registers values = registerOperand(k, op, 0);
  for (int64_t band = 0; band < share.bands; ++band) {
    for (int64_t lane = 0; lane < share.rows / kWarpsPerGroup;
         lane += kFragmentRows) {
      for (int64_t at = 0; std::cmp_less(at, op.getDepth());
           at += op.getDeclaration().depth) {
        Registers inputs = fragmentWords(b, values, layoutOf(op.getLhs()), 0,
                                         band * share.rows + lane, at);
        inputs.push_back(ownLanes(groupAddress(lane * kLaneStride +
                                               plan.getOperandColumn(op) +
                                               operandOffset(op, band, at))));
        b.ptx("tcgen05.st.sync.aligned.16x128b.x2.b32 [$4], {$0, $1, $2, $3};",
              {}, inputs);
      }
    }
  }
  b.ptx("tcgen05.wait::st.sync.aligned;", {}, {});
}

namespace {

/// The words of a matmul's scales, for each column of its `ScaleColumns`.
Registers gatherScales(KernelLowering &k, warp::DotOp op) {
  warp::ScaleColumns columns(op);
  Registers all(columns.count(), k.b.i32(0));
  for (unsigned side : {0, 1}) {
    ScaleWords words(k, op, side);
    int64_t lines = columns.lines[side];
    for (int64_t word = 0; word < columns.words; ++word)
      for (int64_t row = 0; row < columns.pieces[side] * lines;
           row += kWarpSize)
        all[columns.find(side, word, row / lines) + row % lines / kWarpSize] =
            words.get(row, word);
  }
  return all;
}

void storeColumns(CodeBuilder &b, Value address, ArrayRef<Value> words) {
  for (size_t first = 0; first < words.size(); first += 4) {
    Registers inputs(words.slice(first, 4));
    inputs.push_back(b.add(address, first));
    b.ptx("tcgen05.st.sync.aligned.32x32b.x4.b32 [$4], {$0, $1, $2, $3};", {},
          inputs);
  }
}

/// The magnitudes of the scales in `words` that have one sign, and zeros for
/// the others.
Registers keepSign(CodeBuilder &b, Registers words, bool negative) {
  for (Value &word : words) {
    Value signs =
        b.bitAnd(negative ? word : b.bitXor(word, kScaleSigns), kScaleSigns);
    word = b.bitAnd(word, b.sub(signs, b.shr(signs, 7)));
  }
  return words;
}

} // namespace

// The instruction has no negative scales. If a step has any, it also multiplies
// by their magnitudes, in three further passes. All warps of a warpgroup hold
// the same scales, so they agree on that.
TensorMemory::Scales TensorMemory::storeScales(warp::DotOp op) {
  Registers words = gatherScales(k, op);
  bool isSigned = warp::hasSignedScales(op.getDeclaration());
  Scales scales{.positive = groupAddress(plan.getScaleColumn(op))};
  if (warp::alternatesScales(op) && !plan.isSerial()) {
    Value variable = k.createCounter(b.getI32Type()), steps = read(variable);
    LLVM::StoreOp::create(b, b.add(steps, 1), variable);
    scales.positive =
        b.add(scales.positive,
              b.mul(b.rem(steps, 2), std::ssize(words) * (isSigned ? 2 : 1)));
  }
  if (isSigned) {
    Value all = b.i32(0);
    for (Value word : words)
      all = b.bitOr(all, word);
    scales.anyNegative = NVVM::VoteSyncOp::create(
        b, b.getI1Type(), b.i32(-1),
        b.below(b.i32(0), b.shr(b.bitAnd(all, kScaleSigns), 7)),
        NVVM::VoteSyncKind::any);
    scales.negative = b.add(scales.positive, words.size());
    b.when(scales.anyNegative, [&] {
      storeColumns(b, ownLanes(scales.negative), keepSign(b, words, true));
    });
    words = keepSign(b, words, false);
  }
  storeColumns(b, ownLanes(scales.positive), words);
  b.ptx("tcgen05.wait::st.sync.aligned;", {}, {});
  return scales;
}

void TensorMemory::issue(warp::DotOp op, bool accumulates,
                         const Scales &scales) {
  warp::TensorShare share = *warp::TensorShare::of(op.getLayout().getValue());
  TensorMatmul matmul{op, share,
                      scales.positive ? warp::ScaleColumns(op).lines[1]
                                      : chooseColumns(op),
                      groupBands(share, *plan.findColumn(op))};
  if (tile::isTile(op.getLhs()))
    matmul.operand = groupAddress(plan.getOperandColumn(op));
  matmul.scales = {scales.positive, scales.positive};
  matmul.issue(k, b.integer(b.getI1Type(), accumulates));
  if (!scales.anyNegative)
    return;
  b.when(scales.anyNegative, [&] {
    for (int signs : {1, 2, 3}) {
      for (int side : {0, 1})
        matmul.scales[side] =
            signs >> side & 1 ? scales.negative : scales.positive;
      matmul.negates = signs != 3;
      matmul.issue(k, b.integer(b.getI1Type(), 1));
    }
  });
}

void TensorMemory::lowerForGroups(warp::DotOp op) {
  Value addend = op.getAddend();
  bool accumulates = !tile::isZero(addend);
  if (accumulates && !plan.stays(addend))
    store(addend, *plan.findColumn(op));
  if (tile::isTile(op.getLhs()))
    storeOperand(op);
  Scales scales = op.getScales().empty() ? Scales() : storeScales(op);
  // Once the warps have met, none still waits at the mbarrier of this commit.
  waitFor(warp::TensorControl::kBarriersPerGroup - 1);
  meet([&] {
    k.namedBarrier(b.add(ownGroup(), kFirstGroupBarrier), kGroupThreads);
  });

  // A joined matmul and the next are one to a wait.
  bool isCommitted = !op.getJoined() || !plan.stays(op);
  b.when(b.equal(b.rem(k.warp, kWarpsPerGroup), 0), [&] {
    b.when(k.elect(), [&] {
      issue(op, accumulates, scales);
      if (isCommitted)
        commitMatmuls(k, barrierOf(read(commits)), /*multicast=*/false);
    });
    k.syncWarp();
  });
  if (isCommitted)
    for (Value variable : {commits, unawaited})
      LLVM::StoreOp::create(b, b.add(read(variable), 1), variable);
  if (!op.getAsynchronous() && plan.stays(op))
    waitFor(0);
}

} // namespace kiln::device
