// `a @ b`.

#include "Operations.h"

#include "Limits.h"

using namespace mlir;

namespace kiln::frontend {

/// What the left operand is widened to, beside `other`.
static std::optional<Element> operandElement(Element own, Element other) {
  if (isFloat(own) || isFloat(other)) {
    // No instruction multiplies these two by themselves.
    auto isStorageOnly = [](Element element) {
      return element == Element::E2M1 || element == Element::E8M0;
    };
    if (isStorageOnly(own) && (isStorageOnly(other) || !holds(other, own)))
      own = Element::BF16;
    if (isStorageOnly(other) && !holds(own, other))
      other = Element::BF16;
    if ((isFp8(own) && isFp8(other)) || holds(own, other))
      return own;
    return holds(other, own) ? std::optional(other) : std::nullopt;
  }
  unsigned bits = std::max(bitsOf(own), bitsOf(other));
  if (bits <= 8)
    return own == Element::U8 ? own : Element::I8;
  return bits == 64 ? Element::I64 : Element::I32;
}

/// An operand that is zero past the length of its axis `axis`.
static Value maskOperand(Emitter &emit, const Array &operand, size_t axis) {
  // `scaled` has masked its last axis, and must stay next to the matmul.
  Operation *source = operand.value.getDefiningOp();
  size_t along = axis;
  for (; isa_and_present<tile::ConvertOp, tile::TransposeOp, tile::SliceOp>(
           source);
       source = source->getOperand(0).getDefiningOp()) {
    if (auto transpose = dyn_cast<tile::TransposeOp>(source))
      along = transpose.getPermutation()[along];
    else if (auto slice = dyn_cast<tile::SliceOp>(source))
      along += slice.getAxis() <= along ? 1 : 0;
    else if (isa<Float8E8M0FNUType>(getElementTypeOrSelf(source->getResult(0))))
      break;
  }
  if (auto scaled = dyn_cast_if_present<tile::ScaledOp>(source);
      scaled && along + 1 == tile::shapeOf(scaled.getType()).size())
    if (auto mask = scaled.getCodes().getDefiningOp<tile::MaskOp>();
        mask && mask.getLength() == operand.axes[axis].length)
      return operand.value;
  return emit.mask(operand, axis, Number::ofInteger(0)).value;
}

static Array multiplyMatrices(Emitter &emit, const Array &left,
                              const Array &right) {
  Axes axes = {left.axes[0], right.axes[1]};
  Value lhs = maskOperand(emit, left, 1), rhs = maskOperand(emit, right, 0);
  Element element = widen(left.element);
  Value addend = emit.broadcast(emit.integer(0, element), axes).value;
  return {emit.make<tile::DotOp>(addend.getType(), lhs, rhs, addend,
                                 isUnsigned(left.element),
                                 isUnsigned(right.element)),
          element, axes};
}

/// One matmul for each position of the `batch` axes, which the operands' own
/// broadcast to.
static Array multiplyBatch(Emitter &emit, const Array &left, const Array &right,
                           ArrayRef<Axis> batch) {
  if (batch.empty())
    return multiplyMatrices(emit, left, right);
  auto slice = [&](const Array &operand, int64_t position) -> Array {
    if (operand.axes.size() < batch.size() + 2)
      return operand;
    return {emit.make<tile::SliceOp>(operand.value, 0,
                                     operand.axes[0].isUnit() ? 0 : position),
            operand.element, Axes(ArrayRef(operand.axes).drop_front())};
  };
  SmallVector<Value> parts;
  Array result;
  for (int64_t position = 0; position < batch[0].capacity; ++position) {
    Array lhs = slice(left, position), rhs = slice(right, position);
    result = multiplyBatch(emit, lhs, rhs, batch.drop_front());
    parts.push_back(result.value);
  }
  result.axes.insert(result.axes.begin(), batch[0]);
  result.value =
      emit.make<tile::StackOp>(emit.typeOf(result.element, result.axes), parts);
  return result;
}

/// With one matrix on the right, a batch on the left is only more rows.
static Array multiplyRows(Emitter &emit, const Array &left,
                          const Array &right) {
  Axes axes = left.axes;
  Axis depth = axes.pop_back_val();
  Array rows = emit.reshape(left, {emit.constantAxis(countLanes(axes)), depth});
  axes.push_back(right.axes[1]);
  return emit.reshape(multiplyMatrices(emit, rows, right), axes);
}

/// A kernel that is ported from Triton may step through K by a scalar.
static StringRef adviseOnAxes(const Object &operand) {
  const Array *array = operand.as<Array>();
  auto load = array ? array->value.getDefiningOp<tile::LoadOp>() : nullptr;
  if (load && load.getSubscripts().size() > 1)
    return "a scalar subscript gives no axis, so loop over 'tiles' and not "
           "'range', or add an axis with '[None, :]' or '[:, None]'";
  return "add an axis with '[None, :]' or '[:, None]'";
}

Evaluated product(Emitter &emit, const Object &a, const Object &b) {
  for (const Object &operand : {a, b})
    if (axesOf(operand).size() < 2)
      return emit.error() << "'@' multiplies values of two or more axes, not "
                          << describe(operand) << "; " << adviseOnAxes(operand);
  Array left = *a.as<Array>(), right = *b.as<Array>();
  Axis depth = left.axes.back(), other = right.axes[right.axes.size() - 2];
  if (depth != other)
    return emit.explainAxes(
        emit.error() << "the axes " << describe(left.axes) << " and "
                     << describe(right.axes) << " do not combine: '@' sums "
                     << describe(depth) << " against " << describe(other)
                     << "; use one tile for both, or transpose with "
                     << (right.axes.size() > 2 ? "'.swapaxes(-1, -2)'"
                                               : "'.T'"),
        depth, other);
  std::optional<Element> leftElement =
                             operandElement(left.element, right.element),
                         rightElement =
                             operandElement(right.element, left.element);
  if (!leftElement || !rightElement)
    return emit.error() << "neither of " << nameOf(left.element) << " and "
                        << nameOf(right.element)
                        << " holds the other exactly; convert an operand of "
                           "'@' with '.to'";
  auto batchOf = [](const Array &operand) {
    return Array{
        {}, operand.element, Axes(ArrayRef(operand.axes).drop_back(2))};
  };
  Axes batch = TRY(emit.combineAxes({batchOf(left), batchOf(right)}));
  Axes axes = batch;
  axes.append({left.axes[left.axes.size() - 2], right.axes.back()});
  TRY(emit.checkAxes(axes));

  left = emit.convert(left, *leftElement);
  right = emit.convert(right, *rightElement);
  if (right.axes.size() == 2 && !batch.empty())
    return Object(multiplyRows(emit, left, right));
  if (countLanes(batch) > kMaxBatch)
    return emit.error() << "the batch " << describe(batch)
                        << " has more than the limit of " << kMaxBatch
                        << " matmuls; loop over it, or make it a range of "
                           "'parallel'";
  return Object(multiplyBatch(emit, left, right, batch));
}

} // namespace kiln::frontend
