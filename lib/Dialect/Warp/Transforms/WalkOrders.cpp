// The orders in which a grid's blocks walk the iterations of a parallel loop.

#include "WalkOrders.h"

using namespace mlir;

namespace kiln::warp {

SmallVector<Value> unravel(Counter &b, Value item, ArrayRef<Value> counts,
                           int64_t band) {
  SmallVector<Value> indices(counts.size());
  size_t left = counts.size();
  auto take = [&](Value count, size_t axes) {
    left -= axes;
    if (left == 0)
      return item;
    Value low = b.rem(item, count);
    item = b.div(item, count);
    return low;
  };
  if (band > 1) {
    Value rows = counts[left - 2], columns = counts[left - 1];
    Value place = take(b.mul(rows, columns), 2), height = b.number(band);
    Value area = b.mul(height, columns), within = b.rem(place, area);
    Value top = b.mul(b.div(place, area), height);
    height = b.min(height, b.sub(rows, top));
    indices[left] = b.add(top, b.rem(within, height));
    indices[left + 1] = b.div(within, height);
  }
  while (left > 0) {
    Value index = take(counts[left - 1], 1);
    indices[left] = index;
  }
  return indices;
}

SmallVector<Value> unravelInBands(Counter &b, Value item,
                                  SmallVector<Value> counts, size_t rows,
                                  int64_t band) {
  std::rotate(counts.begin() + rows, counts.begin() + rows + 1,
              counts.end() - 1);
  SmallVector<Value> indices = unravel(b, item, counts, band);
  std::rotate(indices.begin() + rows, indices.end() - 2, indices.end() - 1);
  return indices;
}

Value Snake::countRounds(Value total) const {
  Value whole = b.div(total, share.step);
  return b.pick(b.less(placeIn(whole), b.rem(total, share.step)),
                b.add(whole, b.number(1)), whole);
}

SmallVector<Value> Snake::getIndices(Value round,
                                     ArrayRef<Value> counts) const {
  Value one = b.number(1), extent = counts.back();
  Value item = b.add(b.mul(round, share.step), placeIn(round));
  // There are more rows than whole ones before the item. Saying so keeps LLVM
  // from hoisting what follows, which would hold registers through the
  // matmuls.
  Value row = b.div(item, extent);
  Value rows = b.max(b.product(counts.drop_back()), b.add(row, one));
  Value sections = b.div(b.add(b.mul(rows, extent), share.step),
                         b.mul(share.step, b.number(2)));
  Value height = b.divUp(rows, b.max(sections, one));
  Value top = b.sub(row, b.rem(row, height)), left = b.sub(rows, top);
  Value own = b.min(height, left), within = b.sub(item, b.mul(top, extent));
  Value index = b.div(within, own);
  SmallVector<Value> indices =
      unravel(b, b.add(top, b.rem(within, own)), counts.drop_back(), 1);
  indices.push_back(b.pick(isOdd(b.divUp(left, height)),
                           b.sub(extent, b.add(index, one)), index));
  return indices;
}

Value Snake::isOdd(Value number) const {
  return b.less(b.number(0), b.rem(number, b.number(2)));
}

Value Snake::placeIn(Value round) const {
  Value mirrored = b.sub(share.step, b.add(share.first, b.number(1)));
  return b.pick(isOdd(round), mirrored, share.first);
}

} // namespace kiln::warp
