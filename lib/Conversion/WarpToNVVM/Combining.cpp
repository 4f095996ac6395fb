// What reductions, scans and atomics share.

#include "Combining.h"

using namespace mlir;

namespace kiln::device {

using tile::Combiner;

Value combine(CodeBuilder &b, Combiner combiner, Value x, Value y) {
  if (isa<FloatType>(x.getType())) {
    if (combiner == Combiner::Sum)
      return arith::AddFOp::create(b, x, y);
    return combiner == Combiner::Max
               ? arith::MaximumFOp::create(b, x, y).getResult()
               : arith::MinimumFOp::create(b, x, y);
  }
  switch (combiner) {
  case Combiner::Sum:
    return b.add(x, y);
  case Combiner::Max:
    return b.max(x, y);
  case Combiner::Min:
    return b.min(x, y);
  case Combiner::UnsignedMax:
    return arith::MaxUIOp::create(b, x, y);
  case Combiner::UnsignedMin:
    return arith::MinUIOp::create(b, x, y);
  }
  return {};
}

Value identityOf(CodeBuilder &b, Combiner combiner, Type type) {
  if (isa<FloatType>(type)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return b.real(type, combiner == Combiner::Sum   ? -0.0
                        : combiner == Combiner::Max ? -kInfinity
                                                    : kInfinity);
  }
  unsigned bits = type.getIntOrFloatBitWidth();
  if (combiner == Combiner::Max || combiner == Combiner::Min)
    return b.integer(type, combiner == Combiner::Max ? llvm::minIntN(bits)
                                                     : llvm::maxIntN(bits));
  return b.integer(type, combiner == Combiner::UnsignedMin ? -1 : 0);
}

Slots::Slots(KernelLowering &k, const Layout &layout, int axis, int64_t width,
             Type type)
    : k(k), type(type), bytes(storageBits(type) / 8), first(k.b.i32(0)),
      weights(layout.getRank(), 0) {
  Position position = k.threadPosition(layout);
  for (int other = 0; other < layout.getRank(); ++other) {
    if (other == axis)
      continue;
    weights[other] = width;
    first = k.b.add(k.b.mul(position[other], width), first);
    width *= layout.getExtent(other);
  }
}

void Slots::write(Value predicate, ArrayRef<int64_t> offset, Value slot,
                  Value value) {
  k.b.storeIf(predicate, "st.shared", k.sharedAddress(locate(offset, slot)),
              bytes, k.b.pack(value));
}

Value Slots::read(ArrayRef<int64_t> offset, Value slot) {
  return LLVM::LoadOp::create(k.b, type, k.sharedPointer(locate(offset, slot)));
}

Value Slots::locate(ArrayRef<int64_t> offset, Value slot) {
  int64_t fixed = std::inner_product(offset.begin(), offset.end(),
                                     weights.begin(), int64_t{0});
  return k.b.mul(k.b.add(k.b.add(first, slot), fixed), bytes);
}

} // namespace kiln::device
