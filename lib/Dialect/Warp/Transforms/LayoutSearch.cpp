// Spreads a kernel's threads so that its reductions and scans cost least.
//
// The layout that suits global memory lays threads along the rows of a tile, 16
// bytes each. A reduction along the rows then takes five shuffles for each row,
// and one down the columns takes barriers. The candidates have fewer threads
// across a row, or narrower vectors. For a 32 x 64 tile in 64 threads:
//
//   vector  across  down   a thread holds     suits
//   8       8       8      4 rows of 8        global memory
//   8       4       16     2 rows of 16       work along the rows
//   1       64      1      a whole column     work down the columns
//
// Each is spread through the kernel, and its instructions are counted.

#include "LayoutSearch.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"

#include <numeric>

using namespace mlir;
using kiln::layout::Digit;
using kiln::layout::Layout;

namespace kiln::warp {
namespace {

/// Costs are in issue slots of a warp.
constexpr int64_t kShuffleCost = 4, kAccessCost = 3, kBarriersCost = 60;
constexpr int64_t kLineBytes = 128;
/// A warp's access must use at least two whole sectors together.
constexpr int64_t kLeastSegmentBytes = 64;
/// How many steps a loop is taken to have.
constexpr int64_t kUsualSteps = 8;
/// The estimate is rough, so a candidate must save this share of it.
constexpr double kLeastSaving = 0.2;

/// `across` threads along the last axis, and the others down the rows. Shapes
/// that differ only in their last axis get the same rows in each thread. With
/// `outerFirst`, a batch takes the threads before the rows of its matrices do.
std::optional<Layout> spread(ArrayRef<int64_t> shape, int64_t threads,
                             int64_t across, int64_t vector, bool outerFirst) {
  int last = static_cast<int>(shape.size()) - 1;
  while (vector > 1 && vector * across > shape[last])
    vector /= 2;
  int64_t used = std::min<int64_t>(across, llvm::PowerOf2Ceil(shape[last]));
  layout::Digits registers = {
      {last, vector, 1},
      {last, llvm::divideCeilSigned(shape[last], used * vector),
       used * vector}};
  layout::Digits owners = {{last, used, vector},
                           Digit::replicated(across / used)};
  int64_t left = threads / across;
  for (int i = 0; i < last; ++i) {
    int axis = outerFirst ? i : last - 1 - i;
    int64_t down = std::gcd(left, shape[axis]);
    owners.push_back({axis, down, 1});
    registers.push_back({axis, shape[axis] / down, down});
    left /= down;
  }
  Layout layout(last + 1, registers, owners);
  return left == 1 && layout.isValid() ? std::optional(layout) : std::nullopt;
}

/// Whether a loop only accumulates the result of `reduce`, so that the threads
/// will exchange it once, after that loop.
bool isAccumulated(Operation *reduce) {
  for (Operation *op = reduce; op->hasOneUse(); op = *op->user_begin()) {
    Operation *user = *op->user_begin();
    if (isa<scf::YieldOp>(user))
      return isLoop(user->getParentOp());
    if (!isa<tile::ReduceOp, tile::MaskOp, arith::AddFOp, arith::AddIOp,
             arith::MaximumFOp, arith::MinimumFOp>(user) ||
        llvm::any_of(user->getOperands(), [](Value operand) {
          return isa<BlockArgument>(operand) && !operand.hasOneUse();
        }))
      return false;
  }
  return false;
}

double countRuns(Operation *op) {
  double runs = 1;
  for (Operation *loop = op; (loop = findEnclosingLoop(loop));)
    runs *= kUsualSteps;
  return isa<tile::ReduceOp>(op) && isAccumulated(op) ? runs / kUsualSteps
                                                      : runs;
}

int64_t costOfExchange(const Layout &layout, int axis, bool isScan) {
  auto isOnAxis = [&](Digit digit) { return digit.axis == axis; };
  int64_t values = isScan ? layout.countRegisters() / layout.getRun(axis)
                          : layout.collapse(axis).countRegisters();
  int64_t warps = llvm::count_if(layout.getWarps(), isOnAxis);
  int64_t steps = llvm::count_if(layout.getLanes(), isOnAxis) + warps;
  return values * (1 + steps * kShuffleCost) + (warps > 0 ? kBarriersCost : 0);
}

/// An access costs its instructions, and a cycle for each line that they touch.
int64_t costOfAccess(const Layout &layout, int64_t widest, int64_t bits) {
  int last = layout.getRank() - 1;
  int64_t vector = std::gcd(layout.getRun(last), widest);
  int64_t together = vector, lanes = 1;
  for (const Digit &digit : layout.getLanes()) {
    together *= digit.axis == last ? digit.size : 1;
    lanes *= digit.isReplicated() ? 1 : digit.size;
  }
  int64_t lines = llvm::divideCeilSigned(
      lanes * vector, std::min(together, kLineBytes * 8 / bits));
  return layout.countRegisters() / vector * (kAccessCost + lines);
}

/// What repeats along an axis is computed or loaded by each thread that holds
/// it, and has to move if other threads made it.
int64_t costOfBroadcast(tile::BroadcastOp op, const LayoutInference &layouts) {
  Layout wanted = layouts.getCoalesced(op).getValue();
  for (auto [axis, size] : llvm::enumerate(op.getInput().getType().getShape()))
    if (size != op.getType().getDimSize(axis))
      wanted = wanted.collapse(static_cast<int>(axis));
  LayoutAttr given = layouts.getFixed(op.getInput());
  bool moves = given && given.getValue().getThreads() != wanted.getThreads();
  return 2 * wanted.countRegisters() + (moves ? kBarriersCost : 0);
}

int64_t costOf(Operation *op, const LayoutInference &layouts) {
  auto preferred = [&](Value tile) {
    return layouts.getPreferred(tile).getValue();
  };
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return costOfExchange(preferred(reduce.getInput()),
                          static_cast<int>(reduce.getAxis()), /*isScan=*/false);
  if (auto scan = dyn_cast<tile::ScanOp>(op))
    return costOfExchange(preferred(scan.getInput()),
                          static_cast<int>(scan.getAxis()), /*isScan=*/true);
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op))
    return costOfBroadcast(broadcast, layouts);
  if (auto read = dyn_cast<ReadOp>(op)) {
    int64_t bits = read.getBuffer().getType().getElementBits();
    return costOfAccess(preferred(read), layout::kVectorBits / bits, bits);
  }
  if (!isa<tile::LoadOp, tile::StoreOp, tile::AtomicOp>(op))
    return 0;
  auto access = cast<tile::AccessOpInterface>(op);
  Value tile = isa<tile::LoadOp>(op) ? op->getResult(0) : op->getOperand(0);
  return tile::isTile(tile)
             ? costOfAccess(preferred(tile), vectorOf(access),
                            access.getTensor().getType().getStorageBits())
             : 0;
}

double estimate(gpu::GPUFuncOp kernel, const LayoutInference &layouts) {
  double cost = 0;
  kernel.walk([&](Operation *op) {
    if (int64_t once = costOf(op, layouts))
      cost += static_cast<double>(once) * countRuns(op);
  });
  return cost;
}

} // namespace

LayoutsByShape searchLayouts(gpu::GPUFuncOp kernel,
                             const target::Architecture &target) {
  if (!collect<DotOp>(kernel).empty())
    return LayoutsByShape();
  LayoutInference plain(kernel, target);
  // The largest tile that is reduced or scanned decides for those of its rows.
  ArrayRef<int64_t> base;
  SetVector<ArrayRef<int64_t>> shapes;
  kernel.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      shapes.insert(tile::shapeOf(type));
    if (!isa<tile::ReduceOp, tile::ScanOp>(op))
      return;
    ArrayRef<int64_t> shape =
        plain.getUnsplit(tile::shapeOf(op->getOperand(0).getType()));
    if (llvm::product_of(shape) > llvm::product_of(base))
      base = shape;
  });
  if (base.size() < 2)
    return LayoutsByShape();
  shapes.remove_if([&](ArrayRef<int64_t> shape) {
    return shape.empty() || shape.drop_back() != base.drop_back();
  });

  LayoutsByShape best;
  double least = (1 - kLeastSaving) * estimate(kernel, plain);
  int64_t threads = getComputeThreads(kernel), widest = plain.getVector(base);
  int64_t leastSegment = std::min(base.back(), widest * kLeastSegmentBytes * 8 /
                                                   layout::kVectorBits);
  auto tryOut = [&](int64_t across, int64_t vector, bool outerFirst) {
    LayoutsByShape candidate;
    for (ArrayRef<int64_t> shape : shapes)
      if (auto layout = spread(shape, threads, across, vector, outerFirst))
        candidate[shape] = LayoutAttr::get(kernel.getContext(), *layout);
    double cost = estimate(kernel, LayoutInference(kernel, target, candidate));
    if (cost < least) {
      least = cost;
      best = candidate;
    }
  };
  for (int64_t vector = widest; vector >= 1; vector /= 2) {
    for (int64_t across = 1;
         threads % across == 0 && base.back() % (across * vector) == 0;
         across *= 2) {
      if (std::min(across, layout::kWarpSize) * vector < leastSegment)
        continue;
      tryOut(across, vector, /*outerFirst=*/false);
      if (base.size() > 2)
        tryOut(across, vector, /*outerFirst=*/true);
    }
  }
  return best;
}

} // namespace kiln::warp
