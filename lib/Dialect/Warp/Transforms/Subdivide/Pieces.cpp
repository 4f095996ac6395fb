// Computes a piece of a tile from pieces of what it is made of.

#include "Pieces.h"
#include "Variables.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace kiln::warp {

RankedTensorType Cut::getPieceType() const {
  auto type = cast<RankedTensorType>(tile.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = size;
  return type.clone(shape);
}

SmallVector<Cut> cutSubscripts(tile::AccessOpInterface access, int64_t axis,
                               int64_t size) {
  SmallVector<Cut> cuts;
  for (auto [dimension, subscript] : llvm::enumerate(access.getSubscripts())) {
    int64_t own = axis - access.getAxis(static_cast<int64_t>(dimension));
    if (tile::isTile(subscript) && own >= 0 && own < access.getGatherRank())
      cuts.push_back({subscript, own, size});
  }
  return cuts;
}

/// The cut of `input` whose pieces have the same share of their axis.
static std::optional<Cut> cutAlike(Cut cut, Value input, int64_t axis) {
  int64_t scaled = cut.size * tile::shapeOf(input.getType())[axis];
  if (scaled % cut.getCapacity() != 0)
    return std::nullopt;
  return Cut{input, axis, scaled / cut.getCapacity()};
}

/// A piece is a run of lanes for each position of the earlier axes. So the
/// input needs an axis with as many positions before it.
static std::optional<Cut> cutBeforeReshape(Cut cut, Value input) {
  int64_t runs = ShapedType::getNumElements(
      tile::shapeOf(cut.tile.getType()).take_front(cut.axis));
  ArrayRef<int64_t> shape = tile::shapeOf(input.getType());
  for (int64_t axis = 0, before = 1; axis < std::ssize(shape);
       before *= shape[axis++])
    if (before == runs && shape[axis] > 1)
      return cutAlike(cut, input, axis);
  return std::nullopt;
}

std::optional<SmallVector<Cut>> cutOperands(Cut cut) {
  Operation *op = cut.tile.getDefiningOp();
  if (!op)
    return std::nullopt;
  SmallVector<Cut> cuts(op->getNumOperands());
  auto along = [&](unsigned operand, int64_t axis) {
    cuts[operand] = {op->getOperand(operand), axis, cut.size};
    return true;
  };
  auto take = [&](unsigned operand, std::optional<Cut> own) {
    cuts[operand] = own.value_or(Cut());
    return own.has_value();
  };
  auto alongAll = [&](int64_t axis) {
    for (OpOperand &operand : op->getOpOperands())
      if (tile::isTile(operand.get()))
        along(operand.getOperandNumber(), axis);
    return true;
  };
  bool isCut =
      TypeSwitch<Operation *, bool>(op)
          .Case<tile::SplatOp, tile::IotaOp, tile::MaskOp>(
              [&](auto) { return alongAll(cut.axis); })
          .Case([&](tile::LoadOp load) {
            for (Cut own : cutSubscripts(load, cut.axis, cut.size))
              for (auto [operand, each] : llvm::zip(op->getOperands(), cuts))
                if (operand == own.tile)
                  each = own;
            return true;
          })
          .Case([&](tile::BroadcastOp each) {
            return each.getInput().getType().getDimSize(cut.axis) == 1 ||
                   along(0, cut.axis);
          })
          .Case([&](tile::TransposeOp each) {
            return along(0, each.getPermutation()[cut.axis]);
          })
          .Case([&](tile::ReshapeOp each) {
            return take(0, cutBeforeReshape(cut, each.getInput()));
          })
          .Case([&](tile::ScaledOp each) {
            bool isOneBlock = cut.axis + 1 == each.getType().getRank() &&
                              each.getBlockSize() == cut.getCapacity();
            return along(0, cut.axis) &&
                   (isOneBlock ||
                    take(1, cutAlike(cut, each.getScales(), cut.axis)));
          })
          .Case([&](tile::DotOp) {
            return along(cut.axis, cut.axis) && along(2, cut.axis);
          })
          .Case<tile::ReduceOp, tile::SliceOp>([&](auto each) {
            bool isAfter = std::cmp_greater_equal(cut.axis, each.getAxis());
            return along(0, cut.axis + (isAfter ? 1 : 0));
          })
          .Case<tile::ScanOp, tile::SortOp>([&](auto each) {
            return std::cmp_not_equal(cut.axis, each.getAxis()) &&
                   along(0, cut.axis);
          })
          .Case([&](tile::StackOp) {
            return cut.axis > 0 && alongAll(cut.axis - 1);
          })
          .Case([&](tile::GatherOp) { return along(1, cut.axis); })
          .Default([&](Operation *) {
            return tile::isLanewise(op) && alongAll(cut.axis);
          });
  return isCut ? std::optional(cuts) : std::nullopt;
}

/// Whether `op` is a loop or a branch that only computes its results.
static bool isRepeatable(Operation *op) {
  return !op->walk([](Operation *inner) {
              return WalkResult(
                  success(isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::YieldOp,
                              scf::ConditionOp>(inner) ||
                          tile::isMovable(inner)));
            }).wasInterrupted();
}

std::optional<SmallVector<Cut>> traceCuts(ArrayRef<Cut> wanted) {
  SmallVector<Cut> cuts;
  auto add = [&](ArrayRef<Cut> more) {
    for (Cut cut : more)
      if (cut.tile && !llvm::is_contained(cuts, cut))
        cuts.push_back(cut);
  };
  add(wanted);
  DenseSet<Operation *> repeated;
  for (size_t next = 0; next < cuts.size(); ++next) {
    Cut cut = cuts[next];
    Operation *op = cut.tile.getDefiningOp();
    if (op && op->getNumRegions() > 0 && isRepeatable(op))
      repeated.insert(op);
    std::optional<SmallVector<Cut>> needed;
    if (Operation *owner = op ? op : cut.tile.getParentBlock()->getParentOp();
        repeated.contains(owner))
      needed =
          llvm::map_to_vector(followVariable(owner, cut.tile), [&](Value same) {
            return Cut{same, cut.axis, cut.size};
          });
    else if (op)
      needed = cutOperands(cut);
    if (!needed)
      return std::nullopt;
    add(*needed);
  }
  return cuts;
}

Value PieceEmitter::offsetOf(int64_t size) {
  return arith::MulIOp::create(b, number,
                               arith::ConstantIntOp::create(b, size, 64));
}

Value PieceEmitter::lengthWithin(Value length, int64_t capacity, int64_t size) {
  bool isEven = capacity % size == 0;
  if (isEven && isConstantIntValue(length, capacity))
    return arith::ConstantIntOp::create(b, size, 64);
  Value start = offsetOf(size), stop = length;
  // Later passes look for a length that ends where its tensor does.
  if (auto whole = length.getDefiningOp<tile::LengthOp>();
      whole && isEven && std::cmp_equal(whole.getCapacity(), capacity)) {
    start = arith::AddIOp::create(b, whole.getStart(), start);
    stop = whole.getStop();
  }
  return tile::LengthOp::create(b, b.getI64Type(), start, stop, size);
}

void PieceEmitter::narrow(Operation *op, int64_t axis, int64_t capacity,
                          int64_t size) {
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPoint(op);
  if (auto mask = dyn_cast<tile::MaskOp>(op);
      mask && std::cmp_equal(mask.getAxis(), axis))
    mask.getLengthMutable().set(lengthWithin(mask.getLength(), capacity, size));
  auto access = dyn_cast<tile::AccessOpInterface>(op);
  if (!access)
    return;
  OperandRange starts = access.getSubscripts(), lengths = access.getLengths();
  for (int64_t d = 0; d < std::ssize(starts); ++d)
    if (access.getKind(d) == tile::SubscriptKind::Range &&
        access.getAxis(d) == axis)
      op->setOperand(starts.getBeginOperandIndex() + d,
                     b.createOrFold<arith::AddIOp>(starts[d], offsetOf(size)));
  op->setOperand(lengths.getBeginOperandIndex() + axis,
                 lengthWithin(lengths[axis], capacity, size));
}

Value PieceEmitter::shift(tile::IotaOp within) {
  RankedTensorType type = within.getType();
  Value offset = b.createOrFold<tile::ConvertOp>(
      type.getElementType(), offsetOf(type.getNumElements()));
  return arith::AddIOp::create(b, within,
                               tile::SplatOp::create(b, type, offset));
}

Operation *PieceEmitter::emit(tile::AccessOpInterface access, int64_t axis,
                              int64_t size) {
  SmallVector<Value> subscripts(access.getSubscripts());
  for (Cut cut : cutSubscripts(access, axis, size))
    llvm::replace(subscripts, cut.tile, emit(cut));
  Operation *copy = b.clone(*access);
  copy->setOperands(access.getSubscripts().getBeginOperandIndex(),
                    subscripts.size(), subscripts);
  narrow(copy, axis, access.getCapacities()[axis], size);
  return copy;
}

/// In an order that only the positions of the tiles decide.
SmallVector<Cut> PieceEmitter::findCuts(ValueRange tiles) const {
  SmallVector<Cut> cuts;
  for (Value tile : tiles) {
    size_t first = cuts.size();
    llvm::copy_if(traced, std::back_inserter(cuts),
                  [&](Cut cut) { return cut.tile == tile; });
    std::sort(cuts.begin() + first, cuts.end(), [](Cut x, Cut y) {
      return std::pair(x.axis, x.size) < std::pair(y.axis, y.size);
    });
  }
  return cuts;
}

/// Copies a loop or a branch, with further variables for the traced pieces of
/// its own. The whole ones that nothing needs are left for dead.
void PieceEmitter::repeatWithPieces(Operation *op) {
  // Of the values that reach a variable, counted from the last.
  auto emitReaching = [&](ArrayRef<Cut> variables, size_t which) {
    return llvm::map_to_vector(variables, [&](Cut cut) {
      return emit({*(followVariable(op, cut.tile).rbegin() + which), cut.axis,
                   cut.size});
    });
  };
  SmallVector<Cut> results = findCuts(op->getResults());
  SmallVector<Cut> carried = findCuts(op->getRegion(0).getArguments());
  llvm::SaveAndRestore outerCopies(copies);
  OperationState state(op->getLoc(), op->getName());
  for (Value operand : op->getOperands())
    state.addOperands(copies.lookupOrDefault(operand));
  state.addOperands(emitReaching(carried, 1));
  state.addTypes(op->getResultTypes());
  for (Cut cut : results)
    state.addTypes(cut.getPieceType());
  // Cloning would leave out an argument that the copy of an outer loop has.
  op->walk([&](Block *block) {
    for (Value argument : block->getArguments())
      copies.erase(argument);
  });
  for (Region &region : op->getRegions())
    region.cloneInto(state.addRegion(), copies);
  Operation *copy = b.create(state);

  for (auto [own, region] : llvm::zip(op->getRegions(), copy->getRegions())) {
    llvm::SaveAndRestore outerPieces(pieces);
    OpBuilder::InsertionGuard restore(b);
    for (Cut cut : findCuts(own.getArguments()))
      pieces[{cut.tile, cut.axis, cut.size}] =
          region.addArgument(cut.getPieceType(), op->getLoc());
    Operation *end = region.front().getTerminator();
    b.setInsertionPoint(end);
    bool isBranch = isa<scf::IfOp>(op);
    end->insertOperands(
        end->getNumOperands(),
        emitReaching(isBranch || isa<scf::ConditionOp>(end) ? results : carried,
                     isBranch && own.getRegionNumber() == 0 ? 1 : 0));
  }
  for (auto [cut, piece] :
       llvm::zip(results, copy->getResults().take_back(results.size())))
    pieces[{cut.tile, cut.axis, cut.size}] = piece;
}

Value PieceEmitter::compute(Cut cut) {
  Operation *op = cut.tile.getDefiningOp();
  if (op->getNumRegions() > 0) {
    repeatWithPieces(op);
    return emit(cut);
  }
  SmallVector<Value> operands(op->getOperands());
  SmallVector<Cut> cuts = cutOperands(cut).value_or(SmallVector<Cut>());
  for (auto [operand, own] : llvm::zip(operands, cuts))
    operand = own.tile ? emit(own) : copies.lookupOrDefault(operand);
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  for (Value result : copy->getResults())
    result.setType(Cut{result, cut.axis, cut.size}.getPieceType());
  narrow(copy, cut.axis, cut.getCapacity(), cut.size);
  if (auto iota = dyn_cast<tile::IotaOp>(copy))
    return shift(iota);
  return copy->getResult(cast<OpResult>(cut.tile).getResultNumber());
}

Value PieceEmitter::emit(Cut cut) {
  std::tuple key(cut.tile, cut.axis, cut.size);
  if (Value known = pieces.lookup(key))
    return known;
  Value piece = compute(cut);
  return pieces[key] = piece;
}

} // namespace kiln::warp
