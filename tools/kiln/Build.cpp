// `kiln build`: compiles programs into a C library, or to one of the stages.

#include "Bindings.h"
#include "Command.h"
#include "Libraries.h"
#include "Sources.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Package/Library.h"
#include "kiln/Pipelines/DependentLaunch.h"
#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Specialize/Dispatch.h"
#include "kiln/Support/Nearest.h"
#include "kiln/Support/Text.h"
#include "kiln/Target/Document.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

#include <filesystem>

using namespace mlir;

namespace kiln::cli {

using Architectures = std::vector<const target::Architecture *>;

/// A module that is already outlined has its own targets. Gives those of them
/// whose documents are still the same, and fails if others were asked for.
static Result<Architectures> targetsOf(ModuleOp program,
                                       const Invocation &invocation,
                                       const Architectures &asked) {
  SmallVector<gpu::GPUModuleOp> images = host::imagesOf(program);
  if (images.empty())
    return asked;
  Architectures own;
  std::vector<std::string> names;
  for (gpu::GPUModuleOp image : images) {
    names.push_back(image.getName().str());
    for (const auto *known : invocation.catalog.architectures())
      if (image->getAttr(warp::kTargetAttr) ==
          warp::TargetAttr::get(program.getContext(), *known))
        own.push_back(known);
  }
  if (invocation.arguments.has("--target") &&
      !std::ranges::equal(asked, names, {}, &target::Architecture::name))
    return Failure{"the input was outlined for " + listOf(names, "and") +
                   ", which --target cannot change; leave it out, or start "
                   "from the stage 'tile'"};
  return own;
}

static FailureOr<package::Files>
emitStage(ModuleOp program, const Architectures &targets,
          const std::string &stage, const package::LibraryOptions &options) {
  const std::string &name = options.name;
  package::Files files;
  if (stage == "interface") {
    FailureOr<std::string> manifest =
        package::describeEntries(program, options);
    if (failed(manifest))
      return failure();
    return package::Files{{name + ".interface.json", *manifest}};
  }
  if (std::optional<Stage> last = stageNamed(stage)) {
    if (failed(lowerTo(*last, program, targets)))
      return failure();
    llvm::raw_string_ostream text(files[name + "." + stage + ".mlir"]);
    program.print(text, OpPrintingFlags().enableDebugInfo().assumeVerified());
    return files;
  }
  if (failed(
          lowerTo(std::max(Stage::NVVM, stageOf(program)), program, targets)))
    return failure();
  auto images = package::compileImages(
      program, {.assemble = false, .sourceNames = options.sourceNames});
  if (failed(images))
    return failure();
  for (const package::Image &image : *images)
    files[name + "." + image.architecture.name + ".ptx"] = image.ptx;
  return files;
}

static std::vector<std::string> filesRead(const Invocation &invocation,
                                          const llvm::SourceMgr &sources,
                                          const Architectures &targets) {
  std::vector<std::string> read = invocation.arguments.values("--tuning");
  for (unsigned buffer = 1; buffer <= sources.getNumBuffers(); ++buffer)
    if (StringRef file = sources.getMemoryBuffer(buffer)->getBufferIdentifier();
        llvm::sys::fs::is_regular_file(file) && !llvm::is_contained(read, file))
      read.push_back(file.str());
  for (const target::Architecture *architecture : targets)
    read.push_back(invocation.catalog.documentOf(*architecture).path);
  return read;
}

/// Writes the files and the depfile, or none of them.
static std::optional<Failure> writeOutputs(const Invocation &invocation,
                                           package::Files outputs,
                                           const llvm::SourceMgr &sources,
                                           const Architectures &targets) {
  package::Files byPath = package::inFolder(
      std::move(outputs), invocation.arguments.value("-o").value_or(""));
  if (auto depfile = invocation.arguments.value("--depfile")) {
    auto made = llvm::to_vector_of<std::string>(llvm::make_first_range(byPath));
    std::vector<std::string> read = filesRead(invocation, sources, targets);
    auto resolved = [](const std::string &path) {
      std::error_code ignored;
      return std::filesystem::weakly_canonical(
          std::filesystem::absolute(path, ignored), ignored);
    };
    for (const std::string &path : llvm::concat<const std::string>(made, read))
      if (resolved(path) == resolved(*depfile))
        return Failure{"--depfile would overwrite " + inQuotes(path) +
                       "; give it a name of its own, such as NAME.d"};
    byPath[*depfile] = package::formatDepfile(made, read);
  }
  return package::writeFiles(byPath);
}

/// A build that goes on from a stage keeps the hash of the one that wrote it.
static Attribute hashSources(const Invocation &invocation,
                             const llvm::SourceMgr &sources, ModuleOp program) {
  if (Attribute earlier = program->getAttr(tile::kSourceHashAttr);
      earlier && sources.getNumBuffers() == 1)
    return earlier;
  std::string all;
  for (unsigned buffer = 1; buffer <= sources.getNumBuffers(); ++buffer)
    all += sources.getMemoryBuffer(buffer)->getBuffer().str() + '\0';
  for (const auto &[name, value] : invocation.defines)
    all += name + '=' + value + '\0';
  return StringAttr::get(
      program.getContext(),
      llvm::utohexstr(llvm::xxh3_64bits(all), /*LowerCase=*/true, 16));
}

static Stage lastStage(const Arguments &arguments) {
  std::string stage = arguments.value("--emit").value_or("");
  return stageNamed(stage == "interface" ? "tile" : stage)
      .value_or(Stage::LLVM);
}

/// Applies --tuning and, if kernels are to be planned, other `tune` values
/// or subdivided tiles where the defaults do not fit.
static Exit specialise(const Invocation &invocation, Sources &sources,
                       frontend::Program &program,
                       const Architectures &targets) {
  const Arguments &arguments = invocation.arguments;
  specialize::Specialiser specialiser(
      program, invocation.defines, [&](const specialize::Defines &defines) {
        return sources.load(arguments.positionals(), defines);
      });
  auto table = readDispatch(invocation, specialiser, targets);
  if (failed(table))
    return Exit::Failed;
  if (stageOf(*program.module) != Stage::Tile ||
      (table->empty() && program.origins.empty()))
    return Exit::Done;
  program.module = lastStage(arguments) < Stage::Warp
                       ? applyDispatch(specialiser, targets, *table)
                       : planToFit(specialiser, targets, *table);
  return program ? Exit::Done : Exit::Failed;
}

/// Applies --no-dependent-launch, which the stages before `warp` cannot hold.
static LogicalResult chooseLaunches(const Arguments &arguments,
                                    ModuleOp program,
                                    const Architectures &targets) {
  if (!arguments.has("--no-dependent-launch") ||
      lastStage(arguments) < Stage::Warp)
    return success();
  if (stageOf(program) < Stage::Warp &&
      failed(lowerTo(Stage::Warp, program, targets)))
    return failure();
  return disableDependentLaunch(program);
}

static Exit compile(const Invocation &invocation, const Architectures &asked,
                    const std::string &name, target::Host host) {
  const Arguments &arguments = invocation.arguments;
  Sources sources;
  sources.needOnly(listedBy(arguments, "--entry"));
  frontend::Program program = sources.load(arguments.positionals(), invocation);
  if (!program)
    return Exit::Failed;
  Result<Architectures> targets = targetsOf(*program.module, invocation, asked);
  if (!targets)
    return fail(targets.failure());
  if (std::optional<Failure> unknown = keepEntries(arguments, *program.module))
    return fail(*unknown);
  Attribute hash = hashSources(invocation, sources.text(), *program.module);
  if (specialise(invocation, sources, program, *targets) != Exit::Done)
    return Exit::Failed;
  (*program.module)->setAttr(tile::kSourceHashAttr, hash);

  package::LibraryOptions options{.name = name,
                                  .host = host,
                                  .withPtx = !arguments.has("--no-ptx"),
                                  .fatalNotes = arguments.has("--fatal-notes"),
                                  .defines = invocation.defines};
  if (!arguments.has("--keep-paths"))
    options.sourceNames = package::SourceNames::portable(*program.module);
  for (const target::Architecture *architecture : *targets)
    options.documentHashes[architecture->name] =
        invocation.catalog.hashOf(*architecture);
  if (failed(chooseLaunches(arguments, *program.module, *targets)))
    return Exit::Failed;
  std::optional<std::string> stage = arguments.value("--emit");
  FailureOr<package::Files> files =
      stage ? emitStage(*program.module, *targets, *stage, options)
            : package::buildLibrary(*program.module, *targets, options);
  if (failed(files))
    return Exit::Failed;
  if (auto taken = addBindings(arguments, *program.module, name, *files))
    return fail(*taken);
  std::optional<Failure> trouble =
      writeOutputs(invocation, std::move(*files), sources.text(), *targets);
  return trouble ? fail(*trouble) : Exit::Done;
}

static Exit runBuild(const Invocation &invocation) {
  const Arguments &arguments = invocation.arguments;
  if (arguments.positionals().empty())
    return usageError("kiln build needs a .kiln or .mlir file");
  if (arguments.value("-o").value_or("").empty())
    return usageError("kiln build needs a folder to write to: -o DIR");
  std::vector<std::string> stages(std::begin(kStageNames),
                                  std::end(kStageNames));
  llvm::append_values(stages, "ptx", "interface");
  if (std::optional<std::string> stage = arguments.value("--emit");
      stage && !llvm::is_contained(stages, *stage))
    return usageError("unknown stage " + inQuotes(*stage) +
                      suggestOrList(*stage, stages));
  std::string name = arguments.value("--name").value_or(
      libraryNameOf(arguments.positionals().front()));
  if (!package::isLibraryName(name))
    return usageError("--name must be a C identifier, not " + inQuotes(name));
  if (std::optional<Failure> wrong = checkBindings(arguments))
    return usageError(wrong->message);
  Result<target::Host> host =
      target::findHost(arguments.value("--host").value_or("native"));
  if (!host)
    return usageError(host.failure().message);
  Result<Architectures> targets = invocation.catalog.selectArchitectures(
      arguments.value("--target").value_or(""), *host);
  if (!targets)
    return usageError(targets.failure().message);
  return compile(invocation, *targets, name, *host);
}

Command buildCommand() {
  return {
      .name = "build",
      .summary = "compile programs into a C library",
      .usage = "FILE... -o DIR [OPTION]...",
      .description = R"(
Writes NAME.h, libNAME.a, libNAME.so, NAME.fatbin and NAME.json. A FILE is a
.kiln program, a .py module with @kiln.kernel functions, or an .mlir module at
any stage. Building needs no GPU.

--emit stops early. The stages tile, outlined, warp, nvvm and llvm write
NAME.STAGE.mlir, which kiln build takes again; ptx writes NAME.ARCH.ptx, and
interface writes the entries' signatures as NAME.interface.json.)",
      .options =
          {{"-o", "DIR", "the folder to write to", false, "--output"},
           {"--name", "NAME", "the library's name (default: the first file's)"},
           {"--target", "LIST", "architectures, devices, native or all"},
           {"--host", "CPU", "x86_64 or aarch64 (default: this machine's)"},
           kDefineOption,
           kBatchInvariantOption,
           kMaxTilingsOption,
           kChecksOption,
           {"--entry", "LIST", "build only the entries that are named", true},
           {"--tuning", "FILE", "dispatch as kiln tune chose", true},
           {"--bindings", "LIST", "also write rust or python bindings", true},
           {"--emit", "STAGE", "write this stage instead of a library"},
           {"--no-ptx", "", "leave PTX and line tables out of the fatbin"},
           {"--no-dependent-launch", "",
            "never overlap a kernel with its neighbours in the stream"},
           {"--keep-paths", "", "record sources by their paths, for profilers"},
           {"--fatal-notes", "", "fail if ptxas notes a loss of performance"},
           {"--depfile", "FILE", "list the files that were read, for Make"}},
      .examples =
          {"kiln build matmul.kiln -o out --name ops",
           "kiln build matmul.kiln -o out --target H100,sm_80 -D T=f16",
           "kiln build matmul.kiln -o out --target GH200 --host aarch64",
           "kiln build matmul.kiln -o out --target sm_90a --emit ptx"},
      .run = runBuild};
}

} // namespace kiln::cli
