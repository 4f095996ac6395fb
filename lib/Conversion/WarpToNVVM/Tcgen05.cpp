// Spells `tcgen05.mma` and what orders it. As for WGMMA, this is inline PTX.

#include "Tcgen05.h"

#include "BlockScales.h"
#include "Descriptors.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using kiln::target::OperandKind;

namespace kiln::device {

bool isPaired(KernelLowering &k) {
  return k.kernel->hasAttr(warp::kPairedAttr);
}

Value leadsPair(KernelLowering &k) {
  return k.b.equal(NVVM::ClusterId::create(k.b, k.b.getI32Type()), 0);
}

StringRef blockGroup(KernelLowering &k) {
  return isPaired(k) ? ".cta_group::2" : ".cta_group::1";
}

void fenceBeforeSync(KernelLowering &k) {
  k.b.ptx("tcgen05.fence::before_thread_sync;", {}, {});
}

void fenceAfterSync(KernelLowering &k) {
  k.b.ptx("tcgen05.fence::after_thread_sync;", {}, {});
}

void commitMatmuls(KernelLowering &k, Value barrier, bool multicast) {
  Registers inputs = {k.sharedAddress(barrier)};
  if (multicast)
    inputs.push_back(
        k.b.integer(k.b.getI16Type(), (1 << k.launch.getCluster()) - 1));
  k.b.ptx("tcgen05.commit" + blockGroup(k) +
              ".mbarrier::arrive::one.shared::cluster" +
              (multicast ? ".multicast::cluster.b64 [$0], $1;" : ".b64 [$0];"),
          {}, inputs);
}

static std::string kindOf(warp::DotOp op) {
  const target::MatmulInstruction &instruction = op.getDeclaration();
  if (!op.getScales().empty())
    return llvm::formatv("{0}.block{1}", scaledKindOf(instruction),
                         instruction.scaleBlock);
  switch (instruction.operands) {
  case OperandKind::Tf32:
    return "tf32";
  case OperandKind::Fp8:
    return "f8f6f4";
  case OperandKind::I8:
    return "i8";
  default:
    return "f16";
  }
}

/// The instruction descriptor: the shape, the types, and which operands are
/// transposed. With block scaling, the accumulator is always `f32`, and the
/// scales' type takes the place of its own.
static int64_t describe(warp::DotOp op, int64_t rows, int64_t columns,
                        std::array<bool, 2> transposed) {
  int64_t bits = columns / 8 << 17 | rows / 16 << 24;
  if (op.getScales().empty())
    bits |= (op.getType().getElementType().isF32() ? 1 : 2) << 4;
  else if (!warp::hasSignedScales(op.getDeclaration()))
    bits |= 1 << 23;
  for (unsigned side : {0, 1}) {
    int64_t type = llvm::StringSwitch<int64_t>(operandTypeName(op, side))
                       .Cases({"bf16", "e5m2", "e2m1", "s8"}, 1)
                       .Case("tf32", 2)
                       .Default(0);
    bits |= type << (7 + 3 * side) | int64_t{transposed[side]} << (15 + side);
  }
  return bits;
}

int64_t operandOffset(warp::DotOp op, int64_t band, int64_t depth) {
  return (band * static_cast<int64_t>(op.getDepth()) + depth) /
         op.getDeclaration().depth * warp::kOperandColumns;
}

void TensorMatmul::issue(KernelLowering &k, Value accumulates) const {
  constexpr int64_t kNegateA = 1 << 13, kScaleIdA = 1 << 29, kScaleIdB = 1 << 4;
  CodeBuilder &b = k.b;
  warp::DotOp dot = op;
  Descriptors rhs(k, dot, 1);
  std::optional<Descriptors> lhs;
  if (!operand)
    lhs.emplace(k, dot, 0);
  std::string text = llvm::formatv(
      "tcgen05.mma{0}.kind::{1} [$0], {2}, $2, $3, {3}$4;", blockGroup(k),
      kindOf(dot), lhs ? "$1" : "[$1]", scales[0] ? "[$5], [$6], " : "");
  int64_t descriptor =
      describe(dot, share.rows * (isPaired(k) ? 2 : 1), width,
               {lhs && !lhs->runsAlongDepth(), !rhs.runsAlongDepth()}) |
      (negates ? kNegateA : 0);
  for (int64_t at = 0; std::cmp_less(at, dot.getDepth());
       at += dot.getDeclaration().depth) {
    ScalePlace place = scales[0] ? findScale(dot, at) : ScalePlace();
    for (int64_t band = 0; band < share.bands; ++band) {
      Value left = lhs ? lhs->at(band * share.rows, at)
                       : b.add(operand, operandOffset(dot, band, at));
      for (int64_t first = 0; first < share.columns; first += width) {
        Registers inputs = {
            b.add(bands[band], first), left, rhs.at(first, at),
            b.i32(descriptor | place.byte * (kScaleIdA | kScaleIdB)),
            at > 0 ? b.integer(b.getI1Type(), 1) : accumulates};
        if (scales[0]) {
          warp::ScaleColumns columns(dot);
          inputs.append(
              {b.add(scales[0], columns.find(0, place.word, band)),
               b.add(scales[1], columns.find(1, place.word, first / width))});
        }
        b.ptx(text, {}, inputs);
      }
    }
  }
}

} // namespace kiln::device
