// Tile sizes that a kernel leaves to the compiler.

#include "OpenSizes.h"

#include "Builtins.h"

#include "kiln/Dialect/Tile/IR/OpenSizes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kiln::frontend {

/// Primes, which no product of other axes can equal. The two of a pair lie on
/// either side of a power of two, so an algorithm of log(size) steps shows.
static constexpr std::pair<int64_t, int64_t> kPlaceholders[] = {
    {61, 31}, {59, 29}, {53, 23}, {47, 19}, {43, 17},
    {41, 13}, {37, 11}, {67, 7},  {71, 5}};

bool isAuto(const Object &object) {
  return object.as<Builtin>() && object.as<Builtin>()->spec->name == "auto";
}

FailureOr<OpenSizes::Size> OpenSizes::assign(Emitter &emit, const Range &range,
                                             Value start, Value stop,
                                             StringRef name, bool isParallel) {
  if (!isParallel && !emit.inKernel)
    return emit.error(range.location)
           << "the tiles of a loop in host code need a size, as in "
              "'tiles(N, 4096)'";
  for (const Size &size : sizes)
    if (!isParallel && !size.isParallel &&
        ((size.start == start && size.stop == stop) ||
         size.origin == range.location))
      return size;
  if (sizes.size() == unused.size())
    return emit.error(range.location)
           << "this kernel leaves too many tile sizes open; give this one a "
              "size";
  StringAttr unique = emit.getStringAttr(name);
  for (int number = 2;
       llvm::any_of(sizes, [&](Size size) { return size.name == unique; });
       ++number)
    unique = emit.getStringAttr(name + Twine(number));
  auto [own, other] = unused[sizes.size()];
  sizes.push_back({unique, isProving ? other : own, start, stop, range.location,
                   isParallel});
  return sizes.back();
}

OpenSizes::Verdict OpenSizes::compare(Type first, Type second) {
  ArrayRef<int64_t> shape = tile::shapeOf(first), other = tile::shapeOf(second);
  if (shape.size() != other.size())
    return Verdict::Differs;
  for (auto [a, b] : llvm::zip(shape, other)) {
    auto *used = unused.begin() + sizes.size();
    auto *pair = std::find_if(unused.begin(), used,
                              [a = a](Pair each) { return each.first == a; });
    if (pair != used && a == b) {
      unused.erase(pair);
      return Verdict::Collides;
    }
    if (b != (pair != used ? pair->second : a))
      return Verdict::Differs;
  }
  return Verdict::Same;
}

OpenSizes::Verdict OpenSizes::compare(Operation *first, Operation *second) {
  if (first->getName() != second->getName() ||
      first->getNumOperands() != second->getNumOperands() ||
      first->getNumResults() != second->getNumResults() ||
      (!first->hasAttr(tile::kOpenAttr) &&
       first->getAttrDictionary() != second->getAttrDictionary()))
    return Verdict::Differs;
  for (auto [a, b] : llvm::zip(first->getOperands(), second->getOperands()))
    if (getConstantIntValue(a) != getConstantIntValue(b))
      return Verdict::Differs;
  for (auto [a, b] : llvm::zip(
           llvm::concat<Value>(first->getOperands(), first->getResults()),
           llvm::concat<Value>(second->getOperands(), second->getResults())))
    if (Verdict verdict = compare(a.getType(), b.getType());
        verdict != Verdict::Same)
      return verdict;
  return Verdict::Same;
}

/// Whether a lane of the result depends on several along the axis that has this
/// capacity.
static bool combines(Operation *op, int64_t capacity) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<tile::ReduceOp, tile::ScanOp, tile::SortOp>([&](auto each) {
        return each.getInput().getType().getDimSize(each.getAxis()) == capacity;
      })
      .Case([&](tile::DotOp dot) {
        return dot.getLhs().getType().getShape().back() == capacity;
      })
      .Case<tile::GatherOp, tile::HistogramOp>([&](Operation *) {
        return llvm::is_contained(tile::shapeOf(op->getOperand(0).getType()),
                                  capacity);
      })
      .Default(false);
}

/// Whether a result of `op` reaches a store, perhaps round a loop.
static bool isStored(Operation *op) {
  SetVector<Operation *> reached;
  reached.insert(op);
  for (size_t i = 0; i < reached.size(); ++i) {
    if (isa<tile::StoreOp>(reached[i]))
      return true;
    reached.insert_range(reached[i]->getUsers());
    if (reached[i]->hasTrait<OpTrait::IsTerminator>())
      reached.insert(reached[i]->getParentOp());
  }
  return false;
}

/// A parallel iteration sees only its own tile, so what it makes of all lanes
/// of that tile is a partial result, which only an atomic can complete.
LogicalResult OpenSizes::checkParallelAxes(Emitter &emit,
                                           tile::ParallelOp kernel) {
  WalkResult walk = kernel.walk([&](Operation *op) -> WalkResult {
    for (const Size &size : sizes) {
      if (!size.isParallel || !combines(op, size.placeholder) || !isStored(op))
        continue;
      InFlightDiagnostic error =
          emit.error(op->getLoc())
          << "this combines the elements of the parallel tile '"
          << size.name.getValue()
          << "', so the result would depend on a size that is left open; give "
             "the tile a size, or walk that axis in a sequential loop";
      error.attachNote(size.origin) << "the size is left open here";
      return LogicalResult(error);
    }
    return success();
  });
  return failure(walk.wasInterrupted());
}

static SmallVector<Operation *> opsOf(tile::ParallelOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) { ops.push_back(op); });
  return ops;
}

LogicalResult
OpenSizes::buildKernel(Emitter &emit,
                       function_ref<FailureOr<tile::ParallelOp>()> build) {
  auto attempt = [&](bool forProof) {
    sizes.clear();
    isProving = forProof;
    return build();
  };
  unused.assign(std::begin(kPlaceholders), std::end(kPlaceholders));
  for (;;) {
    tile::ParallelOp kernel = TRY(attempt(/*forProof=*/false));
    if (sizes.empty())
      return success();
    tile::ParallelOp other = TRY(attempt(/*forProof=*/true));
    Verdict verdict = Verdict::Same;
    for (auto [first, second] : llvm::zip(opsOf(kernel), opsOf(other))) {
      verdict = compare(first, second);
      if (verdict == Verdict::Differs)
        return emit.error(first->getLoc())
               << "the code for this depends on the size of a tile, which is "
                  "left open; give that tile a size, as in 'tiles(N, 128)'";
      if (verdict == Verdict::Collides)
        break;
    }
    // `sizes` now holds the placeholders of the second kernel.
    if (verdict == Verdict::Same)
      TRY(checkParallelAxes(emit, other));
    other.erase();
    if (verdict == Verdict::Same)
      return success();
    kernel.erase();
  }
}

} // namespace kiln::frontend
