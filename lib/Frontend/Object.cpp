// Compares objects, and describes them in the author's terms.

#include "Object.h"

#include "Builtins.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>
#include <numeric>

using namespace mlir;

namespace kiln::frontend {

bool Number::fits(Element type, MLIRContext *context) const {
  // APFloat aborts on a zero, a sign or an infinity that a format lacks.
  if (type == Element::E8M0)
    return real >= 0x1p-127 && real <= 0x1p127 &&
           real == std::ldexp(1, std::ilogb(real));
  if (type == Element::E2M1 && !std::isfinite(real))
    return false;
  if (isFloat(type)) {
    APFloat value(real);
    bool losesInfo = false;
    value.convert(cast<FloatType>(valueType(type, context)).getFloatSemantics(),
                  APFloat::rmNearestTiesToEven, &losesInfo);
    return std::isnan(real) || (!losesInfo && !value.isNaN());
  }
  if (isFloat(element) || type == Element::Bool)
    return element == type;
  return isUnsigned(type) ? llvm::isUIntN(bitsOf(type), integer)
                          : llvm::isIntN(bitsOf(type), integer);
}

int64_t countLanes(ArrayRef<Axis> axes) {
  int64_t lanes = 1;
  for (const Axis &axis : axes)
    lanes *= axis.capacity;
  return lanes;
}

std::optional<int64_t> constantInteger(const Object &object) {
  const auto *number = object.as<Number>();
  if (!number || isFloat(number->element))
    return std::nullopt;
  return number->integer;
}

Element elementOf(const Object &numeric) {
  const auto *array = numeric.as<Array>();
  return array ? array->element : numeric.as<Number>()->element;
}

ArrayRef<Axis> axesOf(const Object &object) {
  const auto *array = object.as<Array>();
  return array ? ArrayRef<Axis>(array->axes) : ArrayRef<Axis>();
}

bool isInteger(const Object &object) {
  return object.isNumeric() && !isFloat(elementOf(object)) &&
         axesOf(object).empty();
}

bool isPosition(const Object &object) {
  return object.isNumeric() && !isFloat(elementOf(object)) &&
         elementOf(object) != Element::Bool;
}

bool isConstant(const Object &object) {
  if (const auto *tuple = object.as<Tuple>())
    return llvm::all_of(tuple->members, isConstant);
  return llvm::is_contained({Kind::None, Kind::Number, Kind::Type, Kind::Text,
                             Kind::Function, Kind::Builtin, Kind::TensorSpec},
                            object.getKind());
}

bool areEqual(const Object &a, const Object &b) {
  if (a.isSameAs(b))
    return true;
  if (a.getKind() != b.getKind())
    return false;
  if (const auto *number = a.as<Number>())
    return number->element == b.as<Number>()->element &&
           number->integer == b.as<Number>()->integer &&
           llvm::bit_cast<uint64_t>(number->real) ==
               llvm::bit_cast<uint64_t>(b.as<Number>()->real);
  if (const auto *type = a.as<ElementType>())
    return type->element == b.as<ElementType>()->element;
  if (const auto *text = a.as<Text>())
    return text->text == b.as<Text>()->text;
  if (const auto *tuple = a.as<Tuple>())
    return llvm::equal(tuple->members, b.as<Tuple>()->members, areEqual);
  if (const auto *builtin = a.as<Builtin>())
    return builtin->spec == b.as<Builtin>()->spec &&
           builtin->self.isSameAs(b.as<Builtin>()->self);
  return false;
}

std::string describe(const Axis &axis) {
  if (!axis.tile)
    return std::to_string(axis.capacity);
  std::string text = axis.name.str();
  int64_t size = axis.tileSize ? axis.tileSize : axis.capacity;
  int64_t common = std::gcd(size, axis.capacity);
  if (axis.capacity != common)
    text += " * " + std::to_string(axis.capacity / common);
  if (size != common)
    text += " // " + std::to_string(size / common);
  return text;
}

std::string describe(ArrayRef<Axis> axes) {
  SmallVector<std::string> names;
  for (const Axis &axis : axes)
    names.push_back(describe(axis));
  return "[" + llvm::join(names, ", ") + "]";
}

std::string describe(const Object &object) {
  switch (object.getKind()) {
  case Kind::None:
    return "None";
  case Kind::Number:
    return "the constant " + spell(object);
  case Kind::Type:
    return "the type " + spell(object);
  case Kind::Text:
    return "a string";
  case Kind::Formatted:
    return "an f-string with run-time values";
  case Kind::Tuple:
    return "a tuple of " + std::to_string(object.as<Tuple>()->members.size());
  case Kind::Array: {
    std::string type = nameOf(elementOf(object)).str();
    type.insert(0, type[0] == 'b' || type[0] == 'u' || type[0] == 't' ? "a "
                                                                      : "an ");
    return axesOf(object).empty() ? type + " scalar"
                                  : type + describe(axesOf(object)) + " value";
  }
  case Kind::Tensor:
    return "the tensor '" + object.as<Tensor>()->name + "'";
  case Kind::Tile:
    return "the tile '" + describe(object.as<Tile>()->axis) + "'";
  case Kind::Range:
  case Kind::Parallel:
    return "a range";
  case Kind::Slice:
    return "a slice";
  case Kind::Place:
    return "a part of a tensor";
  case Kind::Function:
  case Kind::Builtin:
    return "the function '" + spell(object) + "'";
  case Kind::Symbolic:
    return "a run-time size";
  case Kind::TensorSpec:
    return "a tensor type";
  case Kind::Unusable:
    break;
  }
  return "no value";
}

static std::string spellFloat(double value) {
  char digits[32];
  std::string text(digits, std::to_chars(digits, std::end(digits), value).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string spell(const Object &constant) {
  if (const auto *number = constant.as<Number>()) {
    if (number->element == Element::Bool)
      return number->integer ? "True" : "False";
    return isFloat(number->element) ? spellFloat(number->real)
                                    : std::to_string(number->integer);
  }
  if (const auto *type = constant.as<ElementType>())
    return nameOf(type->element).str();
  if (const auto *text = constant.as<Text>())
    return '"' + text->text + '"';
  if (const auto *function = constant.as<Function>())
    return function->definition->text;
  if (const auto *builtin = constant.as<Builtin>())
    return builtin->spec->name.str();
  const auto *tuple = constant.as<Tuple>();
  if (!tuple)
    return describe(constant);
  return "(" + llvm::join(llvm::map_range(tuple->members, spell), ", ") +
         (tuple->members.size() == 1 ? ",)" : ")");
}

} // namespace kiln::frontend
