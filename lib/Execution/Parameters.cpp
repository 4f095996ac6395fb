// Reads the parameters of an entry from its attributes.

#include "kiln/Execution/Call.h"

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/Tile.h"

using namespace mlir;

namespace kiln::execution {

/// The tile dialect has verified the attributes.
Result<std::vector<Parameter>> parametersOf(func::FuncOp entry) {
  std::vector<Parameter> parameters;
  for (auto [index, type] : llvm::enumerate(entry.getArgumentTypes())) {
    auto tensor = dyn_cast<tile::TensorType>(type);
    auto name = entry.getArgAttrOfType<StringAttr>(index, tile::kNameAttr);
    std::optional<Element> element =
        tile::elementNamedBy(tensor ? tensor.getElementType() : type);
    if (!element || !name)
      return Failure{"argument " + std::to_string(index) + " of '" +
                     entry.getName().str() +
                     "' is no parameter of the language"};
    Parameter &parameter =
        parameters.emplace_back(name.str(), Parameter::Scalar, *element);
    if (tensor) {
      auto access =
          entry.getArgAttrOfType<StringAttr>(index, tile::kAccessAttr);
      parameter.kind = access == "in"    ? Parameter::Input
                       : access == "out" ? Parameter::Output
                                         : Parameter::InOut;
      auto shape =
          entry.getArgAttrOfType<AffineMapAttr>(index, tile::kShapeAttr);
      parameter.shape =
          shape ? shape.getValue()
                : AffineMap::get(0, 0,
                                 getAffineConstantExprs(tensor.getShape(),
                                                        entry.getContext()),
                                 entry.getContext());
    } else if (tile::isSize(entry.getArgument(index))) {
      parameter.kind = Parameter::Size;
      if (auto fixed =
              entry.getArgAttrOfType<IntegerAttr>(index, tile::kFixedAttr))
        parameter.fixed = fixed.getInt();
    }
  }
  auto sizes = llvm::find_if(parameters, [](const Parameter &each) {
    return each.kind == Parameter::Size;
  });
  for (const Parameter &parameter : parameters)
    if (parameter.isTensor())
      for (AffineExpr dimension : parameter.shape.getResults())
        if (auto symbol = dyn_cast<AffineSymbolExpr>(dimension))
          sizes[symbol.getPosition()].isDimension = true;
  return parameters;
}

} // namespace kiln::execution
