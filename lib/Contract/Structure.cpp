// Finds in an entry's IR the sizes at which its behaviour changes.
//
// A loop is a boundary in its count: 1 iteration, or as many as a pipeline has
// stages or a cluster has blocks. That number is carried back through the
// arithmetic that made the count. Four stages over `tiles(K // 2, 64)` so give
// K a boundary at 4 * 64 * 2.

#include "Subject.h"

#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/IR/Views.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;

namespace kiln::contract {

namespace {

/// No call can be made with a size beyond this.
constexpr int64_t kFarthest = 1 << 24;

/// What a boundary is the end of.
enum class Role : uint8_t { Other, Step, SummedStep, Block, SummedBlock };

class Tracer {
public:
  Tracer(const Subject &subject, Structure &structure)
      : subject(subject), structure(structure) {}

  /// `written`, or if that is a placeholder, the least and the largest size
  /// that the tilings have for it, up to one that small calls can fill.
  std::set<int64_t> sizesOf(Operation *piece, int64_t written) const {
    constexpr int64_t kLargest = 1024;
    auto name = piece->getAttrOfType<StringAttr>(tile::kOpenAttr);
    std::set<int64_t> sizes;
    for (const auto &[kernel, own] : structure.sizesOfTilings)
      if (auto size = own.find(name ? name.str() : "");
          size != own.end() && size->second <= kLargest)
        sizes.insert(size->second);
    if (sizes.empty())
      return {written};
    return {*sizes.begin(), *sizes.rbegin()};
  }

  /// Notes what the parameters must be for `value` to be `at`.
  void trace(Value value, int64_t at, Role role) {
    if (at < 1 || at > kFarthest ||
        !seen.emplace(value.getAsOpaquePointer(), at, role).second)
      return;
    Operation *op = value.getDefiningOp();
    if (!op)
      return note(cast<BlockArgument>(value), at, role);
    if (auto load = dyn_cast<tile::LoadOp>(op))
      return trace(tile::rootOf(load.getTensor()), at, role);
    if (isa<tile::ScratchOp>(op) || tile::isAtomic(op))
      return;
    if (auto count = dyn_cast<tile::CountOp>(op)) {
      for (Value end : op->getOperands())
        for (int64_t size : sizesOf(op, count.getStep()))
          trace(end, times(at, size), role);
      return;
    }
    for (Region &region : op->getRegions())
      if (isa<scf::IfOp>(op))
        trace(region.front().getTerminator()->getOperand(
                  cast<OpResult>(value).getResultNumber()),
              at, role);
    for (OpOperand &operand : op->getOpOperands())
      if (operand.get().getType().isInteger() && !isa<arith::CmpIOp>(op))
        traceOperand(operand, at, role);
  }

private:
  static int64_t times(int64_t a, int64_t b) {
    return b > kFarthest ? 0 : a * b;
  }

  void traceOperand(OpOperand &operand, int64_t at, Role role) {
    Operation *op = operand.getOwner();
    Value value = operand.get();
    int64_t other = 0;
    if (op->getNumOperands() == 2)
      other =
          getConstantIntValue(op->getOperand(1 - operand.getOperandNumber()))
              .value_or(0);
    if (other >= 1 && other <= kFarthest) {
      if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivSIOp>(op))
        at = times(at, other);
      else if (isa<arith::MulIOp>(op))
        at = llvm::divideCeil(at, other);
      else if (isa<arith::MinSIOp, arith::MaxSIOp>(op))
        trace(value, other, Role::Other);
    }
    trace(value, at, role);
  }

  void note(BlockArgument argument, int64_t at, Role role) {
    if (argument.getOwner()->getParentOp() != subject.reference)
      return;
    const Parameter &parameter = subject.parameters[argument.getArgNumber()];
    if (isFloat(parameter.element) || parameter.element == tile::Element::Bool)
      return;
    Axis &axis = structure.axes[parameter.name];
    axis.boundaries.insert(at);
    if (role != Role::Other)
      axis.tile = std::max(axis.tile, at);
    axis.isParallel |= role == Role::Block || role == Role::SummedBlock;
    axis.isSummed |= role == Role::SummedStep || role == Role::SummedBlock;
  }

  const Subject &subject;
  Structure &structure;
  std::set<std::tuple<void *, int64_t, Role>> seen;
};

bool holdsFloats(Type type) {
  return isa<FloatType>(getElementTypeOrSelf(type));
}

bool isSum(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([](tile::DotOp) { return true; })
      .Case<tile::ReduceOp, tile::ScanOp, tile::AtomicOp>(
          [](auto each) { return each.getCombiner() == tile::Combiner::Sum; })
      .Case([](arith::AddFOp add) {
        return isa<scf::ForOp, scf::WhileOp>(add->getParentOp()) &&
               add->getParentOp()->getNumResults() > 0;
      })
      .Default(false);
}

bool containsSum(Operation *root, bool atomicOnly) {
  return root
      ->walk([&](Operation *op) {
        return isSum(op) && (!atomicOnly || isa<tile::AtomicOp>(op))
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// The least step of `size` that keeps the rows of `tensor` whole vectors.
int64_t unitIn(const Subject &subject, const Parameter &tensor,
               const std::string &size) {
  constexpr int64_t kVectorBits = 128, kLargestUnit = 4096;
  Formula width =
      dimensionOf(tensor, tensor.shape.getNumResults() - 1, subject.parameters);
  if (!width.uses.contains(size))
    return 1;
  int64_t vector =
      kVectorBits / std::max(bitsOf(tensor.element),
                             tensor.element == tile::Element::Bool ? 8U : 4U);
  Values values;
  for (const std::string &name : width.uses)
    values[name] = 1;
  auto isWhole = [&](int64_t value) {
    values[size] = value;
    return width.integerAt(values) > 0 && width.integerAt(values) % vector == 0;
  };
  for (int64_t unit = 1; unit <= kLargestUnit; ++unit)
    if (isWhole(unit) && isWhole(2 * unit) && isWhole(3 * unit))
      return unit;
  return 1;
}

} // namespace

Structure findStructure(const Subject &subject,
                        ArrayRef<explain::KernelPlan> plans) {
  Structure structure;
  std::set<int64_t> stages, clusters;
  std::map<std::string, std::set<std::string>> tilings;
  for (const explain::KernelPlan &plan : plans) {
    structure.isPersistent |= plan.persistent;
    clusters.insert(plan.cluster);
    if (!plan.tiling.empty())
      tilings[plan.tilingOf].insert(plan.name);
    for (StringRef word : llvm::split(plan.tiling, ' '))
      if (auto [name, size] = word.split('='); !size.empty())
        size.getAsInteger(10, structure.sizesOfTilings[plan.name][name.str()]);
    for (const explain::Ring &ring : plan.rings)
      stages.insert(ring.stages);
  }
  for (const auto &[variant, names] : tilings)
    structure.tilings = std::max<int64_t>(structure.tilings, std::ssize(names));
  Tracer tracer(subject, structure);
  func::FuncOp entry = subject.reference;
  structure.hasSums = containsSum(entry, false);
  entry.walk([&](tile::ParallelOp loop) {
    for (auto [index, count] : llvm::enumerate(loop.getCounts())) {
      tracer.trace(count, 1,
                   containsSum(loop, true) ? Role::SummedBlock : Role::Block);
      if (auto hint = loop.getCluster())
        tracer.trace(count, (*hint)[index], Role::Other);
      else
        for (int64_t blocks : clusters)
          tracer.trace(count, blocks, Role::Other);
    }
  });
  entry.walk([&](scf::ForOp loop) {
    int64_t step = std::clamp<int64_t>(
        getConstantIntValue(loop.getStep()).value_or(1), 1, kFarthest);
    tracer.trace(loop.getUpperBound(), step,
                 containsSum(loop, false) ? Role::SummedStep : Role::Step);
    for (int64_t count : stages)
      tracer.trace(loop.getUpperBound(), step * count, Role::Other);
  });
  entry.walk([&](Operation *op) {
    if (auto atomic = dyn_cast<tile::AtomicOp>(op))
      structure.isOrderDependent |=
          !atomic->use_empty() || holdsFloats(atomic.getType());
    if (auto histogram = dyn_cast<tile::HistogramOp>(op))
      structure.isOrderDependent |= holdsFloats(histogram.getType());
    structure.isOrderDependent |= isa<tile::ExchangeOp>(op);
    if (auto length = dyn_cast<tile::LengthOp>(op);
        length && !op->hasAttr(tile::kOpenAttr))
      tracer.trace(length.getStop(), length.getCapacity(), Role::Other);
    if (!isa<arith::CmpIOp>(op) || !op->getOperand(0).getType().isInteger())
      return;
    for (unsigned side : {0, 1})
      if (auto constant = getConstantIntValue(op->getOperand(side)))
        tracer.trace(op->getOperand(1 - side), *constant, Role::Other);
  });

  for (const Parameter &size : subject.parameters)
    for (const Parameter &tensor : subject.parameters)
      if (size.kind == Parameter::Size && tensor.isTensor()) {
        int64_t &unit = structure.axes[size.name].unit;
        unit = std::lcm(unit, unitIn(subject, tensor, size.name));
      }
  return structure;
}

} // namespace kiln::contract
