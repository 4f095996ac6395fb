// The rules of the ops that show what a kernel computes.

#include "kiln/Dialect/Tile/IR/DebugOps.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "kiln/Dialect/Tile/IR/TileDebugOps.cpp.inc"

namespace kiln::tile {

static LogicalResult verifyShapes(Operation *op, Value condition) {
  for (Type type : op->getOperandTypes())
    if (isa<ShapedType>(type) && shapeOf(type) != shapeOf(condition.getType()))
      return op->emitOpError(
          "needs scalars, or tiles of its condition's shape");
  return success();
}

LogicalResult PrintOp::verify() {
  if (getTexts().size() != getValues().size() + 1)
    return emitOpError("needs one text more than it has values");
  if (getValues().size() > kMostValues)
    return emitOpError("takes at most ") << kMostValues << " values";
  return verifyShapes(*this, getCondition());
}

const char *PrintOp::conversionOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isInteger())
    return element.isInteger(1) ? "%s" : "%lld";
  return element.isF64() ? "%.16g" : "%.7g";
}

LogicalResult SaveOp::verify() {
  if (getAxes().size() != getPositions().size())
    return emitOpError("needs a name for each position");
  return verifyShapes(*this, getCondition());
}

bool prints(Operation *op) {
  return op->walk([](PrintOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

} // namespace kiln::tile
