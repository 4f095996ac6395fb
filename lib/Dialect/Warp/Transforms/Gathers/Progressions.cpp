// Recognizes the subscripts whose positions follow a rule.

#include "Gathers.h"
#include "kiln/Dialect/Tile/Transforms/Sums.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::warp {

using tile::SubscriptKind;

/// No step, divisor or number of repeats is larger, so that none overflows.
static constexpr int64_t kLargestFactor = int64_t{1} << 20;

static Value scalarOf(Value tile) {
  auto splat = tile.getDefiningOp<tile::SplatOp>();
  return splat ? splat.getInput() : Value();
}

/// Applies `op`, whose other operand is `scalar`, to `count` positions.
static LogicalResult apply(ImplicitLocOpBuilder &b, Operation *op, Value scalar,
                           int64_t count, Progression &positions) {
  Value &start = positions.start;
  if (isa<arith::AddIOp, arith::SubIOp>(op)) {
    start = isa<arith::AddIOp>(op)
                ? b.createOrFold<arith::AddIOp>(start, scalar)
                : b.createOrFold<arith::SubIOp>(start, scalar);
    return success();
  }
  int64_t factor = getConstantIntValue(scalar).value_or(0);
  if (isa<arith::ShLIOp, arith::ShRSIOp>(op))
    factor = factor > 0 && factor < 32 ? int64_t{1} << factor : 0;
  if (factor <= 0 || factor > kLargestFactor / positions.step)
    return failure();
  Value constant = arith::ConstantIntOp::create(b, factor, 64);
  if (isa<arith::MulIOp, arith::ShLIOp>(op)) {
    start = b.createOrFold<arith::MulIOp>(start, constant);
    positions.step *= factor;
    return success();
  }
  // Each run of equal quotients must lie in the tile whole, or hold all of it.
  // A power of two still divides a start that has wrapped round.
  int64_t run = std::min(factor, count);
  if (positions.step != 1 || positions.repeats != 1 ||
      !llvm::isPowerOf2_64(factor) || std::max(factor, count) % run != 0 ||
      !tile::isMultipleOf(start, run))
    return failure();
  start = b.createOrFold<arith::FloorDivSIOp>(start, constant);
  positions.repeats = run;
  return success();
}

std::optional<Progression> Progression::find(ImplicitLocOpBuilder &b,
                                             Value positions) {
  SmallVector<std::pair<Operation *, Value>> steps;
  Operation *op = positions.getDefiningOp();
  while (op && !isa<tile::IotaOp>(op)) {
    unsigned side = 0;
    if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp,
            arith::ShRSIOp, arith::FloorDivSIOp>(op)) {
      if (op->hasTrait<OpTrait::IsCommutative>() && scalarOf(op->getOperand(0)))
        side = 1;
      if (!steps.emplace_back(op, scalarOf(op->getOperand(1 - side))).second)
        return std::nullopt;
    } else if (!isa<tile::ReshapeOp>(op)) {
      return std::nullopt;
    }
    op = op->getOperand(side).getDefiningOp();
  }
  if (!op)
    return std::nullopt;
  int64_t count = llvm::product_of(tile::shapeOf(positions.getType()));
  Progression found{arith::ConstantIntOp::create(b, 0, 64)};
  for (auto [step, scalar] : llvm::reverse(steps))
    if (failed(apply(b, step, scalar, count, found)))
      return std::nullopt;
  return found;
}

std::optional<RegularGather>
RegularGather::find(tile::AccessOpInterface access) {
  constexpr auto kGather = static_cast<int8_t>(SubscriptKind::Gather);
  ArrayRef<int8_t> kinds = access.getKinds();
  if (access.getGatherRank() != 1 || llvm::count(kinds, kGather) != 1)
    return std::nullopt;
  int64_t dimension = llvm::find(kinds, kGather) - kinds.begin();
  ImplicitLocOpBuilder b(access.getLoc(), access);
  if (auto positions = Progression::find(b, access.getSubscripts()[dimension]))
    return RegularGather{*positions, access, dimension};
  return std::nullopt;
}

void setRange(tile::AccessOpInterface access, int64_t dimension, Value start) {
  access->setOperand(access.getSubscripts().getBeginOperandIndex() + dimension,
                     start);
  SmallVector<int8_t> kinds(access.getKinds());
  kinds[dimension] = static_cast<int8_t>(SubscriptKind::Range);
  access->setAttr("kinds", Builder(access).getDenseI8ArrayAttr(kinds));
}

Operation *RegularGather::reachRange(Value first, Value length) {
  access->setOperand(access.getLengths().getBeginOperandIndex() + getAxis(),
                     length);
  setRange(access, dimension, first);
  return access;
}

} // namespace kiln::warp
