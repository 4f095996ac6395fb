// `kiln check`: tells whether a library is fit to ship.

#include "Command.h"
#include "Devices.h"
#include "Libraries.h"
#include "Sources.h"

#include "kiln/Contract/Contract.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Package/Files.h"
#include "kiln/Support/Nearest.h"
#include "kiln/Support/Progress.h"
#include "kiln/Support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace kiln::contract;

namespace kiln::cli {
namespace {

using Trouble = std::optional<Failure>;

bool isBuilt(StringRef path) {
  return path.ends_with(".json") || path.ends_with(".fatbin");
}

Trouble readGates(const Arguments &arguments, bool isLibrary,
                  Options &options) {
  std::vector<std::string> names(std::begin(kGateNames), std::end(kGateNames));
  bool hasReference = arguments.has("--reference");
  if (hasReference)
    options.gates.insert(Gate::Reference);
  if (!arguments.has("--gates") && !isLibrary) {
    if (arguments.has(kBatchInvariantOption.name))
      options.gates.insert(Gate::Batch);
    options.gates.insert(std::begin(kUsualGates), std::end(kUsualGates));
    return std::nullopt;
  }
  std::string list = arguments.value("--gates").value_or("limits");
  for (const std::string &word : splitAt(list, ',')) {
    size_t index = 0;
    while (index < names.size() && word != names[index] &&
           word != std::to_string(index + 1))
      ++index;
    if (index == names.size())
      return Failure{"unknown gate " + inQuotes(word) +
                     suggestOrList(word, names)};
    if (isLibrary && static_cast<Gate>(index) != Gate::Limits)
      return Failure{"the gate " + inQuotes(names[index]) +
                     " needs the library's source, to know what is right"};
    options.gates.insert(static_cast<Gate>(index));
  }
  if (options.gates.contains(Gate::Reference) && !hasReference)
    return Failure{"the gate 'reference' needs --reference FILE.py"};
  return std::nullopt;
}

Trouble readOptions(const Arguments &arguments, Options &options) {
  const std::vector<std::string> &files = arguments.positionals();
  if (files.empty())
    return Failure{
        "kiln check needs .kiln files, or a built library's manifest"};
  bool isLibrary = llvm::any_of(files, isBuilt);
  if (isLibrary &&
      (!llvm::all_of(files, isBuilt) || files.size() > 2 ||
       (files.size() == 2 && llvm::sys::path::extension(files[0]) ==
                                 llvm::sys::path::extension(files[1]))))
    return Failure{"a built library is one manifest and one fatbin, with no "
                   "other files"};
  for (const char *name : {"-D", "--entry", "--target", "--tuning", "--quick",
                           "--all", "--reference"})
    if (isLibrary && arguments.has(name))
      return Failure{std::string(name) + " has no effect on a built library"};
  if (arguments.has("--quick") && arguments.has("--all"))
    return Failure{"give --quick or --all, not both"};
  options.effort = arguments.has("--quick") ? Effort::Quick
                   : arguments.has("--all") ? Effort::All
                                            : Effort::Usual;
  for (StringRef name : {"--seed", "--max-spill"}) {
    std::optional<std::string> text = arguments.value(name);
    uint32_t number = 0;
    if (text && StringRef(*text).getAsInteger(10, number))
      return Failure{name.str() + " takes a number of at least 0, not " +
                     inQuotes(*text)};
    if (text && name == "--seed")
      options.seed = number;
    else if (text)
      options.mostSpilled = number;
  }
  if (std::optional<std::string> text = arguments.value("--tolerance")) {
    if (!llvm::to_float(*text, options.tolerance.emplace()) ||
        !(*options.tolerance >= 0 && *options.tolerance < 1))
      return Failure{
          "--tolerance takes a share from 0 to below 1, such as 1e-3, not " +
          inQuotes(*text)};
    if (!arguments.has("--reference"))
      return Failure{"--tolerance has no effect without --reference"};
  }
  options.baseline = arguments.value("--baseline").value_or("");
  options.folder = arguments.value("-o").value_or("kiln-check");
  for (const std::string &folder : arguments.values("--target-dir"))
    llvm::append_values(options.sharedWords, "--target-dir", folder);
  if (std::optional<std::string> targets = arguments.value("--target"))
    llvm::append_values(options.sharedWords, "--target", *targets);
  if (arguments.has(kBatchInvariantOption.name))
    options.sharedWords.emplace_back(kBatchInvariantOption.name);
  if (std::optional<std::string> most = arguments.value(kMaxTilingsOption.name))
    llvm::append_values(options.sharedWords, "--max-tilings", *most);
  return readGates(arguments, isLibrary, options);
}

Result<Report> checkBuilt(const std::vector<std::string> &files,
                          const Options &options) {
  std::vector<std::string> paths, contents;
  for (StringRef extension : {".json", ".fatbin"}) {
    SmallString<128> path(StringRef(files.back()).ends_with(extension)
                              ? files.back()
                              : files.front());
    llvm::sys::path::replace_extension(path, extension);
    Result<std::string> file = package::readFile(path);
    if (!file)
      return file.failure();
    paths.push_back(inQuotes(path.str()));
    contents.push_back(std::move(*file));
  }
  Result<Report> report =
      checkLibrary(decodeText(contents[0]), contents[1], options);
  if (!report)
    return Failure{"cannot check " + listOf(paths, "with") + ": " +
                   report.failure().message};
  return report;
}

/// A failure in a file of IR is reproduced from that file.
void addOriginsOfIr(frontend::Program &program, ArrayRef<std::string> files) {
  std::string file = files.front();
  for (const std::string &path : files)
    if (StringRef(path).ends_with_insensitive(".mlir"))
      file = path;
  for (func::FuncOp entry : tile::entriesOf(*program.module))
    program.origins.try_emplace(entry.getName().str(),
                                frontend::Origin{.file = file});
}

Exit finish(const Result<Report> &report, const Arguments &arguments) {
  if (!report)
    return fail(report.failure());
  llvm::outs() << (arguments.has("--json") ? formatJson(*report)
                                           : formatEnding(*report));
  if (std::optional<std::string> path = arguments.value("--junit"))
    if (Trouble trouble = package::writeFile(*path, formatJUnit(*report)))
      return fail(*trouble);
  return report->verdict() == Verdict::Pass ? Exit::Done : Exit::Failed;
}

/// The default architectures, and those of `devices` that are built only when
/// named. Such a one, as sm_100a, replaces the default for its GPUs, which the
/// device would otherwise run in its place.
std::string addNamedTargets(const target::Catalog &catalog,
                            const Devices &devices) {
  auto defaults = catalog.selectArchitectures("");
  auto played = catalog.selectArchitectures(devices.targets);
  if (!defaults || !played)
    return "";
  std::map<std::pair<int, int>, std::string> names;
  for (const target::Architecture *each : *defaults)
    names[{each->major, each->minor}] = each->name;
  for (const target::Architecture *each : *played)
    if (each->compatibility == target::Compatibility::Exact)
      names[{each->major, each->minor}] = each->name;
  return llvm::join(llvm::make_second_range(names), ",");
}

Exit runCheck(const Invocation &invocation) {
  const Arguments &arguments = invocation.arguments;
  const std::vector<std::string> &files = arguments.positionals();
  Options options{.catalog = invocation.catalog, .defines = invocation.defines};
  if (Trouble trouble = readOptions(arguments, options))
    return usageError(trouble->message);
  Devices devices;
  if (Exit chosen = chooseDevices(invocation, devices); chosen != Exit::Done)
    return chosen;
  options.devices = devices.names;
  options.asksDriver = devices.areLive;
  // Only the limits need the architectures that nothing here can run.
  auto targets = invocation.catalog.selectArchitectures(
      arguments.value("--target")
          .value_or(options.gates.contains(Gate::Limits)
                        ? addNamedTargets(invocation.catalog, devices)
                        : devices.targets));
  if (!targets && !isBuilt(files.front()))
    return usageError(targets.failure().message);

  if (arguments.has("--progress"))
    options.onProgress = [](const std::string &step) {
      hideProgress();
      llvm::errs() << step << '\n';
    };
  options.onOutcome = [&](const Outcome &outcome) {
    hideProgress();
    if (!arguments.has("--json"))
      (llvm::outs() << formatOutcome(outcome)).flush();
  };
  if (isBuilt(files.front()))
    return finish(checkBuilt(files, options), arguments);

  options.targets = *targets;
  Sources sources;
  sources.needOnly(listedBy(arguments, "--entry"));
  frontend::Program program = sources.load(files, invocation);
  if (!program)
    return Exit::Failed;
  addOriginsOfIr(program, files);
  if (Trouble trouble = keepEntries(arguments, *program.module))
    return fail(*trouble);
  specialize::Specialiser specialiser(program, invocation.defines,
                                      [&](const specialize::Defines &defines) {
                                        return sources.load(files, defines);
                                      });
  auto table = readDispatch(invocation, specialiser, options.targets);
  if (failed(table))
    return Exit::Failed;
  options.dispatch = *table;
  if (std::optional<std::string> where = arguments.value("--reference")) {
    auto reference = Reference::open(*where);
    if (!reference)
      return fail(reference.failure());
    options.reference = *reference;
  }
  return finish(
      checkProgram(specialiser, libraryNameOf(files.front()), options),
      arguments);
}

} // namespace

Command checkCommand() {
  return {
      .name = "check",
      .summary = "test kernels on edge cases before they ship",
      .usage = "FILE... [OPTION]...",
      .description = R"(
Builds the files as one library and runs five tests on it, called gates. The
first four call each entry on a device and compare it with the interpreter:

  special       NaN and infinities come out where they should
  repeat        five runs give the same bits, and write only their outputs
  edges         sizes at each tile, pipeline and cluster edge; unaligned tensors
  accumulation  no accumulator has less precision than promised
  limits        every cubin and launch fits its target; this needs no device

Those cannot find a wrong formula. With --reference, the gate 'reference' also
compares the program with your own NumPy or PyTorch function. With
--batch-invariant, the gate 'batch' checks that no row depends on its batch.

FILE may also be a built library's NAME.json, with NAME.fatbin beside it, for the
limits alone. NAME.contract, beside NAME.kiln, says which inputs are valid.
The status is 0 only if all that was asked for ran and passed.)",
      .options =
          {{"--on", "WHERE", "gpu, sim:ARCH, sim:all, or cpu for no device"},
           {"--gates", "LIST", "the gates to run, by name or number"},
           {"--reference", "FILE.py",
            "compare each entry with its function there"},
           {"--tolerance", "SHARE",
            "the relative error that the reference is allowed"},
           {"--entry", "LIST", "the entries to check (default: all)", true},
           {"--target", "LIST", "what to compile for, as in kiln build"},
           kDefineOption,
           kBatchInvariantOption,
           kMaxTilingsOption,
           {"--tuning", "FILE", "dispatch as kiln tune chose", true},
           {"--quick", "", "make a sample of the calls"},
           {"--all", "", "add each edge alone, and random combinations"},
           {"--seed", "N", "the seed of random inputs (default: 0)"},
           {"--baseline", "OLD.json", "report what grew since that manifest"},
           {"--max-spill", "BYTES", "fail a kernel that spills more"},
           {"--json", "", "print the report as JSON"},
           {"--junit", "FILE", "also write it as JUnit XML"},
           {"--progress", "", "print a line for each step"},
           {"-o", "DIR", "for the inputs of failures (default: kiln-check)",
            false, "--output"}},
      .examples =
          {"kiln check matmul.kiln --on sim:sm_90a",
           "kiln check ops.kiln --on gpu --junit report.xml",
           "kiln check ops.kiln --reference reference.py --gates reference",
           "kiln check out/ops.json --baseline released/ops.json"},
      .run = runCheck};
}

} // namespace kiln::cli
