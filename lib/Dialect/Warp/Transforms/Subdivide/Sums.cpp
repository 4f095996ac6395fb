// Walks the long axes of matmuls, reductions and stores in pieces.

#include "Pieces.h"
#include "Subdivide.h"
#include "Variables.h"

#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kiln::warp {

namespace {

/// A piece is no shorter than the K of a matmul instruction on bytes.
constexpr int64_t kLeastSize = 32;

arith::AtomicRMWKind kindOf(tile::ReduceOp reduce) {
  using Kind = arith::AtomicRMWKind;
  bool isFloat = isa<FloatType>(getElementTypeOrSelf(reduce.getType()));
  switch (reduce.getCombiner()) {
  case tile::Combiner::Sum:
    return isFloat ? Kind::addf : Kind::addi;
  case tile::Combiner::Max:
    return isFloat ? Kind::maximumf : Kind::maxs;
  case tile::Combiner::Min:
    return isFloat ? Kind::minimumf : Kind::mins;
  case tile::Combiner::UnsignedMax:
    return Kind::maxu;
  case tile::Combiner::UnsignedMin:
    return Kind::minu;
  }
  llvm_unreachable("no other combiner");
}

/// The cuts of the operands of a matmul, a reduction or a write. `axis` counts
/// only for a write.
SmallVector<Cut> cutInputs(Operation *op, int64_t axis, int64_t size) {
  if (auto dot = dyn_cast<tile::DotOp>(op))
    return {{dot.getLhs(), 1, size}, {dot.getRhs(), 0, size}};
  SmallVector<Cut> cuts = {{op->getOperand(0), axis, size}};
  if (auto write = dyn_cast<tile::AccessOpInterface>(op))
    cuts.append(cutSubscripts(write, axis, size));
  return cuts;
}

/// The axes along which `op` could be cut, the longest first.
SmallVector<int64_t> listAxes(Operation *op) {
  if (isa<tile::DotOp>(op))
    return {1};
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return {static_cast<int64_t>(reduce.getAxis())};
  ArrayRef<int64_t> shape = tile::shapeOf(op->getOperand(0).getType());
  auto axes = llvm::to_vector(llvm::seq<int64_t>(std::ssize(shape)));
  llvm::sort(axes, [&](int64_t x, int64_t y) {
    return std::pair(-shape[x], x) < std::pair(-shape[y], y);
  });
  return axes;
}

/// Whether a tile that is read from memory would be computed a second time, or
/// again in each step of a loop.
bool repeatsWork(Operation *op, ArrayRef<Cut> cuts) {
  SetVector<Operation *> traced, reading;
  for (Cut cut : cuts)
    traced.insert(cut.tile.getDefiningOp());
  reading.insert_range(
      llvm::make_filter_range(traced, llvm::IsaPred<tile::LoadOp>));
  for (size_t next = 0; next < reading.size(); ++next)
    for (Operation *user : reading[next]->getUsers()) {
      if (reading[next]->getBlock() != op->getBlock() ||
          (user != op && !traced.contains(user)))
        return true;
      if (user != op)
        reading.insert(user);
    }
  return false;
}

/// Whether the pieces of `cut` are the same if they are loaded in the loop that
/// replaces `op`, whose own operand is cut as `own`.
bool canLoadLater(Cut cut, Operation *op, Cut own) {
  auto load = cut.tile.getDefiningOp<tile::LoadOp>();
  if (!load || tile::isMovable(load))
    return true;
  if (load->getBlock() != op->getBlock())
    return false;
  SmallVector<Operation *> users = tile::usersOfElements(load.getTensor());
  return llvm::all_of(users, [&](Operation *user) {
    Operation *beside = op->getBlock()->findAncestorOpInBlock(*user);
    if (!hasEffect<MemoryEffects::Write>(user) || !beside ||
        beside->isBeforeInBlock(load) || op->isBeforeInBlock(beside))
      return true;
    // In place, each piece reads just what it then writes.
    auto store = dyn_cast<tile::StoreOp>(user);
    return user == op && store && store.getTensor() == load.getTensor() &&
           llvm::equal(store.getSubscripts(), load.getSubscripts()) &&
           store.getKinds() == load.getKinds() &&
           llvm::none_of(load.getSubscripts(), tile::isTile) &&
           cut.axis == own.axis && cut.size == own.size;
  });
}

bool repeatsLoops(ArrayRef<Cut> cuts) {
  return llvm::any_of(cuts, [](Cut cut) {
    Operation *op = cut.tile.getDefiningOp();
    return op && op->getNumRegions() > 0;
  });
}

/// The length from which on `cut`'s tile is known to be zero. Null if none is.
Value findZeroedLength(Cut cut) {
  Operation *op = cut.tile.getDefiningOp();
  if (auto mask = dyn_cast<tile::MaskOp>(op))
    return std::cmp_equal(mask.getAxis(), cut.axis) &&
                   tile::isZero(mask.getFill())
               ? mask.getLength()
               : Value();
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return llvm::is_contained(load.getZeroed(), cut.axis)
               ? load.getLengths()[cut.axis]
               : Value();
  if (auto transpose = dyn_cast<tile::TransposeOp>(op))
    return findZeroedLength(
        {transpose.getInput(), transpose.getPermutation()[cut.axis], cut.size});
  return {};
}

/// How many pieces hold anything that `op` needs.
Value countPieces(ImplicitLocOpBuilder &b, Operation *op,
                  ArrayRef<Cut> inputs) {
  Cut first = inputs.front();
  Value length;
  if (auto write = dyn_cast<tile::AccessOpInterface>(op))
    length = write.getLengths()[first.axis];
  else if (isa<tile::DotOp>(op) &&
           findZeroedLength(first) == findZeroedLength(inputs.back()))
    length = findZeroedLength(first);
  if (!length)
    length = arith::ConstantIntOp::create(b, first.getCapacity(), 64);
  return b.createOrFold<tile::CountOp>(b.getI64Type(),
                                       arith::ConstantIntOp::create(b, 0, 64),
                                       length, first.size);
}

/// What leaves a sum, a maximum or a minimum as it is, in the type of `cut`.
Value makeNeutral(ImplicitLocOpBuilder &b, Operation *op, Cut cut) {
  Type element = getElementTypeOrSelf(cut.tile);
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return arith::getIdentityValue(kindOf(reduce), element, b, b.getLoc());
  return arith::ConstantOp::create(b, b.getZeroAttr(element));
}

/// Emits `op` for one piece, and gives what the loop carries on.
SmallVector<Value, 1> emitStep(ImplicitLocOpBuilder &b, Operation *op,
                               ArrayRef<Cut> inputs, Value number,
                               ValueRange carried) {
  SmallVector<Cut> traced = traceCuts(inputs).value_or(SmallVector<Cut>());
  PieceEmitter emitter(b, number, traced);
  Cut first = inputs.front();
  if (auto write = dyn_cast<tile::AccessOpInterface>(op)) {
    Value piece = emitter.emit(first);
    Operation *copy = emitter.emit(write, first.axis, first.size);
    copy->setOperand(0, piece);
    for (Value unused : copy->getResults())
      unused.setType(piece.getType());
    return {};
  }
  SmallVector<Value> operands;
  int64_t capacity = first.getCapacity();
  for (Cut cut : inputs) {
    Value &piece = operands.emplace_back(emitter.emit(cut));
    if (capacity % cut.size != 0)
      piece = tile::MaskOp::create(
          b, piece, cut.axis,
          emitter.lengthWithin(arith::ConstantIntOp::create(b, capacity, 64),
                               capacity, cut.size),
          makeNeutral(b, op, cut));
  }
  if (isa<tile::DotOp>(op))
    operands.push_back(carried.front());
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  if (auto reduce = dyn_cast<tile::ReduceOp>(copy))
    return {arith::getReductionOp(kindOf(reduce), b, b.getLoc(),
                                  carried.front(), reduce)};
  return {copy->getResult(0)};
}

scf::ForOp replaceByLoop(Operation *op, ArrayRef<Cut> inputs) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<Value, 1> initial;
  if (auto dot = dyn_cast<tile::DotOp>(op)) {
    initial.push_back(dot.getAddend());
  } else if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
    Value &neutral = initial.emplace_back(makeNeutral(b, op, inputs.front()));
    if (tile::isTile(reduce))
      neutral = tile::SplatOp::create(b, reduce.getType(), neutral);
  }
  Value zero = arith::ConstantIntOp::create(b, 0, 64);
  Value one = arith::ConstantIntOp::create(b, 1, 64);
  auto loop = scf::ForOp::create(
      b, zero, countPieces(b, op, inputs), one, initial,
      [&](OpBuilder &body, Location place, Value number, ValueRange carried) {
        ImplicitLocOpBuilder inside(place, body);
        scf::YieldOp::create(inside,
                             emitStep(inside, op, inputs, number, carried));
      });
  if (!initial.empty())
    op->replaceAllUsesWith(loop);
  op->erase();
  return loop;
}

class Subdivider {
public:
  Subdivider(gpu::GPUFuncOp kernel, Stripping stripping)
      : repeats(stripping.repeats), mostLanes(stripping.mostLanes) {
    for (const tile::OpenSize &size : tile::findOpenSizes(kernel))
      placeholders.insert(size.placeholder);
  }

  /// Later ops go first, since their pieces may copy the earlier ones.
  bool subdivideAll(Block &block) {
    bool hasChanged = false;
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
      Operation *kept = &op;
      if (op.use_empty() && tile::isMovable(&op) &&
          llvm::any_of(op.getResults(), tile::isTile)) {
        op.erase();
        continue;
      }
      bool writes = isa<tile::StoreOp, tile::AtomicOp>(op) && op.use_empty();
      if (isa<tile::DotOp, tile::ReduceOp>(op) ||
          (repeats > Repeats::Nothing && writes))
        for (int64_t axis : listAxes(&op))
          if (std::optional<int64_t> size = chooseSize(&op, axis)) {
            kept = replaceByLoop(&op, cutInputs(&op, axis, *size));
            hasChanged = true;
            break;
          }
      for (Region &region : kept->getRegions())
        for (Block &inner : region)
          hasChanged |= subdivideAll(inner);
    }
    return hasChanged;
  }

private:
  /// The longest pieces that are small enough, or else the shortest. Nothing if
  /// the op's tiles are small enough as they are, or cannot be cut.
  std::optional<int64_t> chooseSize(Operation *op, int64_t axis) const {
    int64_t capacity = tile::shapeOf(op->getOperand(0).getType())[axis];
    std::optional<int64_t> chosen;
    for (int64_t size = capacity; size >= kLeastSize;
         size = static_cast<int64_t>(llvm::bit_floor<uint64_t>(size - 1))) {
      // A ragged last piece would cost masks.
      if (capacity % size != 0 && capacity % kLeastSize == 0)
        continue;
      std::optional<SmallVector<Cut>> cuts =
          traceCuts(cutInputs(op, axis, size));
      if (!cuts || (repeats < Repeats::Loops && repeatsLoops(*cuts)) ||
          (repeats == Repeats::Nothing && repeatsWork(op, *cuts)) ||
          llvm::any_of(*cuts, [&](Cut cut) {
            return !canLoadLater(cut, op, cuts->front()) ||
                   placeholders.contains(cut.getCapacity()) ||
                   placeholders.contains(cut.size);
          }))
        continue;
      if (size < capacity)
        chosen = size;
      // A loop of two steps is not worth having while other ways are left.
      int64_t most =
          chosen || repeats > Repeats::Nothing ? mostLanes : 2 * mostLanes;
      if (llvm::all_of(*cuts, [&](Cut cut) {
            return cut.getPieceType().getNumElements() <= most;
          }))
        break;
    }
    return chosen;
  }

  Repeats repeats;
  int64_t mostLanes;
  /// An open size is the plan's to choose, and no piece may be taken for one.
  DenseSet<int64_t> placeholders;
};

} // namespace

bool subdivideSums(gpu::GPUFuncOp kernel, Stripping stripping) {
  bool hasChanged = Subdivider(kernel, stripping).subdivideAll(kernel.front());
  eraseDeadTiles(kernel);
  return hasChanged;
}

} // namespace kiln::warp
