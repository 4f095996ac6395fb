// Counts an entry's work by running its integer scalars alone. A tile is known
// only by the lengths of its axes, and a long loop is sampled.

#include "kiln/Explain/Work.h"

#include "Sampling.h"

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Dialect/Warp/Analysis/ScaledOperands.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace kiln::explain {
namespace {

constexpr std::array<StringLiteral, 9> kOperandTypes = {
    "scaled fp4", "scaled fp8", "f16", "bf16", "tf32",
    "fp8",        "i8",         "f32", "other"};

using Lengths = SmallVector<int64_t, 4>;

/// The codes that block-scaled instructions would take from `dot`, if any.
target::OperandKind findScaledKind(tile::DotOp dot) {
  std::optional<warp::ScaledOperands> operands =
      warp::ScaledOperands::find(dot);
  target::Architecture capable{.capabilities = {target::Capability::Tcgen05}};
  if (operands)
    if (auto found = operands->findInstructions(capable); !found.empty())
      return found.front()->operands;
  return target::OperandKind::Any;
}

size_t operandTypeIndex(tile::DotOp dot) {
  Type type = getElementTypeOrSelf(dot.getLhs());
  target::OperandKind scaled = findScaledKind(dot);
  const std::array<bool, kOperandTypes.size()> matches = {
      scaled == target::OperandKind::Fp4,
      scaled == target::OperandKind::Fp8,
      type.isF16(),
      type.isBF16(),
      type.isTF32(),
      type.isFloat(8),
      type.isInteger(8),
      type.isF32(),
      true};
  return llvm::find(matches, true) - matches.begin();
}

double productOf(ArrayRef<int64_t> lengths) {
  double product = 1;
  for (int64_t length : lengths)
    product *= static_cast<double>(length);
  return product;
}

class Counter {
public:
  explicit Counter(func::FuncOp entry) : entry(entry) {}

  Work count(const Values &values) {
    SmallVector<Attribute> sizes;
    for (BlockArgument argument : entry.getArguments()) {
      unsigned index = argument.getArgNumber();
      auto name = entry.getArgAttrOfType<StringAttr>(index, tile::kNameAttr);
      auto given = values.find(name ? name.str() : "");
      if (given != values.end() && argument.getType().isSignlessInteger())
        scalars[argument] =
            IntegerAttr::get(argument.getType(),
                             APInt(argument.getType().getIntOrFloatBitWidth(),
                                   given->second, true, true));
      if (tile::isSize(argument))
        sizes.push_back(scalars.lookup(argument));
    }
    if (auto given = values.find(kSmCount); given != values.end())
      entry.walk([&](tile::MultiprocessorsOp op) {
        scalars[op] = IntegerAttr::get(op.getType(), given->second);
      });
    Tally tally = run(entry.front());
    for (auto [index, type] : llvm::enumerate(kOperandTypes))
      if (tally[index] > 0)
        work.operations[type.str()] = std::round(tally[index]);
    for (BlockArgument argument : entry.getArguments()) {
      double whole = bytesOf(argument, sizes);
      work.bytes += std::round(std::min(whole, tally[slotOf(argument)]) +
                               std::min(whole, tally[slotOf(argument) + 1]));
    }
    return work;
  }

private:
  static size_t slotOf(BlockArgument tensor) {
    return kOperandTypes.size() + (2 * tensor.getArgNumber());
  }

  /// A tally holds the operations for each of `kOperandTypes`, then for each
  /// argument of the entry the bytes read and the bytes written.
  Tally nothing() {
    return Tally(kOperandTypes.size() + (2 * entry.getNumArguments()));
  }

  Tally unknown() {
    work.complete = false;
    return nothing();
  }

  double bytesOf(BlockArgument argument, ArrayRef<Attribute> sizes) {
    auto type = dyn_cast<tile::TensorType>(argument.getType());
    auto shape = entry.getArgAttrOfType<AffineMapAttr>(argument.getArgNumber(),
                                                       tile::kShapeAttr);
    SmallVector<Attribute> folded;
    if (!type || !shape || shape.getValue().getNumInputs() != sizes.size() ||
        failed(shape.getValue().constantFold(sizes, folded)))
      return 0;
    Lengths dimensions;
    for (Attribute dimension : folded)
      dimensions.push_back(
          std::max<int64_t>(0, cast<IntegerAttr>(dimension).getInt()));
    return productOf(dimensions) * type.getStorageBits() / 8;
  }

  std::optional<int64_t> valueOf(Value scalar) {
    if (auto known = dyn_cast_if_present<IntegerAttr>(scalars.lookup(scalar)))
      return known.getValue().getSExtValue();
    return std::nullopt;
  }

  Lengths lengthsOf(Value value) {
    auto known = tiles.find(value);
    return known != tiles.end() ? known->second
                                : Lengths(tile::shapeOf(value.getType()));
  }

  /// A length that depends on data counts as the least it may be.
  int64_t lengthOf(Value length) {
    work.complete &= valueOf(length).has_value();
    return valueOf(length).value_or(0);
  }

  Tally run(Block &block) {
    Tally tally = nothing();
    for (Operation &op : block)
      llvm::TypeSwitch<Operation *>(&op)
          .Case<tile::ParallelOp, scf::ForOp, scf::IfOp, tile::DotOp,
                tile::AccessOpInterface>([&](auto op) { tally += visit(op); })
          .Case([&](tile::ConcurrentOp op) {
            for (Region &branch : op.getBranches())
              tally += run(branch.front());
          })
          .Case([&](cf::AssertOp op) {
            if (valueOf(op.getArg()) == 0 && !work.refusal)
              work.refusal = op.getMsg();
          })
          .Default([&](Operation *op) { evaluate(op); });
    return tally;
  }

  Tally sumOver(int64_t count, function_ref<Tally(int64_t)> at) {
    return count > 0 ? sumBySampling(count, at) : nothing();
  }

  Tally visit(tile::ParallelOp loop, unsigned axis = 0) {
    Block &body = loop.getRegion().front();
    if (axis == loop.getCounts().size())
      return run(body);
    std::optional<int64_t> count = valueOf(loop.getCounts()[axis]);
    if (!count)
      return unknown();
    return sumOver(*count, [&](int64_t index) {
      Value argument = body.getArgument(axis);
      scalars[argument] = IntegerAttr::get(argument.getType(), index);
      return visit(loop, axis + 1);
    });
  }

  Tally visit(scf::ForOp loop) {
    std::optional<int64_t> start = valueOf(loop.getLowerBound());
    std::optional<int64_t> stop = valueOf(loop.getUpperBound());
    std::optional<int64_t> step = valueOf(loop.getStep());
    int64_t span = 0;
    if (!start || !stop || !(step > 0) ||
        llvm::SubOverflow(*stop, *start, span))
      return unknown();
    Tally tally =
        sumOver(llvm::divideCeilSigned(span, *step), [&](int64_t index) {
          Value counter = loop.getInductionVar();
          scalars[counter] =
              IntegerAttr::get(counter.getType(), *start + (index * *step));
          return run(*loop.getBody());
        });
    for (auto [result, last] :
         llvm::zip(loop.getResults(), loop.getYieldedValues()))
      tiles[result] = lengthsOf(last);
    return tally;
  }

  Tally visit(scf::IfOp branch) {
    std::optional<int64_t> condition = valueOf(branch.getCondition());
    for (Value result : branch.getResults())
      scalars.erase(result);
    if (!condition)
      return unknown();
    Block *taken = *condition ? branch.thenBlock() : branch.elseBlock();
    if (!taken)
      return nothing();
    Tally tally = run(*taken);
    for (auto [result, value] :
         llvm::zip(branch.getResults(), taken->back().getOperands())) {
      scalars[result] = scalars.lookup(value);
      tiles[result] = lengthsOf(value);
    }
    return tally;
  }

  Tally visit(tile::DotOp dot) {
    Lengths lhs = lengthsOf(dot.getLhs());
    Lengths rhs = lengthsOf(dot.getRhs());
    tiles[dot.getResult()] = {lhs[0], rhs[1]};
    Tally tally = nothing();
    tally[operandTypeIndex(dot)] =
        2 * productOf({lhs[0], rhs[1], std::min(lhs[1], rhs[0])});
    return tally;
  }

  Tally visit(tile::AccessOpInterface access) {
    Lengths lengths;
    for (Value length : access.getLengths())
      lengths.push_back(lengthOf(length));
    for (Value result : access->getResults())
      tiles[result] = lengths;
    // Scratch is no argument, and need never leave the cache.
    Tally tally = nothing();
    auto tensor = dyn_cast<BlockArgument>(tile::rootOf(access.getTensor()));
    if (!tensor || tensor.getOwner() != &entry.front())
      return tally;
    double bytes =
        productOf(lengths) * access.getTensor().getType().getStorageBits() / 8;
    tally[slotOf(tensor)] = isa<tile::StoreOp>(access) ? 0 : bytes;
    tally[slotOf(tensor) + 1] = isa<tile::LoadOp>(access) ? 0 : bytes;
    return tally;
  }

  void evaluate(Operation *op) {
    if (op->getNumRegions() > 0)
      work.complete = false;
    else if (op->getNumResults() != 1 || isa<tile::MultiprocessorsOp>(op))
      return;
    else if (isa<RankedTensorType>(op->getResult(0).getType()))
      tiles[op->getResult(0)] = deriveLengths(op);
    else
      scalars[op->getResult(0)] = fold(op);
  }

  Attribute fold(Operation *op) {
    SmallVector<Attribute> operands;
    for (Value operand : op->getOperands())
      operands.push_back(scalars.lookup(operand));
    SmallVector<OpFoldResult> results;
    if (!op->getResult(0).getType().isIntOrIndex() ||
        llvm::is_contained(operands, nullptr) ||
        failed(op->fold(operands, results)) || results.empty())
      return {};
    if (auto same = dyn_cast<Value>(results[0]))
      return scalars.lookup(same);
    return cast<Attribute>(results[0]);
  }

  Lengths deriveLengths(Operation *op) {
    ArrayRef<int64_t> capacities = tile::shapeOf(op->getResult(0).getType());
    Lengths lengths(capacities);
    if (auto transpose = dyn_cast<tile::TransposeOp>(op)) {
      for (auto [axis, from] : llvm::enumerate(transpose.getPermutation()))
        lengths[axis] = lengthsOf(transpose.getInput())[from];
      return lengths;
    }
    if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
      lengths = lengthsOf(reduce.getInput());
      lengths.erase(lengths.begin() + reduce.getAxis());
      return lengths;
    }
    if (auto slice = dyn_cast<tile::SliceOp>(op)) {
      lengths = lengthsOf(slice.getInput());
      lengths.erase(lengths.begin() + slice.getAxis());
      return lengths;
    }
    // Otherwise an axis is as short as in any operand that has it.
    for (Value operand : op->getOperands()) {
      ArrayRef<int64_t> from = tile::shapeOf(operand.getType());
      Lengths known = lengthsOf(operand);
      for (size_t axis = 0; from.size() == lengths.size() && axis < from.size();
           ++axis)
        if (from[axis] == capacities[axis])
          lengths[axis] = std::min(lengths[axis], known[axis]);
    }
    if (auto mask = dyn_cast<tile::MaskOp>(op))
      lengths[mask.getAxis()] =
          std::min(lengths[mask.getAxis()], lengthOf(mask.getLength()));
    return lengths;
  }

  func::FuncOp entry;
  /// Null for a scalar that is not known.
  DenseMap<Value, Attribute> scalars;
  DenseMap<Value, Lengths> tiles;
  Work work;
};

} // namespace

Work countWork(func::FuncOp entry, const Values &values, Operation *only) {
  // An op's folder may rewrite it in place.
  OwningOpRef<func::FuncOp> copy = entry.clone();
  for (auto [loop, own] :
       llvm::zip(tile::kernelsOf(entry), tile::kernelsOf(*copy)))
    if (only && loop != only)
      own.erase();
  // Any size gives the same work, so each placeholder serves as one.
  tile::resize(*copy, tile::Resizing());
  return Counter(*copy).count(values);
}

} // namespace kiln::explain
