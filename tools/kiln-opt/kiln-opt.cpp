// Runs Kiln's passes and pipelines on MLIR text, or on a .kiln file.

#include "kiln/Frontend/Loader.h"
#include "kiln/Registration.h"
#include "kiln/Support/Installation.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

/// The IR of a .kiln file as text, with its locations.
static FailureOr<std::string> translate(const std::string &path,
                                        ArrayRef<std::string> assignments) {
  std::vector<kiln::frontend::Define> defines;
  for (StringRef assignment : assignments) {
    auto [name, value] = assignment.split('=');
    defines.push_back({name.str(), value.str()});
  }
  MLIRContext context(MLIRContext::Threading::DISABLED);
  kiln::frontend::Program program =
      kiln::frontend::Loader(context).load(path, defines);
  if (!program)
    return failure();
  std::string text;
  llvm::raw_string_ostream stream(text);
  program.module->print(stream, OpPrintingFlags().enableDebugInfo());
  return text;
}

/// Leaves to --help-hidden the hundreds of options that linking LLVM brings.
static void shortenHelp() {
  auto &options = llvm::cl::getRegisteredOptions();
  // Every pass and pipeline is a name of the one option that has "cse".
  llvm::SmallPtrSet<llvm::cl::Option *, 16> kept;
  for (StringRef name :
       {"D", "cse", "help", "help-hidden", "mlir-print-debuginfo",
        "mlir-print-ir-after-all", "mlir-timing", "pass-pipeline",
        "split-input-file", "verify-diagnostics", "version"})
    kept.insert(options.lookup(name));
  for (const auto &[name, option] : options)
    if (option->getOptionHiddenFlag() != llvm::cl::ReallyHidden)
      option->setHiddenFlag(kept.contains(option) ? llvm::cl::NotHidden
                                                  : llvm::cl::Hidden);
}

int main(int argc, char **argv) {
  llvm::cl::list<std::string> defines(
      "D", llvm::cl::Prefix, llvm::cl::value_desc("NAME=VALUE"),
      llvm::cl::desc("Set a constant of a .kiln file, or fix a size"));
  llvm::cl::AddExtraVersionPrinter([](raw_ostream &out) {
    out << "kiln-opt " << kiln::kilnVersion() << "\n";
  });
  DialectRegistry registry;
  kiln::registerDialects(registry);
  kiln::registerPasses();
  llvm::cl::extrahelp examples(R"(
EXAMPLES:

  kiln-opt matmul.kiln -D T=f16 --kiln-to-tile
  kiln-opt matmul.kiln --kiln-to-tile --kiln-to-outlined=targets=H100 --kiln-to-warp -o planned.mlir
  kiln-opt planned.mlir --warp-to-nvvm
)");
  std::string header = registerCLIOptions("Kiln's pass driver\n", registry);
  shortenHelp();
  auto [input, output] = parseCLIOptions(argc, argv, header);
  if (!StringRef(input).ends_with_insensitive(".kiln"))
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));

  FailureOr<std::string> text = translate(input, defines);
  if (failed(text))
    return EXIT_FAILURE;
  std::string problem;
  std::unique_ptr<llvm::ToolOutputFile> file = openOutputFile(output, &problem);
  if (!file) {
    llvm::errs() << problem << '\n';
    return EXIT_FAILURE;
  }
  if (failed(MlirOptMain(file->os(),
                         llvm::MemoryBuffer::getMemBuffer(*text, "<tile>"),
                         registry, MlirOptMainConfig::createFromCLOptions())))
    return EXIT_FAILURE;
  file->keep();
  return EXIT_SUCCESS;
}
