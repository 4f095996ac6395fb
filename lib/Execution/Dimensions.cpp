// Evaluates and solves declared dimensions.

#include "Dimensions.h"

#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace kiln::execution {

std::optional<int64_t> evaluate(AffineExpr expression,
                                ArrayRef<std::optional<int64_t>> sizes) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return sizes[symbol.getPosition()];
  auto operation = cast<AffineBinaryOpExpr>(expression);
  std::optional<int64_t> a = evaluate(operation.getLHS(), sizes),
                         b = evaluate(operation.getRHS(), sizes);
  if (!a || !b)
    return std::nullopt;
  AffineExprKind kind = expression.getKind();
  if (kind == AffineExprKind::Add)
    return llvm::checkedAdd(*a, *b);
  if (kind == AffineExprKind::Mul)
    return llvm::checkedMul(*a, *b);
  if (*b == 0 || *b == -1)
    return llvm::checkedMul<int64_t>(*a, kind == AffineExprKind::Mod ? 0 : *b);
  if (kind == AffineExprKind::CeilDiv)
    return llvm::divideCeilSigned(*a, *b);
  if (kind == AffineExprKind::FloorDiv)
    return llvm::divideFloorSigned(*a, *b);
  return *a % *b + (*a % *b != 0 && (*a < 0) != (*b < 0) ? *b : 0);
}

bool solve(AffineExpr expression, int64_t value,
           MutableArrayRef<std::optional<int64_t>> sizes) {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression)) {
    std::optional<int64_t> &size = sizes[symbol.getPosition()];
    return !size && value >= 0 && (size = value).has_value();
  }
  auto operation = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!operation)
    return false;
  AffineExpr unknown = operation.getLHS(), other = operation.getRHS();
  if (!evaluate(other, sizes))
    std::swap(unknown, other);
  std::optional<int64_t> known = evaluate(other, sizes), rest;
  if (known && expression.getKind() == AffineExprKind::Add)
    rest = llvm::checkedSub(value, *known);
  if (known > 0 && expression.getKind() == AffineExprKind::Mul)
    rest = value / *known;
  return rest && solve(unknown, *rest, sizes);
}

} // namespace kiln::execution
