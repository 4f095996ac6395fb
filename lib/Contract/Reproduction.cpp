// The `kiln run` command that repeats a call which has failed.

#include "Reproduction.h"

#include "kiln/Execution/TensorFiles.h"
#include "kiln/Package/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kiln::execution;
using llvm::formatv;

namespace kiln::contract {

static std::string forShell(const std::string &word) {
  if (llvm::all_of(word, [](char letter) {
        return llvm::isAlnum(letter) || StringRef("_-+=.,:/").contains(letter);
      }))
    return word;
  return "'" + llvm::join(llvm::split(word, '\''), "'\\''") + "'";
}

std::string writeReproduction(const MadeCall &made, const Options &options,
                              Gate gate, const std::string &where) {
  constexpr size_t kLongestText = 120;
  const auto &[subject, call, texts, arguments, tiling] = made;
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
  for (auto [parameter, argument] : llvm::zip(subject.parameters, arguments)) {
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

} // namespace kiln::contract
