// Fills the registers that lie past a tile's length.

#include "Masks.h"

#include "kiln/Dialect/Warp/Analysis/Indices.h"

using namespace mlir;

namespace kiln::device {

Value MaskTests::isRagged() const {
  return k.b.less(k.scalar(op.getLength()),
                  op.getType().getDimSize(op.getAxis()));
}

int64_t MaskTests::getUnit() const {
  int64_t unit = std::gcd(warp::divisorOf(op.getLength()),
                          op.getType().getDimSize(op.getAxis()));
  for (const Digit &digit : layoutOf(op).getThreads())
    if (std::cmp_equal(digit.axis, op.getAxis()))
      unit = std::gcd(unit, digit.stride);
  return unit;
}

Registers MaskTests::findKept() const {
  CodeBuilder &b = k.b;
  const Layout &layout = layoutOf(op);
  Value length = b.clamp(k.scalar(op.getLength()), 0,
                         op.getType().getDimSize(op.getAxis()));
  Value left = b.sub(b.resize(length, b.getI32Type()),
                     k.threadPosition(layout)[op.getAxis()]);
  int64_t unit = getUnit();
  DenseMap<int64_t, Value> tests;
  Registers kept;
  for (int64_t i = 0; i < layout.countRegisters(); ++i) {
    int64_t first = layout.getRegisterOffset(i)[op.getAxis()] / unit * unit;
    Value &test = tests[first];
    if (!test)
      test = b.less(b.i32(first), left);
    kept.push_back(test);
  }
  return kept;
}

Registers MaskTests::apply() const {
  Registers values = k.get(op.getInput());
  for (auto [value, kept] : llvm::zip(values, findKept()))
    value = k.b.select(kept, value, k.scalar(op.getFill()));
  return values;
}

void lower(KernelLowering &k, tile::MaskOp op) {
  /// With more registers than this, a branch round the selects pays.
  constexpr size_t kFewRegisters = 8;
  MaskTests tests(k, op);
  Registers values = k.get(op.getInput());
  if (values.size() <= kFewRegisters)
    return k.set(op, tests.apply());
  // Narrow elements leave the branch in whole words, or each takes a register.
  Type type = values.front().getType();
  if (type.isInteger(1) || storageBits(type) >= 32)
    return k.set(
        op, k.b.when(tests.isRagged(), values, [&] { return tests.apply(); }));
  Registers words = k.b.when(tests.isRagged(), k.b.pack(values),
                             [&] { return k.b.pack(tests.apply()); });
  k.set(op, k.b.unpack(words, type, std::ssize(values)));
}

} // namespace kiln::device
