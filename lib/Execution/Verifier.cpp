// Runs the interpreter as often as a useful bound takes, and judges results.

#include "kiln/Execution/Verifier.h"

#include "kiln/Dialect/Tile/IR/Tile.h"
#include "kiln/Support/Progress.h"

using namespace mlir;
using namespace kiln::interpreter;

namespace kiln::execution {

Verifier::Verifier(func::FuncOp entry, ArrayRef<Parameter> parameters,
                   ArrayRef<Argument> initial, Options options)
    : entry(entry), parameters(parameters), initial(initial),
      options(std::move(options)), assessments(parameters.size()) {
  this->options.tolerances = true;
  entry.walk([&](Operation *op) {
    // Which of several exchanges wins depends on their order too.
    usesAtomicResult |=
        isa<tile::ExchangeOp>(op) || (tile::isAtomic(op) && !op->use_empty());
  });
}

LogicalResult Verifier::interpretOnce(bool deviations, Amendment amend) {
  expected.clear();
  Result<std::vector<Argument>> copy = cloneArguments(initial);
  if (!copy)
    return emitError(entry.getLoc()) << copy.failure().message;
  expected = std::move(*copy);
  Options how = options;
  how.deviations = deviations;
  if (how.sampling)
    how.sampling->hasSkipped = false;
  ProgressStep step("interpreting " + entry.getName().str() +
                    (deviations ? " again, for a narrower bound" : ""));
  if (failed(interpret(entry, expected, how)))
    return failure();
  if (amend)
    amend(expected);
  for (auto [index, parameter] : llvm::enumerate(parameters))
    if (parameter.isWritten())
      assessments[index] =
          assess(expectedOf(index), *initial[index].tensor, {usesAtomicResult});
  return success();
}

LogicalResult Verifier::computeExpected(Amendment amend) {
  auto needsLargerSample = [](const Assessment &each) {
    return each.skipped != 0 && each.known() == 0 &&
           (each.open == 0 || each.isSettled);
  };
  for (bool deviations = false;;) {
    if (failed(interpretOnce(deviations, amend)))
      return failure();
    if (llvm::any_of(assessments, needsLargerSample))
      options.sampling->iterations *= 4;
    else if (deviations ||
             llvm::none_of(assessments, std::mem_fn(&Assessment::isWide)))
      return success();
    else
      deviations = true;
  }
}

void Verifier::takeScales(const Verifier &other) {
  for (auto [index, assessment] : llvm::enumerate(assessments))
    if (!assessment.isSettled)
      assessment = assess(expectedOf(index), *initial[index].tensor,
                          {usesAtomicResult, other.assessmentOf(index).scale});
}

/// What the kernels after the last one that writes a settled output give, from
/// the device's values of those outputs. Empty where that cannot help.
std::vector<Argument> Verifier::resumeFrom(ArrayRef<Argument> found) const {
  if (llvm::all_of(assessments, std::mem_fn(&Assessment::isSettled)))
    return {};
  Result<std::vector<Argument>> arguments = cloneArguments(initial);
  if (!arguments)
    return {};
  for (auto [argument, own, assessment] :
       llvm::zip(*arguments, found, assessments)) {
    argument.isFinal = assessment.isSettled && assessment.known() != 0;
    if (argument.isFinal)
      llvm::copy(own.tensor->getBytes(), argument.tensor->getBytes().begin());
  }
  if (llvm::none_of(*arguments, std::mem_fn(&Argument::isFinal)))
    return {};
  // Values that the skipped kernels left undefined may cause false reports.
  ScopedDiagnosticHandler silence(entry->getContext(), [](Diagnostic &) {});
  Options how = options;
  how.deviations = true;
  if (failed(interpret(entry, *arguments, how)))
    return {};
  return std::move(*arguments);
}

std::vector<Finding> Verifier::judge(ArrayRef<Argument> found) const {
  std::vector<Argument> resumed = resumeFrom(found);
  std::vector<Finding> findings;
  for (auto [index, parameter] : llvm::enumerate(parameters)) {
    if (!parameter.isWritten())
      continue;
    const HostTensor &own = *found[index].tensor;
    auto hold = [&](const HostTensor &right, const Assessment &assessment) {
      Comparison comparison = compare(right, own);
      return Finding{parameter.name, comparison, assessment,
                     comparison.describeWorst(parameter.name, right, own)};
    };
    Finding &finding =
        findings.emplace_back(hold(expectedOf(index), assessments[index]));
    if (resumed.empty() || finding.assessment.isSettled ||
        !finding.comparison.agrees())
      continue;
    const HostTensor &right = *resumed[index].tensor;
    if (Assessment closer = assess(right, *initial[index].tensor, {});
        closer.isSettled)
      finding = hold(right, closer);
  }
  return findings;
}

} // namespace kiln::execution
