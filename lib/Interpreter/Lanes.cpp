// The ops that make, move, choose and convert lanes.

#include "Machine.h"

#include "kiln/Dialect/Tile/IR/OpenSizes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace kiln::interpreter {

/// Fills the result from the first operand, in which a step along axis `i` of
/// the result moves by `strides[i]`.
static void rearrange(Machine &machine, Operation *op,
                      ArrayRef<int64_t> strides) {
  const Slot &input = machine[op->getOperand(0)];
  Slot &result = machine.result(op);
  ArrayRef<int64_t> shape = tile::shapeOf(op->getResult(0).getType());
  SmallVector<int64_t> position(shape.size());
  int64_t source = 0;
  for (size_t lane = 0; lane < result.lanes.size(); ++lane) {
    result.copyLane(lane, input, source);
    for (size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++position[axis] < shape[axis])
        break;
      source -= strides[axis] * std::exchange(position[axis], 0);
    }
  }
}

static void broadcast(Machine &machine, tile::BroadcastOp op) {
  ArrayRef<int64_t> shape = tile::shapeOf(op.getInput().getType());
  SmallVector<int64_t> strides = computeStrides(shape);
  for (auto [stride, capacity] : llvm::zip(strides, shape))
    stride = capacity == 1 ? 0 : stride;
  rearrange(machine, op, strides);
}

static void mask(Machine &machine, tile::MaskOp op) {
  const Slot &input = machine[op.getInput()], &fill = machine[op.getFill()];
  Slot &result = machine.result(op);
  result.lanes = input.lanes;
  result.tolerances = input.tolerances;
  result.deviations = input.deviations;
  ArrayRef<int64_t> shape = tile::shapeOf(op.getType());
  int64_t capacity = shape[op.getAxis()],
          length = machine.integer(op.getLength());
  int64_t stride = computeStrides(shape)[op.getAxis()];
  for (int64_t lane = 0; length < capacity && lane < std::ssize(result.lanes);
       ++lane)
    if (lane / stride % capacity >= length)
      result.copyLane(lane, fill, 0);
  if (machine[op.getLength()].tolerance(0) != 0)
    machine.doubt(op);
}

/// The tolerance that covers two numbers of a type, around the first.
static double gap(Number a, Number b, Element element) {
  if (isFloat(element))
    return distance(a.real, b.real);
  return a.integer == b.integer ? 0 : kUnknown;
}

static void select(Machine &machine, arith::SelectOp op) {
  const Slot &condition = machine[op.getCondition()];
  const Slot *sides[] = {&machine[op.getFalseValue()],
                         &machine[op.getTrueValue()]};
  Slot &result = machine.result(op);
  for (size_t lane = 0; lane < result.lanes.size(); ++lane) {
    size_t at = condition.lanes.size() == 1 ? 0 : lane;
    bool holds = condition.lanes[at].integer != 0;
    result.copyLane(lane, *sides[holds], lane);
    const Slot &other = *sides[!holds];
    if (condition.tolerance(at) == 0)
      continue;
    double jump = gap(result.lanes[lane], other.lanes[lane], result.element);
    result.setTolerance(lane,
                        result.tolerance(lane) + other.tolerance(lane) + jump);
    if (!machine.deviates(result, lane))
      continue;
    double value = result.lanes[lane].real;
    machine.deviate(result, lane,
                    result.deviation(lane) +
                        machine.noise.unbiased(value, jump / 2) +
                        machine.noise.curvature(value, other.tolerance(lane)));
  }
}

/// The standard deviation that rounding `x` to `rounded` adds. A device rounds
/// another number, so its error is uniform, and lacks the interpreter's.
static double roundingNoise(double x, double rounded, double tolerance,
                            Element from, Element to) {
  if (holds(to, from))
    return 0;
  int lowest = 2 - (1 << (exponentBitsOf(to) - 1));
  int exponent = std::ilogb(std::fabs(x) + tolerance / kReach);
  double step = std::ldexp(unitOf(to), std::max(exponent, lowest));
  return std::hypot(step / std::sqrt(12),
                    std::min(std::fabs(x - rounded), step));
}

/// Whether what `op` rounds depends on the state of a loop whose size is open,
/// as the weights of an online softmax depend on the maximum so far. A device
/// takes other steps, and so rounds altogether other numbers.
static bool roundsWithOpenSteps(tile::ConvertOp op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  if (!loop || !tile::asOpenCount(loop.getUpperBound()))
    return false;
  SetVector<Value> sources;
  sources.insert(op.getInput());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (llvm::is_contained(loop.getRegionIterArgs(), sources[i]))
      return true;
    if (Operation *source = sources[i].getDefiningOp();
        source && loop->isProperAncestor(source))
      sources.insert_range(source->getOperands());
  }
  return false;
}

static void convertLanes(Machine &machine, tile::ConvertOp op) {
  const Slot &input = machine[op.getInput()];
  Slot &result = machine.result(op);
  Element from = withSign(input.element, op.getFromUnsigned());
  Element to = withSign(result.element, op.getToUnsigned());
  bool roundsElsewhere = isFloat(from) && isFloat(to) &&
                         precisionOf(to) < precisionOf(from) &&
                         roundsWithOpenSteps(op);
  for (size_t lane = 0; lane < result.lanes.size(); ++lane) {
    Number x = input.lanes[lane];
    if (isUnsigned(from))
      x.integer = wrapTo(x.integer, from);
    Number converted = convert(x, from, to);
    result.lanes[lane] = converted;
    if (isUnsigned(to))
      result.lanes[lane].integer = wrapTo(converted.integer, result.element);

    double tolerance = input.tolerance(lane);
    if (tolerance == 0)
      continue;
    // These two drop the sign, so they are not monotonic round zero.
    if ((to == Element::Bool || to == Element::E8M0) &&
        tolerance >= std::fabs(x.real))
      tolerance = kUnknown;
    else if (tolerance != kUnknown)
      tolerance =
          std::max(gap(converted, convert({x.real - tolerance}, from, to), to),
                   gap(converted, convert({x.real + tolerance}, from, to), to));
    if (roundsElsewhere && std::isfinite(x.real))
      tolerance = std::max(tolerance, input.tolerance(lane) +
                                          std::fabs(x.real) * unitOf(to));
    result.setTolerance(lane, tolerance);
    if (machine.deviates(result, lane))
      machine.deviate(result, lane,
                      input.deviation(lane) +
                          machine.noise.unbiased(
                              converted.real,
                              roundingNoise(x.real, converted.real,
                                            input.tolerance(lane), from, to)));
  }
}

static void bitcast(Machine &machine, arith::BitcastOp op) {
  const Slot &input = machine[op.getIn()];
  Slot &result = machine.result(op);
  for (size_t lane = 0; lane < result.lanes.size(); ++lane) {
    Number x = input.lanes[lane];
    // Arithmetic leaves the bits of a NaN open.
    bool isOpen = isFloat(input.element) && std::isnan(x.real) &&
                  machine.options.tolerances;
    if (machine.options.float64 && input.element == Element::F32)
      x.real = static_cast<float>(x.real);
    result.lanes[lane] = decode(encode(x, input.element), result.element);
    result.setTolerance(lane,
                        isOpen || input.tolerance(lane) != 0 ? kUnknown : 0);
  }
}

static LogicalResult constant(Machine &machine, arith::ConstantOp op) {
  Slot &result = machine.result(op);
  auto read = [&](Attribute attribute) {
    auto real = dyn_cast<FloatAttr>(attribute);
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(attribute).getValue();
    return decode(bits.getZExtValue(), result.element);
  };
  if (isa<FloatAttr, IntegerAttr>(op.getValue()))
    result.lanes[0] = read(op.getValue());
  else if (auto dense = dyn_cast<DenseElementsAttr>(op.getValue()))
    llvm::transform(dense.getValues<Attribute>(), result.lanes.begin(), read);
  else
    return emitError(op.getLoc())
           << "the interpreter reads only dense constants";
  return success();
}

static void ptx(Machine &machine, tile::PtxOp op) {
  Slot &result = machine[op] = machine[op.getMeaning()];
  double error = op.getError().convertToDouble();
  if (!machine.options.tolerances || error == 0)
    return;
  for (auto [lane, number] : llvm::enumerate(result.lanes)) {
    if (!isFloat(result.element))
      result.setTolerance(lane, kUnknown);
    else if (std::isfinite(number.real))
      machine.addError(result, lane,
                       error * std::max(1.0, std::fabs(number.real)));
  }
}

void addLanes(Handlers &handlers) {
  handlers.add<tile::PtxOp>([](Machine &m, auto op) { ptx(m, op); });
  handlers.add<arith::ConstantOp>(
      [](Machine &m, auto op) { return constant(m, op); });
  handlers.add<arith::SelectOp>([](Machine &m, auto op) { select(m, op); });
  handlers.add<arith::BitcastOp>([](Machine &m, auto op) { bitcast(m, op); });
  handlers.add<tile::ConvertOp>(
      [](Machine &m, auto op) { convertLanes(m, op); });
  handlers.add<tile::BroadcastOp>(
      [](Machine &m, auto op) { broadcast(m, op); });
  handlers.add<tile::MaskOp>([](Machine &m, auto op) { mask(m, op); });
  handlers.add<tile::IotaOp>([](Machine &m, tile::IotaOp op) {
    for (auto [lane, number] : llvm::enumerate(m.result(op).lanes))
      number.integer = static_cast<int64_t>(lane);
  });
  handlers.add<tile::SplatOp>([](Machine &m, tile::SplatOp op) {
    rearrange(m, op, SmallVector<int64_t>(op.getType().getRank()));
  });
  handlers.add<tile::ReshapeOp>(
      [](Machine &m, tile::ReshapeOp op) { m[op] = m[op.getInput()]; });
  handlers.add<tile::TransposeOp>([](Machine &m, tile::TransposeOp op) {
    rearrange(
        m, op,
        applyPermutation(computeStrides(op.getInput().getType().getShape()),
                         op.getPermutation()));
  });
}

} // namespace kiln::interpreter
