// Builds a library, and takes it through the gates.

#include "kiln/Contract/Contract.h"

#include "Cases.h"
#include "Coverage.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Package/Library.h"
#include "kiln/Package/Tools.h"
#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Support/Text.h"

#include <deque>

using namespace mlir;

namespace kiln::contract {
namespace {

constexpr const char *kNoSubjects =
    "it needs entries that the interpreter can run, as in a .kiln file";

/// Replaces each choice by target with the side that `target` takes.
void resolveFor(StringRef target, func::FuncOp entry) {
  entry.walk([&](host::IfTargetOp choice) {
    Region &side = choice.getTarget() == target ? choice.getThenRegion()
                                                : choice.getElseRegion();
    IRRewriter rewriter(choice);
    rewriter.inlineBlockBefore(&side.front(), choice);
    rewriter.eraseOp(choice);
  });
}

class Checker {
public:
  explicit Checker(const Options &options) : options(options) {
    report.gates = options.gates;
    report.isQuick = options.effort == Effort::Quick;
    for (const std::string &name : options.devices)
      devices.emplace_back(name, static_cast<int>(devices.size()));
    // The edges go last, to count what the other gates have launched too.
    for (Gate gate : {Gate::Special, Gate::Repeat, Gate::Accumulation,
                      Gate::Batch, Gate::Edges})
      if (options.gates.contains(gate))
        callingGates.push_back(gate);
  }

  Trouble readBaseline() {
    if (options.baseline.empty())
      return std::nullopt;
    Result<std::string> text = package::readFile(options.baseline);
    if (!text)
      return text.failure();
    Result<Manifest> read = readManifest(decodeText(*text));
    if (!read)
      return Failure{"in " + inQuotes(options.baseline) + ", " +
                     read.failure().message};
    baseline = *read;
    return std::nullopt;
  }

  Trouble checkBinaries(StringRef text, StringRef fatbin) {
    Result<Manifest> read = readManifest(text);
    Result<Cubins> cubins = readFatbin(fatbin);
    if (!read || !cubins)
      return read ? cubins.failure() : read.failure();
    manifest = *read;
    report.ptxas = manifest.ptxas;
    if (baseline) {
      report.baseline = options.baseline;
      compareWithBaseline(*baseline, manifest, report);
    }
    if (!options.gates.contains(Gate::Limits))
      return std::nullopt;
    for (const Outcome &outcome : checkLimits(manifest, *cubins, options))
      add(outcome);
    for (Device &device : devices)
      if (options.asksDriver)
        add(device.checkLimits(manifest, *cubins, fatbin, options.catalog));
    return std::nullopt;
  }

  Trouble checkProgram(const specialize::Specialiser &specialiser,
                       const std::string &name) {
    ModuleOp module = specialiser.getModule();
    Result<std::vector<Subject>> found = findSubjects(specialiser.getProgram());
    if (!found)
      return found.failure();
    subjects = std::move(*found);
    if (subjects.empty() && options.gates.contains(Gate::Reference))
      add({Gate::Reference, name, "cpu", false, Verdict::NotRun, kNoSubjects});
    if (options.gates.contains(Gate::Reference))
      for (const Subject &subject : subjects)
        add(runReferenceGate(subject, options));
    if (options.gates == std::set{Gate::Reference})
      return std::nullopt;
    FailureOr<package::Files> files = build(specialiser, name);
    if (failed(files)) {
      for (Gate gate : options.gates)
        if (gate != Gate::Reference)
          add({gate, name, "any target", false,
               gate == Gate::Limits ? Verdict::Fail : Verdict::NotRun,
               "the library does not build"});
      return std::nullopt;
    }
    if (Trouble trouble =
            checkBinaries((*files)[name + ".json"], (*files)[name + ".fatbin"]))
      return trouble;
    if (callingGates.empty() || reportIdleGates(name))
      return std::nullopt;

    package::Workshop workshop;
    std::string shared = "lib" + name + ".so";
    Result<std::string> path = workshop.write(shared, (*files)[shared]);
    if (!path)
      return path.failure();
    // The controls go first, since a fault of an entry may end a GPU's use.
    std::vector<const target::Architecture *> used;
    for (const target::Architecture *each : options.targets)
      if (isRun(each->name))
        used.push_back(each);
    Testbed testbed{options, {}, *path, name};
    for (Device &device : devices)
      testbed.devices.push_back(&device);
    for (const Outcome &outcome :
         runControls(*module.getContext(), used, testbed.devices, options))
      add(outcome);
    for (const Subject &subject : subjects)
      checkEntry(subject, testbed);
    return std::nullopt;
  }

  Report report;

private:
  void add(const Outcome &outcome) {
    options.onOutcome(report.outcomes.emplace_back(outcome));
  }

  /// Whether some device loads the image of this target.
  bool isRun(StringRef target) const {
    return llvm::any_of(devices, [&](const Device &device) {
      const Manifest::Target *image =
          device.imageIn(manifest, options.catalog, false);
      return image && image->name == target;
    });
  }

  /// Stops on the way to read the plans, which later stages no longer show.
  FailureOr<package::Files> build(const specialize::Specialiser &specialiser,
                                  const std::string &name) {
    Step step(options, "building " + name);
    const frontend::Program &program = specialiser.getProgram();
    bool mayTune = stageOf(program.module.get()) == Stage::Tile &&
                   !(options.dispatch.empty() && program.origins.empty());
    specialize::OwnedModule lowered =
        mayTune ? planToFit(specialiser, options.targets, options.dispatch,
                            [&](ModuleOp module) { tuned = module.clone(); })
                : program.module.get().clone();
    if (!lowered)
      return failure();
    ModuleOp module = *lowered;
    if (stageOf(module) <= Stage::Warp) {
      if (failed(lowerTo(Stage::Warp, module, options.targets)))
        return failure();
      for (gpu::GPUModuleOp image : host::imagesOf(module))
        if (auto target =
                image->getAttrOfType<warp::TargetAttr>(warp::kTargetAttr))
          plans[target.getArchitecture().name] = explain::readPlans(image);
    }
    package::LibraryOptions how{.name = name, .defines = options.defines};
    for (const target::Architecture *each : options.targets)
      how.documentHashes[each->name] = options.catalog.hashOf(*each);
    return package::buildLibrary(module, options.targets, how);
  }

  /// Says so, and gives true, if the gates that call entries cannot run.
  bool reportIdleGates(const std::string &library) {
    std::string reason;
    for (const Device &device : devices)
      if (device.trouble())
        reason = device.trouble()->message;
      else if (!device.imageIn(manifest, options.catalog, false))
        reason = "no target of the library runs on " + device.name;
    if (devices.empty())
      reason = "it needs a device; use --on gpu or --on sim:sm_90a";
    if (subjects.empty())
      reason = kNoSubjects;
    if (reason.empty())
      return false;
    for (Gate gate : callingGates)
      add({gate, library,
           devices.empty() ? "cpu" : llvm::join(options.devices, ","), false,
           Verdict::NotRun, reason});
    return true;
  }

  const Manifest::Target &imageOf(const Device &device) const {
    return *device.imageIn(manifest, options.catalog, false);
  }

  /// Other tiles round in other places, so each device is held to the entry as
  /// tuning has left it for that device's target.
  void checkEntry(const Subject &subject, const Testbed &testbed) {
    auto entry =
        tuned ? tuned->lookupSymbol<func::FuncOp>(subject.name) : nullptr;
    if (!entry ||
        specialize::textOf(entry) == specialize::textOf(subject.reference))
      return runGates(subject, testbed);
    for (Device *device : testbed.devices) {
      OwningOpRef<func::FuncOp> resolved = entry.clone();
      resolveFor(imageOf(*device).name, *resolved);
      Subject own = subject;
      own.reference = *resolved;
      own.isTuned = true;
      specialize::DispatchTable table = options.dispatch;
      for (const auto &[sizes, candidate] :
           table[subject.name][imageOf(*device).name].tuned)
        own.tunedSizes.push_back(sizes);
      runGates(own, {options, {device}, testbed.path, testbed.library});
    }
  }

  void runGates(Subject subject, const Testbed &testbed) {
    std::vector<explain::KernelPlan> own;
    for (const Device *device : testbed.devices)
      for (const Manifest::Kernel &kernel : imageOf(*device).kernels)
        for (const explain::KernelPlan &plan : plans[imageOf(*device).name])
          if (kernel.entry == subject.name && plan.name == kernel.name)
            own.push_back(plan);
    subject.structure = findStructure(subject, own);

    std::vector<std::set<std::string>> launched(testbed.devices.size());
    for (Gate gate : callingGates) {
      for (auto [tally, device, seen] : llvm::zip(
               runGate(gate, subject, testbed), testbed.devices, launched)) {
        seen.merge(tally.launched);
        if (gate == Gate::Edges && tally.outcome.verdict == Verdict::Pass)
          listNotReached(imageOf(*device), plans[imageOf(*device).name],
                         subject, seen, tally.outcome);
        add(tally.outcome);
      }
    }
  }

  const Options &options;
  std::vector<Gate> callingGates;
  std::deque<Device> devices;
  std::optional<Manifest> baseline;
  Manifest manifest;
  std::vector<Subject> subjects;
  /// The program with the choices of tuning, if it could have any.
  specialize::OwnedModule tuned;
  /// By the name of each target.
  std::map<std::string, std::vector<explain::KernelPlan>> plans;
};

} // namespace

Result<Report> checkProgram(const specialize::Specialiser &specialiser,
                            const std::string &name, const Options &options) {
  Checker checker(options);
  Trouble trouble = checker.readBaseline();
  if (trouble || (trouble = checker.checkProgram(specialiser, name)))
    return *trouble;
  return checker.report;
}

Result<Report> checkLibrary(StringRef manifest, StringRef fatbin,
                            const Options &options) {
  Checker checker(options);
  Trouble trouble = checker.readBaseline();
  if (trouble || (trouble = checker.checkBinaries(manifest, fatbin)))
    return *trouble;
  return checker.report;
}

} // namespace kiln::contract
