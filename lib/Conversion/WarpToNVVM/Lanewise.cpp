// Arithmetic, one register at a time.

#include "Divisions.h"
#include "KernelLowering.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Indices.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kiln::device {

static Value lowerConstant(CodeBuilder &b, TypedAttr value) {
  auto real = dyn_cast<FloatAttr>(value);
  Type type = registerType(value.getType());
  if (type == value.getType())
    return b.constant(value);
  if (type.isF32())
    return b.real(type, real.getValueAsDouble());
  return b.constant(b.getIntegerAttr(type, real.getValue().bitcastToAPInt()));
}

void lower(KernelLowering &k, arith::ConstantOp op) {
  if (!tile::isTile(op))
    return k.set(op, {lowerConstant(k.b, op.getValue())});
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat)
    return k.reject(op);
  Value element =
      lowerConstant(k.b, cast<TypedAttr>(splat.getSplatValue<Attribute>()));
  k.set(op, Registers(layoutOf(op).countRegisters(), element));
}

/// `max(0, stop - start)`, unsigned, so that it cannot overflow.
static Value distance(CodeBuilder &b, Value start, Value stop) {
  return b.sub(b.max(stop, start), start);
}

void lower(KernelLowering &k, tile::CountOp op) {
  Value span = distance(k.b, k.scalar(op.getStart()), k.scalar(op.getStop()));
  k.set(op, {k.b.div(k.b.add(span, op.getStep() - 1), op.getStep())});
}

void lower(KernelLowering &k, tile::LengthOp op) {
  Value span = distance(k.b, k.scalar(op.getStart()), k.scalar(op.getStop()));
  Value capacity = k.b.i64(static_cast<int64_t>(op.getCapacity()));
  k.set(op, {k.b.createOrFold<arith::MinUIOp>(span, capacity)});
}

/// The function of libdevice that computes `op` in `f64`, if LLVM has no
/// instruction for it.
static StringRef libraryName(Operation *op) {
  return TypeSwitch<Operation *, StringRef>(op)
      .Case<math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op, math::RsqrtOp,
            math::TanhOp, math::ErfOp, math::SinOp, math::CosOp, math::Log1pOp,
            math::ExpM1Op, math::SinhOp, math::AsinOp, math::AcosOp,
            math::AtanOp, math::Atan2Op>(
          [](Operation *known) { return known->getName().stripDialect(); })
      .Case([](math::PowFOp) { return "pow"; })
      .Case([](arith::RemFOp) { return "fmod"; })
      .Default(StringRef());
}

static Value callLibrary(KernelLowering &k, StringRef stem,
                         ValueRange arguments) {
  Type type = arguments.front().getType();
  std::string name = ("__nv_" + stem + (type.isF32() ? "f" : "")).str();
  auto module = k.kernel->getParentOfType<gpu::GPUModuleOp>();
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    function = LLVM::LLVMFuncOp::create(
        top, top.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(type,
                                    llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(k.b, function, arguments).getResult();
}

/// The hardware's approximation of an `f32` op, where it is within 2 ulp.
static StringRef approximationName(Operation *op) {
  if (isa<math::Exp2Op>(op))
    return "llvm.nvvm.ex2.approx.ftz";
  if (isa<math::RsqrtOp>(op))
    return "llvm.nvvm.rsqrt.approx.f";
  // Scalars are few, and may steer control flow: they keep the exact division.
  if (isa<arith::DivFOp>(op) && tile::isTile(op->getResult(0)))
    return "llvm.nvvm.div.full";
  return {};
}

/// Whether `op` divides 1 by 1 plus an exponential, as a sigmoid does. The
/// divisor is then never subnormal, and needs none of a division's scaling.
static bool isLogistic(Operation *op) {
  auto isOne = [](Value value) {
    auto splat = value.getDefiningOp<tile::SplatOp>();
    return splat && matchPattern(splat.getInput(), m_OneFloat());
  };
  auto isExponential = [](Value value) {
    return isa_and_present<math::ExpOp, math::Exp2Op>(value.getDefiningOp());
  };
  if (!isa<arith::DivFOp>(op) || !isOne(op->getOperand(0)))
    return false;
  auto sum = op->getOperand(1).getDefiningOp<arith::AddFOp>();
  return sum && llvm::any_of(sum->getOperands(), isOne) &&
         llvm::any_of(sum->getOperands(), isExponential);
}

static Value exponential(CodeBuilder &b, Value x, double factor = 1) {
  Type type = x.getType();
  return b.intrinsic(
      "llvm.nvvm.ex2.approx.ftz", type,
      arith::MulFOp::create(b, x, b.real(type, factor * llvm::numbers::log2e))
          .getResult());
}

/// The `x` of the terms 1 and `tanh(x)` in `f32`, or null for any others.
static Value findTanhBesideOne(ValueRange terms) {
  for (int side : {0, 1})
    if (auto call = terms[side].getDefiningOp<LLVM::CallOp>();
        call && call.getCallee() == "__nv_tanhf" &&
        matchPattern(terms[1 - side], m_OneFloat()))
      return call.getOperand(0);
  return {};
}

/// `1 + tanh(x)`, as in GELU, is `2 * sigmoid(2 * x)`. That takes a third of
/// the instructions, and does not cancel.
static Value doubleSigmoid(CodeBuilder &b, Value x) {
  Value half = b.real(x.getType(), 0.5);
  Value decay = arith::MulFOp::create(b, exponential(b, x, -2), half);
  return b.intrinsic("llvm.nvvm.rcp.approx.ftz.f", x.getType(),
                     arith::AddFOp::create(b, decay, half).getResult());
}

/// Whether `op` divides a tile by values that repeat along an axis.
static bool sharesDivisors(Operation *op) {
  return isa<arith::DivFOp>(op) &&
         isa_and_present<tile::BroadcastOp>(op->getOperand(1).getDefiningOp());
}

/// The steps of `div.full`, in an order that leaves only two of them to each
/// lane. The scale keeps the divisor and its reciprocal normal.
static Value divideByShared(CodeBuilder &b, Value x, Value divisor) {
  using enum arith::CmpFPredicate;
  Type type = x.getType();
  Value size = math::AbsFOp::create(b, divisor);
  Value scale = b.select(
      arith::CmpFOp::create(b, OGT, size, b.real(type, 0x1p126)),
      b.real(type, 0.25),
      b.select(arith::CmpFOp::create(b, OLT, size, b.real(type, 0x1p-126)),
               b.real(type, 0x1p24), b.real(type, 1)));
  Value reciprocal =
      b.intrinsic("llvm.nvvm.rcp.approx.ftz.f", type,
                  arith::MulFOp::create(b, divisor, scale).getResult());
  return arith::MulFOp::create(b, arith::MulFOp::create(b, x, scale),
                               reciprocal);
}

/// An integer as a value and a constant that was added to it.
static std::pair<Value, int64_t> splitOffset(Value value) {
  int64_t total = 0;
  while (auto sum = value.getDefiningOp<arith::AddIOp>()) {
    unsigned side = getConstantIntValue(sum.getLhs()) ? 0 : 1;
    std::optional<int64_t> offset = getConstantIntValue(sum.getOperand(side));
    if (!offset || !llvm::isInt<24>(total + *offset))
      break;
    total += *offset;
    value = sum.getOperand(1 - side);
  }
  return {value, total};
}

/// Subtracts the offsets apart, so that the lanes of two positions share one
/// subtraction, and those with equal distances all that follows.
static Value subtract(CodeBuilder &b, Value x, Value y) {
  auto [left, ahead] = splitOffset(x);
  auto [right, behind] = splitOffset(y);
  return b.add(b.sub(left, right), ahead - behind);
}

static Value lowerLane(KernelLowering &k, Operation *op, ValueRange operands) {
  CodeBuilder &b = k.b;
  Type type = registerType(getElementTypeOrSelf(op->getResult(0)));
  if (auto ptx = dyn_cast<tile::PtxOp>(op))
    return b.purePtx(ptx.getText(), type, operands.drop_back());
  if (isa<arith::SubIOp>(op) && storageBits(type) >= 32 &&
      tile::isTile(op->getResult(0)))
    return subtract(b, operands[0], operands[1]);
  if (isa<arith::BitcastOp>(op))
    return b.bitcast(operands[0], type);
  if (isa<math::ExpOp>(op) && type.isF32())
    return exponential(b, operands[0]);
  if (Value x = isa<arith::AddFOp>(op) ? findTanhBesideOne(operands) : Value())
    return doubleSigmoid(b, x);
  if (type.isF32() && isLogistic(op))
    return b.intrinsic("llvm.nvvm.rcp.approx.ftz.f", type, operands[1]);
  if (type.isF32() && sharesDivisors(op))
    return divideByShared(b, operands[0], operands[1]);
  if (StringRef name = approximationName(op); !name.empty() && type.isF32())
    return b.intrinsic(name, type, operands);
  if (StringRef name = libraryName(op); !name.empty())
    return callLibrary(k, name, operands);
  if (isa<arith::FloorDivSIOp>(op)) {
    int64_t divisor = getConstantIntValue(operands[1]).value_or(0);
    if (divisor > 0 && llvm::isPowerOf2_64(divisor))
      return arith::ShRSIOp::create(b, operands[0],
                                    b.integer(type, llvm::Log2_64(divisor)));
  }
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

/// Whether each lane of `op` is a long function with branches. Over many copies
/// of one, ptxas may take minutes.
static bool isLong(Operation *op) {
  return isa<math::SinOp, math::CosOp, math::Atan2Op, math::PowFOp,
             arith::RemFOp>(op) ||
         (!libraryName(op).empty() &&
          getElementTypeOrSelf(op->getResult(0)).isF64());
}

/// Computes the lanes in a loop, which reaches them through local memory.
static Registers lowerInLoop(KernelLowering &k, Operation *op,
                             ArrayRef<Registers> lanes) {
  CodeBuilder &b = k.b;
  Type type = lanes.front().front().getType();
  int64_t arity = op->getNumOperands(), bytes = storageBits(type) / 8;
  Value array =
      k.createVariable(LLVM::LLVMArrayType::get(type, lanes.size() * arity));
  auto slot = [&](Value lane, int64_t operand) {
    return b.advance(array, b.mul(b.add(b.mul(lane, arity), operand), bytes));
  };
  for (int64_t i = 0; i < std::ssize(lanes); ++i)
    for (int64_t j = 0; j < arity; ++j)
      LLVM::StoreOp::create(b, lanes[i][j], slot(b.i32(i), j));
  b.loop(b.i32(0), lanes.size(), 1, {}, [&](Value lane, const Registers &) {
    Registers operands;
    for (int64_t j = 0; j < arity; ++j)
      operands.push_back(LLVM::LoadOp::create(b, type, slot(lane, j)));
    LLVM::StoreOp::create(b, lowerLane(k, op, operands), slot(lane, 0));
    return Registers();
  });
  Registers results;
  for (int64_t i = 0; i < std::ssize(lanes); ++i)
    results.push_back(LLVM::LoadOp::create(b, type, slot(b.i32(i), 0)));
  return results;
}

/// Whether one instruction computes two neighbouring lanes of `op`: an extremum
/// of 16-bit floats, or a select whose condition both lanes share.
static bool worksInPairs(Operation *op, ArrayRef<Registers> operands) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (!(element.isF16() || element.isBF16()) || operands.back().size() % 2 != 0)
    return false;
  if (!isa<arith::SelectOp>(op))
    return isa<arith::MaximumFOp, arith::MinimumFOp>(op);
  const Registers &conditions = operands.front();
  for (size_t i = 1; i < conditions.size(); i += 2)
    if (conditions[i] != conditions[i - 1])
      return false;
  return true;
}

static Registers lowerInPairs(CodeBuilder &b, Operation *op,
                              ArrayRef<Registers> operands) {
  Type element = operands.back().front().getType(),
       pair = VectorType::get(2, element);
  Registers words = b.pack(operands.drop_back().back()),
            others = b.pack(operands.back());
  for (auto [i, word] : llvm::enumerate(words)) {
    if (isa<arith::SelectOp>(op)) {
      word = b.select(operands[0][2 * i % operands[0].size()], word, others[i]);
      continue;
    }
    Value extremum =
        b.create(b.getLoc(), op->getName().getIdentifier(),
                 {b.bitcast(word, pair), b.bitcast(others[i], pair)}, pair,
                 op->getAttrs())
            ->getResult(0);
    word = b.bitcast(extremum, b.getI32Type());
  }
  return b.unpack(words, element, std::ssize(operands.back()));
}

bool fitsWord(Value value) {
  return tile::isTile(value) && getElementTypeOrSelf(value).isInteger(64) &&
         warp::rangeOf(value).getMinSignedBits() <= 32;
}

Registers lowWordsOf(KernelLowering &k, Value tile) {
  return llvm::map_to_vector(k.get(tile), [&](Value lane) {
    return k.b.resize(lane, k.b.getI32Type());
  });
}

void lowerLanewise(KernelLowering &k, Operation *op) {
  constexpr size_t kMostLongLanes = 16;
  bool narrows =
      isa<arith::CmpIOp>(op) && llvm::all_of(op->getOperands(), fitsWord);
  SmallVector<Registers> operands;
  for (Value operand : op->getOperands())
    operands.push_back(narrows ? lowWordsOf(k, operand) : k.get(operand));

  if (worksInPairs(op, operands))
    return k.set(op->getResult(0), lowerInPairs(k.b, op, operands));

  // A broadcast repeats its lanes, and each run of them is computed once.
  SmallVector<Registers> lanes;
  SmallVector<size_t> places;
  for (size_t i = 0; i < operands.back().size(); ++i) {
    Registers lane;
    for (const Registers &operand : operands)
      lane.push_back(operand[operand.size() == 1 ? 0 : i]);
    if (lanes.empty() || lane != lanes.back())
      lanes.push_back(lane);
    places.push_back(lanes.size() - 1);
  }
  auto lowerEach = [&]() -> Registers {
    return llvm::map_to_vector(
        lanes, [&](const Registers &lane) { return lowerLane(k, op, lane); });
  };
  Registers results;
  if (lanes.size() > kMostLongLanes && isLong(op))
    results = lowerInLoop(k, op, lanes);
  else if (lanes.size() > 1 && dividesByScalar(op))
    results = divideByScalar(
        k.b, op,
        llvm::map_to_vector(lanes,
                            [](const Registers &lane) { return lane[0]; }),
        lanes[0][1], lowerEach);
  else
    results = lowerEach();
  k.set(op->getResult(0),
        llvm::map_to_vector(places, [&](size_t i) { return results[i]; }));
}

} // namespace kiln::device
