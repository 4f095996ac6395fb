// `kiln explain`: says what the compiler chose for a program on a target, and
// why.

#include "Libraries.h"
#include "Sources.h"

#include "kiln/Explain/Report.h"
#include "kiln/Package/Files.h"
#include "kiln/Specialize/Tilings.h"
#include "kiln/Support/Nearest.h"
#include "kiln/Support/Text.h"

using namespace mlir;

namespace kiln::cli {
namespace {

struct Request {
  std::vector<std::string> files;
  /// Empty for every entry.
  std::string entry;
  explain::Values values;
  /// Empty for standard output.
  std::string output;
};

} // namespace

static bool isIdentifier(StringRef word) {
  return !word.empty() && llvm::all_of(word, [](char letter) {
    return llvm::isAlnum(letter) || letter == '_';
  });
}

static Result<Request> parseRequest(const Arguments &arguments) {
  if (arguments.has("--html") && arguments.has("--json"))
    return Failure{"give --html or --json, not both"};
  Request request{.output = arguments.value("-o").value_or("")};
  for (const std::string &word : arguments.positionals()) {
    auto [name, text] = StringRef(word).split('=');
    int64_t value = 0;
    if (arguments.has("--html") && word.ends_with(".html") &&
        request.output.empty())
      request.output = word;
    else if (request.files.empty() || !isIdentifier(name))
      request.files.push_back(word);
    else if (name == word && request.entry.empty())
      request.entry = word;
    else if (text.getAsInteger(10, value))
      return Failure{"expected SIZE=INTEGER, not " + inQuotes(word)};
    else
      request.values[name.str()] = value;
  }
  if (request.files.empty())
    return Failure{"kiln explain needs a .kiln or .mlir file"};
  return request;
}

/// Each with the device whose rates stand for it.
static Result<std::vector<target::Target>>
chooseTargets(const Invocation &invocation) {
  const target::Catalog &catalog = invocation.catalog;
  Result<std::vector<target::Target>> targets =
      catalog.select(invocation.arguments.value("--target").value_or(""));
  if (targets)
    for (target::Target &target : *targets)
      if (!target.device)
        target.device = catalog.typicalDevice(*target.architecture);
  return targets;
}

/// Such as "BM=64, near M=16 N=4096", for each choice that the target has.
static void addTuning(const specialize::DispatchTable &table,
                      explain::Report &report) {
  for (const auto &[entry, byTarget] : table) {
    auto own = byTarget.find(report.target.architecture->name);
    if (own == byTarget.end())
      continue;
    for (const auto &[sizes, candidate] : own->second.tuned) {
      std::string text = candidate.str() + ", near";
      for (const auto &[name, value] : sizes)
        text += " " + name + "=" + std::to_string(value);
      report.tuning.emplace_back(entry, text);
    }
  }
}

static LogicalResult addTilings(ModuleOp program,
                                const specialize::CallSizes &call,
                                explain::Report &report) {
  if (!specialize::hasOpenSizes(program))
    return success();
  auto choices = predictTilings(program, report.target.architecture, call);
  if (failed(choices))
    return failure();
  for (const specialize::TilingChoice &choice : *choices)
    for (const specialize::PredictedTiling &each : choice.tilings)
      report.tilings[choice.tilings.front().kernel].push_back(
          {each.words, each.seconds, each.parts});
  return success();
}

static Exit print(const Arguments &arguments, const Request &request,
                  ArrayRef<explain::Report> reports,
                  const llvm::SourceMgr &sources) {
  std::string text;
  llvm::raw_string_ostream out(text);
  if (arguments.has("--json"))
    explain::printJson(reports, out);
  else if (arguments.has("--html"))
    explain::printHtml(reports, llvm::join(request.files, " "), sources, out);
  else
    explain::printText(reports, sources, arguments.has("--fallback"), out);
  if (request.output.empty())
    llvm::outs() << text;
  else if (std::optional<Failure> trouble =
               package::writeFile(request.output, text))
    return fail(*trouble);
  return Exit::Done;
}

static Exit runExplain(const Invocation &invocation) {
  Result<Request> request = parseRequest(invocation.arguments);
  if (!request)
    return usageError(request.failure().message);
  Result<std::vector<target::Target>> targets = chooseTargets(invocation);
  if (!targets)
    return usageError(targets.failure().message);

  Sources sources;
  sources.needOnly({request->entry});
  frontend::Program program = sources.load(request->files, invocation);
  if (!program)
    return Exit::Failed;
  if (auto tooLate = requireTileStage(*program.module, "kiln explain"))
    return fail(*tooLate);
  std::vector<std::vector<explain::EntryCost>> costs;
  for (const target::Target &target : *targets) {
    explain::Values values = request->values;
    if (target.device && target.device->smCount)
      values[explain::kSmCount] = *target.device->smCount;
    auto entries =
        explain::costEntries(*program.module, request->entry, values);
    if (!entries)
      return usageError(entries.failure().message);
    costs.push_back(std::move(*entries));
  }

  if (!request->entry.empty())
    specialize::isolate(
        program.module->lookupSymbol<func::FuncOp>(request->entry));
  specialize::Specialiser specialiser(
      program, invocation.defines, [&](const specialize::Defines &defines) {
        return sources.load(request->files, defines);
      });
  std::vector<const target::Architecture *> architectures;
  for (const target::Target &target : *targets)
    architectures.push_back(target.architecture);
  auto table = readDispatch(invocation, specialiser, architectures);
  if (failed(table))
    return Exit::Failed;

  std::vector<explain::Report> reports;
  for (auto [target, entries] : llvm::zip(*targets, costs)) {
    specialize::CallSizes call{
        request->values, target.device ? target.device->smCount.value_or(0) : 0,
        /*takesAnyTiling=*/true};
    specialize::OwnedModule unplanned;
    auto report = explain::makeReport(
        *program.module->getContext(),
        [&] {
          return planToFit(
              specialiser, target.architecture, *table,
              [&](ModuleOp module) { unplanned = module.clone(); }, &call);
        },
        target, entries, request->values);
    if (failed(report) || failed(addTilings(*unplanned, call, *report)))
      return Exit::Failed;
    addTuning(*table, reports.emplace_back(std::move(*report)));
  }
  return print(invocation.arguments, *request, reports, sources.text());
}

Command explainCommand() {
  return {.name = "explain",
          .summary = "show what the compiler chose for a target, and why",
          .usage = "FILE... [ENTRY] [SIZE=VALUE]... [OPTION]...",
          .description = R"(
Lists by source line how each matmul, load, store, reduction and relayout is done,
and why any faster way was rejected. For each kernel it gives the warp roles,
pipeline stages, shared memory, registers, spills and occupancy. Given every size
of an entry, it adds each launch's grid, the predicted time of each tiling, and
the roofline time. It needs no GPU.)",
          .options = {{"--target", "LIST",
                       "architectures or devices, as in kiln build"},
                      kDefineOption,
                      kBatchInvariantOption,
                      kChecksOption,
                      kMaxTilingsOption,
                      {"--tuning", "FILE", "dispatch as kiln tune chose", true},
                      {"--fallback", "",
                       "also show the kernels for unaligned tensors"},
                      {"--html", "",
                       "write one self-contained page, with pictures"},
                      {"--json", "", "write JSON"},
                      {"-o", "FILE", "write to this file", false, "--output"}},
          .examples =
              {"kiln explain matmul.kiln --target H100 M=4096 N=4096 K=4096",
               "kiln explain matmul.kiln --target H100 --html -o matmul.html",
               "kiln explain matmul.kiln --target sm_86 -D BN=128 --json"},
          .run = runExplain};
}

} // namespace kiln::cli
