// Makes one call in the interpreter and on each device, and judges the results.

#include "Trial.h"

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Execution/TensorFiles.h"
#include "kiln/Execution/Verifier.h"
#include "kiln/Package/Files.h"
#include "kiln/Support/Text.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace kiln::execution;
using llvm::formatv;

namespace kiln::contract {
namespace {

using Arguments = std::vector<Argument>;

std::string forShell(const std::string &word) {
  if (llvm::all_of(word, [](char letter) {
        return llvm::isAlnum(letter) || StringRef("_-+=.,:/").contains(letter);
      }))
    return word;
  return "'" + llvm::join(llvm::split(word, '\''), "'\\''") + "'";
}

/// Sorts the elements between each two `cuts`, which count whole steps along
/// the first dimension.
void sortSegments(HostTensor &tensor, const HostTensor *cuts) {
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

class Trial {
public:
  Trial(const Subject &subject, Case call, const Testbed &testbed)
      : subject(subject), parameters(subject.parameters), call(std::move(call)),
        testbed(testbed) {}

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
                     initial, interpreter::Options{.float64 = true});
    if (failed(verifier->computeExpected(
            [&](MutableArrayRef<Argument> expected) { putInOrder(expected); })))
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
        putInOrder(*found);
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
    putInOrder(first);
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

  /// Saves the inputs that cannot stand on a command line, and gives that line.
  std::string reproduce(Gate gate, const std::string &where) const {
    constexpr size_t kLongestText = 120;
    const Options &options = testbed.options;
    std::string folder = formatv("{0}/{1}.{2}", options.folder, subject.name,
                                 kGateNames[static_cast<int>(gate)]);
    if (options.devices.size() > 1 && where != "cpu")
      folder += "." + StringRef(where).split(':').second.str();
    std::vector<std::string> words = {"kiln", "run", subject.origin.file,
                                      subject.name};
    package::Files files;
    if (subject.isTuned) {
      words[2] = folder + "/tuned.mlir";
      llvm::raw_string_ostream text(files["tuned.mlir"]);
      subject.reference->print(
          text, OpPrintingFlags().enableDebugInfo().useLocalScope());
    }
    for (auto [parameter, argument] : llvm::zip(parameters, initial)) {
      const std::string &name = parameter.name;
      std::string text = texts.contains(name) ? texts.at(name) : "";
      if (argument.tensor &&
          (call.edits.contains(name) || text.size() > kLongestText)) {
        files[name + ".npy"] = formatNpy(*argument.tensor);
        text = folder + "/" + name + ".npy";
      }
      if (!text.empty())
        words.push_back(name + "=" + text);
    }
    for (const std::string &name : subject.origin.usedDefines)
      if (!subject.isTuned)
        llvm::append_values(words, "-D", name + "=" + options.defines.at(name));
    llvm::append_range(words, options.sharedWords);
    llvm::append_values(words, "--on", where, "--float64", "--seed",
                        std::to_string(call.seed));
    if (where != "cpu")
      words.emplace_back("--verify");
    // `kiln run` knows no properties, so it can only leave the outputs to look
    // at.
    if (!subject.terms.inAnyOrder.empty())
      llvm::append_values(words, "-o", folder + "/outputs");
    bool repeats = call.runs > 1 && !subject.structure.isOrderDependent;
    for (auto [option, number] : {std::pair{"--pad", call.placement.padding},
                                  {"--offset", call.placement.offset},
                                  {"--tiling", tiling},
                                  {"--repeat", repeats ? call.runs : 0}})
      if (number && where != "cpu")
        llvm::append_values(words, option, std::to_string(number));
    std::string line = llvm::join(llvm::map_range(words, forShell), " ");
    if (Trouble trouble =
            files.empty() ? std::nullopt : package::writeFiles(files, folder))
      line += "  # " + trouble->message;
    return line;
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
    Verifier unedited(subject.reference, parameters, *plain, {.float64 = true});
    if (succeeded(unedited.computeExpected()))
      verifier->takeScales(unedited);
  }

  /// Sorts the outputs that may come in any order. The interpreter cannot say
  /// which error belongs to which of their floats, so each gets a few steps.
  void putInOrder(MutableArrayRef<Argument> arguments) const {
    constexpr int kStepBits = 3;
    for (auto [parameter, argument] : llvm::zip(parameters, arguments)) {
      auto stated = subject.terms.inAnyOrder.find(parameter.name);
      if (stated == subject.terms.inAnyOrder.end())
        continue;
      const Parameter *cuts = subject.find(stated->second);
      HostTensor &tensor = *argument.tensor;
      sortSegments(tensor, cuts
                               ? &verifier->expectedOf(cuts - parameters.data())
                               : nullptr);
      tensor.typicalShare = 1;
      int precision = precisionOf(parameter.element);
      for (int64_t i = 0; tensor.tolerances && i < tensor.size(); ++i)
        tensor.tolerances[i] =
            isFloat(parameter.element) && std::isfinite(tensor.get(i).real)
                ? std::ldexp(std::fabs(tensor.get(i).real),
                             kStepBits - precision)
                : 0;
    }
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
