// Which tiles lie in tensor memory, and in which of its columns.

#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/ScaledOperands.h"
#include "kiln/Dialect/Warp/Analysis/SharedMemory.h"
#include "kiln/Layout/Fragments.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace kiln::layout;

namespace kiln::warp {

static constexpr int64_t kFewestColumns = 32;

TensorControl::TensorControl(gpu::GPUFuncOp kernel)
    : groups(getComputeWarps(kernel) / kWarpsPerGroup) {}

int64_t TensorControl::getAddressOffset() const {
  return groups * kBarriersPerGroup * kMbarrierBytes;
}

int64_t TensorControl::getBytes() const {
  return getAddressOffset() + int64_t{sizeof(uint32_t)};
}

/// How many warps stand along each axis, and how many repeat the others.
static UnitGrid gridOfWarps(const Layout &layout) {
  UnitGrid grid;
  for (const Digit &digit : layout.getWarps())
    (digit.isReplicated() ? grid.copies
     : digit.axis == 0    ? grid.rows
                          : grid.columns) *= digit.size;
  return grid;
}

std::optional<TensorShare> TensorShare::of(const Layout &accumulator) {
  UnitGrid grid = gridOfWarps(accumulator);
  if (accumulator.getRank() != 2 || grid.rows % kWarpsPerGroup != 0)
    return std::nullopt;
  int64_t rows = accumulator.getExtent(0), columns = accumulator.getExtent(1);
  int64_t ownRows = rows / (grid.rows / kWarpsPerGroup);
  if (accumulator ==
      tensorAccumulatorLayout(rows, columns,
                              accumulator.countThreads() / kGroupThreads,
                              kFragmentColumns))
    return TensorShare{kTensorLanes, ownRows / kTensorLanes,
                       columns / grid.columns};
  grid.warpsPerUnit = kWarpsPerGroup;
  grid.rows /= kWarpsPerGroup;
  if (accumulator == accumulatorLayout(rows, columns, grid))
    return TensorShare{kTensorLanes / 2, 2 * ownRows / kTensorLanes,
                       columns / grid.columns};
  return std::nullopt;
}

Layout widenBands(const Layout &accumulator, bool mayCutRows) {
  int64_t groups = accumulator.countThreads() / kGroupThreads;
  int64_t rows = accumulator.getExtent(0), columns = accumulator.getExtent(1);
  // CUTLASS gives such an instruction only multiples of 16 columns.
  Layout wide = tensorAccumulatorLayout(rows, columns, groups, 16);
  bool fits = wide.getExtent(0) == rows && wide.getExtent(1) == columns;
  return fits && (mayCutRows || gridOfWarps(wide).columns == 1) ? wide
                                                                : accumulator;
}

/// The columns of one instruction's scales begin at a multiple of four.
static int64_t columnsFor(int64_t lines) {
  return static_cast<int64_t>(llvm::alignTo(lines, kTensorLanes)) / kWarpSize;
}

ScaleColumns::ScaleColumns(DotOp dot)
    : words(llvm::divideCeilSigned(static_cast<int64_t>(dot.getDepth()),
                                   4 * dot.getDeclaration().scaleBlock)) {
  TensorShare share = *TensorShare::of(dot.getLayout().getValue());
  lines = {share.rows, kWidestInstruction};
  while (share.columns % lines[1] != 0)
    lines[1] -= kWarpSize;
  pieces = {share.bands, share.columns / lines[1]};
}

int64_t ScaleColumns::find(unsigned side, int64_t word, int64_t piece) const {
  return (side == 0 ? 0 : find(0, words, 0)) +
         (word * pieces[side] + piece) * columnsFor(lines[side]);
}

bool alternatesScales(DotOp dot) {
  return dot->getParentOp()->hasAttr(kInFlightAttr);
}

/// The op at which `dot` is sure to have read its left operand.
static Operation *findEnd(DotOp dot) {
  Operation *op = dot;
  for (; dot.getAsynchronous() && op->getNextNode(); op = op->getNextNode())
    if (auto wait = dyn_cast<DotWaitOp>(op); wait && wait.getPending() == 0)
      break;
  return op;
}

void TensorMemoryPlan::findRanges(gpu::GPUFuncOp kernel) {
  DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
  int64_t clock = 0;
  kernel.walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      spans[op].first = ++clock;
    if (stage.isAfterAllRegions())
      spans[op].second = ++clock;
  });
  auto addRange = [&](int64_t columns, Operation *first, Operation *last) {
    ranges.push_back(
        {static_cast<int64_t>(llvm::alignTo(columns, kColumnAlignment)),
         spans[first].first, spans[last].second});
    return ranges.size() - 1;
  };
  auto shareOf = [](DotOp dot) {
    return *TensorShare::of(dot.getLayout().getValue());
  };
  // Puts `tile` where `source` stays, or else in new columns for `dot`.
  auto place = [&](Value tile, Value source, DotOp dot) {
    Operation *op = tile.getDefiningOp();
    size_t index =
        stays(source)
            ? tileRanges.at(source)
            : addRange(shareOf(dot).bands * shareOf(dot).columns, op, op);
    tileRanges[tile] = index;
    ranges[index].last = std::max(ranges[index].last, spans[op].second);
    if (!serial && findSuccessor(tile, Branches::Crossed))
      staying.insert(tile);
    return index;
  };
  auto placeScales = [&](DotOp dot) {
    int64_t columns = ScaleColumns(dot).count() *
                      (hasSignedScales(dot.getDeclaration()) ? 2 : 1);
    if (serial || !alternatesScales(dot))
      return addRange(columns, dot, serial ? dot : findEnd(dot));
    return addRange(2 * columns, dot->getParentOp(), dot->getParentOp());
  };

  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isTensorDot(op) && !isByMmaRole(cast<DotOp>(op))) {
      auto dot = cast<DotOp>(op);
      place(dot, dot.getAddend(), dot);
      auto steps =
          static_cast<int64_t>(dot.getDepth()) / dot.getDeclaration().depth;
      if (tile::isTile(dot.getLhs()))
        operandRanges[op] =
            addRange(shareOf(dot).bands * steps * kOperandColumns, op,
                     serial ? op : findEnd(dot));
      if (!dot.getScales().empty())
        scaleRanges[op] = placeScales(dot);
    } else if (isa<DotWaitOp>(op)) {
      for (auto [input, result] :
           llvm::zip(op->getOperands(), op->getResults()))
        if (stays(input))
          place(result, input, DotOp());
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      SetVector<Value> inputs;
      getUsedValuesDefinedAbove(op->getRegions(), inputs);
      for (Value input : inputs) {
        auto result = dyn_cast_if_present<OpResult>(
            stays(input) ? findSuccessor(input, Branches::Crossed) : Value());
        if (!result || result.getOwner() != op)
          continue;
        place(result, input, DotOp());
        for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()})
          staying.insert(yield.getOperand(result.getResultNumber()));
      }
    } else if (std::optional<Loop> loop = Loop::of(op); loop && !serial) {
      ValueRange initial = op->getOperands().take_back(op->getNumResults());
      for (auto [index, carried] : llvm::enumerate(loop->getCarried())) {
        DotOp carrier = findCarrier(*loop, index, Branches::Crossed);
        if (!carrier || isByMmaRole(carrier))
          continue;
        size_t range = place(op->getResult(index), initial[index], carrier);
        tileRanges[carried] = range;
        staying.insert(carried);
        staying.insert(loop->getYielded(carried));
      }
    }
  });
}

/// Gives each range the lowest columns that are free while it is in use.
void TensorMemoryPlan::placeRanges() {
  SmallVector<Range *> placed;
  for (Range &next : ranges) {
    for (const Range *other : placed)
      if (other->first <= next.last && next.first <= other->last &&
          other->column < next.column + next.columns)
        next.column = std::max(next.column, other->column + other->columns);
    placed.insert(llvm::partition_point(placed,
                                        [&](const Range *other) {
                                          return other->column <= next.column;
                                        }),
                  &next);
    partColumns = std::max(partColumns, next.column + next.columns);
  }
}

TensorMemoryPlan::TensorMemoryPlan(gpu::GPUFuncOp kernel, bool serial)
    : serial(serial),
      ringColumns(countRingColumns(findAccumulatorRings(kernel))) {
  if (llvm::all_of(collectTensorDots(kernel), [](DotOp dot) {
        return isByMmaRole(dot) ||
               TensorShare::of(dot.getLayout().getValue())->rows < kTensorLanes;
      }))
    groupsPerPart = 2;
  parts = llvm::divideCeilSigned(TensorControl(kernel).groups, groupsPerPart);
  findRanges(kernel);
  placeRanges();
}

FailureOr<TensorMemoryPlan> TensorMemoryPlan::of(gpu::GPUFuncOp kernel) {
  for (DotOp dot : collectTensorDots(kernel)) {
    auto share = TensorShare::of(dot.getLayout().getValue());
    if (!share)
      return dot.emitOpError(
          "needs a layout that tensor memory can be read in");
    if (!dot.getScales().empty() &&
        (share->rows != kTensorLanes || share->columns % kWarpSize != 0))
      return dot.emitOpError("has scales, and so needs bands of 128 rows and "
                             "a multiple of 32 columns");
  }
  TensorMemoryPlan plan(kernel, /*serial=*/false);
  if (plan.countColumns() > kTensorColumns)
    plan = TensorMemoryPlan(kernel, /*serial=*/true);
  if (plan.countColumns() > kTensorColumns)
    return emitError(kernel.getLoc())
           << "this kernel's tiles need "
           << plan.ringColumns + plan.parts * plan.partColumns
           << " columns of tensor memory, and a block has " << kTensorColumns
           << "; use smaller tiles, or leave that target out with --target";
  return plan;
}

int64_t TensorMemoryPlan::countSpareColumns(gpu::GPUFuncOp kernel) {
  TensorMemoryPlan plan(kernel, /*serial=*/false);
  return kTensorColumns - plan.parts * plan.partColumns;
}

std::optional<int64_t> TensorMemoryPlan::findColumn(Value tile) const {
  auto found = tileRanges.find(tile);
  if (found == tileRanges.end())
    return std::nullopt;
  return ranges[found->second].column;
}

int64_t TensorMemoryPlan::countColumns() const {
  return std::max(static_cast<int64_t>(
                      llvm::PowerOf2Ceil(ringColumns + parts * partColumns)),
                  kFewestColumns);
}

LogicalResult reserveTensorMemory(gpu::GPUFuncOp kernel,
                                  const target::Limits &limits,
                                  int64_t &shared) {
  SmallVector<DotOp> dots = collectTensorDots(kernel);
  if (dots.empty())
    return success();
  FailureOr<TensorMemoryPlan> plan = TensorMemoryPlan::of(kernel);
  if (failed(plan))
    return failure();
  Decision decision(dots.front(), "accumulator");
  decision.require(!plan->isSerial(), "matmuls in flight",
                   "tensor memory has room for only one at a time");
  decision.choose(Twine(plan->countColumns()) + " columns of tensor memory");
  int64_t blocks = kTensorColumns / plan->countColumns();
  shared = std::max(shared, limits.sharedPerSm / (blocks + 1) -
                                limits.sharedReserved + 1);
  return success();
}

} // namespace kiln::warp
