// `kiln tune`: finds the fastest `tune` values and hints for some sizes.

#include "Measuring.h"

#include "kiln/Support/Installation.h"
#include "kiln/Support/Text.h"
#include "kiln/Tuning/Tuner.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/xxhash.h"

using namespace kiln::specialize;
using namespace kiln::tuning;

namespace kiln::cli {

/// A trial is good for another run only if all of these are the same.
static std::string keyOf(const Measuring &measuring, const Space &space,
                         const Values &values) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << kilnVersion() << measuring.gpu.name << textOf(measuring.entry)
         << space.hints.size();
  for (const auto &[name, candidates] : space.constants)
    stream << '\n' << name << ' ' << llvm::join(candidates, " ");
  for (const auto &[name, value] : values)
    stream << '\n' << name << '=' << value;
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true);
}

static void showTrial(size_t number, size_t planned, const Candidate &candidate,
                      const Result<double> &time) {
  llvm::errs() << "  [" << number << "/" << planned << "] " << candidate.str()
               << ": " << (time ? describeTime(*time) : time.failure().message)
               << '\n';
}

static void showWinner(const Problem &problem, const Winner &winner) {
  llvm::outs() << describe(problem) << ": " << winner.candidate.str() << ", "
               << describeTime(winner.seconds);
  if (winner.defaultSeconds)
    llvm::outs() << llvm::formatv(", {0:f2} times the speed of the defaults",
                                  *winner.defaultSeconds / winner.seconds);
  llvm::outs() << '\n';
  llvm::outs().flush();
}

static Choice choiceOf(const Measuring &measuring, const Problem &problem,
                       const Winner &winner) {
  Choice choice{problem.entry,
                measuring.gpu.target.architecture->name,
                measuring.invocation.defines,
                sizesOf(problem),
                winner.candidate,
                measuring.gpu.name,
                winner.seconds * 1e6};
  const auto &origins = measuring.specialiser.getProgram().origins;
  if (auto own = origins.find(problem.entry);
      own != origins.end() && (own->second.definition != problem.entry ||
                               !own->second.specialized.empty())) {
    choice.definition = own->second.definition;
    choice.specialized = own->second.specialized;
  }
  return choice;
}

static Exit tune(const Measuring &measuring, int64_t jobs, int64_t breadth) {
  const Arguments &arguments = measuring.invocation.arguments;
  llvm::SmallString<128> beside(measuring.file);
  llvm::sys::path::replace_extension(beside, "tuning.json");
  std::string path = arguments.value("-o").value_or(beside.str().str());
  if (auto earlier = readTuning(path); llvm::sys::fs::exists(path) && !earlier)
    return fail(earlier.failure());
  Result<Journal> journal = Journal::open(path + ".progress");
  if (!journal)
    return fail(journal.failure());

  std::string entry = mlir::func::FuncOp(measuring.entry).getName().str();
  Space space = measuring.specialiser.spaceOf(entry);
  if (arguments.has("--no-hints"))
    space.hints.clear();
  Tuner tuner(measuring.specialiser, entry, space,
              {measuring.gpu.target.architecture, measuring.gpu.isSimulated,
               static_cast<size_t>(jobs), static_cast<size_t>(breadth),
               measuring.rounds, measuring.seconds, showTrial});
  Exit exit = Exit::Done;
  bool isWritten = false;
  std::vector<std::string> keys;
  for (const Values &values : measuring.cases) {
    Result<Problem> problem = measuring.problemOf(values);
    if (!problem)
      return fail(problem.failure());
    std::string key = keys.emplace_back(keyOf(measuring, space, values));
    llvm::errs() << "tuning " << describe(*problem) << " on "
                 << measuring.gpu.name;
    if (size_t known = journal->trialsOf(key).size())
      llvm::errs() << ", resuming after " << known << " trials";
    llvm::errs() << '\n';

    Result<Winner> winner = tuner.tune(*problem, *journal, key);
    if (!winner) {
      exit = fail(describe(*problem) +
                  " is not tuned: " + winner.failure().message);
      continue;
    }
    showWinner(*problem, *winner);
    Result<bool> isRecorded =
        recordChoice(path, choiceOf(measuring, *problem, *winner),
                     measuring.invocation.catalog);
    if (!isRecorded)
      return fail(isRecorded.failure());
    isWritten |= *isRecorded;
    if (!*isRecorded)
      mlir::emitWarning(mlir::UnknownLoc::get(measuring.entry->getContext()))
          << inQuotes(path) << " keeps its choice for " << describe(*problem)
          << ", since the simulator's times never replace a GPU's";
  }
  // Failures are not kept either: their cause may be gone by the next run. But
  // a rehearsal leaves the trials of a search that was interrupted on a GPU.
  if (!measuring.gpu.isSimulated)
    journal->discard();
  else if (std::optional<Failure> trouble = journal->forget(keys))
    return fail(*trouble);
  if (exit == Exit::Done && isWritten)
    llvm::outs() << "wrote " << path << '\n';
  return exit;
}

static Exit runTune(const Invocation &invocation) {
  Result<int64_t> jobs =
      readCount(invocation.arguments, "--jobs",
                llvm::hardware_concurrency().compute_thread_count());
  Result<int64_t> breadth = readCount(invocation.arguments, "--breadth", 64);
  if (!jobs || !breadth)
    return usageError((jobs ? breadth : jobs).failure().message);
  return withMeasuring(invocation, "tune", /*defaultRounds=*/5,
                       [&](const Measuring &measuring) {
                         return tune(measuring, *jobs, *breadth);
                       });
}

Command tuneCommand() {
  return {.name = "tune",
          .summary = "find the fastest tune values and hints for some sizes",
          .usage = "FILE [ENTRY] [PARAM=VALUE]... [OPTION]...",
          .description = R"(
Compiles candidates in parallel, verifies each on the GPU before it is timed,
and adds the winners to a file for kiln build --tuning. After an interruption,
the same command resumes where it stopped.

Parameters are given as for kiln run. A size may be a list, as in M=1,16,128.)",
          .options = measuringOptions(
              {{"-o", "FILE", "the tuning file (default: STEM.tuning.json)",
                false, "--output"},
               {"--jobs", "N", "compilers at once (default: one for each core)",
                false, "-j"},
               {"--breadth", "N",
                "combinations of values to start from (default: 64)"},
               {"--no-hints", "", "search the tune values only"}}),
          .examples = {"kiln tune matmul.kiln M=16,256,4096 N=4096 K=4096",
                       "kiln tune matmul.kiln --at 'M=1024 N=1024 K=1024' --at "
                       "'M=4096 N=4096 K=4096'"},
          .run = runTune};
}

} // namespace kiln::cli
