// Targets and layouts as attributes.

#include "kiln/Dialect/Warp/IR/Warp.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace kiln::warp {

using target::Architecture;
using target::Limits;

static constexpr std::pair<StringLiteral, int64_t Limits::*> kLimits[] = {
    {"threads_per_block", &Limits::threadsPerBlock},
    {"threads_per_sm", &Limits::threadsPerSm},
    {"blocks_per_sm", &Limits::blocksPerSm},
    {"registers_per_thread", &Limits::registersPerThread},
    {"registers_per_block", &Limits::registersPerBlock},
    {"registers_per_sm", &Limits::registersPerSm},
    {"shared_static", &Limits::sharedStatic},
    {"shared_opt_in", &Limits::sharedOptIn},
    {"shared_per_sm", &Limits::sharedPerSm},
    {"shared_reserved", &Limits::sharedReserved},
    {"cluster_size", &Limits::clusterSize},
    {"grid_x", &Limits::gridX},
    {"grid_y", &Limits::gridY},
    {"grid_z", &Limits::gridZ}};

static constexpr std::pair<StringLiteral, int Architecture::*> kNumbers[] = {
    {"major", &Architecture::major},
    {"minor", &Architecture::minor},
    {"ptx_version", &Architecture::ptxVersion}};

/// In the order of `target::Compatibility`.
static constexpr StringLiteral kCompatibilities[] = {"exact", "family",
                                                     "forward"};

TargetAttr TargetAttr::get(MLIRContext *context, const Architecture &source) {
  Builder b(context);
  NamedAttrList facts;
  facts.set("name", b.getStringAttr(source.name));
  facts.set("ptx_target", b.getStringAttr(source.ptxTarget));
  facts.set("compatibility",
            b.getStringAttr(
                kCompatibilities[static_cast<size_t>(source.compatibility)]));
  for (auto [key, field] : kNumbers)
    facts.set(key, b.getI64IntegerAttr(source.*field));
  for (auto [key, field] : kLimits)
    facts.set(key, b.getI64IntegerAttr(source.limits.*field));
  SmallVector<StringRef> capabilities;
  for (target::Capability capability : source.capabilities)
    capabilities.emplace_back(target::nameOf(capability));
  facts.set("capabilities", b.getStrArrayAttr(capabilities));
  NamedAttrList costs;
  for (const auto &[key, value] : source.costs)
    costs.set(key, b.getF64FloatAttr(value));
  if (!costs.empty())
    facts.set("costs", costs.getDictionary(context));
  return get(context, facts.getDictionary(context));
}

/// Fills `result`. Gives the key of a fact that is missing or wrong, if any.
static StringRef readFacts(DictionaryAttr facts, Architecture &result) {
  for (auto [key, field] : {std::pair("name", &Architecture::name),
                            {"ptx_target", &Architecture::ptxTarget}}) {
    auto text = facts.getAs<StringAttr>(key);
    if (!text)
      return key;
    result.*field = text.str();
  }
  for (auto [key, field] : kNumbers) {
    auto number = facts.getAs<IntegerAttr>(key);
    if (!number)
      return key;
    result.*field = static_cast<int>(number.getInt());
  }
  for (auto [key, field] : kLimits) {
    auto number = facts.getAs<IntegerAttr>(key);
    if (!number)
      return key;
    result.limits.*field = number.getInt();
  }
  auto compatibility = facts.getAs<StringAttr>("compatibility");
  const auto *found = llvm::find(
      kCompatibilities, compatibility ? compatibility.getValue() : StringRef());
  if (found == std::end(kCompatibilities))
    return "compatibility";
  result.compatibility =
      static_cast<target::Compatibility>(found - kCompatibilities);

  auto capabilities = facts.getAs<ArrayAttr>("capabilities");
  if (!capabilities)
    return "capabilities";
  for (Attribute entry : capabilities) {
    auto name = dyn_cast<StringAttr>(entry);
    auto capability = target::capabilityNamed(name ? name.getValue() : "");
    if (!capability)
      return "capabilities";
    result.capabilities.insert(*capability);
  }
  if (auto costs = facts.getAs<DictionaryAttr>("costs")) {
    for (NamedAttribute cost : costs) {
      auto value = dyn_cast<FloatAttr>(cost.getValue());
      bool mayBeZero = cost.getName() == "harmless_spill";
      if (!value || !(value.getValueAsDouble() > 0 ||
                      (mayBeZero && value.getValueAsDouble() == 0)))
        return "costs";
      result.costs[cost.getName().str()] = value.getValueAsDouble();
    }
  }
  return {};
}

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 DictionaryAttr facts) {
  Architecture ignored;
  StringRef key = readFacts(facts, ignored);
  if (!key.empty())
    return emitError() << "the target's '" << key << "' is missing or wrong";
  return success();
}

Architecture TargetAttr::getArchitecture() const {
  Architecture result;
  readFacts(getFacts(), result);
  return result;
}

static ParseResult parseDigits(AsmParser &parser, StringRef keyword,
                               layout::Digits &digits) {
  auto parseDigit = [&]() -> ParseResult {
    layout::Digit &digit = digits.emplace_back(layout::Digit::replicated(1));
    if (parser.parseLParen() || parser.parseInteger(digit.size))
      return failure();
    if (succeeded(parser.parseOptionalComma()) &&
        (parser.parseInteger(digit.axis) || parser.parseComma() ||
         parser.parseInteger(digit.stride)))
      return failure();
    return parser.parseRParen();
  };
  return failure(
      parser.parseKeyword(keyword) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseDigit));
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  uint8_t rank = 0;
  layout::Digits registers, threads;
  if (parser.parseLess() || parser.parseKeyword("rank") ||
      parser.parseInteger(rank) ||
      parseDigits(parser, "registers", registers) ||
      parseDigits(parser, "threads", threads) || parser.parseGreater())
    return {};
  layout::Layout value(rank, registers, threads);
  if (!value.isValid()) {
    parser.emitError(loc, "a layout's digits must count through each axis "
                          "without a gap, on whole warps");
    return {};
  }
  return get(parser.getContext(), value);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  auto printDigit = [&](const layout::Digit &digit) {
    printer << '(' << digit.size;
    if (!digit.isReplicated())
      printer << ", " << digit.axis << ", " << digit.stride;
    printer << ')';
  };
  printer << "<rank " << getValue().getRank() << " registers [";
  llvm::interleaveComma(getValue().getRegisters(), printer, printDigit);
  printer << "] threads [";
  llvm::interleaveComma(getValue().getThreads(), printer, printDigit);
  printer << "]>";
}

} // namespace kiln::warp
