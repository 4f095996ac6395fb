// Merges accesses that take turns along the rows of a tensor, such as
// `x[m, 0::2]` and `x[m, 1::2]`. Each alone would move one element at a time.

#include "Gathers.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Tile/Transforms/Sums.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::warp {

namespace {

/// With a longer step, a thread would hold too many neighbours.
constexpr int64_t kLongestStep = 4;
/// The most elements of a merged tile.
constexpr int64_t kMostElements = int64_t{1} << 15;

/// Loads, or stores, that differ only in where their rows begin.
struct Group {
  /// The accesses in program order, each with its distance from the first.
  SmallVector<std::pair<RegularGather, int64_t>, 4> members;
  /// Whether some access that they may not pass has come since the first.
  bool isClosed = false;

  RegularGather first() const { return members.front().first; }
  bool add(RegularGather next);
  /// The distance of the member that begins first.
  int64_t findLowest() const {
    return *llvm::min_element(llvm::make_second_range(members));
  }
  bool isComplete() const { return std::ssize(members) == first().step; }
};

bool Group::add(RegularGather next) {
  tile::AccessOpInterface a = first().access, b = next.access;
  if (isClosed || next.step != first().step || a->getName() != b->getName() ||
      a.getTensor() != b.getTensor() || a.getKinds() != b.getKinds() ||
      a.getCapacities() != b.getCapacities() ||
      !llvm::equal(a.getLengths(), b.getLengths()) ||
      !llvm::equal(a.getSubscripts().drop_back(),
                   b.getSubscripts().drop_back()))
    return false;
  std::optional<int64_t> distance =
      tile::constantDifference(next.start, first().start);
  if (!distance || *distance <= -next.step || *distance >= next.step ||
      llvm::any_of(llvm::make_second_range(members), [&](int64_t other) {
        return other == *distance || std::abs(other - *distance) >= next.step;
      }))
    return false;
  members.emplace_back(next, *distance);
  return true;
}

std::optional<RegularGather> findStrided(Operation *op) {
  if (!isa<tile::LoadOp, tile::StoreOp>(op))
    return std::nullopt;
  auto access = cast<tile::AccessOpInterface>(op);
  std::optional<RegularGather> gather = RegularGather::find(access);
  tile::TensorType type = access.getTensor().getType();
  if (!gather || gather->step < 2 || gather->step > kLongestStep ||
      gather->repeats > 1 || gather->dimension + 1 != type.getRank() ||
      type.getStorageBits() < 8 ||
      llvm::product_of(access.getCapacities()) * gather->step > kMostElements)
    return std::nullopt;
  return gather;
}

/// Whether the order of `op` and `access` may matter.
bool conflicts(Operation *op, tile::AccessOpInterface access) {
  return llvm::any_of(
      collect<tile::AccessOpInterface>(op), [&](tile::AccessOpInterface other) {
        return !(isa<tile::LoadOp>(other) && isa<tile::LoadOp>(access)) &&
               tile::mayOverlap(other.getTensor(), access.getTensor());
      });
}

/// Makes `gather` reach all elements from `offset` past its start on.
Operation *widen(RegularGather gather, int64_t offset) {
  ImplicitLocOpBuilder b(gather.access.getLoc(), gather.access);
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, value, 64);
  };
  // Constants that cancel would hide the alignment.
  Value start = gather.start;
  while (auto sum = start.getDefiningOp<arith::AddIOp>()) {
    std::optional<int64_t> term = getConstantIntValue(sum.getRhs());
    if (!term || !llvm::isInt<32>(*term))
      break;
    offset += *term;
    start = sum.getLhs();
  }
  return gather.reachRange(
      b.createOrFold<arith::AddIOp>(start, number(offset)),
      b.createOrFold<arith::MulIOp>(gather.getLength(), number(gather.step)));
}

/// The type of whole rows, for an access of `part` with this step.
RankedTensorType wholeType(Value part, int64_t step) {
  SmallVector<int64_t> shape(tile::shapeOf(part.getType()));
  shape.back() *= step;
  return cast<RankedTensorType>(part.getType()).clone(shape);
}

void mergeLoads(const Group &group) {
  RegularGather first = group.first();
  auto load = cast<tile::LoadOp>(*first.access);
  SetVector<int64_t> zeroed;
  for (auto [member, distance] : group.members)
    zeroed.insert_range(cast<tile::LoadOp>(*member.access).getZeroed());
  ImplicitLocOpBuilder b(load.getLoc(), load);
  first.access = cast<tile::AccessOpInterface>(b.clone(*load));
  auto whole = cast<tile::LoadOp>(widen(first, group.findLowest()));
  whole.getResult().setType(wholeType(load, first.step));
  whole.setZeroed(zeroed.getArrayRef());

  SmallVector<int64_t> shape(load.getCapacities());
  shape.push_back(first.step);
  Value split = tile::ReshapeOp::create(
      b, cast<RankedTensorType>(load.getType()).clone(shape), whole);
  for (auto [member, distance] : group.members) {
    member.access->replaceAllUsesWith(tile::SliceOp::create(
        b, split, shape.size() - 1, distance - group.findLowest()));
  }
  for (auto [member, distance] : group.members)
    member.access->erase();
}

void mergeStores(const Group &group) {
  auto [last, distance] = group.members.back();
  SmallVector<Value> parts(last.step);
  for (auto [member, place] : group.members)
    parts[place - group.findLowest()] = member.access->getOperand(0);
  auto type = cast<RankedTensorType>(parts.front().getType());
  SmallVector<int64_t> shape(type.getShape());
  shape.insert(shape.begin(), last.step);
  auto firstAxisLast =
      llvm::to_vector(llvm::seq_inclusive<int64_t>(1, type.getRank()));
  firstAxisLast.push_back(0);

  ImplicitLocOpBuilder b(last.access.getLoc(), last.access);
  Value stacked = tile::StackOp::create(b, type.clone(shape), parts);
  Value whole = tile::ReshapeOp::create(
      b, wholeType(parts.front(), last.step),
      tile::TransposeOp::create(b, stacked, firstAxisLast));
  widen(last, group.findLowest() - distance)->setOperand(0, whole);
  for (auto [member, place] : llvm::drop_end(group.members))
    member.access->erase();
}

} // namespace

void mergeInterleaved(Block &block) {
  SmallVector<Group, 0> groups;
  for (Operation &op : block) {
    std::optional<RegularGather> gather = findStrided(&op);
    bool hasJoined = false;
    for (Group &group : groups) {
      if (gather && !hasJoined && group.add(*gather))
        hasJoined = true;
      else
        group.isClosed = group.isClosed || conflicts(&op, group.first().access);
    }
    if (gather && !hasJoined)
      groups.push_back({{{*gather, 0}}});
  }
  for (const Group &group : groups) {
    if (!group.isComplete())
      continue;
    if (isa<tile::LoadOp>(group.first().access))
      mergeLoads(group);
    else
      mergeStores(group);
  }
}

} // namespace kiln::warp
