// What a subcommand of `kiln` is, and what all of them share.

#ifndef KILN_TOOLS_KILN_COMMAND_H
#define KILN_TOOLS_KILN_COMMAND_H

#include "kiln/Support/CommandLine.h"
#include "kiln/Target/Catalog.h"

#include <cstdint>
#include <map>

namespace kiln::cli {

enum class Exit : uint8_t {
  Done = 0,
  /// A wrong program, input or result.
  Failed = 1,
  /// A wrong command line.
  Usage = 2,
};

/// What `main` has prepared by the time a command runs.
struct Invocation {
  Arguments arguments;
  /// The shipped documents and those of each --target-dir.
  target::Catalog catalog;
  /// Each `-D NAME=VALUE`, for a command that lists `kDefineOption`.
  std::map<std::string, std::string> defines;
  /// What `kMaxTilingsOption` gives, or 0.
  int64_t mostTilings = 0;
};

struct Command {
  std::string_view name;
  /// One line, for `kiln --help`.
  std::string_view summary;
  /// What follows "kiln NAME" on the usage line.
  std::string_view usage;
  /// Paragraphs for `kiln NAME --help`, already wrapped.
  std::string_view description;
  /// Besides --target-dir and --help, which every command has.
  std::vector<Option> options;
  /// Whole command lines.
  std::vector<std::string_view> examples;
  Exit (*run)(const Invocation &);
};

inline constexpr Option kDefineOption = {
    "-D", "NAME=VALUE", "set a constant, or fix a size", true, "--define"};

inline constexpr Option kBatchInvariantOption = {
    "--batch-invariant", "", "give each row the same bits in any batch"};
inline constexpr Option kMaxTilingsOption = {
    "--max-tilings", "N",
    "build at most N tilings of a kernel with open sizes"};
inline constexpr Option kChecksOption = {
    "--checks", "LIST", "check asserts, bounds or all while kernels run", true};
inline constexpr Option kSaveOption = {
    "--save", "LIST", "show or write these variables' values too", true};

/// The words of an option that takes a list with commas, and may be repeated.
std::vector<std::string> listedBy(const Arguments &arguments,
                                  std::string_view option);

/// Print a diagnostic and give the status to return.
Exit fail(const Failure &failure);
Exit fail(const std::string &message);
Exit usageError(const std::string &message);

// Each is defined in the file of its name and listed in Main.cpp.
Command buildCommand();
Command runCommand();
Command checkCommand();
Command targetCommand();
Command doctorCommand();
Command lspCommand();
Command explainCommand();
Command benchCommand();
Command tuneCommand();

} // namespace kiln::cli

#endif // KILN_TOOLS_KILN_COMMAND_H
