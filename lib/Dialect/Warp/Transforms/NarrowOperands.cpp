// Reorders the axes of a matmul so that its operands need not move in pieces.

#include "NarrowOperands.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"

using namespace mlir;

namespace kiln::warp {

namespace {

/// Cuts an axis into four digits of these sizes, the most significant first,
/// and exchanges the middle two.
struct Reordering {
  std::array<int64_t, 4> sizes;

  Reordering inverse() const {
    return {{sizes[0], sizes[2], sizes[1], sizes[3]}};
  }

  Value apply(Value matrix, int axis) const {
    ImplicitLocOpBuilder b(matrix.getLoc(), matrix.getContext());
    b.setInsertionPointAfterValue(matrix);
    auto type = cast<RankedTensorType>(matrix.getType());
    SmallVector<int64_t> shape(sizes.begin(), sizes.end()),
        permutation = {0, 1, 2, 3, 4};
    shape.insert(axis == 0 ? shape.end() : shape.begin(),
                 type.getDimSize(1 - axis));
    std::swap(permutation[axis + 1], permutation[axis + 2]);
    Value digits = tile::ReshapeOp::create(b, type.clone(shape), matrix);
    return tile::ReshapeOp::create(
        b, type, tile::TransposeOp::create(b, digits, permutation));
  }
};

/// Four neighbours along K, in place of two pairs that are 8 apart. The right
/// operand then lacks `ldmatrix`, so it must be read once for a whole loop.
std::optional<Reordering> reorderDepth(DotOp dot) {
  int64_t depth = tile::shapeOf(dot.getLhs().getType())[1];
  Operation *loop = findEnclosingLoop(dot);
  Value rhs = stripTransposes(dot.getRhs()).first;
  if (depth % 16 != 0 || !loop ||
      loop->isAncestor(rhs.getParentRegion()->getParentOp()))
    return std::nullopt;
  Reordering order{{depth / 16, 4, 2, 2}};
  dot.getRhsMutable().set(order.apply(dot.getRhs(), 0));
  return order;
}

/// All of a thread's rows as neighbours.
std::optional<Reordering> reorderRows(DotOp dot) {
  constexpr int64_t kLanes = 8;
  layout::Layout accumulator = dot.getLayout().getValue();
  int64_t rows = tile::shapeOf(dot.getLhs().getType())[0];
  int64_t own = accumulator.collapse(1).countRegisters();
  if (accumulator.getExtent(0) != rows)
    return std::nullopt;
  Reordering order{{rows / (kLanes * own), kLanes, own, 1}};
  dot.getAddendMutable().set(order.apply(dot.getAddend(), 0));
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(dot->getUses()));
  Value result = order.inverse().apply(dot.getResult(), 0);
  for (OpOperand *use : uses)
    use->set(result);
  return order;
}

/// Whether `tile` is computed by element from the result of a matmul.
bool hasAccumulatorLayout(Value tile) {
  SetVector<Value> sources;
  sources.insert(tile);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (isa_and_present<DotOp>(op))
      return true;
    if (op && (tile::isLanewise(op) || isa<tile::MaskOp>(op)))
      sources.insert_range(op->getOperands());
  }
  return false;
}

/// For a WGMMA of bytes or of `tf32`, which reads only buffers that run along
/// K.
void reorderForWarpgroup(DotOp dot) {
  Type element = getElementTypeOrSelf(dot.getLhs());
  auto runsAlongDepth = [&](unsigned side) {
    return stripTransposes(dot->getOperand(side)).second == (side == 1);
  };
  int64_t depth = tile::shapeOf(dot.getLhs().getType())[1];
  // The right operand is written again in any case, and may take the order in
  // which an accumulator holds its columns.
  if (!runsAlongDepth(1) && depth % 16 == 0 &&
      hasAccumulatorLayout(dot.getLhs())) {
    Reordering order = element.isTF32() ? Reordering{{depth / 8, 4, 2, 1}}
                                        : Reordering{{depth / 16, 2, 4, 2}};
    dot.getLhsMutable().set(order.apply(dot.getLhs(), 1));
    dot.getRhsMutable().set(order.apply(dot.getRhs(), 0));
  } else if (!runsAlongDepth(0) && findCopyableLoad(dot.getLhs())) {
    if (std::optional<Reordering> order = reorderRows(dot))
      dot.getLhsMutable().set(order->apply(dot.getLhs(), 0));
  }
}

/// For an `mma.sync` whose left operand is widened from bytes.
void reorderWidened(DotOp dot) {
  auto [lhs, isSwapped] = stripTransposes(dot.getLhs());
  auto widening = lhs.getDefiningOp<tile::ConvertOp>();
  if (!widening || !widening->hasOneUse() || !dot.getLhs().hasOneUse() ||
      !getElementTypeOrSelf(lhs).isFloat(16))
    return;
  Value bytes = widening.getInput();
  if (getElementTypeOrSelf(bytes).getIntOrFloatBitWidth() != 8 ||
      !findCopyableLoad(bytes))
    return;
  int contiguous = stripTransposes(bytes).second ? 0 : 1;
  bool isDepth = (contiguous == 1) != isSwapped;
  if (std::optional<Reordering> order =
          isDepth ? reorderDepth(dot) : reorderRows(dot))
    widening.getInputMutable().set(order->apply(bytes, contiguous));
}

} // namespace

void reorderNarrowOperands(gpu::GPUFuncOp kernel) {
  for (auto dot : collect<DotOp>(kernel)) {
    const target::MatmulInstruction &instruction = dot.getDeclaration();
    if (instruction.issuer == target::Issuer::Warp)
      reorderWidened(dot);
    else if (instruction.issuer == target::Issuer::Warpgroup &&
             !instruction.readsTransposed && !instruction.usesTensorMemory())
      reorderForWarpgroup(dot);
  }
}

} // namespace kiln::warp
