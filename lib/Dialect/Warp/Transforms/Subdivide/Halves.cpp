// Halves an axis along which a kernel combines nothing.
//
// The axes of all tiles fall into *families*, whose members must be cut alike.
// In a matmul, the rows of the left operand, of the accumulator and of the
// stored tile are one family. Each half of a family is a parallel iteration.

#include "Pieces.h"
#include "Subdivide.h"

#include "kiln/Dialect/Tile/IR/DebugOps.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using kiln::tile::AccessOpInterface;

namespace kiln::warp {
namespace {

/// No matmul instruction has fewer rows.
constexpr int64_t kLeastMatmulAxis = 16;

using Axis = std::pair<Value, int64_t>;
/// Each member's axis, by its tile.
using Family = llvm::MapVector<Value, int64_t>;

int64_t capacityOf(Axis axis) {
  return tile::shapeOf(axis.first.getType())[axis.second];
}

bool isWrite(Operation *op) {
  return isa<tile::StoreOp, tile::AtomicOp, tile::ExchangeOp, tile::PrintOp>(
      op);
}

/// Whether `op` only repeats or renames a scalar or the positions of an axis.
bool isGenerated(Operation *op) {
  while (isa_and_present<tile::BroadcastOp, tile::ReshapeOp, tile::TransposeOp,
                         tile::ConvertOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_present<tile::SplatOp, tile::IotaOp>(op);
}

/// Gives each use of such a tile its own, and each transpose its own load, so
/// that sharing one does not join rows with columns. CSE merges them again.
void unshareSources(gpu::GPUFuncOp kernel) {
  SmallVector<Operation *> ops = collect<Operation *>(kernel);
  for (Operation *op : llvm::reverse(ops)) {
    bool isLoad = isa<tile::LoadOp>(op) && tile::isMovable(op);
    if (!isLoad && !isGenerated(op))
      continue;
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
      if (!isLoad || isa<tile::TransposeOp>(use.getOwner()))
        use.set(
            OpBuilder(isLoad ? op : use.getOwner()).clone(*op)->getResult(0));
    if (op->use_empty())
      op->erase();
  }
}

/// Whether `op` is a sum that goes nowhere but into atomic sums. Each half of
/// its axis can then add its own share.
bool isAddedAtomically(Operation *op) {
  auto reduce = dyn_cast_if_present<tile::ReduceOp>(op);
  return reduce && reduce.getCombiner() == tile::Combiner::Sum &&
         llvm::all_of(op->getUses(), [](OpOperand &use) {
           auto atomic = dyn_cast<tile::AtomicOp>(use.getOwner());
           return atomic && atomic.getCombiner() == tile::Combiner::Sum &&
                  &use == &atomic.getValueMutable();
         });
}

/// Which axes are cut alike, and which cannot be cut.
class AxisGraph {
public:
  explicit AxisGraph(gpu::GPUFuncOp kernel) {
    kernel.walk([&](Operation *op) { add(op); });
  }

  /// Those that can be halved, in the order of the program.
  SmallVector<Family, 0> listFamilies() const;

private:
  void add(Operation *op);
  bool addControlFlow(Operation *op);
  void link(Axis a, Axis b) {
    neighbours[a].push_back(b);
    neighbours[b].push_back(a);
  }
  void linkAll(ValueRange first, ValueRange second) {
    for (auto [a, b] : llvm::zip(first, second))
      for (int64_t axis = 0; axis < std::ssize(tile::shapeOf(a.getType()));
           ++axis)
        link({a, axis}, {b, axis});
  }

  llvm::MapVector<Axis, SmallVector<Axis, 2>> neighbours;
  DenseSet<Axis> whole;
};

bool AxisGraph::addControlFlow(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (ValueRange others :
         {ValueRange(loop.getInitArgs()), ValueRange(loop.getRegionIterArgs()),
          loop.getYieldedValues()})
      linkAll(loop.getResults(), others);
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    linkAll(loop.getBeforeArguments(), loop.getInits());
    linkAll(loop.getBeforeArguments(), loop.getYieldedValues());
    linkAll(loop.getResults(), loop.getConditionOp().getArgs());
    linkAll(loop.getResults(), loop.getAfterArguments());
  } else if (isa<scf::YieldOp>(op) && isa<scf::IfOp>(op->getParentOp())) {
    linkAll(op->getParentOp()->getResults(), op->getOperands());
  }
  return isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::YieldOp,
             scf::ConditionOp>(op);
}

void AxisGraph::add(Operation *op) {
  if (addControlFlow(op))
    return;
  auto tiles = llvm::filter_to_vector(op->getOperands(), tile::isTile);
  if (isa<tile::PrintOp>(op)) {
    for (Value other : tiles)
      linkAll(tiles.front(), other);
    return;
  }
  if (isWrite(op)) {
    Value value = op->getOperand(0);
    for (auto [axis, size] : llvm::enumerate(tile::shapeOf(value.getType()))) {
      auto own = static_cast<int64_t>(axis);
      for (Cut cut : cutSubscripts(cast<AccessOpInterface>(op), own, size))
        link({value, own}, {cut.tile, cut.axis});
    }
    linkAll(op->getResults(), value);
    if (auto exchange = dyn_cast<tile::ExchangeOp>(op);
        exchange && exchange.getExpected())
      linkAll(exchange.getExpected(), value);
    return;
  }
  // The axes of an operand that reach no result are those that are combined.
  SmallVector<DenseSet<int64_t>> reached(op->getNumOperands());
  if (isAddedAtomically(op))
    reached.front().insert(cast<tile::ReduceOp>(op).getAxisAttr().getInt());
  for (Value result : op->getResults()) {
    for (auto [index, size] :
         llvm::enumerate(tile::shapeOf(result.getType()))) {
      Axis axis(result, index);
      std::optional<SmallVector<Cut>> cuts;
      if (size % 2 == 0)
        cuts = cutOperands({result, axis.second, size / 2});
      link(axis, {op->getResult(0), axis.second});
      if (!cuts) {
        whole.insert(axis);
        continue;
      }
      for (auto [cut, axes] : llvm::zip(*cuts, reached))
        if (cut.tile) {
          link(axis, {cut.tile, cut.axis});
          axes.insert(cut.axis);
        }
    }
  }
  for (auto [operand, axes] : llvm::zip(op->getOperands(), reached))
    for (int64_t axis = 0; axis < std::ssize(tile::shapeOf(operand.getType()));
         ++axis)
      if (!axes.contains(axis))
        whole.insert({operand, axis});
}

SmallVector<Family, 0> AxisGraph::listFamilies() const {
  SmallVector<Family, 0> families;
  DenseSet<Axis> seen;
  for (Axis first : llvm::make_first_range(neighbours)) {
    if (seen.contains(first))
      continue;
    SetVector<Axis> members;
    members.insert(first);
    for (size_t next = 0; next < members.size(); ++next)
      members.insert_range(neighbours.find(members[next])->second);
    seen.insert_range(members);
    // A tile with two axes in the family would lose two of its quarters.
    if (Family family; llvm::all_of(members, [&](Axis axis) {
          return !whole.contains(axis) && family.insert(axis).second;
        }))
      families.push_back(std::move(family));
  }
  return families;
}

/// The family's axis in the tile that an access or a print moves, or -1.
int64_t findAxis(Operation *op, const Family &family) {
  for (Value tile : llvm::concat<Value>(op->getResults(), op->getOperands()))
    if (const auto *member = family.find(tile); member != family.end())
      return member->second;
  return -1;
}

/// Whether both halves carry out `write`. Otherwise only the first one does.
bool isShared(Operation *write, const Family &family) {
  Operation *source = write->getNumOperands() > 0
                          ? write->getOperand(0).getDefiningOp()
                          : nullptr;
  return findAxis(write, family) >= 0 ||
         (isAddedAtomically(source) && family.contains(source->getOperand(0)));
}

/// Whether `value` is the same in all steps of the loops around it.
bool isInvariant(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    if (!source.getParentRegion()->getParentOfType<LoopLikeOpInterface>())
      continue;
    Operation *op = source.getDefiningOp();
    if (!op || !tile::isMovable(op))
      return false;
    sources.insert_range(op->getOperands());
  }
  return true;
}

/// The dimension along which `access` has the family's axis, where it begins
/// there and how long it is. Nothing for a gather, or where the beginning may
/// differ from step to step.
std::optional<std::tuple<int64_t, Value, int64_t>>
findRange(AccessOpInterface access, const Family &family) {
  int64_t axis = findAxis(access, family);
  for (auto [index, start] : llvm::enumerate(access.getSubscripts())) {
    auto dimension = static_cast<int64_t>(index);
    if (access.getKind(dimension) == tile::SubscriptKind::Range &&
        access.getAxis(dimension) == axis && isInvariant(start))
      return std::tuple(dimension, start, access.getCapacities()[axis]);
  }
  return std::nullopt;
}

/// Whether the accesses to the elements of `write` stay in order: each element
/// belongs to one half, or their order does not matter.
bool staysInOrder(AccessOpInterface write, const Family &family) {
  auto atomic = dyn_cast<tile::AtomicOp>(*write);
  auto range = findRange(write, family);
  return llvm::all_of(
      tile::usersOfElements(write.getTensor()), [&](Operation *user) {
        auto other = dyn_cast<AccessOpInterface>(user);
        auto alike = dyn_cast<tile::AtomicOp>(user);
        return !other ||
               (user == write &&
                llvm::all_of(write.getSubscripts(), isInvariant)) ||
               (atomic && alike &&
                atomic.getCombiner() == alike.getCombiner()) ||
               (isWrite(user) && !isShared(user, family) &&
                !isShared(write, family)) ||
               (range && other.getTensor() == write.getTensor() &&
                range == findRange(other, family));
      });
}

bool canHalve(tile::ParallelOp loop, const Family &family) {
  SmallVector<tile::OpenSize> open = tile::findOpenSizes(loop->getParentOp());
  for (Axis axis : family) {
    int64_t half = capacityOf(axis) / 2;
    if (!loop.getRegion().isAncestor(axis.first.getParentRegion()) ||
        (axis.first.getDefiningOp<tile::DotOp>() && half < kLeastMatmulAxis) ||
        llvm::any_of(open, [&](auto size) { return size.placeholder == half; }))
      return false;
  }
  auto writes = llvm::filter_to_vector(collect<Operation *>(loop), isWrite);
  return llvm::any_of(writes,
                      [&](Operation *op) { return isShared(op, family); }) &&
         llvm::all_of(writes, [&](Operation *op) {
           auto access = dyn_cast<AccessOpInterface>(op);
           return (op->use_empty() || findAxis(op, family) >= 0) &&
                  (!access || staysInOrder(access, family));
         });
}

/// Orders families by the elements of their tiles, and then by the length of
/// their axis. Rows go before columns, which keeps accesses and matmuls wide.
std::tuple<int64_t, int64_t, int64_t> weigh(const Family &family) {
  int64_t lanes = 0, longest = 0, axes = 0;
  for (Axis axis : family) {
    if (isa_and_present<tile::TransposeOp, tile::ReshapeOp>(
            axis.first.getDefiningOp()))
      continue;
    lanes += llvm::product_of(tile::shapeOf(axis.first.getType()));
    longest = std::max(longest, capacityOf(axis));
    axes += axis.second;
  }
  return {lanes, longest, -axes};
}

/// The last index on which the family's place in a written tensor depends.
BlockArgument findIndex(tile::ParallelOp loop, const Family &family) {
  for (BlockArgument index : llvm::reverse(loop.getBody()->getArguments())) {
    SetVector<Operation *> derived;
    getForwardSlice(index, &derived);
    for (auto access : collect<AccessOpInterface>(loop))
      if (auto range = findRange(access, family);
          range && isWrite(access) &&
          derived.contains(std::get<Value>(*range).getDefiningOp()))
        return index;
  }
  return loop.getBody()->getArguments().back();
}

/// Doubles the iterations of `loop`, and gives which half each one takes. The
/// halves lie side by side along an index, as smaller tiles would.
Value addHalves(tile::ParallelOp loop, const Family &family) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value two = arith::ConstantIntOp::create(b, 2, 64);
  BlockArgument index = findIndex(loop, family);
  OpOperand &count = loop.getCountsMutable()[index.getArgNumber()];
  if (tile::asOpenCount(count.get())) {
    loop.removeClusterAttr();
    loop.getCountsMutable().append(two);
    return loop.getBody()->addArgument(two.getType(), loop.getLoc());
  }
  count.set(b.createOrFold<arith::MulIOp>(count.get(), two));
  b.setInsertionPointToStart(loop.getBody());
  auto whole = arith::DivUIOp::create(b, index, two);
  index.replaceAllUsesExcept(whole, whole);
  return arith::RemUIOp::create(b, index, two);
}

void halve(tile::ParallelOp loop, const Family &family) {
  SmallVector<Operation *> ops = collect<Operation *>(loop);
  Value half = addHalves(loop, family);
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  PieceEmitter emitter(b, half);
  SmallVector<tile::IotaOp> iotas;
  for (Operation *op : ops) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    if (isWrite(op) && !isShared(op, family)) {
      Value isFirst =
          arith::CmpIOp::create(b, arith::CmpIPredicate::eq, half,
                                arith::ConstantIntOp::create(b, 0, 64));
      op->moveBefore(scf::IfOp::create(b, isFirst, false).thenYield());
    } else if (int64_t axis = findAxis(op, family); axis < 0) {
      continue;
    } else if (auto iota = dyn_cast<tile::IotaOp>(op)) {
      iotas.push_back(iota);
    } else if (isa<AccessOpInterface, tile::MaskOp>(op)) {
      int64_t capacity = capacityOf(
          {isWrite(op) ? op->getOperand(0) : op->getResult(0), axis});
      emitter.narrow(op, axis, capacity, capacity / 2);
    }
  }
  for (auto [tile, axis] : family)
    tile.setType(Cut{tile, axis, capacityOf({tile, axis}) / 2}.getPieceType());
  for (tile::IotaOp iota : iotas) {
    b.setInsertionPointAfter(iota);
    Value shifted = emitter.shift(iota);
    iota.getResult().replaceAllUsesExcept(shifted, shifted.getDefiningOp());
  }
}

} // namespace

bool halveParallelAxis(gpu::GPUFuncOp kernel) {
  auto loops = kernel.getOps<tile::ParallelOp>();
  if (!llvm::hasSingleElement(loops))
    return false;
  tile::ParallelOp loop = *loops.begin();
  unshareSources(kernel);
  SmallVector<Family, 0> families = AxisGraph(kernel).listFamilies();
  // The parts of a kernel that share no tile are halved together.
  Family all;
  while (!families.empty()) {
    auto *heaviest =
        llvm::max_element(families, [](const auto &a, const auto &b) {
          return weigh(a) < weigh(b);
        });
    if (Family more = all;
        llvm::all_of(*heaviest,
                     [&](Axis axis) { return more.insert(axis).second; }) &&
        canHalve(loop, more))
      all = std::move(more);
    families.erase(heaviest);
  }
  if (all.empty())
    return false;
  halve(loop, all);
  return true;
}

} // namespace kiln::warp
