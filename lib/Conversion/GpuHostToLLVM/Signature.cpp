// Reads the signature of an entry, in the terms that its callers see.

#include "Lowering.h"

#include "kiln/Dialect/Tile/IR/Element.h"

using namespace mlir;

namespace kiln::host {

std::optional<ElementType> describeElement(Type type) {
  using tile::Element;
  std::optional<Element> element =
      type.isIndex() ? Element::I64 : tile::elementNamedBy(type);
  if (!element || element == Element::TF32)
    return std::nullopt;
  ElementType description{.name = tile::nameOf(*element).str(),
                          .dlpackCode = tile::dlpackCodeOf(*element),
                          .bits =
                              element == Element::Bool ? 8 : bitsOf(*element)};
  if (element == Element::Bool)
    description.cName = "bool";
  else if (element == Element::F32 || element == Element::F64)
    description.cName = element == Element::F32 ? "float" : "double";
  else if (!isFloat(*element) && description.bits >= 8)
    description.cName = (isUnsigned(*element) ? "uint" : "int") +
                        std::to_string(description.bits) + "_t";
  return description;
}

AffineMap shapeMapOf(func::FuncOp entry, unsigned argument) {
  if (auto map =
          entry.getArgAttrOfType<AffineMapAttr>(argument, tile::kShapeAttr))
    return map.getValue();
  auto type = cast<tile::TensorType>(entry.getArgument(argument).getType());
  return AffineMap::get(
      0, 0, getAffineConstantExprs(type.getShape(), entry.getContext()),
      entry.getContext());
}

/// `-term`, if that is a negative constant or a multiple by one; else null.
static AffineExpr negationOf(AffineExpr term) {
  auto factor =
      dyn_cast<AffineConstantExpr>(term.getKind() == AffineExprKind::Mul
                                       ? cast<AffineBinaryOpExpr>(term).getRHS()
                                       : term);
  return factor && factor.getValue() < 0 && factor.getValue() != INT64_MIN
             ? -term
             : AffineExpr();
}

/// The formula in the language's syntax.
static std::string spell(AffineExpr formula, ArrayRef<std::string> sizes) {
  if (auto constant = dyn_cast<AffineConstantExpr>(formula))
    return std::to_string(constant.getValue());
  if (auto size = dyn_cast<AffineSymbolExpr>(formula))
    return sizes[size.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(formula);
  std::string lhs = spell(binary.getLHS(), sizes);
  std::string rhs = spell(binary.getRHS(), sizes);
  AffineExprKind kind = formula.getKind();
  if (kind == AffineExprKind::CeilDiv)
    return "cdiv(" + lhs + ", " + rhs + ")";
  if (kind == AffineExprKind::Add) {
    AffineExpr subtracted = negationOf(binary.getRHS());
    if (!subtracted)
      return lhs + " + " + rhs;
    rhs = spell(subtracted, sizes);
    return lhs + " - " +
           (subtracted.getKind() == AffineExprKind::Add ? "(" + rhs + ")"
                                                        : rhs);
  }
  if (binary.getLHS().getKind() == AffineExprKind::Add)
    lhs = "(" + lhs + ")";
  if (isa<AffineBinaryOpExpr>(binary.getRHS()))
    rhs = "(" + rhs + ")";
  if (kind == AffineExprKind::Mul)
    return lhs + " * " + rhs;
  return lhs + (kind == AffineExprKind::Mod ? " % " : " // ") + rhs;
}

static std::string nameOf(func::FuncOp entry, unsigned argument) {
  return entry.getArgAttrOfType<StringAttr>(argument, tile::kNameAttr).str();
}

Export describeEntry(func::FuncOp entry) {
  Export description{.name = entry.getName().str(), .isEntry = true};
  if (auto doc = entry->getAttrOfType<StringAttr>(tile::kDocAttr))
    description.doc = doc.str();
  SmallVector<std::string> sizes;
  for (BlockArgument size : tile::sizesOf(entry))
    sizes.push_back(nameOf(entry, size.getArgNumber()));

  for (auto [index, type] : llvm::enumerate(entry.getArgumentTypes())) {
    auto tensor = dyn_cast<tile::TensorType>(type);
    ElementType element =
        *describeElement(tensor ? tensor.getElementType() : type);
    Parameter parameter{.name = nameOf(entry, index),
                        .kind = "scalar",
                        .type = element.name,
                        .cType = element.cName};
    if (tensor) {
      parameter.kind =
          entry.getArgAttrOfType<StringAttr>(index, tile::kAccessAttr).str();
      parameter.cType = parameter.kind == "in" ? "const void *" : "void *";
      for (AffineExpr dimension : shapeMapOf(entry, index).getResults())
        parameter.shape.push_back(spell(dimension, sizes));
    } else if (tile::isSize(entry.getArgument(index))) {
      parameter.kind = "size";
      parameter.inferred =
          llvm::any_of(description.parameters, [&](const Parameter &other) {
            return llvm::is_contained(other.shape, parameter.name);
          });
    }
    if (auto fixed =
            entry.getArgAttrOfType<IntegerAttr>(index, tile::kFixedAttr))
      parameter.fixed = fixed.getInt();
    description.parameters.push_back(parameter);
  }
  return description;
}

} // namespace kiln::host
