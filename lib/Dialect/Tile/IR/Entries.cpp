// The parts of an entry, and the rules of its signature, on which every client
// of it relies.

#include "kiln/Dialect/Tile/IR/Entries.h"

#include "kiln/Dialect/Tile/IR/Element.h"
#include "kiln/Dialect/Tile/IR/Views.h"

using namespace mlir;

namespace kiln::tile {

SmallVector<func::FuncOp> entriesOf(ModuleOp module) {
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function->hasAttr(kEntryAttr); });
}

bool isSize(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !argument.getOwner()->isEntryBlock())
    return false;
  auto entry = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  return entry && entry.getArgAttr(argument.getArgNumber(), kSizeAttr);
}

SmallVector<BlockArgument> sizesOf(func::FuncOp entry) {
  return llvm::filter_to_vector(entry.getArguments(), isSize);
}

SmallVector<ParallelOp> kernelsOf(Operation *root) {
  SmallVector<ParallelOp> kernels;
  root->walk<WalkOrder::PreOrder>([&](ParallelOp loop) {
    kernels.push_back(loop);
    return WalkResult::skip();
  });
  return kernels;
}

static LogicalResult verifyArgument(func::FuncOp entry, unsigned index,
                                    unsigned sizeCount) {
  auto error = [&] { return entry.emitOpError("argument ") << index << " "; };
  Type type = entry.getArgumentTypes()[index];
  if (!entry.getArgAttrOfType<StringAttr>(index, kNameAttr))
    return error() << "needs a string for '" << kNameAttr << "'";
  bool isMarked = entry.getArgAttr(index, kSizeAttr) != nullptr;
  if (isMarked != (index + sizeCount >= entry.getNumArguments()) ||
      (isMarked && !type.isSignlessInteger(64)))
    return error() << "breaks the rule that sizes are i64 and come last";
  if (Attribute fixed = entry.getArgAttr(index, kFixedAttr)) {
    auto number = dyn_cast<IntegerAttr>(fixed);
    if (!isMarked || !number || number.getType() != type || number.getInt() < 0)
      return error() << "can be fixed only as a size, to an i64 of at least 0";
  }

  auto tensor = dyn_cast<TensorType>(type);
  std::optional<Element> element =
      elementNamedBy(tensor ? tensor.getElementType() : type);
  if (!element || element == Element::TF32 ||
      (!tensor && (isUnsigned(*element) ||
                   (bitsOf(*element) < 32 && element != Element::Bool))))
    return error() << "has a type that the language's parameters lack: "
                   << type;
  if (!tensor)
    return success();
  auto access = entry.getArgAttrOfType<StringAttr>(index, kAccessAttr);
  if (!access || !llvm::is_contained({"in", "out", "inout"}, access.getValue()))
    return error() << "needs \"in\", \"out\" or \"inout\" for '" << kAccessAttr
                   << "'";
  auto shape = entry.getArgAttrOfType<AffineMapAttr>(index, kShapeAttr);
  bool fits = shape ? shape.getValue().getNumDims() == 0 &&
                          shape.getValue().getNumSymbols() == sizeCount &&
                          shape.getValue().getNumResults() == tensor.getRank()
                    : ShapedType::isStaticShape(tensor.getShape());
  if (!fits || tensor.getRank() == 0)
    return error()
           << "needs a '" << kShapeAttr << "' from " << sizeCount
           << " symbols to its dimensions, of which there is at least one";
  if (entry.isExternal() || access != "in")
    return success();
  for (Operation *user : usersThroughViews(entry.getArgument(index)))
    if (isa<StoreOp>(user) || isAtomic(user))
      return user->emitOpError("writes to an input");
  return success();
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  auto entry = dyn_cast<func::FuncOp>(op);
  if (!entry || attribute.getName() != kEntryAttr ||
      (!entry.isExternal() &&
       entry.front().getNumArguments() != entry.getNumArguments()))
    return success();
  if (entry.getNumResults() != 0)
    return entry.emitOpError("is an entry, which gives no results");
  unsigned sizeCount =
      llvm::count_if(llvm::seq(entry.getNumArguments()), [&](unsigned index) {
        return entry.getArgAttr(index, kSizeAttr);
      });
  for (unsigned index = 0; index < entry.getNumArguments(); ++index)
    if (failed(verifyArgument(entry, index, sizeCount)))
      return failure();
  return success();
}

} // namespace kiln::tile
