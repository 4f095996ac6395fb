// The ops that make tiles or rename their lanes.

#include "KernelLowering.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace kiln::device {

/// Sets each register of `tile` to what `make` gives for its offset.
static void fill(KernelLowering &k, Value tile,
                 function_ref<Value(Coordinates)> make) {
  const Layout &layout = layoutOf(tile);
  Registers values;
  for (int64_t i = 0; i < layout.countRegisters(); ++i)
    values.push_back(make(layout.getRegisterOffset(i)));
  k.set(tile, values);
}

void lower(KernelLowering &k, tile::IotaOp op) {
  Value first = k.b.resize(k.threadPosition(layoutOf(op)).front(),
                           op.getType().getElementType());
  fill(k, op, [&](Coordinates offset) { return k.b.add(first, offset[0]); });
}

void lower(KernelLowering &k, tile::SplatOp op) {
  k.set(op, Registers(layoutOf(op).countRegisters(), k.scalar(op.getInput())));
}

void lower(KernelLowering &k, tile::BroadcastOp op) {
  ArrayRef<int64_t> shape = op.getInput().getType().getShape();
  fill(k, op, [&](Coordinates offset) {
    for (auto [coordinate, capacity] : llvm::zip(offset, shape))
      if (capacity == 1)
        coordinate = 0;
    return k.at(op.getInput(), offset);
  });
}

void lower(KernelLowering &k, tile::ReshapeOp op) {
  // Registers are in row-major order under either shape.
  k.set(op, k.get(op.getInput()));
}

void lower(KernelLowering &k, tile::TransposeOp op) {
  SmallVector<int64_t> inverse = invertPermutationVector(op.getPermutation());
  fill(k, op, [&](const Coordinates &offset) {
    return k.at(op.getInput(), applyPermutation(ArrayRef(offset), inverse));
  });
}

void lower(KernelLowering &k, tile::SliceOp op) {
  fill(k, op, [&](Coordinates offset) {
    offset.insert(offset.begin() + op.getAxis(),
                  static_cast<int64_t>(op.getPosition()));
    return k.at(op.getInput(), offset);
  });
}

void lower(KernelLowering &k, tile::StackOp op) {
  fill(k, op, [&](const Coordinates &offset) {
    return k.at(op.getInputs()[offset[0]], ArrayRef(offset).drop_front());
  });
}

Registers clearOverhang(KernelLowering &k, Registers values,
                        const Layout &layout, ArrayRef<int64_t> shape) {
  Position position = k.threadPosition(layout);
  for (int64_t i = 0; i < layout.countRegisters(); ++i)
    values[i] = k.b.select(
        k.isInside(layout, shape, position, layout.getRegisterOffset(i)),
        values[i], k.b.zero(values[i].getType()));
  return values;
}

} // namespace kiln::device
