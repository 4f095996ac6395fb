// The rules of the warp dialect's ops.

#include "kiln/Dialect/Warp/IR/Warp.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;

namespace kiln::warp {

LogicalResult TensorMapOp::verify() {
  if (std::ssize(getBox()) != getTensor().getType().getRank())
    return emitOpError("needs a box with the tensor's dimensions");
  if (!llvm::is_contained({0, 32, 64, 128}, static_cast<int>(getSwizzle())))
    return emitOpError("swizzles 0, 32, 64 or 128 bytes");
  return success();
}

int64_t ChannelOp::getBufferOffset(size_t index) {
  ArrayRef<BufferType> buffers = getType().getBuffers();
  uint64_t offset = 0;
  for (size_t i = 0; i < index; ++i) {
    int64_t next =
        i + 1 < buffers.size() ? buffers[i + 1].getAlignment() : getAlignment();
    offset = llvm::alignTo(offset + buffers[i].getBytes(), next);
  }
  return static_cast<int64_t>(offset);
}

int64_t ChannelOp::getStageBytes() {
  return getBufferOffset(getType().getBuffers().size());
}

int64_t ChannelOp::getBytes() {
  ArrayRef<BufferType> buffers = getType().getBuffers();
  return static_cast<int64_t>(getStages() - 1) * getStageBytes() +
         getBufferOffset(buffers.size() - 1) + buffers.back().getBytes();
}

int64_t ChannelOp::getAlignment() {
  int64_t alignment = 1;
  for (BufferType buffer : getType().getBuffers())
    alignment = std::max(alignment, buffer.getAlignment());
  return alignment;
}

LogicalResult WaitOp::verify() {
  if (!llvm::equal(getResultTypes(), getChannel().getType().getBuffers()))
    return emitOpError("gives the buffers of its channel");
  return success();
}

LogicalResult CopyOp::verify() {
  if (getIndex() >= getChannel().getType().getBuffers().size())
    return emitOpError("names a buffer that the channel lacks");
  if (static_cast<bool>(getMap()) == getLayout().has_value())
    return emitOpError("needs either a map or a layout");
  return success();
}

LogicalResult RelayoutOp::verify() {
  RankedTensorType from = getInput().getType();
  if (from.getNumElements() != getType().getNumElements() ||
      from.getElementType() != getType().getElementType())
    return emitOpError("keeps the element type and the number of lanes");
  return success();
}

int64_t StoreOp::countBoxes() {
  const layout::Layout &layout =
      cast<LayoutAttr>(getValue().getType().getEncoding()).getValue();
  return layout.countRegisters() * layout::kWarpSize /
         llvm::product_of(cast<BufferType>(getBox()).getShape());
}

const target::ProductInstruction &DotOp::getDeclaration() {
  return *target::findProductInstruction(getInstruction());
}

layout::Layout DotOp::getOperandLayout(unsigned side) {
  // One instruction spans 256 bits of K.
  int64_t bits = 256 / getDeclaration().depth;
  return (side == 0 ? layout::lhsLayout : layout::rhsLayout)(
      getLayout().getValue(), static_cast<int64_t>(getDepth()), bits);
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
  if (!next || !getAsynchronous() || !getRhsTransposed() ||
      next.getLhs() != getLhs() || next.getAddend() == getResult() ||
      !areAdjacent(getRhs(), next.getRhs()))
    return false;
  Properties own = getProperties();
  own.joined = {};
  int64_t columns = cast<BufferType>(getRhs().getType()).getRows();
  return own == next.getProperties() && columns % 16 == 0 &&
         columns == layout::warpgroupColumns(getLayout().getValue(), 128);
}

LogicalResult DotOp::verify() {
  if (!target::findProductInstruction(getInstruction()))
    return emitOpError("names an unknown instruction");
  if (getDepth() == 0 || getDepth() % getDeclaration().depth != 0)
    return emitOpError("needs a depth that is a multiple of the instruction's");
  if (getAsynchronous() && getDeclaration().issuer != target::Issuer::Warpgroup)
    return emitOpError("is asynchronous only on a warpgroup");
  if (getJoined() && !canJoinNext())
    return emitOpError("is joined to no product that its instruction reaches");
  return success();
}

} // namespace kiln::warp
