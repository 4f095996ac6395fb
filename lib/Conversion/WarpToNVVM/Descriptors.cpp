// The width of a warpgroup's instructions, and their matrix descriptors.

#include "Descriptors.h"

#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Layout/Fragments.h"

using namespace mlir;

namespace kiln::device {

/// `tcgen05` has WGMMA's descriptors, with this bit set.
static constexpr int64_t kTcgen05Version = int64_t{1} << 46;

int64_t chooseColumns(warp::DotOp op) {
  const Layout &layout = op.getLayout().getValue();
  // A partial accumulator needs registers beside the total.
  int64_t chosen = layout::warpgroupColumns(
      layout, std::min<int64_t>(warp::mostWarpgroupColumns(op),
                                warp::needsPromotion(op) ? 128 : 256));
  // Past 32, the integer forms come in steps of 16.
  while (op.getDeclaration().operands == target::OperandKind::I8 &&
         chosen > 32 && chosen % 16)
    chosen =
        layout::warpgroupColumns(layout, chosen - layout::kFragmentColumns);
  return chosen;
}

/// Whether `buffer` lies in the same place in every step of the loop round
/// `op`.
static bool isFixed(warp::DotOp op, Value buffer) {
  Operation *source = buffer.getDefiningOp();
  return isa_and_present<warp::ShareOp>(source) ||
         (source && source->getBlock() != op->getBlock());
}

Position groupOrigin(KernelLowering &k, const Layout &accumulator) {
  Position origin(2, k.b.i32(0));
  k.addDigits(origin, ArrayRef(accumulator.getWarps()).drop_front(2),
              k.b.div(k.warp, layout::kWarpsPerGroup));
  return origin;
}

Descriptors::Descriptors(KernelLowering &k, warp::DotOp op, unsigned side)
    : b(k.b), buffer(bufferOf(k, op->getOperand(side))),
      alongDepth((side == 0) != op.isTransposed(side)),
      firstOuter(op.getOrigin(side)[side]),
      firstDepth(op.getOrigin(side)[1 - side]) {
  warp::BufferType type = buffer.type;
  int64_t nextStrip = type.getRows() * type.getStrip(),
          nextRows = 8 * type.getStrip();
  // Without a swizzle, the two offsets trade places in a transposed operand.
  bool traded = !alongDepth && !type.getSwizzled();
  int64_t leading = traded ? nextRows : nextStrip,
          stride = traded ? nextStrip : nextRows;
  int64_t swizzle = type.getSwizzled() ? 8 - llvm::Log2_64(type.getStrip()) : 0;
  high = static_cast<int64_t>(static_cast<uint64_t>(stride / 16 | swizzle << 30)
                              << 32);
  if (op.getDeclaration().usesTensorMemory())
    high |= kTcgen05Version;

  Value origin = warp::isByMmaRole(op)
                     ? b.i32(0)
                     : groupOrigin(k, op.getLayout().getValue())[side];
  Value own = alongDepth
                  ? b.mul(origin, type.getStrip())
                  : b.mul(b.div(origin, type.getStripElements()), nextStrip);
  // In a cluster, the bits above the field say which block's memory it is.
  Value address = b.bitAnd(k.sharedAddress(b.add(buffer.offset, own)), 0x3ffff);
  low = b.bitOr(b.shr(address, 4), (leading / 16) << 16);
  // LLVM would hoist every descriptor of a fixed buffer out of the loop, at two
  // registers each.
  if (isFixed(op, op->getOperand(side)))
    low = b.ptx("", low, {}).front();
}

Value Descriptors::at(int64_t outer, int64_t depth) {
  warp::BufferType type = buffer.type;
  outer += firstOuter;
  depth += firstDepth;
  int64_t row = alongDepth ? outer : depth;
  int64_t byte = (alongDepth ? depth : outer) * type.getElementBits() / 8;
  int64_t strip = type.getStrip();
  int64_t offset = (byte / strip * type.getRows() + row) * strip + byte % strip;
  return b.bitOr(b.resize(b.add(low, offset / 16), b.getI64Type()), high);
}

} // namespace kiln::device
