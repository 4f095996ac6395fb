// Runs ptxas, and reads each kernel's resources and warnings from what it says.

#include "Steps.h"

#include "kiln/Package/Tools.h"
#include "kiln/Target/Costs.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"

using namespace mlir;

namespace kiln::package {

/// Sets `value` to the number that ends where `unit` begins, if there is one.
static void readNumber(StringRef line, StringRef unit, int64_t &value) {
  size_t end = line.find(unit);
  if (end == StringRef::npos)
    return;
  StringRef before = line.take_front(end);
  (void)before.substr(before.find_last_not_of("0123456789") + 1)
      .getAsInteger(10, value);
}

static void readResources(StringRef line, Resources &resources) {
  readNumber(line, " bytes stack frame", resources.stack);
  readNumber(line, " bytes cumulative stack size", resources.stack);
  readNumber(line, " bytes spill stores", resources.spillStores);
  readNumber(line, " bytes spill loads", resources.spillLoads);
  if (line.contains("Used ")) {
    readNumber(line, " registers", resources.registers);
    readNumber(line, " bytes smem", resources.staticShared);
  }
}

/// Whether the name of `kernel` stands in the line as a word.
static bool names(StringRef line, const Kernel &kernel) {
  SmallVector<StringRef> words;
  llvm::SplitString(line, words, " '\"\r");
  return llvm::is_contained(words, kernel.name);
}

/// ptxas gives these as mere information, though they cost much of the speed.
static bool isNote(StringRef line) {
  return line.contains("(C75") || line.contains("Performance Loss");
}

static void readReport(StringRef report, Image &image) {
  image.complaints.clear();
  Kernel *current = nullptr;
  for (StringRef line : llvm::split(report, '\n')) {
    if (isNote(line) ||
        (line.starts_with("ptxas") && line.contains(" warning "))) {
      image.complaints.push_back(line.str());
    } else if (line.contains("Function properties for")) {
      current = nullptr;
      for (Kernel &kernel : image.kernels)
        if (names(line, kernel))
          (current = &kernel)->resources = {};
    } else if (current) {
      readResources(line, current->resources);
    }
  }
}

size_t countNotes(const Image &image, const Kernel &kernel) {
  return llvm::count_if(image.complaints, [&](StringRef line) {
    return isNote(line) && names(line, kernel);
  });
}

bool isHarmless(int64_t spilled, const Image &image) {
  return static_cast<double>(spilled) <=
         target::costsOf(image.architecture).harmlessSpill;
}

LogicalResult reportComplaints(const Image &image, MLIRContext *context,
                               const ImageOptions &options) {
  const std::string &target = image.architecture.name;
  bool fatalNotes = options.fatalNotes ||
                    llvm::sys::Process::GetEnv("KILN_FATAL_NOTES") == "1";
  LogicalResult result = success();
  for (StringRef line : image.complaints) {
    Location location = UnknownLoc::get(context);
    for (const Kernel &kernel : image.kernels)
      if (names(line, kernel))
        location = kernel.function->getLoc();
    bool isFatal = isNote(line) && fatalNotes;
    (isFatal ? emitError(location) : emitWarning(location))
        << "ptxas, for " << target << ": " << line.split(" : ").second.trim();
    if (isFatal)
      result = failure();
  }
  for (const Kernel &kernel : image.kernels)
    if (!isHarmless(kernel.resources.spillStores, image))
      emitWarning(kernel.function->getLoc())
          << "for " << target << ", " << kernel.name << " spills registers ("
          << kernel.resources.spillStores << " bytes of stores, "
          << kernel.resources.spillLoads
          << " of loads); smaller tiles may run faster";
  return result;
}

/// The source line of the PTX line that ptxas's complaint names, if it has one.
static std::optional<Location> locate(StringRef complaint, StringRef ptx,
                                      const SourceNames &names,
                                      MLIRContext *context) {
  size_t wanted = 0;
  if (StringRef rest = complaint.split(".ptx, line ").second;
      rest.consumeInteger(10, wanted))
    return std::nullopt;
  SmallVector<StringRef> lines, words;
  ptx.split(lines, '\n');
  for (StringRef line : ArrayRef(lines).take_front(wanted)) {
    // What LLVM has moved has the line 0, and takes the one before.
    SmallVector<StringRef> own;
    llvm::SplitString(line, own);
    if (own.size() >= 4 && own[0] == ".loc" && own[2] != "0")
      words = own;
  }
  unsigned row = 0, column = 0;
  if (words.size() < 4 || words[2].getAsInteger(10, row) ||
      words[3].getAsInteger(10, column))
    return std::nullopt;
  if (std::optional<std::string> name = findFileName(ptx, words[1]))
    return FileLineColLoc::get(context, names.pathOf(*name), row, column);
  return std::nullopt;
}

std::optional<Failure> runPtxas(Image &image, const ImageOptions &options) {
  Workshop workshop;
  Result<std::string> source = workshop.write("kernels.ptx", image.ptx);
  if (!source)
    return source.failure();
  std::vector<std::string> arguments = {
      "-arch", image.architecture.ptxTarget,     "-O3",       "-v",
      "-o",    workshop.pathOf("kernels.cubin"), "-lineinfo", *source};
  if (!options.lineTables)
    arguments.emplace_back("--suppress-debug-info");
  Result<std::string> output = workshop.run(Tool::Ptxas, arguments);
  if (!output)
    return output.failure();
  Result<std::string> cubin = workshop.read("kernels.cubin");
  if (!cubin)
    return cubin.failure();
  image.cubin = std::move(*cubin);
  readReport(*output, image);
  return std::nullopt;
}

LogicalResult assemble(Image &image, MLIRContext *context,
                       const ImageOptions &options) {
  std::optional<Failure> trouble = runPtxas(image, options);
  if (!trouble)
    return success();
  StringRef complaint = trouble->message;
  if (std::optional<Location> place =
          locate(complaint, image.ptx, options.sourceNames, context))
    return emitError(*place)
           << "for " << image.architecture.name << ", ptxas refuses this: "
           << complaint.split(" : ").second.split('\n').first.trim();
  return report(context,
                {"for " + image.architecture.name + ", " + complaint.str()});
}

} // namespace kiln::package
