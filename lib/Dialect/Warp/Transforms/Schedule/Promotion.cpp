// Lets an fp8 WGMMA overlap the promotion of another's result to f32.

#include "Scheduling.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Analysis/Registers.h"

using namespace mlir;

namespace kiln::warp {

bool splitPromotions(Block &block, const RegisterBudget &budget) {
  bool any = false;
  for (auto dot : block.getOps<DotOp>()) {
    const target::MatmulInstruction &instruction = dot.getDeclaration();
    if (instruction.issuer != target::Issuer::Warpgroup ||
        canRunInBackground(dot) ||
        std::cmp_greater(dot.getDepth(), instruction.trustedTerms))
      continue;
    // The estimate has already counted half of the partial accumulator.
    if (estimateRegisters(budget.kernel) + countWords(dot.getType()) / 2 >
        budget.limit)
      continue;
    // Made in the loop, the zeros of a matmul that lags would be carried.
    ImplicitLocOpBuilder b(dot.getLoc(), block.getParentOp());
    Value total = dot.getAddend();
    dot.getAddendMutable().assign(tile::SplatOp::create(
        b, dot.getType(), arith::ConstantOp::create(b, b.getF32FloatAttr(0))));
    b.setInsertionPointAfter(dot);
    auto promoted = arith::AddFOp::create(b, total, dot);
    dot.getResult().replaceAllUsesExcept(promoted, promoted);
    any = true;
  }
  return any;
}

} // namespace kiln::warp
