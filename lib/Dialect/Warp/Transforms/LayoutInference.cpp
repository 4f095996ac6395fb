// Finds the tiles whose layout is decided by how they are made.

#include "LayoutInference.h"

#include "IndexLayouts.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Atomics.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"

using namespace mlir;
using kiln::layout::Layout;

namespace kiln::warp {

static void addCarried(Operation *op, SmallVector<CarriedValue> &carried) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (BlockArgument argument : loop.getRegionIterArgs())
      carried.push_back({{argument, loop.getTiedLoopResult(argument)},
                         {loop.getTiedLoopYieldedValue(argument),
                          loop.getTiedLoopInit(argument)}});
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (OpResult result : branch.getResults())
      carried.push_back(
          {{result},
           {&branch.thenYield()->getOpOperand(result.getResultNumber()),
            &branch.elseYield()->getOpOperand(result.getResultNumber())}});
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [i, argument] : llvm::enumerate(loop.getBeforeArguments()))
      carried.push_back(
          {{argument},
           {&loop.getYieldOp()->getOpOperand(i), &loop->getOpOperand(i)}});
    for (auto [i, argument] : llvm::enumerate(loop.getAfterArguments()))
      carried.push_back({{argument, loop.getResult(i)},
                         {&loop.getConditionOp().getArgsMutable()[i]}});
  }
}

SmallVector<CarriedValue> findCarriedValues(gpu::GPUFuncOp kernel) {
  SmallVector<CarriedValue> carried;
  kernel.walk([&](Operation *op) { addCarried(op, carried); });
  return carried;
}

static int64_t countLongAxes(ArrayRef<int64_t> shape) {
  return std::ssize(shape) - llvm::count(shape, 1);
}

/// The layout in which `user`, or a matmul behind that transpose, takes `tile`,
/// unless several warps then hold the same elements.
static std::optional<Layout> layoutAsOperand(Value tile, Operation *user) {
  if (auto transpose = dyn_cast<tile::TransposeOp>(user)) {
    for (Operation *next : user->getUsers())
      if (std::optional<Layout> layout = layoutAsOperand(transpose, next))
        return layout->permute(transpose.getPermutation());
    return std::nullopt;
  }
  auto dot = dyn_cast<DotOp>(user);
  if (!dot)
    return std::nullopt;
  unsigned side = dot.getLhs() == tile ? 0 : 1;
  bool isSliced = dot.getType().getRank() > 2;
  bool isWgmma = dot.getDeclaration().issuer == target::Issuer::Warpgroup;
  if (dot->getOperand(side) != tile || !(isSliced || (isWgmma && side == 0)))
    return std::nullopt;
  return dot.getOperandLayout(side);
}

/// The layout of a matmul's operand that is computed by element from the same
/// staged tile as `tile`, if each warp computes a part of its own.
static std::optional<Layout> findOperandOfSource(Value tile) {
  SetVector<Value> related;
  related.insert(tile);
  for (size_t i = 0; i < related.size(); ++i)
    if (Operation *op = related[i].getDefiningOp();
        op && (tile::isLanewise(op) || isa<tile::MaskOp>(op)))
      related.insert_range(op->getOperands());
  related.remove_if([](Value value) { return !value.getDefiningOp<ReadOp>(); });
  for (size_t i = 0; i < related.size(); ++i) {
    for (Operation *user : related[i].getUsers()) {
      if (std::optional<Layout> layout = layoutAsOperand(related[i], user))
        return layout;
      if (tile::isLanewise(user) || isa<tile::MaskOp>(user))
        related.insert(user->getResult(0));
    }
  }
  return {};
}

/// The layout in which a carried tile, or what is computed from it by element,
/// is repeated along a new axis. Null if there is none, or it takes many
/// registers.
static LayoutAttr findRepeatedLayout(const CarriedValue &carried,
                                     const LayoutInference &layouts) {
  constexpr int64_t kMostRegisters = 16;
  Value tile = carried.receivers.front();
  SetVector<Value> values(llvm::from_range, carried.receivers);
  for (size_t i = 0; i < values.size(); ++i) {
    ArrayRef<int64_t> shape = tile::shapeOf(values[i].getType());
    for (Operation *user : values[i].getUsers()) {
      if (tile::isLanewise(user) || isa<tile::ReshapeOp>(user))
        values.insert(user->getResult(0));
      auto broadcast = dyn_cast<tile::BroadcastOp>(user);
      if (!broadcast || broadcast->use_empty() ||
          !tile::isLanewise(*broadcast->user_begin()))
        continue;
      Layout layout =
          layouts.getPreferred(broadcast->user_begin()->getResult(0))
              .getValue();
      for (int axis = 0; axis < layout.getRank(); ++axis)
        if (shape[axis] == 1)
          layout = layout.collapse(axis);
      std::optional<Layout> own =
          layout.reshape(shape, tile::shapeOf(tile.getType()));
      if (own && own->countRegisters() <= kMostRegisters)
        return LayoutAttr::get(tile.getContext(), *own);
    }
  }
  return {};
}

LayoutInference::LayoutInference(gpu::GPUFuncOp kernel,
                                 const target::Architecture &target,
                                 LayoutsByShape chosen)
    : kernel(kernel), target(target), carried(findCarriedValues(kernel)),
      chosen(std::move(chosen)) {
  llvm::erase_if(carried, [](const CarriedValue &value) {
    return !tile::isTile(value.receivers.front());
  });
  kernel.walk([&](Operation *op) {
    auto access = dyn_cast<tile::AccessOpInterface>(op);
    if (access && !isa<CopyOp>(op)) {
      int64_t &vector = vectors[access.getCapacities()];
      vector = std::max(vector, vectorOf(access));
    }
  });
  // Without matmuls, a tile that was prefetched is read as it would be loaded.
  if (collect<DotOp>(kernel).empty()) {
    for (auto read : collect<ReadOp>(kernel)) {
      int64_t &vector = vectors[read.getType().getShape()];
      vector =
          std::max(vector, layout::kVectorBits /
                               read.getBuffer().getType().getElementBits());
    }
  }
  // Stores are slow where a thread's neighbours fill more than one sector.
  for (auto store : collect<tile::StoreOp>(kernel)) {
    int64_t &vector = vectors[store.getCapacities()];
    if (vectorOf(store) == fullVectorOf(store))
      vector = std::min(vector, 2 * fullVectorOf(store));
  }
  // Pieces and scans view a tile with an axis split, and should not move it.
  for (auto reshape : collect<tile::ReshapeOp>(kernel)) {
    ArrayRef<int64_t> from =
        getUnsplit(reshape.getInput().getType().getShape());
    ArrayRef<int64_t> to = reshape.getType().getShape();
    if (countLongAxes(to) > countLongAxes(from) && !vectors.contains(to))
      unsplit.try_emplace(to, from);
  }

  // What is reduced beside a matmul is read and converted once for both.
  for (auto reduce : collect<tile::ReduceOp>(kernel))
    if (std::optional<Layout> layout = findOperandOfSource(reduce.getInput()))
      suggested[reduce.getInput()] =
          LayoutAttr::get(kernel.getContext(), *layout);

  // A matmul's layout should win wherever it reaches, so it goes first.
  propagate(/*settle=*/false);
  propagate(/*settle=*/true);
  for (const CarriedValue &tile : carried) {
    LayoutAttr repeated = getFixed(tile.receivers.front())
                              ? LayoutAttr()
                              : findRepeatedLayout(tile, *this);
    for (Value receiver : tile.receivers)
      fixed.try_emplace(receiver, repeated ? repeated : getCoalesced(receiver));
  }
  propagate(/*settle=*/true);
}

Layout LayoutInference::getCoalesced(ArrayRef<int64_t> shape) const {
  if (ArrayRef<int64_t> whole = getUnsplit(shape); whole != shape)
    if (std::optional<Layout> split = getCoalesced(whole).reshape(whole, shape))
      return *split;
  if (LayoutAttr layout = chosen.lookup(shape))
    return layout.getValue();
  return Layout::coalesced(shape, getComputeThreads(kernel), getVector(shape));
}

LayoutAttr LayoutInference::getCoalesced(Value tile) const {
  return LayoutAttr::get(tile.getContext(),
                         getCoalesced(tile::shapeOf(tile.getType())));
}

LayoutAttr LayoutInference::getPreferred(Value tile) const {
  LayoutAttr layout = getFixed(tile);
  if (!layout)
    layout = suggested.lookup(tile);
  return layout ? layout : getCoalesced(tile);
}

/// L2 takes as long for a sector of which an atomic updates a part as for a
/// whole one. So a thread should not hold more neighbours than one instruction
/// takes.
LayoutAttr LayoutInference::suitAtomic(tile::AtomicOp atomic,
                                       LayoutAttr given) const {
  const Layout &layout = given.getValue();
  int64_t vector = atomicVectorOf(atomic, target);
  // The pairs of an accumulator and a replicated tile are not worth a relayout.
  if (!isContiguous(atomic) ||
      layout.getRun(layout.getRank() - 1) <= std::max<int64_t>(vector, 2) ||
      llvm::any_of(layout.getThreads(),
                   [](layout::Digit digit) { return digit.isReplicated(); }))
    return given;
  return LayoutAttr::get(atomic.getContext(),
                         Layout::coalesced(atomic.getCapacities(),
                                           getComputeThreads(kernel), vector));
}

LayoutAttr LayoutInference::infer(Operation *op, bool settle) const {
  if (auto dot = dyn_cast<DotOp>(op))
    return dot.getLayout();
  // A block's own rows come first, so all its threads should have some of
  // those.
  if (auto parts = dyn_cast<ReducePartsOp>(op))
    return parts.getRows().empty() && getFixed(parts.getInput())
               ? getFixed(parts.getInput())
           : settle ? getCoalesced(parts)
                    : LayoutAttr();
  if (isIndexOp(op))
    return inferIndexLayout(*this, op, settle);
  if (tile::isLanewise(op) || isa<tile::MaskOp>(op)) {
    for (Value operand : op->getOperands())
      if (LayoutAttr layout = getFixed(operand))
        return layout;
    return {};
  }
  bool needsLayout =
      isa<tile::ReduceOp, tile::ScanOp>(op) || tile::isAtomic(op);
  if (!needsLayout && !isa<tile::TransposeOp, tile::ReshapeOp>(op))
    return {};
  Value input = op->getOperand(0);
  LayoutAttr from =
      needsLayout && settle ? getPreferred(input) : getFixed(input);
  if (!from)
    return {};
  if (auto atomic = dyn_cast<tile::AtomicOp>(op))
    return suitAtomic(atomic, from);
  std::optional<Layout> to = from.getValue();
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    to = to->drop(static_cast<int>(reduce.getAxis()));
  else if (auto transpose = dyn_cast<tile::TransposeOp>(op))
    to = to->permute(transpose.getPermutation());
  else if (auto reshape = dyn_cast<tile::ReshapeOp>(op))
    to = to->reshape(tile::shapeOf(input.getType()),
                     reshape.getType().getShape());
  return to ? LayoutAttr::get(op->getContext(), *to) : LayoutAttr();
}

void LayoutInference::propagate(bool settle) {
  for (bool changed = true; changed;) {
    kernel.walk([&](Operation *op) {
      for (Value result : op->getResults())
        if (op->getNumRegions() == 0 && tile::isTile(result))
          fixed[result] = infer(op, settle);
    });
    changed = false;
    for (const CarriedValue &tile : carried)
      for (OpOperand *source : tile.sources)
        if (LayoutAttr layout = getFixed(source->get()))
          for (Value receiver : tile.receivers)
            changed |= fixed.try_emplace(receiver, layout).second;
  }
}

} // namespace kiln::warp
