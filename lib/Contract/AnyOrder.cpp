// Outputs whose elements a contract lets come in any order.

#include "AnyOrder.h"

#include <cmath>

using namespace mlir;
using namespace kiln::execution;
using kiln::interpreter::HostTensor;

namespace kiln::contract {

/// Sorts the elements between each two `cuts`, which count whole steps along
/// the first dimension.
static void sortSegments(HostTensor &tensor, const HostTensor *cuts) {
  int64_t size = tensor.size(), rows = tensor.getShape().front();
  std::set<int64_t> ends = {size};
  for (int64_t i = 0; size && cuts && i < cuts->size(); ++i)
    ends.insert(std::clamp<int64_t>(cuts->get(i).integer, 0, rows) *
                (size / rows));
  auto order = [&](interpreter::Number x) -> std::pair<double, int64_t> {
    if (!isFloat(tensor.getElement()))
      return {0, x.integer};
    return std::isnan(x.real) ? std::pair(HUGE_VAL, 1) : std::pair(x.real, 0);
  };
  int64_t begin = 0;
  for (int64_t end : ends) {
    std::vector<interpreter::Number> numbers;
    for (int64_t index = begin; index < end; ++index)
      numbers.push_back(tensor.get(index));
    std::ranges::sort(numbers, {}, order);
    for (interpreter::Number number : numbers)
      tensor.set(begin++, number);
  }
}

void putInOrder(const Subject &subject, const Verifier &verifier,
                MutableArrayRef<Argument> arguments) {
  ArrayRef<Parameter> parameters = subject.parameters;
  constexpr int kStepBits = 3;
  for (auto [parameter, argument] : llvm::zip(parameters, arguments)) {
    auto stated = subject.terms.inAnyOrder.find(parameter.name);
    if (stated == subject.terms.inAnyOrder.end())
      continue;
    const Parameter *cuts = subject.find(stated->second);
    HostTensor &tensor = *argument.tensor;
    sortSegments(tensor, cuts ? &verifier.expectedOf(cuts - parameters.data())
                              : nullptr);
    tensor.typicalShare = 1;
    int precision = precisionOf(parameter.element);
    for (int64_t i = 0; tensor.tolerances && i < tensor.size(); ++i)
      tensor.tolerances[i] =
          isFloat(parameter.element) && std::isfinite(tensor.get(i).real)
              ? std::ldexp(std::fabs(tensor.get(i).real), kStepBits - precision)
              : 0;
  }
}

} // namespace kiln::contract
