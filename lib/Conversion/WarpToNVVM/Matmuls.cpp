// Matmuls by `mma.sync` and by FMA, and what they share with WGMMA.

#include "BlockScales.h"
#include "SharedAccess.h"
#include "TensorMemory.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Layout/Fragments.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace kiln::device {

static Number operandNumber(warp::DotOp op, unsigned side) {
  Type type = op->getOperand(side).getType();
  auto buffer = dyn_cast<warp::BufferType>(type);
  return {buffer ? buffer.getElementType() : getElementTypeOrSelf(type),
          side == 0 ? op.getLhsUnsigned() : op.getRhsUnsigned()};
}

StringRef operandTypeName(warp::DotOp op, unsigned side) {
  Number number = operandNumber(op, side);
  if (number.type.isInteger())
    return number.isUnsigned ? "u8" : "s8";
  if (number.type.isFloat(8))
    return isa<Float8E5M2Type>(number.type) ? "e5m2" : "e4m3";
  if (number.type.isFloat(4))
    return "e2m1";
  if (number.type.isTF32())
    return "tf32";
  return number.type.isF16() ? "f16" : "bf16";
}

Registers fragmentWords(CodeBuilder &b, const Registers &values,
                        const Layout &layout, unsigned side, int64_t outer,
                        int64_t depth) {
  int64_t perWord = 32 / storageBits(values.front().getType());
  Registers elements;
  for (int64_t half : {0, 1}) {
    for (int64_t row = 0; row < (side == 0 ? layout::kFragmentRows : 1);
         row += 8) {
      for (int64_t i = 0; i < perWord; ++i) {
        Coordinates offset = {outer + row, depth + half * 4 * perWord + i};
        if (side == 1)
          std::swap(offset[0], offset[1]);
        elements.push_back(values[*layout.findRegister(offset)]);
      }
    }
  }
  return b.pack(elements);
}

Registers registerOperand(KernelLowering &k, warp::DotOp op, unsigned side) {
  Value operand = op->getOperand(side);
  Coordinates shape(tile::shapeOf(operand.getType()));
  shape[side] = std::numeric_limits<int64_t>::max();
  return clearOverhang(k, k.get(operand), layoutOf(operand), shape);
}

/// Reads the part of a buffer operand that begins at `depth` along K. `layout`
/// has the operand's axes, whichever way round the buffer is.
static Registers readOperand(KernelLowering &k, warp::DotOp op, unsigned side,
                             const Layout &layout, Value depth) {
  Buffer buffer = bufferOf(k, op->getOperand(side));
  std::array<int64_t, 2> first = op.getOrigin(side);
  Position origin = {k.b.i32(first[0]), k.b.i32(first[1])};
  origin[1 - side] = k.b.add(depth, first[1 - side]);
  if (!op.isTransposed(side))
    return readBuffer(k, buffer, layout, origin, /*firstAxis=*/0);
  Layout stored = layout.permute({1, 0});
  Registers read =
      readBuffer(k, buffer, stored, {origin[1], origin[0]}, /*firstAxis=*/1);
  Registers values;
  for (int64_t i = 0; i < layout.countRegisters(); ++i) {
    Coordinates offset = layout.getRegisterOffset(i);
    values.push_back(read[*stored.findRegister({offset[1], offset[0]})]);
  }
  return values;
}

/// One `mma.sync` on a 16 x 8 piece of the accumulator.
static Registers multiplyFragments(CodeBuilder &b, warp::DotOp op,
                                   Registers lhs, Registers rhs,
                                   const Registers &accumulator) {
  const target::MatmulInstruction &instruction = op.getDeclaration();
  StringRef left = operandTypeName(op, 0), right = operandTypeName(op, 1);
  // The dialect's op rejects fp8.
  if (instruction.operands == target::OperandKind::Fp8) {
    lhs.append(rhs);
    return b.ptx(
        llvm::formatv("mma.sync.aligned.m16n8k32.row.col.f32.{0}.{1}.f32 "
                      "{2}, {3}, {4}, {2};",
                      left, right, operandList(0, 4), operandList(4, 4),
                      operandList(8, 2)),
        accumulator, lhs);
  }
  if (instruction.operands == target::OperandKind::F16)
    for (Value &word : llvm::concat<Value>(lhs, rhs))
      word = b.bitcast(word, VectorType::get(2, b.getF16Type()));
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (instruction.operands == target::OperandKind::I8)
    overflow = NVVM::MMAIntOverflow::wrapped;
  return b.fieldsOf(NVVM::MmaOp::create(
      b, b.tupleOf(accumulator.front().getType(), accumulator.size()), lhs, rhs,
      accumulator,
      ArrayRef<int64_t>{layout::kFragmentRows, layout::kFragmentColumns,
                        instruction.depth},
      std::nullopt, overflow,
      std::array{*NVVM::symbolizeMMATypes(left),
                 *NVVM::symbolizeMMATypes(right)},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
}

/// How many warps share K, each taking one instruction's depth in turn.
static int64_t countSlices(warp::DotOp op) {
  return op.getType().getRank() > 2 ? op.getType().getDimSize(2) : 1;
}

namespace {

/// Gives the fragments of an operand, reading a buffer one step of K at a time.
class FragmentSource {
public:
  FragmentSource(KernelLowering &k, warp::DotOp op, unsigned side)
      : k(k), op(op), side(side), layout(op.getOperandLayout(side)) {
    int64_t step = op.getDeclaration().depth;
    if (tile::isTile(op->getOperand(side)))
      whole = registerOperand(k, op, side);
    else
      layout = (side == 0 ? layout::lhsLayout : layout::rhsLayout)(
          op.getLayout().getValue(), step * countSlices(op), 256 / step);
  }

  /// Reads a step now, so that the reads come before the matmuls.
  void prepare(int64_t depth) {
    if (whole.empty() && !steps.contains(depth))
      steps[depth] = readOperand(k, op, side, layout, k.b.i32(depth));
  }

  const ScaledFragment &get(int64_t outer, int64_t depth) {
    ScaledFragment &fragment = packed[{outer, depth}];
    if (!fragment.codes.empty())
      return fragment;
    fragment.codes =
        whole.empty() ? fragmentWords(k.b, steps[depth], layout, side, outer, 0)
                      : fragmentWords(k.b, whole, layout, side, outer, depth);
    if (op.getDeclaration().scaleBlock > 0)
      fragment = scaleFragment(k, op, side, fragment.codes, outer, depth);
    return fragment;
  }

private:
  KernelLowering &k;
  warp::DotOp op;
  unsigned side;
  Layout layout;
  Registers whole;
  std::map<int64_t, Registers> steps;
  std::map<std::pair<int64_t, int64_t>, ScaledFragment> packed;
};

} // namespace

/// How many accumulators take the steps in turn. An `mma.sync` waits about four
/// issues for the one before it on the same registers. Only a small
/// result has too few fragments to fill that time.
static int64_t countChains(warp::DotOp op) {
  constexpr int64_t kBusyRegisters = 16;
  if (countSlices(op) == 1 || !op.getType().getElementType().isF32() ||
      op.getDeclaration().trustedTerms > 0)
    return 1;
  int64_t steps =
      op.getDepthAttr().getInt() / op.getDeclaration().depth / countSlices(op);
  return std::max<int64_t>(
      std::min(kBusyRegisters / layoutOf(op).countRegisters(), steps / 2), 1);
}

static void lowerMmaSync(KernelLowering &k, warp::DotOp op) {
  CodeBuilder &b = k.b;
  Layout layout = op.getLayout().getValue();
  if (layout.getRank() > 2)
    layout = layout.drop(2);
  auto depth = static_cast<int64_t>(op.getDepth());
  int64_t step = op.getDeclaration().depth * countSlices(op);
  // An accumulator that the instruction cannot be trusted with restarts every
  // two steps. That is for plain fp8, which keeps the bits that it has on other
  // targets.
  bool restarts =
      op.getDeclaration().trustedTerms > 0 && op.getScales().empty();
  int64_t span = restarts ? 2 * step : step;
  FragmentSource lhs(k, op, 0), rhs(k, op, 1);
  SmallVector<Registers> chains = {k.get(op.getAddend())};
  chains.resize(countChains(op),
                Registers(chains[0].size(), b.zero(chains[0][0].getType())));

  for (int64_t first = 0; first < depth; first += span) {
    Registers &accumulators = chains[first / span % chains.size()];
    int64_t end = std::min(first + span, depth);
    // ptxas moves no read above a copy, so the next step's are made now.
    int64_t ahead = k.hasDeferredCopies() ? step : 0;
    for (int64_t at = first; at < std::min(end + ahead, depth); at += step) {
      lhs.prepare(at);
      rhs.prepare(at);
    }
    k.issueCopies(llvm::divideCeilSigned(depth - first, span));
    for (int64_t i = 0; i < std::ssize(accumulators); ++i) {
      Coordinates corner = layout.getRegisterOffset(i);
      if (corner[0] % layout::kFragmentRows != 0 || corner[1] % 2 != 0)
        continue;
      int64_t below = *layout.findRegister({corner[0] + 8, corner[1]});
      std::array<int64_t, 4> places = {i, i + 1, below, below + 1};
      Registers piece;
      for (int64_t place : places)
        piece.push_back(restarts ? b.zero(b.getF32Type())
                                 : accumulators[place]);
      for (int64_t at = first; at < end; at += step) {
        const ScaledFragment &left = lhs.get(corner[0], at);
        const ScaledFragment &right = rhs.get(corner[1], at);
        piece = left.scales
                    ? multiplyScaled(b, op, left, right, piece)
                    : multiplyFragments(b, op, left.codes, right.codes, piece);
      }
      for (auto [place, value] : llvm::zip(places, piece))
        accumulators[place] =
            restarts ? arith::AddFOp::create(b, accumulators[place], value)
                     : value;
    }
  }
  for (const Registers &chain : llvm::drop_begin(chains))
    for (auto [sum, value] : llvm::zip(chains[0], chain))
      sum = arith::AddFOp::create(b, sum, value);
  k.set(op, chains[0]);
}

/// Each step of a loop over K adds the outer products of a few columns and
/// rows, so that an operand which runs along K is read in vectors.
static void lowerFma(KernelLowering &k, warp::DotOp op) {
  constexpr int64_t kMostTerms = 8, kMostInstructions = 512;
  CodeBuilder &b = k.b;
  const Layout &layout = op.getLayout().getValue();
  int64_t terms = std::gcd(op.getDepthAttr().getInt(), kMostTerms);
  while (terms > 1 && terms * layout.countRegisters() > kMostInstructions)
    terms /= 2;
  auto deepen = [&](int axis) {
    Layout flat = layout.collapse(axis);
    layout::Digits registers(flat.getRegisters());
    registers.push_back({axis, terms, 1});
    return Layout(2, registers, flat.getThreads());
  };
  Layout columns = deepen(1), rows = deepen(0);
  Number wide{op.getType().getElementType()};
  auto addStep = [&](Value depth, Registers accumulators) {
    Registers lhs = convert(k, readOperand(k, op, 0, columns, depth),
                            operandNumber(op, 0), wide);
    Registers rhs = convert(k, readOperand(k, op, 1, rows, depth),
                            operandNumber(op, 1), wide);
    for (int64_t term = 0; term < terms; ++term) {
      for (auto [i, accumulator] : llvm::enumerate(accumulators)) {
        Coordinates offset = layout.getRegisterOffset(static_cast<int64_t>(i));
        Value x = lhs[*columns.findRegister({offset[0], term})];
        Value y = rhs[*rows.findRegister({term, offset[1]})];
        accumulator = wide.type.isInteger()
                          ? b.add(b.mul(x, y), accumulator)
                          : LLVM::FMAOp::create(b, x, y, accumulator);
      }
    }
    return accumulators;
  };
  k.set(op,
        b.loop(b.i32(0), op.getDepth(), terms, k.get(op.getAddend()), addStep));
}

void lower(KernelLowering &k, warp::DotOp op) {
  switch (op.getDeclaration().issuer) {
  case target::Issuer::Warpgroup:
    return op.getDeclaration().usesTensorMemory() ? k.tensorMemory->lower(op)
                                                  : lowerWgmma(k, op);
  case target::Issuer::Warp:
    return lowerMmaSync(k, op);
  case target::Issuer::Thread:
    return lowerFma(k, op);
  }
}

} // namespace kiln::device
