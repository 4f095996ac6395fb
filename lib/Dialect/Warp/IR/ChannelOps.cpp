// The geometry and the rules of rings, channels and their steps.

#include "kiln/Dialect/Warp/IR/Warp.h"

using namespace mlir;

namespace kiln::warp {

SmallVector<ChannelOp> RingOp::getChannels() {
  return llvm::map_to_vector(getResult().getUsers(), llvm::CastTo<ChannelOp>);
}

bool RingOp::usesTma() {
  return llvm::any_of(getChannels(), std::mem_fn(&ChannelOp::usesTma));
}

bool RingOp::usesCpAsync() {
  return llvm::any_of(getChannels(), std::mem_fn(&ChannelOp::usesCpAsync));
}

static int64_t largestStageOf(RingOp ring) {
  int64_t bytes = 0;
  for (ChannelOp channel : ring.getChannels())
    bytes = std::max(bytes, channel.getBytes());
  return bytes;
}

int64_t RingOp::getStageBytes() {
  return static_cast<int64_t>(
      llvm::alignTo(largestStageOf(*this), getAlignment()));
}

int64_t RingOp::getBytes() {
  return static_cast<int64_t>(getStages() - 1) * getStageBytes() +
         largestStageOf(*this);
}

int64_t RingOp::getAlignment() {
  int64_t alignment = 1;
  for (ChannelOp channel : getChannels())
    for (BufferType buffer : channel.getType().getBuffers())
      alignment = std::max(alignment, buffer.getAlignment());
  return alignment;
}

LogicalResult RingOp::verify() {
  if (getFiller() != 0 && getReader() == getFiller())
    return emitOpError("is filled and read by one role only if that is the "
                       "consumers");
  if (getTensorMemory() && (getFiller() == 0 || getReader() != 0))
    return emitOpError("lies in tensor memory only if the MMA role fills it "
                       "for the consumers");
  if (getMulticast() && getFiller() == 0)
    return emitOpError("is multicast only if a producer fills it");
  if (!llvm::all_of(getResult().getUsers(), llvm::IsaPred<ChannelOp>))
    return emitOpError("is used only by channels");
  return success();
}

RingOp ChannelOp::getRing() { return getStorage().getDefiningOp<RingOp>(); }

bool ChannelOp::usesTma() {
  return llvm::any_of(getResult().getUsers(), [](Operation *user) {
    return isa<CopyOp>(user) && cast<CopyOp>(user).getMap();
  });
}

bool ChannelOp::usesCpAsync() {
  return llvm::any_of(getResult().getUsers(), [](Operation *user) {
    return isa<CopyOp>(user) && cast<CopyOp>(user).getAsynchronous();
  });
}

int64_t ChannelOp::getBufferOffset(size_t index) {
  ArrayRef<BufferType> buffers = getType().getBuffers();
  uint64_t offset = 0;
  for (size_t i = 0; i < index; ++i)
    offset = llvm::alignTo(offset + buffers[i].getBytes(),
                           buffers[i + 1].getAlignment());
  return static_cast<int64_t>(offset);
}

int64_t ChannelOp::getBytes() {
  ArrayRef<BufferType> buffers = getType().getBuffers();
  return getBufferOffset(buffers.size() - 1) + buffers.back().getBytes();
}

LogicalResult ChannelOp::verify() {
  if (!getRing())
    return emitOpError("takes its ring straight from a warp.ring");
  return success();
}

/// The ring behind the channel of a step. It is null, after an error, if
/// control flow hides it.
static RingOp findRing(Operation *step, Value channel) {
  if (auto op = channel.getDefiningOp<ChannelOp>(); op && op.getRing())
    return op.getRing();
  step->emitOpError("takes its channel straight from a warp.channel");
  return {};
}

LogicalResult AcquireOp::verify() {
  RingOp ring = findRing(*this, getChannel());
  if (ring && getFree() && ring.hasMbarriers())
    return emitOpError("must wait for the stage's empty mbarrier");
  return success(static_cast<bool>(ring));
}

LogicalResult CommitOp::verify() {
  return success(static_cast<bool>(findRing(*this, getChannel())));
}

LogicalResult DrainOp::verify() {
  return success(static_cast<bool>(findRing(*this, getChannel())));
}

LogicalResult WaitOp::verify() {
  RingOp ring = findRing(*this, getChannel());
  if (!ring)
    return failure();
  if (!llvm::equal(getResultTypes(), getChannel().getType().getBuffers()))
    return emitOpError("gives the buffers of its channel");
  if (getPending() >= ring.getStages())
    return emitOpError("leaves fewer commits pending than its ring has stages");
  return success();
}

LogicalResult ReleaseOp::verify() {
  RingOp ring = findRing(*this, getChannel());
  if (ring && getKeep().value_or(0) >= ring.getStages())
    return emitOpError("keeps fewer stages than its ring has");
  return success(static_cast<bool>(ring));
}

LogicalResult CopyOp::verify() {
  RingOp ring = findRing(*this, getChannel());
  if (!ring)
    return failure();
  if (getIndex() >= getChannel().getType().getBuffers().size())
    return emitOpError("names a buffer that the channel lacks");
  if (static_cast<bool>(getMap()) == getLayout().has_value())
    return emitOpError("needs either a map or a layout");
  if (getMap() && !ring.hasMbarriers())
    return emitOpError("uses TMA, which needs a ring with mbarriers");
  if (!getMap() && ring.hasMbarriers() && !getAsynchronous())
    return emitOpError("is made by a producer, and so must be asynchronous");
  if (std::optional<uint64_t> first = getFirstRow();
      first &&
      (!getMap() || getCapacities().size() != 2 ||
       std::cmp_greater(*first + countRows(), getBufferType().getRows())))
    return emitOpError("has a first row only if TMA copies rows that lie "
                       "within the buffer");
  if (getTail() &&
      (!getMap() || getPeers() || getFirstRow() || getCapacities().size() != 2))
    return emitOpError("has a tail only if TMA copies whole rows to one block");
  return success();
}

/// Checks that `tile` is a part of `buffer`, from `origin` or from its start.
static LogicalResult verifyPart(Operation *op, RankedTensorType tile,
                                BufferType buffer,
                                std::optional<ArrayRef<int64_t>> origin) {
  size_t rank = buffer.getShape().size();
  if (tile.getShape().size() != rank || (origin && origin->size() != rank) ||
      tile.getElementType() != buffer.getElementType())
    return op->emitOpError("needs the axes and the element type of its buffer");
  for (auto [axis, size] : llvm::enumerate(tile.getShape()))
    if (int64_t start = origin ? (*origin)[axis] : 0;
        start < 0 || start > buffer.getShape()[axis] - size)
      return op->emitOpError("reaches outside its buffer");
  return success();
}

LogicalResult ReadOp::verify() {
  return verifyPart(*this, getType(), getBuffer().getType(), getOrigin());
}

LogicalResult ShareOp::verify() {
  return verifyPart(*this, getValue().getType(), getType(), std::nullopt);
}

LogicalResult AccumulatorOp::verify() {
  RingOp ring = findRing(*this, getChannel());
  if (!ring)
    return failure();
  ArrayRef<BufferType> buffers = getChannel().getType().getBuffers();
  if (!ring.getTensorMemory() || getIndex() >= buffers.size())
    return emitOpError("needs a buffer of a ring in tensor memory");
  return verifyPart(*this, getType(), buffers[getIndex()], std::nullopt);
}

LogicalResult ClearTailOp::verify() {
  if (getAxis() >= getBuffer().getType().getShape().size())
    return emitOpError("names an axis that the buffer lacks");
  return success();
}

static LogicalResult verifyMailbox(Operation *op, Value channel) {
  RingOp ring = findRing(op, channel);
  if (ring && !ring.hasMbarriers())
    return op->emitOpError("needs a ring between two roles");
  return success(static_cast<bool>(ring));
}

LogicalResult SendOp::verify() { return verifyMailbox(*this, getChannel()); }

LogicalResult ReceiveOp::verify() { return verifyMailbox(*this, getChannel()); }

} // namespace kiln::warp
