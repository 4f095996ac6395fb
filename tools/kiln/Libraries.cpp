// What `kiln build` and `kiln check` both make of a command line.

#include "Libraries.h"

#include "Calls.h"
#include "Sources.h"

#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Support/Text.h"
#include "kiln/Tuning/Matching.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace kiln::cli {

std::string libraryNameOf(StringRef path) {
  StringRef stem = llvm::sys::path::stem(path);
  if (stageNamed(stem.rsplit('.').second))
    stem = stem.rsplit('.').first;
  std::string name = stem.empty() || llvm::isDigit(stem.front()) ? "_" : "";
  for (char letter : stem)
    name += llvm::isAlnum(letter) ? letter : '_';
  return name;
}

std::optional<Failure> keepEntries(const Arguments &arguments,
                                   ModuleOp program) {
  if (!arguments.has("--entry"))
    return std::nullopt;
  if (std::optional<Failure> tooLate = requireTileStage(program, "--entry"))
    return tooLate;
  SmallVector<func::FuncOp> kept;
  for (const std::string &name : listedBy(arguments, "--entry")) {
    Result<func::FuncOp> entry =
        chooseEntry(program, {llvm::join(arguments.positionals(), " "), name});
    if (!entry)
      return entry.failure();
    kept.push_back(*entry);
  }
  specialize::isolate(kept);
  return std::nullopt;
}

FailureOr<specialize::DispatchTable>
readDispatch(const Invocation &invocation,
             const specialize::Specialiser &specialiser,
             specialize::Targets targets) {
  std::vector<std::string> paths = invocation.arguments.values("--tuning");
  ModuleOp program = specialiser.getModule();
  if (std::optional<Failure> tooLate = requireTileStage(program, "--tuning");
      tooLate && !paths.empty())
    return emitError(UnknownLoc::get(program.getContext()), tooLate->message);
  return tuning::matchTuning(paths, specialiser, targets, invocation.catalog);
}

} // namespace kiln::cli
