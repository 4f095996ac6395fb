// What several passes ask about matmuls and their operands.

#include "kiln/Dialect/Warp/Analysis/Matmuls.h"

#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Accesses.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"

#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;

namespace kiln::warp {

using target::OperandKind;

OperandKind operandKindOf(Type element) {
  if (element.isF16())
    return OperandKind::F16;
  if (element.isBF16())
    return OperandKind::Bf16;
  if (element.isTF32())
    return OperandKind::Tf32;
  if (element.isFloat(8))
    return OperandKind::Fp8;
  return element.isInteger(8) ? OperandKind::I8 : OperandKind::Any;
}

const target::MatmulInstruction &
findFastestInstruction(tile::DotOp dot, const target::Architecture &target) {
  OperandKind kind = operandKindOf(getElementTypeOrSelf(dot.getLhs()));
  // Both fp8 formats widen to f16 exactly.
  OperandKind wider = kind == OperandKind::Fp8 ? OperandKind::F16 : kind;
  for (OperandKind each : {kind, wider, OperandKind::Any})
    for (const auto &instruction : target::matmulInstructions())
      if (instruction.operands == each &&
          (!instruction.needs || target.has(*instruction.needs)))
        return instruction;
  llvm_unreachable("every target has an instruction for any type");
}

bool isChained(ArrayRef<tile::DotOp> dots) {
  SetVector<Operation *> reached;
  for (tile::DotOp dot : dots)
    getForwardSlice(dot.getResult(), &reached);
  auto isReached = [&](Value operand) {
    Operation *source = operand.getDefiningOp();
    return source && (isa<tile::DotOp>(source) || reached.contains(source));
  };
  return llvm::any_of(reached, [&](Operation *op) {
    auto dot = dyn_cast<tile::DotOp>(op);
    return dot ? isReached(dot.getLhs()) || isReached(dot.getRhs())
               : isa<tile::ReduceOp, tile::SortOp>(op);
  });
}

std::pair<Value, bool> stripTransposes(Value tile) {
  bool swapped = false;
  while (auto transpose = tile.getDefiningOp<tile::TransposeOp>()) {
    swapped ^= transpose.getPermutation()[0] != 0;
    tile = transpose.getInput();
  }
  return {tile, swapped};
}

bool canLoadEarly(tile::LoadOp load) {
  if (!tile::isWrittenByKernel(load))
    return true;
  // In a cluster, a block without a tile would read what its neighbour writes.
  auto parallel = load->getParentOfType<tile::ParallelOp>();
  return !mayFollowConflict(load) && parallel && !parallel.getCluster();
}

tile::ConvertOp findRounding(tile::LoadOp load) {
  auto convert = load->hasOneUse()
                     ? dyn_cast<tile::ConvertOp>(*load->user_begin())
                     : tile::ConvertOp();
  if (!convert || !getElementTypeOrSelf(load.getType()).isF32() ||
      !getElementTypeOrSelf(convert.getType()).isTF32() ||
      load.getCapacities().size() != 2 || !isContiguous(load) ||
      !targetOf(load).has(target::Capability::Tma) ||
      !whyNotMappable(load).empty() || tile::isWrittenByKernel(load))
    return {};
  return convert;
}

Value findRows(tile::LoadOp load) {
  ArrayRef<int64_t> shape = load.getCapacities();
  if (shape.size() <= 2)
    return load;
  auto reshape = load->hasOneUse()
                     ? dyn_cast<tile::ReshapeOp>(*load->user_begin())
                     : tile::ReshapeOp();
  if (!reshape || reshape.getType().getRank() != 2 ||
      reshape.getType().getDimSize(1) != shape.back())
    return {};
  return reshape;
}

tile::LoadOp findCopyableLoad(Value tile) {
  Value rows = stripTransposes(tile).first;
  if (auto convert = rows.getDefiningOp<tile::ConvertOp>()) {
    auto load = convert.getInput().getDefiningOp<tile::LoadOp>();
    return load && findRounding(load) ? load : tile::LoadOp();
  }
  auto reshape = rows.getDefiningOp<tile::ReshapeOp>();
  auto load =
      (reshape ? reshape.getInput() : rows).getDefiningOp<tile::LoadOp>();
  if (load && isContiguous(load) && findRows(load) == rows &&
      canLoadEarly(load))
    return load;
  return {};
}

bool needsPromotion(DotOp dot) {
  int terms = dot.getDeclaration().trustedTerms;
  return terms > 0 && dot.getScales().empty() &&
         (!tile::isZero(dot.getAddend()) ||
          std::cmp_greater(dot.getDepth(), terms));
}

bool canRunInBackground(DotOp dot) {
  const target::MatmulInstruction &instruction = dot.getDeclaration();
  return instruction.issuer == target::Issuer::Warpgroup &&
         !needsPromotion(dot) && !isByMmaRole(dot);
}

bool goesStraightRound(DotOp first, DotOp last) {
  std::optional<Loop> loop = Loop::around(last->getBlock());
  auto carried = dyn_cast<BlockArgument>(first.getAddend());
  if (!loop || !carried || carried.getOwner() != last->getBlock())
    return false;
  return loop->getYielded(carried) == last && carried.hasOneUse() &&
         last->hasOneUse();
}

int64_t mostWarpgroupColumns(Operation *op) {
  constexpr int64_t kNarrowest = 16, kWidest = 256, kOtherRegisters = 32;
  auto kernel = op->getParentOfType<gpu::GPUFuncOp>();
  int64_t registers = countLaunchRegisters(kernel, targetOf(op).limits);
  return std::clamp(2 * (registers - kOtherRegisters), kNarrowest, kWidest);
}

} // namespace kiln::warp
