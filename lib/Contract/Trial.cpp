// Makes one call in the interpreter and on each device, and judges the results.

#include "Trial.h"

#include "AnyOrder.h"
#include "Reproduction.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Execution/Verifier.h"
#include "kiln/Support/Text.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kiln::execution;
using llvm::formatv;

namespace kiln::contract {
namespace {

using Arguments = std::vector<Argument>;

class Trial {
public:
  Trial(const Subject &subject, Case call, const Testbed &testbed)
      : subject(subject), parameters(subject.parameters), call(std::move(call)),
        testbed(testbed) {
    // The devices of a testbed have equally many SMs.
    if (!testbed.devices.empty() && !testbed.devices.front()->trouble())
      how.multiprocessors = testbed.devices.front()->multiprocessors;
  }

  Trouble makeInputs() {
    texts = describeInputs(subject, call);
    Result<Arguments> made =
        makeArguments(parameters, texts, {call.seed, /*noisyOutputs=*/true});
    if (!made)
      return made.failure();
    initial = std::move(*made);
    for (auto [parameter, argument] : llvm::zip(parameters, initial))
      if (auto edit = call.edits.find(parameter.name); edit != call.edits.end())
        edit->second(*argument.tensor);
    return std::nullopt;
  }

  Trouble interpret() {
    FirstError error(subject.reference->getContext());
    verifier.emplace(resized ? *resized : subject.reference, parameters,
                     initial, how);
    if (failed(
            verifier->computeExpected([&](MutableArrayRef<Argument> expected) {
              putInOrder(subject, *verifier, expected);
            })))
      return error.failure;
    if (!call.edits.empty() && isUnsettled(INT64_MAX))
      takeScalesWithoutEdits();
    return std::nullopt;
  }

  /// A small output may lie near zero, or hang on a tie, by chance. If so, this
  /// moves on to other random inputs.
  bool reseed() {
    constexpr int64_t kSmall = 1024, kStride = 1000003;
    if (!isUnsettled(kSmall))
      return false;
    call.seed = (call.seed + kStride) % INT32_MAX;
    return true;
  }

  /// Gives the first thing that is wrong.
  Trouble runOn(Device &device, Tally &tally) {
    for (int64_t number : call.tilings) {
      tiling = number;
      if (Trouble trouble = repeatOn(device, tally))
        return trouble;
    }
    return std::nullopt;
  }

  Trouble repeatOn(Device &device, Tally &tally) {
    Arguments first;
    std::set<std::string> launched;
    llvm::scope_exit note([&] { tally.launched.merge(launched); });
    for (int64_t round = 0; round < call.runs; ++round) {
      Result<Arguments> found = cloneArguments(initial);
      if (!found)
        return found.failure();
      ++tally.outcome.calls;
      if (Trouble trouble = callOnDevice(
              {testbed.path, testbed.library, subject.name, device.index,
               call.placement, round, &launched, tiling},
              parameters, *found)) {
        // An entry that reshapes an argument is right to refuse padded rows.
        if (call.placement.padding &&
            StringRef(trouble->message).contains(tile::kReshapeRefusal))
          return std::nullopt;
        device.recover();
        return trouble;
      }
      if (subject.structure.isOrderDependent) {
        putInOrder(subject, *verifier, *found);
        if (Trouble trouble = judge(*found, tally))
          return trouble;
      } else if (round == 0) {
        first = std::move(*found);
      } else if (Trouble trouble =
                     checkRepeated(parameters, first, *found, round)) {
        return trouble;
      }
    }
    if (first.empty())
      return std::nullopt;
    putInOrder(subject, *verifier, first);
    if (tally.outcome.gate == Gate::Special)
      if (Trouble trouble = interpretWithTilesOf(launched))
        return trouble;
    return judge(first, tally);
  }

  /// Such as "with M=3 N=5, NaN in x".
  std::string describe() const {
    std::vector<std::string> sizes, parts;
    for (const Parameter &each : parameters)
      if (!each.isTensor() && !isFloat(each.element))
        sizes.push_back(each.name + "=" + texts.at(each.name));
    parts = {llvm::join(sizes, " "), call.peculiarity,
             call.placement.offset ? "unaligned" : "",
             call.placement.padding ? "strided" : "",
             tiling ? "tiling " + std::to_string(tiling) : ""};
    llvm::erase(parts, "");
    return parts.empty() ? "" : "with " + llvm::join(parts, ", ");
  }

  std::string reproduce(Gate gate, const std::string &where) const {
    return writeReproduction({subject, call, texts, initial, tiling},
                             testbed.options, gate, where);
  }

private:
  /// How far a NaN spreads may depend on the size of an open tile, as under a
  /// causal mask. So the reference takes the sizes of the kernels that ran.
  Trouble interpretWithTilesOf(const std::set<std::string> &kernels) {
    tile::Resizing sizes;
    for (tile::ParallelOp loop : tile::kernelsOf(subject.reference))
      for (const tile::OpenSize &open : tile::findOpenSizes(loop))
        for (const auto &[kernel, own] : subject.structure.sizesOfTilings)
          if (auto size = own.find(open.name.str());
              size != own.end() && kernels.contains(kernel))
            sizes[open.placeholder] = size->second;
    if (sizes == interpretedSizes)
      return std::nullopt;
    interpretedSizes = sizes;
    resized = func::FuncOp(subject.reference).clone();
    tile::resize(*resized, sizes);
    return interpret();
  }

  /// Whether rounding leaves a float output of at most this size unsettled.
  bool isUnsettled(int64_t largest) const {
    return llvm::any_of(llvm::seq(parameters.size()), [&](size_t index) {
      const Assessment &assessment = verifier->assessmentOf(index);
      return !assessment.isSettled && assessment.size <= largest &&
             isFloat(parameters[index].element);
    });
  }

  /// Inputs that were edited to cancel give a small result on purpose. Its
  /// tolerance is weighed against the result that they give without the edits.
  void takeScalesWithoutEdits() {
    Result<Arguments> plain =
        makeArguments(parameters, texts, {call.seed, /*noisyOutputs=*/true});
    if (!plain)
      return;
    Verifier unedited(subject.reference, parameters, *plain, how);
    if (succeeded(unedited.computeExpected()))
      verifier->takeScales(unedited);
  }

  Trouble judge(const Arguments &found, Tally &tally) const {
    bool isVacuous = llvm::any_of(parameters, [&](const Parameter &each) {
      return each.kind == Parameter::Size && !call.values.at(each.name);
    });
    for (const Finding &finding : verifier->judge(found)) {
      const auto &[name, comparison, assessment, worst] = finding;
      if (assessment.size == 0)
        continue;
      int64_t verified = assessment.known() - assessment.loose;
      tally.outcome.compared += verified;
      tally.outcome.open += assessment.size - verified;
      if (comparison.mismatches)
        return Failure{formatv(
            "{0}{1}; {2} of {3} elements differ",
            subject.terms.inAnyOrder.contains(name) ? "once sorted, " : "",
            worst, comparison.mismatches, assessment.size)};
      if (!comparison.agrees())
        return Failure{worst + "; " + comparison.norm.describe(name)};
      if (isVacuous)
        continue;
      tally.isCompared[name] |= verified > 0;
      // Planted infinities leave much open, and only their class is in
      // question.
      bool isExcused =
          !call.edits.empty() && tally.outcome.gate == Gate::Special;
      if (!assessment.isSettled && !isExcused &&
          isFloat(subject.find(name)->element))
        tally.outcome.worsen(
            Verdict::NotRun,
            StringRef("not verified " + describe()).rtrim().str() + ": " +
                assessment.describeDoubt(name));
    }
    return std::nullopt;
  }

  const Subject &subject;
  ArrayRef<Parameter> parameters;
  Case call;
  const Testbed &testbed;
  std::map<std::string, std::string> texts;
  Arguments initial;
  interpreter::Options how{.float64 = true};
  int64_t tiling = 0;
  tile::Resizing interpretedSizes;
  OwningOpRef<func::FuncOp> resized;
  std::optional<Verifier> verifier;
};

} // namespace

void runTrial(const Subject &subject, const Case &call, const Testbed &testbed,
              MutableArrayRef<Tally> tallies, bool reproduces) {
  Trial trial(subject, call, testbed);
  auto conclude = [&](Outcome &outcome, Verdict verdict, const Failure &why,
                      const std::string &where) {
    if (verdict <= outcome.verdict)
      return;
    std::string text = why.position.empty() ? "" : why.position + ": ";
    text += why.message;
    std::string circumstances = trial.describe();
    outcome.worsen(verdict,
                   circumstances.empty() ? text : circumstances + ": " + text);
    if (reproduces && !where.empty())
      outcome.reproduce = trial.reproduce(outcome.gate, where);
  };
  constexpr int kMostSeeds = 4;
  Trouble trouble;
  int seeds = 0;
  do {
    if (Trouble refusal = trial.makeInputs()) {
      for (Tally &tally : tallies)
        conclude(tally.outcome, Verdict::NotRun, *refusal, "");
      return;
    }
    trouble = trial.interpret();
  } while (!trouble && ++seeds < kMostSeeds && trial.reseed());
  if (trouble) {
    // The fault may be the guess's, and a refusal that of a float scalar.
    bool isInDoubt =
        llvm::any_of(subject.terms.rules, std::mem_fn(&Rule::isGuessed)) ||
        StringRef(trouble->message).starts_with("the call is refused");
    if (isInDoubt)
      trouble->message += " (if these inputs are not valid, say which are in a "
                          ".contract file)";
    for (Tally &tally : tallies)
      conclude(tally.outcome, isInDoubt ? Verdict::NotRun : Verdict::Fail,
               *trouble, "cpu");
    return;
  }
  for (auto [device, tally] : llvm::zip(testbed.devices, tallies)) {
    if (device->trouble())
      tally.outcome.worsen(Verdict::NotRun, device->trouble()->message);
    else if (tally.outcome.verdict != Verdict::Fail)
      if (Trouble fault = trial.runOn(*device, tally))
        conclude(tally.outcome, Verdict::Fail, *fault, device->name);
  }
}

} // namespace kiln::contract
