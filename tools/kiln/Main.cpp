// The `kiln` command: picks a subcommand, parses its options and runs it.

#include "Command.h"

#include "kiln/Frontend/Loader.h"
#include "kiln/Pipelines/Dumps.h"
#include "kiln/Support/Installation.h"
#include "kiln/Support/Nearest.h"
#include "kiln/Support/Progress.h"
#include "kiln/Support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>

using namespace kiln;
using namespace kiln::cli;

/// In the order that help shows.
static std::vector<Command> allCommands() {
  std::vector<Command> commands;
  commands.push_back(buildCommand());
  commands.push_back(runCommand());
  commands.push_back(checkCommand());
  commands.push_back(benchCommand());
  commands.push_back(tuneCommand());
  commands.push_back(targetCommand());
  commands.push_back(explainCommand());
  commands.push_back(lspCommand());
  commands.push_back(doctorCommand());
  return commands;
}

Exit cli::fail(const Failure &failure) {
  frontend::beginDiagnostic(llvm::errs(), failure.where(),
                            mlir::DiagnosticSeverity::Error)
      << failure.message << "\n";
  return Exit::Failed;
}

Exit cli::fail(const std::string &message) { return fail(Failure{message}); }

Exit cli::usageError(const std::string &message) {
  fail(message);
  return Exit::Usage;
}

std::vector<std::string> cli::listedBy(const Arguments &arguments,
                                       std::string_view option) {
  std::vector<std::string> words;
  for (const std::string &list : arguments.values(option))
    llvm::append_range(words, splitAt(list, ','));
  return words;
}

static void printOverview(const std::vector<Command> &commands,
                          llvm::raw_ostream &out) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(commands.size());
  for (const Command &command : commands)
    rows.push_back({std::string(command.name), std::string(command.summary)});
  out << "Kiln compiles tile programs into C libraries for NVIDIA GPUs.\n\n"
      << "usage: kiln COMMAND [ARGUMENT]...\n"
      << "       kiln COMMAND --help\n"
      << "       kiln --version\n\ncommands:\n"
      << formatTable(rows, 2) << "\nexamples:\n";
  for (const Command &command : commands)
    if (!command.examples.empty())
      out << "  " << command.examples.front() << "\n";
}

static void printHelp(const Command &command) {
  llvm::outs() << "usage: kiln " << command.name
               << (command.usage.empty() ? "" : " ") << command.usage << "\n\n"
               << llvm::StringRef(command.description).trim()
               << "\n\noptions:\n"
               << describeOptions(command.options) << "\nexamples:\n";
  for (std::string_view example : command.examples)
    llvm::outs() << "  " << example << "\n";
}

static Result<std::map<std::string, std::string>>
parseDefines(const Arguments &arguments) {
  std::map<std::string, std::string> defines;
  for (const std::string &define : arguments.values(kDefineOption.name)) {
    auto [name, value] = llvm::StringRef(define).split('=');
    if (name.empty() || value.empty())
      return Failure{"-D takes NAME=VALUE, not " + inQuotes(define)};
    // As with a C compiler, the last one wins.
    defines[name.str()] = value.str();
  }
  if (arguments.has(kBatchInvariantOption.name))
    defines[frontend::kBatchInvariant.str()] = "True";
  for (const std::string &check : listedBy(arguments, kChecksOption.name)) {
    std::vector<std::string> known = {"asserts", "bounds", "all"};
    if (!llvm::is_contained(known, check))
      return Failure{"--checks has no " + inQuotes(check) +
                     suggestOrList(check, known)};
    if (check != "bounds")
      defines[frontend::kCheckedAsserts.str()] = "True";
    if (check != "asserts")
      defines[frontend::kCheckedBounds.str()] = "True";
  }
  if (arguments.has(kSaveOption.name))
    defines[frontend::kSavedVariables.str()] =
        llvm::join(listedBy(arguments, kSaveOption.name), ",");
  return defines;
}

static Exit runCommand(Command command, const std::vector<std::string> &words) {
  command.options.push_back(
      {"--target-dir", "DIR", "add a folder of target documents", true});
  command.options.push_back({"-h", "", "show this help", false, "--help"});
  Result<Arguments> arguments = Arguments::parse(words, command.options);
  if (!arguments)
    return usageError(arguments.failure().message);
  if (arguments->has("-h")) {
    printHelp(command);
    return Exit::Done;
  }
  auto defines = parseDefines(*arguments);
  if (!defines)
    return usageError(defines.failure().message);
  int64_t mostTilings = 0;
  if (auto text = arguments->value(kMaxTilingsOption.name);
      text && (!llvm::to_integer(*text, mostTilings, 10) || mostTilings < 1))
    return usageError("--max-tilings takes a number of at least 1");
  auto catalog = target::Catalog::load(arguments->values("--target-dir"));
  if (!catalog)
    return fail(catalog.failure());
  for (const std::string &word : arguments->positionals())
    if (llvm::StringRef(word).ends_with_insensitive(".mlir"))
      if (std::optional<Failure> outdated = checkDumpVersion(word))
        return fail(*outdated);
  ProgressDisplay progress;
  return command.run({*arguments, *catalog, *defines, mostTilings});
}

/// Moves the command's name to the front, past any leading --target-dir.
static void hoistCommand(std::vector<std::string> &words) {
  size_t index = 0;
  while (index < words.size() && words[index].starts_with("--target-dir"))
    index += words[index] == "--target-dir" ? 2 : 1;
  if (index < words.size()) {
    auto name = words.begin() + static_cast<ptrdiff_t>(index);
    std::rotate(words.begin(), name, name + 1);
  }
}

static Exit dispatch(std::vector<std::string> words) {
  std::vector<Command> commands = allCommands();
  if (words.empty()) {
    printOverview(commands, llvm::errs());
    return Exit::Usage;
  }
  hoistCommand(words);
  if (words[0] == "help" && words.size() > 1)
    words = {words[1], "--help"};
  const std::string &first = words[0];
  if (first == "--help" || first == "-h" || first == "help") {
    printOverview(commands, llvm::outs());
    return Exit::Done;
  }
  if (first == "--version" || first == "-V") {
    llvm::outs() << "kiln " << kilnVersion()
                 << " (LLVM " LLVM_VERSION_STRING ")\n";
    return Exit::Done;
  }
  std::vector<std::string> names;
  for (const Command &command : commands) {
    if (command.name == first)
      return runCommand(command, {words.begin() + 1, words.end()});
    names.emplace_back(command.name);
  }
  if (first.starts_with('-'))
    return usageError("expected a command before " + inQuotes(first) +
                      didYouMean(first, {"--help", "--version"}));
  return usageError("unknown command " + inQuotes(first) +
                    suggestOrList(first, names));
}

int main(int argc, char **argv) {
  // A closed pipe or a full quota should fail a write, not kill the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  Exit status = dispatch({argv + 1, argv + argc});

  // LLVM's streams abort at exit over an error that nobody has looked at.
  llvm::outs().flush();
  if (std::error_code error = llvm::outs().error();
      error && error != std::errc::broken_pipe)
    status = fail("cannot write the output: " + error.message());
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return static_cast<int>(status);
}
