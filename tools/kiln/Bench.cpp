// `kiln bench`: verifies an entry's library on the device, and then times it.

#include "Libraries.h"
#include "Measuring.h"

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/FusedBlocks.h"
#include "kiln/Explain/Plan.h"
#include "kiln/Explain/Work.h"
#include "kiln/Package/Library.h"
#include "kiln/Package/Tools.h"
#include "kiln/Specialize/Dispatch.h"
#include "kiln/Support/Progress.h"
#include "kiln/Support/Text.h"
#include "kiln/Tuning/Lockstep.h"
#include "kiln/Tuning/Workers.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace kiln::specialize;
using namespace kiln::tuning;
using llvm::formatv;

namespace kiln::cli {
namespace {

/// Of each kernel.
constexpr int64_t kSampledIterations = 32;

struct Speed {
  Timing timing;
  bool leavesCache;
};

/// A loop that ran within a fused kernel or was launched many times, with all
/// its runs in one call.
struct Phase {
  explain::Place place;
  double seconds;
  /// Empty where the work depends on the data.
  std::optional<double> leastSeconds;
};

struct Figures {
  Speed speed;
  int64_t verified = 0;
  /// Whether the call was verified, and its phases were timed, launch by
  /// launch.
  bool isLaunchedSingly = false;
  /// The outputs that order or a near tie leaves open in every element.
  std::vector<std::string> unverified = {};
  /// Both are empty where the work depends on the data.
  std::optional<double> teraflops = {}, terabytes = {};
  /// Of the limit that binds, where the device's document has its peak rates.
  std::optional<double> share = {};
  StringRef limit = {};
  std::vector<Phase> phases = {};
};

explain::Values integersOf(const Problem &problem) {
  explain::Values values = {{explain::kSmCount, problem.multiprocessors}};
  for (auto [parameter, argument] :
       llvm::zip(problem.parameters, problem.arguments))
    if (!argument.tensor && !isFloat(parameter.element))
      values[parameter.name] = argument.scalar.integer;
  return values;
}

void addPhases(Figures &figures, const Measuring &measuring, func::FuncOp entry,
               const Problem &problem, ArrayRef<double> times) {
  for (auto [loop, seconds] : llvm::zip(tile::kernelsOf(entry), times)) {
    if (seconds <= 0)
      continue;
    explain::Work work = explain::countWork(entry, integersOf(problem), loop);
    figures.phases.push_back(
        {explain::placeOf(loop.getLoc()), seconds,
         work.complete ? explain::leastTime(work, measuring.gpu.target).whole()
                       : std::nullopt});
  }
}

void addRates(Figures &figures, const Measuring &measuring,
              const Problem &problem) {
  explain::Work work = explain::countWork(measuring.entry, integersOf(problem));
  double seconds = figures.speed.timing.median;
  if (!work.complete || seconds <= 0)
    return;
  figures.teraflops =
      llvm::sum_of(llvm::make_second_range(work.operations)) / seconds / 1e12;
  figures.terabytes = work.bytes / seconds / 1e12;
  explain::LeastTime least = explain::leastTime(work, measuring.gpu.target);
  if (std::optional<double> whole = least.whole()) {
    figures.share = *whole / seconds;
    figures.limit = least.boundBy();
  }
}

/// How many elements the call's launches verify one by one. Nothing if the call
/// must be verified as a whole.
Result<std::optional<int64_t>> verifyLaunches(const Measuring &measuring,
                                              func::FuncOp entry,
                                              const Problem &problem,
                                              const std::string &library) {
  if (!repeatsKernels(entry))
    return std::optional<int64_t>();
  // The device waits for the interpreter here.
  constexpr int64_t kPatience = 10;
  ProgressStep step("verifying " + problem.entry + ", launch by launch");
  Result<std::string> outcome =
      runInWorker(kPatience * measuring.seconds, [&]() -> Result<std::string> {
        Rig rig(problem, measuring.gpu.isSimulated);
        auto count =
            verifyInLockstep(entry, problem, rig, library, kSampledIterations);
        if (!count)
          return count.failure();
        return pack<std::optional<int64_t>>({*count});
      });
  if (!outcome)
    return outcome.failure();
  return unpack<std::optional<int64_t>>(*outcome).front();
}

/// The seconds of one call in each loop, as a phase or by its launches.
Result<std::vector<double>> timeLoops(func::FuncOp entry, Rig &rig,
                                      const std::string &library,
                                      bool isLaunchedSingly) {
  size_t count = tile::kernelsOf(entry).size();
  std::vector<double> seconds(count);
  if (!isLaunchedSingly)
    return tile::findFusedBlocks(entry).empty()
               ? seconds
               : rig.timePhases(library, count);
  // Events on the call's stream say nothing of the streams beside it.
  if (entry.walk([](tile::ConcurrentOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return seconds;
  auto launches = rig.timeLaunches(library);
  if (!launches)
    return launches.failure();
  for (const auto &[kernel, own] : *launches)
    if (std::optional<size_t> loop = findLoop(kernel))
      seconds[*loop] += own;
  return seconds;
}

void countVerified(Figures &figures, const Problem &problem,
                   const Reference &reference) {
  std::vector<int64_t> counts(problem.parameters.size());
  for (const Expectation &expected : reference)
    counts[expected.parameter] += !expected.isLoose;
  figures.verified = llvm::sum_of(counts);
  for (auto [parameter, argument, count] :
       llvm::zip(problem.parameters, problem.arguments, counts))
    if (parameter.isWritten() && argument.tensor->size() != 0 && count == 0)
      figures.unverified.push_back(parameter.name);
}

Result<Figures> measure(const Measuring &measuring, func::FuncOp entry,
                        const Problem &problem, const std::string &library) {
  Result<std::optional<int64_t>> stepwise =
      verifyLaunches(measuring, entry, problem, library);
  if (!stepwise)
    return stepwise.failure();
  bool isLaunchedSingly = stepwise->has_value();
  Result<Reference> reference =
      isLaunchedSingly ? Reference()
                       : computeReference(entry, problem, kSampledIterations);
  if (!reference)
    return reference.failure();
  ProgressStep step("timing " + problem.entry);
  Result<std::string> outcome =
      runInWorker(measuring.seconds, [&]() -> Result<std::string> {
        Rig rig(problem, measuring.gpu.isSimulated);
        auto results = rig.call(library);
        if (!results)
          return results.failure();
        if (auto trouble = verify(*reference, problem, *results))
          return *trouble;
        auto timings = rig.time(library, measuring.rounds);
        if (!timings)
          return timings.failure();
        auto loops = timeLoops(entry, rig, library, isLaunchedSingly);
        if (!loops)
          return loops.failure();
        return pack<Speed>({{timings->front(), rig.leavesCache()}}) +
               pack(*loops);
      });
  if (!outcome)
    return outcome.failure();
  Figures figures{.speed =
                      unpack<Speed>(outcome->substr(0, sizeof(Speed))).front(),
                  .verified = stepwise->value_or(0),
                  .isLaunchedSingly = isLaunchedSingly};
  addPhases(figures, measuring, entry, problem,
            unpack<double>(outcome->substr(sizeof(Speed))));
  if (!isLaunchedSingly)
    countVerified(figures, problem, *reference);
  addRates(figures, measuring, problem);
  return figures;
}

void printText(const Measuring &measuring, const Problem &problem,
               const Figures &figures) {
  const Timing &timing = figures.speed.timing;
  raw_ostream &out = llvm::outs();
  out << describe(problem) << " on " << measuring.gpu.name << ": "
      << figures.verified << " elements verified"
      << (figures.isLaunchedSingly ? ", launch by launch" : "");
  for (const std::string &name : figures.unverified)
    out << "; '" << name
        << "' is not verified: rounding or order leaves it open";
  out << "\n  " << describeTime(timing.median) << " (spread "
      << describeTime(timing.spread) << ")";
  if (figures.teraflops > 0)
    out << formatv(", {0:f1} TFLOP/s", figures.teraflops.value_or(0));
  if (figures.terabytes)
    out << formatv(", {0:f2} TB/s", *figures.terabytes);
  else
    out << "; no rates, since the work depends on the data";
  if (figures.share)
    out << formatv(", {0:p0} of the device's limit ({1})", *figures.share,
                   figures.limit);
  if (measuring.gpu.isSimulated)
    out << "\n  This is the simulator's time, and says nothing of a GPU's.";
  else if (!figures.speed.leavesCache)
    out << "\n  These tensors are so small that they stayed in the L2.";
  std::vector<std::vector<std::string>> rows;
  for (const Phase &phase : figures.phases)
    rows.push_back({formatv("{0} at {1}:{2}",
                            figures.isLaunchedSingly ? "kernel" : "phase",
                            phase.place.file, phase.place.line),
                    describeTime(phase.seconds),
                    phase.leastSeconds
                        ? "at least " + describeTime(*phase.leastSeconds)
                        : ""});
  out << '\n' << formatTable(rows, 2);
}

void printJson(const Measuring &measuring, const Problem &problem,
               const Figures &figures) {
  llvm::json::OStream json(llvm::outs());
  json.object([&] {
    json.attribute("version", 1);
    json.attribute("entry", problem.entry);
    json.attributeObject("sizes", [&] {
      for (const auto &[name, size] : sizesOf(problem))
        json.attribute(name, size);
    });
    json.attribute("device", measuring.gpu.name);
    json.attribute("verified_elements", figures.verified);
    json.attribute("median_seconds", figures.speed.timing.median);
    json.attribute("spread_seconds", figures.speed.timing.spread);
    json.attribute("past_l2", figures.speed.leavesCache);
    json.attribute("tflops", figures.teraflops);
    json.attribute("terabytes_per_second", figures.terabytes);
    json.attribute("share_of_limit", figures.share);
    json.attribute("unverified_outputs", llvm::json::Array(figures.unverified));
    json.attribute("launch_by_launch", figures.isLaunchedSingly);
    json.attributeArray("phases", [&] {
      for (const Phase &phase : figures.phases)
        json.value(
            llvm::json::Object{{"file", llvm::json::fixUTF8(phase.place.file)},
                               {"line", phase.place.line},
                               {"seconds", phase.seconds},
                               {"least_seconds", phase.leastSeconds}});
    });
  });
  llvm::outs() << '\n';
}

Exit bench(const Measuring &measuring) {
  const Arguments &arguments = measuring.invocation.arguments;
  const target::Architecture *architecture = measuring.gpu.target.architecture;
  isolate(measuring.entry);
  auto table =
      readDispatch(measuring.invocation, measuring.specialiser, architecture);
  if (failed(table))
    return Exit::Failed;
  // The interpreter runs the dispatch too, and so takes the same branch.
  StringRef name = func::FuncOp(measuring.entry).getName();
  OwnedModule module;
  OwnedModule lowered = planToFit(
      measuring.specialiser, architecture, *table, [&](ModuleOp unplanned) {
        if (auto own = unplanned.lookupSymbol<func::FuncOp>(name);
            repeatsKernels(own))
          labelForLockstep(own);
        module = unplanned.clone();
      });
  if (!lowered)
    return Exit::Failed;
  auto entry = module->lookupSymbol<func::FuncOp>(name);
  auto files =
      package::buildLibrary(*lowered, architecture, {.name = kLibraryName});
  if (failed(files))
    return Exit::Failed;
  package::Workshop workshop;
  Result<std::string> library =
      workshop.write(kLibraryFile, (*files)[kLibraryFile]);
  if (!library)
    return fail(library.failure());

  Exit exit = Exit::Done;
  for (const Values &values : measuring.cases) {
    Result<Problem> problem = measuring.problemOf(values);
    if (!problem)
      return fail(problem.failure());
    Result<Figures> figures = measure(measuring, entry, *problem, *library);
    if (!figures)
      exit = fail(describe(*problem) + " on " + measuring.gpu.name +
                  " is not timed: " + figures.failure().message);
    else if (arguments.has("--json"))
      printJson(measuring, *problem, *figures);
    else
      printText(measuring, *problem, *figures);
    llvm::outs().flush();
  }
  return exit;
}

Exit runBench(const Invocation &invocation) {
  return withMeasuring(invocation, "bench", /*defaultRounds=*/21, bench);
}

} // namespace

Command benchCommand() {
  return {.name = "bench",
          .summary = "verify an entry on the GPU, and time it",
          .usage = "FILE [ENTRY] [PARAM=VALUE]... [OPTION]...",
          .description = R"(
First compares the library with the interpreter, in float64, on a sample of
tiles at the sizes that it will time. A wrong result is not timed. The data is
random, and rotates through enough copies that it does not stay in L2.

Parameters are given as for kiln run. A size may be a list, as in M=1,16,128.)",
          .options = measuringOptions(
              {{"--tuning", "FILE", "build with what kiln tune chose", true},
               kMaxTilingsOption,
               {"--json", "", "write one line of JSON for each call"}}),
          .examples = {"kiln bench matmul.kiln M=4096 N=4096 K=4096",
                       "kiln bench matmul.kiln M=1,16,128 N=14336 K=4096 -D "
                       "T=f16 --json"},
          .run = runBench};
}

} // namespace kiln::cli
