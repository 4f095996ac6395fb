// Lets one TMA box hold all strips of a low, wide tile.

#include "WideBoxes.h"

#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Boxes.h"

using namespace mlir;

namespace kiln::warp {

bool suitsWideBox(tile::AccessOpInterface access, int64_t strip) {
  constexpr int64_t kMostDimensions = 5;
  tile::ViewOp view = viewOf(access);
  return view.getType().getRank() < kMostDimensions &&
         view.getType().getStorageBits() >= 8 &&
         divisorOf(view.getDimensions().back()) % strip == 0;
}

bool widenBox(CopyOp copy) {
  auto map =
      copy.getMap() ? copy.getMap().getDefiningOp<TensorMapOp>() : nullptr;
  BufferType buffer = copy.getBufferType();
  int64_t strips = buffer.getRowBytes() / buffer.getStrip();
  int64_t strip = buffer.getStripElements();
  if (!map || strips == 1 || copy.getPeers() || copy.getFirstRow() ||
      boxRowsOf(copy) != copy.countRows() || !suitsWideBox(copy, strip) ||
      divisorOf(copy.getSubscripts().back()) % strip != 0)
    return false;

  tile::ViewOp view = viewOf(copy);
  ImplicitLocOpBuilder b(copy.getLoc(), map);
  Value width = arith::ConstantIntOp::create(b, strip, 64);
  SmallVector<Value> dimensions(view.getDimensions()), strides = {width};
  dimensions.insert(dimensions.begin(),
                    b.createOrFold<arith::DivUIOp>(dimensions.back(), width));
  dimensions.back() = width;
  llvm::append_range(strides, view.getStrides());
  SmallVector<int64_t> shape(dimensions.size(), ShapedType::kDynamic),
      box = {strips};
  llvm::append_range(box, map.getBox());
  map.getTensorMutable().assign(tile::ViewOp::create(
      b, b.getType<tile::TensorType>(shape, view.getType().getElementType()),
      view.getAddress(), dimensions, strides, view.getNameAttr()));
  map.setBox(box);
  copy->setAttr(kWideAttr, b.getUnitAttr());
  return true;
}

} // namespace kiln::warp
