// What can be proved about a kernel's accesses to global memory.

#include "kiln/Dialect/Warp/Analysis/Accesses.h"

#include "DataFlow.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using kiln::tile::AccessOpInterface;
using kiln::tile::SubscriptKind;

namespace kiln::warp {

tile::ViewOp viewOf(AccessOpInterface access) {
  return access.getTensor().getDefiningOp<tile::ViewOp>();
}

bool isContiguous(AccessOpInterface access) {
  int64_t rank = access.getTensor().getType().getRank();
  return rank > 0 && access.getKind(rank - 1) == SubscriptKind::Range;
}

int64_t fullVectorOf(AccessOpInterface access) {
  return layout::kVectorBits / access.getTensor().getType().getStorageBits();
}

static bool writes(AccessOpInterface access) {
  return hasEffect<MemoryEffects::Write>(access);
}

/// The widest vector that begins aligned, wherever it ends.
static int64_t alignedVectorOf(AccessOpInterface access) {
  if (!isContiguous(access))
    return 1;
  tile::ViewOp view = viewOf(access);
  int64_t bits = view.getType().getStorageBits();
  int64_t vector = std::clamp<int64_t>(divisorOf(view.getAddress()) * 8 / bits,
                                       1, fullVectorOf(access));
  for (Value stride : view.getStrides())
    vector = std::min(vector, divisorOf(stride));
  return std::min(vector, divisorOf(access.getSubscripts().back()));
}

bool takesPartialVectors(AccessOpInterface access) {
  auto staged = dyn_cast<StoreOp>(*access);
  return access.getTensor().getType().getStorageBits() >= 8 &&
         !tile::isAtomic(access) && !(staged && staged.getAccumulate());
}

int64_t vectorOf(AccessOpInterface access) {
  return takesPartialVectors(access) ? alignedVectorOf(access)
                                     : wholeVectorOf(access);
}

int64_t wholeVectorOf(AccessOpInterface access) {
  int64_t vector = alignedVectorOf(access);
  if (vector == 1)
    return 1;
  vector = std::min(vector, divisorOf(viewOf(access).getDimensions().back()));
  if (writes(access))
    vector = std::min(vector, divisorOf(access.getLengths().back()));
  return vector;
}

static bool isWithin(Value value, int64_t lowest, int64_t highest) {
  if (auto constant = getConstantIntValue(value))
    return *constant >= lowest && *constant <= highest;
  auto bounds =
      dyn_cast_if_present<DenseI64ArrayAttr>(conditionOn(value, kWithinAttr));
  return bounds && bounds.size() == 2 && bounds[0] >= lowest &&
         bounds[1] <= highest;
}

/// Whether one element of `tile` can be computed again as a scalar, later on.
/// That is not so if control flow passes the tile on, or a store may change it.
static bool canRecompute(Value tile) {
  SetVector<Value> tiles;
  tiles.insert(tile);
  for (size_t i = 0; i < tiles.size(); ++i) {
    Operation *op = tiles[i].getDefiningOp();
    if (!op || !tile::isMovable(op))
      return false;
    tiles.insert_range(
        llvm::make_filter_range(op->getOperands(), tile::isTile));
  }
  return true;
}

std::optional<Pages> findPages(AccessOpInterface access) {
  if (access.getGatherRank() != 1 || access.getCapacities().size() != 2 ||
      !isContiguous(access))
    return std::nullopt;
  Pages pages{-1, access.getCapacities().front()};
  for (auto [dimension, subscript] : llvm::enumerate(access.getSubscripts())) {
    if (!tile::isTile(subscript))
      continue;
    if (!canRecompute(subscript))
      return std::nullopt;
    Pattern pattern = patternOf(subscript);
    bool walks = pages.dimension < 0 && pattern.consecutive > 1;
    if (walks)
      pages.dimension = static_cast<int64_t>(dimension);
    pages.rows =
        std::gcd(pages.rows, walks ? pattern.consecutive : pattern.constant);
  }
  // A box begins where the swizzle's pattern does.
  if (pages.dimension < 0 || pages.rows % 8 != 0)
    return std::nullopt;
  return pages;
}

StringRef whyNotMappable(AccessOpInterface access) {
  if (access.getGatherRank() > 0)
    return "it is a gather";
  return whyTensorIsNotMappable(access);
}

StringRef whyTensorIsNotMappable(AccessOpInterface access) {
  tile::ViewOp view = viewOf(access);
  if (view.getType().getRank() > 5)
    return "the tensor has more than five dimensions";
  if (vectorOf(access) < fullVectorOf(access))
    return "its rows are not known to be aligned to 16 bytes";
  for (Value dimension : view.getDimensions())
    if (!isWithin(dimension, 1, kLargestMappedDimension))
      return "a dimension may be zero or too large";
  for (Value stride : view.getStrides())
    if (!isWithin(stride, 0, kLargestMappedStride))
      return "a stride may be too large or negative";
  return {};
}

int64_t boxRowsOf(BufferType buffer, int64_t shares) {
  int64_t rows = buffer.getRows();
  int64_t strips = buffer.getRowBytes() / buffer.getStrip();
  int64_t tallest = 0;
  for (int64_t box = std::min<int64_t>(rows, 256); box > 0; box -= 8) {
    if (rows % box != 0)
      continue;
    if (strips * (rows / box) % shares == 0)
      return box;
    tallest = std::max(tallest, box);
  }
  return tallest;
}

Value createTensorMap(OpBuilder &builder, AccessOpInterface access,
                      BufferType buffer, int64_t shares) {
  SmallVector<int64_t> box;
  for (int64_t d = 0; d < access.getTensor().getType().getRank(); ++d)
    box.push_back(access.getAxis(d) < 0 ? 1 : boxRowsOf(buffer, shares));
  box.back() = buffer.getStripElements();
  return TensorMapOp::create(builder, access.getLoc(),
                             LLVM::LLVMPointerType::get(builder.getContext()),
                             access.getTensor(), box,
                             buffer.getSwizzled() ? buffer.getStrip() : 0);
}

int64_t boxRowsOf(CopyOp copy) {
  if (copy.getCapacities().size() > 2)
    return copy.countRows();
  int64_t shares = 1;
  ArrayRef<int64_t> peers = copy.getPeers().value_or(ArrayRef<int64_t>());
  for (size_t i = 0; i < peers.size(); i += 2)
    shares *= peers[i];
  BufferType buffer = copy.getBufferType();
  SmallVector<int64_t> filled = {copy.countRows(), buffer.getShape().back()};
  return boxRowsOf(BufferType::get(copy.getContext(), filled,
                                   buffer.getElementType(), buffer.getStrip(),
                                   buffer.getSwizzled()),
                   shares);
}

void giveTensorMap(CopyOp copy) {
  auto access = cast<AccessOpInterface>(*copy);
  BufferType buffer = copy.getBufferType();
  ArrayRef<int64_t> capacities = copy.getCapacities();
  SmallVector<int64_t> box;
  for (int64_t d = 0; d < copy.getTensor().getType().getRank(); ++d) {
    int axis = access.getAxis(d);
    box.push_back(axis < 0                ? 1
                  : capacities.size() > 2 ? capacities[axis]
                                          : boxRowsOf(copy));
  }
  box.back() = buffer.getStripElements();
  auto kernel = copy->getParentOfType<gpu::GPUFuncOp>();
  OpBuilder top(kernel.front().findAncestorOpInBlock(*copy));
  copy.getMapMutable().assign(TensorMapOp::create(
      top, copy.getLoc(), LLVM::LLVMPointerType::get(copy.getContext()),
      copy.getTensor(), box, buffer.getSwizzled() ? buffer.getStrip() : 0,
      /*tail=*/-1, /*rounds=*/buffer.getElementType().isTF32()));
}

bool endsWithin(AccessOpInterface access, int64_t dimension) {
  Value start = access.getSubscripts()[dimension];
  auto piece = access.getLengths()[access.getAxis(dimension)]
                   .getDefiningOp<tile::LengthOp>();
  return piece && piece.getStart() == start &&
         isEqualConstantIntOrValue(piece.getStop(),
                                   viewOf(access).getDimensions()[dimension]) &&
         rangeOf(start).isAllNonNegative();
}

bool endsAtEdge(AccessOpInterface access, int64_t dimension, int64_t extent) {
  Value start = access.getSubscripts()[dimension];
  Value length = access.getLengths()[access.getAxis(dimension)];
  Value size = viewOf(access).getDimensions()[dimension];
  if (auto piece = length.getDefiningOp<tile::LengthOp>())
    return std::cmp_greater_equal(piece.getCapacity(), extent) &&
           isEqualConstantIntOrValue(piece.getStart(), start) &&
           isEqualConstantIntOrValue(piece.getStop(), size);
  auto fixed = getConstantIntValue(length);
  auto from = getConstantIntValue(start), to = getConstantIntValue(size);
  return fixed && (*fixed >= extent || (from && to && *to - *fixed <= *from));
}

bool mayRevisit(AccessOpInterface access, Operation *loop) {
  for (auto [dimension, subscript] : llvm::enumerate(access.getSubscripts())) {
    auto d = static_cast<int64_t>(dimension);
    if (access.getKind(d) == SubscriptKind::Gather)
      continue;
    int axis = access.getAxis(d);
    int64_t span = axis < 0 ? 1 : access.getCapacities()[axis];
    if (std::abs(strideOf(subscript, loop).value_or(0)) >= span)
      return false;
  }
  return true;
}

bool commute(AccessOpInterface a, AccessOpInterface b) {
  auto first = dyn_cast<tile::AtomicOp>(*a),
       second = dyn_cast<tile::AtomicOp>(*b);
  if (first && second)
    return first.use_empty() && second.use_empty() &&
           first.getCombiner() == second.getCombiner();
  return (!writes(a) && !writes(b)) ||
         (a->hasAttr(kOwnElementsAttr) && b->hasAttr(kOwnElementsAttr));
}

static bool readsAgain(AccessOpInterface read) {
  auto reads = llvm::IsaPred<tile::LoadOp, CopyOp>;
  auto loop = dyn_cast<scf::ForOp>(read->getParentOp());
  // The prologue of a pipelined loop only fills stages, and is no earlier pass.
  auto isEarlierPass = [&](Operation *user) {
    auto other = dyn_cast<scf::ForOp>(user->getParentOp());
    return reads(user) && other && other->getBlock() == loop->getBlock() &&
           other->isBeforeInBlock(loop) &&
           (isa<tile::LoadOp>(user) || !other.getOps<WaitOp>().empty());
  };
  return loop && reads(*read) && !read.getCapacities().empty() &&
         llvm::any_of(read.getTensor().getUsers(), isEarlierPass) &&
         collect<DotOp>(read->getParentOfType<gpu::GPUFuncOp>()).empty();
}

bool isReadTwice(tile::LoadOp load) {
  return llvm::any_of(load.getTensor().getUsers(), [](Operation *user) {
    return isa<tile::LoadOp>(user) && readsAgain(cast<AccessOpInterface>(user));
  });
}

bool isStreaming(AccessOpInterface access) {
  if (isa<tile::LoadOp, CopyOp>(access))
    return readsAgain(access);
  return llvm::any_of(access->getBlock()->getOps<AccessOpInterface>(),
                      readsAgain);
}

bool mayFollowConflict(AccessOpInterface access) {
  bool earlier = true;
  for (auto other :
       collect<AccessOpInterface>(access->getParentOfType<gpu::GPUFuncOp>())) {
    earlier &= other != access;
    if (!tile::mayOverlap(other.getTensor(), access.getTensor()) ||
        commute(access, other))
      continue;
    if (earlier)
      return true;
    for (Operation *loop = access; (loop = loop->getParentOp());)
      if (isLoop(loop) && loop->isAncestor(other) &&
          (other != access || mayRevisit(access, loop)))
        return true;
  }
  return false;
}

} // namespace kiln::warp
