// The rules of the warp dialect's ops.

#include "kiln/Dialect/Warp/IR/Warp.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;

namespace kiln::warp {

LogicalResult TensorMapOp::verify() {
  if (std::ssize(getBox()) != getTensor().getType().getRank())
    return emitOpError("needs a box with the tensor's dimensions");
  if (static_cast<int64_t>(getTail()) >= std::ssize(getBox()))
    return emitOpError("names a dimension that the tensor lacks");
  if (!llvm::is_contained({0, 32, 64, 128}, static_cast<int>(getSwizzle())))
    return emitOpError("swizzles 0, 32, 64 or 128 bytes");
  if (getRounds() && !getTensor().getType().getElementType().isF32())
    return emitOpError("rounds only a tensor of f32");
  return success();
}

int64_t RolesOp::countWarps() {
  int64_t warps = llvm::sum_of(getWarps());
  return getRegisters() ? static_cast<int64_t>(
                              llvm::alignTo(warps, layout::kWarpsPerGroup))
                        : warps;
}

LogicalResult RolesOp::verify() {
  ArrayRef<int64_t> warps = getWarps();
  if (warps.size() < 2 || warps.size() != getRoles().size() ||
      *llvm::min_element(warps) < 1)
    return emitOpError("needs two roles or more, and some warps for each");
  if (llvm::sum_of(warps.drop_front()) > layout::kWarpsPerGroup)
    return emitOpError("has one warpgroup at most for its producers");
  std::optional<ArrayRef<int64_t>> registers = getRegisters();
  if (registers && (registers->size() != warps.size() ||
                    !llvm::all_equal(registers->drop_front()) ||
                    warps.front() % layout::kWarpsPerGroup != 0))
    return emitOpError("sets registers for whole warpgroups, with one count "
                       "for each role");
  return success();
}

const target::MatmulInstruction &DotOp::getDeclaration() {
  return *target::findMatmulInstruction(getInstruction());
}

std::array<int64_t, 2> DotOp::getOrigin(unsigned side) {
  std::optional<ArrayRef<int64_t>> origin =
      side == 0 ? getLhsOrigin() : getRhsOrigin();
  if (!origin)
    return {0, 0};
  size_t first = isTransposed(side) ? 1 : 0;
  return {(*origin)[first], (*origin)[1 - first]};
}

layout::Layout DotOp::getOperandLayout(unsigned side) {
  // One instruction spans 256 bits of K.
  int64_t bits = 256 / getDeclaration().depth;
  return (side == 0 ? layout::lhsLayout : layout::rhsLayout)(
      getLayout().getValue(), static_cast<int64_t>(getDepth()), bits);
}

layout::Layout DotOp::getScaleLayout(unsigned side) {
  return (getDeclaration().usesTensorMemory() ? layout::tensorScaleLayout
                                              : layout::scaleLayout)(
      getLayout().getValue(), static_cast<int>(side),
      tile::shapeOf(getScales()[side].getType()).back());
}

/// Whether the rows of `second` continue those of `first` in shared memory.
static bool areAdjacent(Value first, Value second) {
  auto wait = first.getDefiningOp<WaitOp>();
  if (!wait || second.getDefiningOp() != wait ||
      first.getType() != second.getType())
    return false;
  auto type = cast<BufferType>(first.getType());
  return type.getStrip() == type.getRowBytes() &&
         type.getBytes() % type.getAlignment() == 0 &&
         cast<OpResult>(second).getResultNumber() ==
             cast<OpResult>(first).getResultNumber() + 1;
}

bool DotOp::canJoinNext() {
  auto next = dyn_cast_if_present<DotOp>((*this)->getNextNode());
  if (!next || !getScales().empty() || !getAsynchronous() ||
      !getRhsTransposed() || getRhsOrigin() || next.getLhs() != getLhs() ||
      next.getAddend() == getResult() || !areAdjacent(getRhs(), next.getRhs()))
    return false;
  Properties own = getProperties();
  own.joined = {};
  int64_t columns = cast<BufferType>(getRhs().getType()).getRows();
  return own == next.getProperties() && columns % 16 == 0 &&
         columns == layout::warpgroupColumns(getLayout().getValue(), 128);
}

static LogicalResult verifyScales(DotOp dot) {
  int block = dot.getDeclaration().scaleBlock;
  if (dot.getScales().empty() &&
      dot.getDeclaration().operands != target::OperandKind::Fp4)
    return success();
  if (block == 0 || dot.getScales().size() != 2)
    return dot.emitOpError("needs scales for both operands if its instruction "
                           "is block-scaled, and otherwise none");
  for (auto [side, scales] : llvm::enumerate(dot.getScales())) {
    auto type = cast<RankedTensorType>(scales.getType());
    if (type.getRank() != 2 ||
        type.getDimSize(0) != dot.getType().getDimSize(side) ||
        dot.getDepth() % (type.getDimSize(1) * block) != 0 ||
        !(block == 16 ? isa<Float8E4M3FNType>(type.getElementType())
                      : isa<Float8E8M0FNUType>(type.getElementType())))
      return dot.emitOpError("needs scales of its instruction's type, for "
                             "multiples of ")
             << block << " terms";
  }
  return success();
}

LogicalResult DotOp::verify() {
  if (!target::findMatmulInstruction(getInstruction()))
    return emitOpError("names an unknown instruction");
  if (getDepth() == 0 || getDepth() % getDeclaration().depth != 0)
    return emitOpError("needs a depth that is a multiple of the instruction's");
  if (getAsynchronous() && getDeclaration().issuer != target::Issuer::Warpgroup)
    return emitOpError("is asynchronous only on a warpgroup");
  for (auto [operand, origin] : {std::pair(getLhs(), getLhsOrigin()),
                                 std::pair(getRhs(), getRhsOrigin())})
    if (origin && (origin->size() != 2 || !isa<BufferType>(operand.getType())))
      return emitOpError("takes a row and a column as the origin of a buffer");
  if (getJoined() && !canJoinNext())
    return emitOpError("is joined to no matmul that its instruction reaches");
  return verifyScales(*this);
}

} // namespace kiln::warp
