// Puts the images and the host code together as the files of a library.

#include "Steps.h"

#include "kiln/Conversion/Signature.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/FusedBlocks.h"
#include "kiln/Package/Tools.h"
#include "kiln/Pipelines/Pipelines.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ArchiveWriter.h"

using namespace mlir;

namespace kiln::package {

bool isLibraryName(StringRef name) {
  return !name.empty() && !llvm::isDigit(name.front()) &&
         llvm::all_of(name,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

static Result<std::string> packFatbin(ArrayRef<Image> images, bool withPtx,
                                      const DriverNeed &driver) {
  Workshop workshop;
  std::vector<std::string> arguments = {"--64", "--create=fatbin"};
  // Earlier versions would use LZ4, which `kiln check` cannot read.
  if (driver.cudaMajor >= 13)
    arguments.emplace_back("--compress-all");
  for (const Image &image : images) {
    std::string sm =
        StringRef(image.architecture.ptxTarget).split('_').second.str();
    for (bool isPtx : {false, true}) {
      if (isPtx && !withPtx)
        continue;
      std::string file = sm + (isPtx ? ".ptx" : ".cubin");
      if (auto path = workshop.write(file, isPtx ? image.ptx : image.cubin);
          !path)
        return path;
      arguments.push_back(std::string("--image3=kind=") +
                          (isPtx ? "ptx" : "elf") + ",sm=" + sm +
                          ",file=" + file);
    }
  }
  Result<std::string> output = workshop.run(Tool::Fatbinary, arguments);
  return output ? workshop.read("fatbin") : output;
}

static Result<std::string> archive(const std::string &object,
                                   const std::string &name) {
  std::string member = name + ".o";
  llvm::NewArchiveMember members[] = {llvm::MemoryBufferRef(object, member)};
  auto buffer =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                 llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!buffer)
    return Failure{"cannot make the archive: " + toString(buffer.takeError())};
  return (*buffer)->getBuffer().str();
}

static LogicalResult requireExports(ModuleOp program,
                                    ArrayRef<host::Export> exports) {
  if (!exports.empty())
    return success();
  return report(program.getContext(),
                {"there is nothing to export; an entry is a function "
                 "whose parameters are annotated, and an imported one counts "
                 "once it is assigned to a name"});
}

FailureOr<std::string> describeEntries(ModuleOp program,
                                       const LibraryOptions &options) {
  if (failed(lowerTo(Stage::Tile, program, {})))
    return failure();
  std::vector<host::Export> exports;
  for (func::FuncOp entry : tile::entriesOf(program)) {
    exports.push_back(host::describeEntry(entry));
    // A fused block keeps its counters in the workspace.
    exports.back().hasScratch = !tile::findFusedBlocks(entry).empty();
    entry.walk([&](tile::ScratchOp) { exports.back().hasScratch = true; });
  }
  if (failed(requireExports(program, exports)))
    return failure();
  return writeManifest(program, exports, {}, options, "");
}

FailureOr<Files> buildLibrary(ModuleOp program,
                              ArrayRef<const target::Architecture *> targets,
                              const LibraryOptions &options) {
  MLIRContext *context = program.getContext();
  const std::string &name = options.name;
  if (!isLibraryName(name))
    return report(context, {"'" + name + "' is not a C identifier"});
  Result<std::string> version = ptxasVersion();
  if (!version)
    return report(context, version.failure());
  if (failed(lowerTo(Stage::LLVM, program, targets)))
    return failure();
  std::vector<host::Export> exports = host::getExports(program);
  if (failed(requireExports(program, exports)))
    return failure();
  if (std::optional<Failure> collision = checkCNames(exports, name))
    return report(context, *collision);
  FailureOr<std::vector<Image>> images =
      compileImages(program, {.lineTables = options.withPtx,
                              .fatalNotes = options.fatalNotes,
                              .sourceNames = options.sourceNames});
  if (failed(images))
    return failure();

  // The library keeps the images apart, so that it can load exactly one.
  DriverNeed driver = driverNeedOf(*version);
  std::vector<std::string> fatbins;
  for (const Image &image : *images) {
    Result<std::string> fatbin = packFatbin(image, options.withPtx, driver);
    if (!fatbin)
      return report(context, fatbin.failure());
    fatbins.push_back(std::move(*fatbin));
  }
  FailureOr<std::string> object =
      emitHostObject(program, *images, fatbins, driver, options);
  if (failed(object))
    return failure();

  std::string shared = "lib" + name + ".so";
  std::pair<std::string, Result<std::string>> parts[] = {
      {name + ".h", writeHeader(exports, name)},
      {name + ".json",
       writeManifest(program, exports, *images, options, *version)},
      {name + ".fatbin", packFatbin(*images, options.withPtx, driver)},
      {"lib" + name + ".a", archive(*object, name)},
      {shared, linkSharedLibrary(*object, shared, options.host)}};
  Files files;
  for (auto &[file, contents] : parts) {
    if (!contents)
      return report(context, contents.failure());
    files[file] = std::move(*contents);
  }
  return files;
}

} // namespace kiln::package
