// Shows the results of `kiln run`, and writes them to files.

#include "Outputs.h"
#include "Calls.h"

#include "kiln/Execution/TensorFiles.h"
#include "kiln/Package/Files.h"

using namespace kiln::execution;

namespace kiln::cli {

/// `axes` says what the dimensions count, if anything needs saying.
static void show(const Arguments &options, const std::string &name,
                 const HostTensor &tensor, llvm::StringRef axes,
                 package::Files &files) {
  constexpr int64_t kShown = 8;
  if (options.has("-o"))
    files[name + ".npy"] = formatNpy(tensor);
  if (options.has("--verify") || options.has("-q"))
    return;
  llvm::outs() << name << ": " << nameOf(tensor.getElement())
               << interpreter::describeShape(tensor.getShape());
  if (!axes.empty())
    llvm::outs() << " over [" << axes << "]";
  llvm::outs() << " =";
  for (int64_t index = 0; index < std::min(tensor.size(), kShown); ++index)
    llvm::outs() << ' '
                 << interpreter::format(tensor.get(index), tensor.getElement());
  llvm::outs() << (tensor.size() > kShown ? " ...\n" : "\n");
}

static Exit write(const Arguments &options, const package::Files &files) {
  std::optional<std::string> folder = options.value("-o");
  std::optional<Failure> trouble =
      folder ? package::writeFiles(files, *folder) : std::nullopt;
  return trouble ? fail(*trouble) : Exit::Done;
}

Exit showOutputs(const Arguments &options, llvm::ArrayRef<Parameter> parameters,
                 llvm::ArrayRef<Argument> arguments) {
  package::Files files;
  for (auto [parameter, argument] : llvm::zip(parameters, arguments))
    if (parameter.isWritten())
      show(options, parameter.name, *argument.tensor, "", files);
  return write(options, files);
}

Exit showSaved(const Arguments &options, interpreter::Recording &recording) {
  auto arrays = recording.takeArrays();
  if (!arrays)
    return fail(arrays.failure());
  package::Files files;
  for (const interpreter::SavedArray &array : *arrays)
    show(options, array.name, array.tensor, array.axes, files);
  for (const std::string &variable : listedBy(options, kSaveOption.name))
    if (llvm::none_of(*arrays, [&](const interpreter::SavedArray &array) {
          return array.name.substr(0, array.name.find_first_of(".-")) ==
                 variable;
        }))
      warnOfValue("nothing is saved for '" + variable +
                  "', since this call ran no line that assigns to it");
  return write(options, files);
}

} // namespace kiln::cli
