// Picks each matmul's instruction and orientation, and the number of warps.

#include "MissingCasts.h"
#include "NarrowOperands.h"
#include "ScaledValues.h"
#include "SlicedMatmuls.h"
#include "WarpCounts.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Decision.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/TensorMemory.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"
#include "kiln/Layout/Fragments.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_CHOOSEPRODUCTS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

using target::Issuer;
using target::MatmulInstruction;
using target::OperandKind;

constexpr int64_t kSwap[] = {1, 0};

/// Why warps do better with `dot` than a warpgroup would, or nothing.
StringRef whyNotWarpgroup(tile::DotOp dot) {
  ArrayRef<int64_t> shape = dot.getType().getShape();
  unsigned longer = shape[1] > shape[0] ? 1 : 0;
  if (shape[longer] <= 32)
    return "the tile fills half its rows or less";
  // Only `mma.sync` can start on an operand while the rest is being converted.
  if (shape[1 - longer] <= 16 &&
      isa_and_present<tile::ConvertOp>(
          stripTransposes(dot->getOperand(longer)).first.getDefiningOp()))
    return "converting the large operand takes longer than the narrow matmul";
  return {};
}

/// Whether `instruction` exists only with 128 rows, and with its scales in
/// tensor memory.
bool needsWideBands(const MatmulInstruction &instruction) {
  return instruction.usesTensorMemory() && instruction.scaleBlock > 0;
}

/// Why such an instruction does not suit `dot`, or nothing.
StringRef whyNotWideBands(tile::DotOp dot,
                          const MatmulInstruction &instruction) {
  ArrayRef<int64_t> shape = dot.getType().getShape();
  if (*llvm::max_element(shape) <= kTensorLanes / 2)
    return "the tile fills half its rows or less";
  // For each step of K, each of two warpgroups may need a left operand, and
  // signed scales for both sides.
  int64_t down = llvm::divideCeilSigned(shape[0], kTensorLanes);
  int64_t across = llvm::divideCeilSigned(shape[1], kTensorLanes);
  int64_t steps = dot.getLhs().getType().getDimSize(1) / instruction.depth;
  if (down * across * kTensorLanes + 2 * steps * 2 * kOperandColumns >
      kTensorColumns)
    return "tensor memory has no room for the scales";
  return {};
}

const MatmulInstruction *
findScaledInstruction(tile::DotOp dot, const ScaledOperands &operands,
                      const target::Architecture &target, Decision &decision) {
  for (const auto *candidate : operands.findInstructions(target)) {
    StringRef obstacle =
        needsWideBands(*candidate) ? whyNotWideBands(dot, *candidate) : "";
    if (decision.require(obstacle.empty(), candidate->name, obstacle))
      return candidate;
  }
  return nullptr;
}

const MatmulInstruction *findInstruction(tile::DotOp dot, OperandKind kind,
                                         const target::Architecture &target,
                                         Decision &decision) {
  for (const MatmulInstruction &candidate : target::matmulInstructions()) {
    // What no hardware has run is not missed where a target lacks it.
    if (candidate.operands != kind || needsWideBands(candidate) ||
        (candidate.isUnproven() && !target.has(*candidate.needs)) ||
        (candidate.needs &&
         !decision.require(target, *candidate.needs, candidate.name)))
      continue;
    StringRef obstacle =
        candidate.issuer == Issuer::Warpgroup ? whyNotWarpgroup(dot) : "";
    if (decision.require(obstacle.empty(), candidate.name, obstacle))
      return &candidate;
  }
  return nullptr;
}

const MatmulInstruction &chooseInstruction(tile::DotOp dot,
                                           const target::Architecture &target,
                                           Decision &decision) {
  OperandKind kind = operandKindOf(getElementTypeOrSelf(dot.getLhs()));
  if (const auto *native = findInstruction(dot, kind, target, decision))
    return *native;
  // Both fp8 formats widen to f16 exactly.
  if (kind == OperandKind::Fp8) {
    if (const auto *wide =
            findInstruction(dot, OperandKind::F16, target, decision)) {
      OpBuilder b(dot);
      for (OpOperand &operand : dot->getOpOperands().take_front(2))
        operand.set(tile::ConvertOp::create(
            b, dot.getLoc(),
            cast<RankedTensorType>(operand.get().getType())
                .clone(b.getF16Type()),
            operand.get()));
      return *wide;
    }
  }
  return *findInstruction(dot, OperandKind::Any, target, decision);
}

/// The shape by which warps are counted. A band of 128 rows counts as one of 64
/// with twice the columns, since one warpgroup issues it.
MatmulShape shapeFor(const MatmulInstruction &instruction, int64_t rows,
                     int64_t columns) {
  if (!needsWideBands(instruction))
    return {instruction.issuer, rows, columns};
  return {instruction.issuer,
          llvm::divideCeilSigned(rows, kTensorLanes) * kTensorLanes / 2,
          2 * columns};
}

/// Whether another matmul's left operand is computed from the result, and so
/// can stay in registers unless the result is transposed.
bool feedsLeftOperand(tile::DotOp dot) {
  SetVector<Operation *> reached;
  getForwardSlice(dot.getResult(), &reached);
  return llvm::any_of(reached, [&](Operation *op) {
    auto next = dyn_cast<tile::DotOp>(op);
    return next && reached.contains(next.getLhs().getDefiningOp());
  });
}

/// Whether a warpgroup's operand has to pass through registers: it is computed,
/// or its K does not run along the rows in memory as the instruction needs.
bool needsRegisters(tile::DotOp dot, unsigned side,
                    const MatmulInstruction &instruction) {
  Value operand = dot->getOperand(side);
  bool runsAlongDepth = stripTransposes(operand).second == (side == 1);
  return instruction.issuer == Issuer::Warpgroup &&
         (!findCopyableLoad(operand) ||
          (!runsAlongDepth && !instruction.readsTransposed));
}

/// Why the transpose is the better matmul to compute, or nothing.
StringRef whyTranspose(tile::DotOp dot, const MatmulInstruction &instruction,
                       bool chained) {
  ArrayRef<int64_t> shape = dot.getType().getShape();
  int64_t plain = shapeFor(instruction, shape[0], shape[1]).getPaddedArea();
  int64_t swapped = shapeFor(instruction, shape[1], shape[0]).getPaddedArea();
  // Only WGMMA's left operand may come from registers.
  bool leftComputed = needsRegisters(dot, 0, instruction);
  bool rightComputed = needsRegisters(dot, 1, instruction);
  bool costly = chained || (leftComputed && !rightComputed);
  if (costly ? 2 * swapped <= plain : swapped < plain)
    return "transposed, to fill the instruction's rows";
  if (rightComputed && !leftComputed && swapped < 2 * plain &&
      !feedsLeftOperand(dot))
    return "transposed, to take the computed operand from registers";
  return {};
}

tile::DotOp transpose(tile::DotOp dot) {
  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  auto flip = [&](Value value) -> Value {
    if (auto splat = value.getDefiningOp<tile::SplatOp>()) {
      ArrayRef<int64_t> shape = splat.getType().getShape();
      return tile::SplatOp::create(
          b, splat.getType().clone({shape[1], shape[0]}), splat.getInput());
    }
    return b.createOrFold<tile::TransposeOp>(value, ArrayRef(kSwap));
  };
  Value lhs = flip(dot.getRhs()), rhs = flip(dot.getLhs());
  auto swapped =
      tile::DotOp::create(b, lhs, rhs, flip(dot.getAddend()),
                          dot.getRhsUnsigned(), dot.getLhsUnsigned());
  dot.replaceAllUsesWith(flip(swapped));
  dot.erase();
  return swapped;
}

/// Carries the transpose of a tile that each step transposes there and back, so
/// that a matmul's accumulator goes straight round the loop.
LogicalResult carryTransposed(scf::ForOp loop, PatternRewriter &rewriter) {
  for (auto [i, carried] : llvm::enumerate(loop.getRegionIterArgs())) {
    OpOperand &yielded = loop.getBody()->getTerminator()->getOpOperand(i);
    auto back = yielded.get().getDefiningOp<tile::TransposeOp>();
    if (!back || back.getPermutation() != ArrayRef(kSwap) ||
        !back.getInput().getDefiningOp<DotOp>())
      continue;
    auto flip = [&](Value value) {
      return tile::TransposeOp::create(rewriter, back.getLoc(), value, kSwap);
    };
    auto retype = [&](Value value) {
      Type before = value.getType();
      value.setType(back.getInput().getType());
      rewriter.setInsertionPointAfterValue(value);
      auto restored = flip(value);
      restored.getResult().setType(cast<RankedTensorType>(before));
      rewriter.replaceAllUsesExcept(value, restored, restored);
    };
    rewriter.setInsertionPoint(loop);
    rewriter.modifyOpInPlace(loop, [&, i = i, carried = carried] {
      loop.getInitArgsMutable()[i].set(flip(loop.getInitArgs()[i]));
      yielded.set(back.getInput());
      retype(carried);
      retype(loop.getResult(i));
    });
    return success();
  }
  return failure();
}

layout::Layout chooseLayout(tile::DotOp dot,
                            const MatmulInstruction &instruction,
                            MatmulShape shape, int64_t warps, bool chained) {
  // A warp's lanes hold the scales of 32 columns.
  if (needsWideBands(instruction))
    return layout::tensorAccumulatorLayout(
        dot.getType().getDimSize(0), dot.getType().getDimSize(1),
        warps / layout::kWarpsPerGroup, layout::kWarpSize);
  layout::Layout layout = chooseAccumulatorLayout(shape, warps, chained);
  // Warpgroups that share rows would each compute the left operand.
  return instruction.usesTensorMemory()
             ? widenBands(layout, !chained && findCopyableLoad(dot.getLhs()))
             : layout;
}

/// Gives a right operand that is rounded to `tf32` a load of its own, if TMA
/// can then round it. That is cheaper than writing it back to shared memory.
void loadRoundedApart(tile::DotOp dot) {
  auto rounding =
      stripTransposes(dot.getRhs()).first.getDefiningOp<tile::ConvertOp>();
  auto load =
      rounding ? rounding.getInput().getDefiningOp<tile::LoadOp>() : nullptr;
  if (!load || load->hasOneUse())
    return;
  auto own = cast<tile::LoadOp>(OpBuilder(load).clone(*load));
  rounding.getInputMutable().assign(own);
  if (findRounding(own))
    return;
  rounding.getInputMutable().assign(load);
  own.erase();
}

LogicalResult chooseProducts(gpu::GPUFuncOp kernel,
                             const target::Architecture &target) {
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(kernel);
  bool chained = isChained(dots);
  SmallVector<const MatmulInstruction *> instructions;
  SmallVector<MatmulShape> shapes;
  SmallVector<SmallVector<Value, 2>> allScales;
  for (tile::DotOp &dot : dots) {
    Decision decision(dot, "product");
    loadRoundedApart(dot);
    std::optional<ScaledOperands> operands = ScaledOperands::find(dot);
    const MatmulInstruction *scaled =
        operands ? findScaledInstruction(dot, *operands, target, decision)
                 : nullptr;
    const MatmulInstruction &chosen =
        scaled ? *scaled : chooseInstruction(dot, target, decision);
    SmallVector<Value, 2> &scales = allScales.emplace_back();
    if (scaled)
      scales = takeCodes(dot, *operands, chosen);
    StringRef reason = whyTranspose(dot, chosen, chained);
    warnOfMissingCast(dot, decision);
    decision.choose(chosen.name, reason);
    if (!reason.empty()) {
      dot = transpose(dot);
      std::ranges::reverse(scales);
    }
    instructions.push_back(&chosen);
    shapes.push_back(shapeFor(chosen, dot.getType().getDimSize(0),
                              dot.getType().getDimSize(1)));
    shapes.back().loop = findOutermostLoop(dot);
  }

  decodeScaledValues(kernel);
  int64_t warps = chooseWarps(kernel, target, shapes, chained);
  kernel->setAttr(kComputeWarpsAttr, Builder(kernel).getI64IntegerAttr(warps));
  for (auto [dot, instruction, shape, scales] :
       llvm::zip(dots, instructions, shapes, allScales)) {
    ImplicitLocOpBuilder b(dot.getLoc(), dot);
    layout::Layout layout =
        chooseLayout(dot, *instruction, shape, warps, chained);
    auto planned = DotOp::create(
        b, dot.getLhs(), dot.getRhs(), dot.getAddend(), scales,
        instruction->name, LayoutAttr::get(b.getContext(), layout),
        llvm::alignTo(dot.getLhs().getType().getDimSize(1), instruction->depth),
        /*lhs_transposed=*/false, /*rhs_transposed=*/false,
        dot.getLhsUnsigned(), dot.getRhsUnsigned(), /*asynchronous=*/false,
        /*joined=*/false,
        /*lhs_origin=*/nullptr, /*rhs_origin=*/nullptr);
    dot.replaceAllUsesWith(planned.getResult());
    dot.erase();
  }

  RewritePatternSet patterns(kernel.getContext());
  patterns.add(carryTransposed);
  LogicalResult converged = applyPatternsGreedily(kernel, std::move(patterns));
  reorderNarrowOperands(kernel);
  sliceMatmuls(kernel);
  return converged;
}

struct ChooseProducts : impl::ChooseProductsBase<ChooseProducts> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), {Phase::Outlined, Phase::Outlined},
                             chooseProducts)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
