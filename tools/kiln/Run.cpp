// `kiln run`: calls one entry in the interpreter, on a GPU or on the simulator.

#include "Calls.h"
#include "Command.h"
#include "Devices.h"
#include "Outputs.h"
#include "Sources.h"

#include "kiln/Execution/Device.h"
#include "kiln/Execution/Verifier.h"
#include "kiln/Package/Library.h"
#include "kiln/Package/Tools.h"
#include "kiln/Specialize/Dispatch.h"
#include "kiln/Support/Progress.h"
#include "kiln/Support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kiln::execution;

namespace kiln::cli {
namespace {

/// What the command line asks for.
struct Request : CallWords {
  Placement placement;
  int64_t seed = 0, repeats = 1, tiling = 0;
  bool verifies = false;
  /// The name of each device to run on; none for the interpreter.
  std::vector<std::string> devices;
  std::vector<const target::Architecture *> targets;
};

Result<Request> readRequest(const Arguments &arguments) {
  Result<CallWords> call = readCall(arguments.positionals(), "run");
  if (!call)
    return call.failure();
  Request request;
  static_cast<CallWords &>(request) = *call;
  request.verifies = arguments.has("--verify");
  constexpr int64_t kMost = INT32_MAX;
  for (auto [name, number] : {std::pair{"--seed", &request.seed},
                              {"--repeat", &request.repeats},
                              {"--tiling", &request.tiling},
                              {"--pad", &request.placement.padding},
                              {"--offset", &request.placement.offset}})
    if (StringRef(arguments.value(name).value_or(std::to_string(*number)))
            .getAsInteger(10, *number) ||
        *number < 0 || *number > kMost)
      return Failure{std::string(name) + " takes a number from 0 to " +
                     std::to_string(kMost)};
  return request;
}

/// Prints a line for each output, and says whether all agree. Adds to `doubts`
/// what the comparison could not settle.
bool report(const std::string &device, const Verifier &verifier,
            ArrayRef<Argument> found, std::vector<std::string> &doubts) {
  bool agrees = true;
  int64_t verified = 0, open = 0;
  size_t earlierDoubts = doubts.size();
  for (const Finding &finding : verifier.judge(found)) {
    const auto &[name, comparison, assessment, worst] = finding;
    int64_t unverified = assessment.open + assessment.loose;
    verified += assessment.size - unverified;
    open += unverified;
    agrees &= comparison.agrees();
    // Where errors grow at every step, their bounds are only estimates.
    std::string caution =
        assessment.compounds && !assessment.isSettled
            ? "; rounding may be the cause, since errors compound here: try "
              "fewer steps"
            : "";
    if (comparison.mismatches) {
      fail(llvm::formatv("on {0}, {1} of {2} elements of '{3}' differ from the "
                         "interpreter's; at worst {4}{5}",
                         device, comparison.mismatches, assessment.size, name,
                         worst, caution));
    } else if (!comparison.agrees()) {
      fail("on " + device + ", " + comparison.norm.describe(name) +
           "; at worst " + worst + caution);
    } else if (!assessment.isSettled) {
      doubts.push_back("on " + device + ", " + assessment.describeDoubt(name));
    } else {
      llvm::outs() << device << ": " << assessment.size - unverified
                   << " elements of '" << name << "' verified ("
                   << (comparison.worst < 0 ? "" : "at worst ") << worst << ")";
      if (assessment.loose)
        llvm::outs() << "; " << assessment.loose
                     << " more agree, but only within a wide tolerance";
      if (assessment.open)
        llvm::outs() << "; " << assessment.open
                     << " not compared, which rounding or order leaves open";
      if (assessment.compounds && comparison.worst >= 0)
        llvm::outs() << llvm::formatv(
            "; in norm the bound is {0} of the result, and the errors use "
            "{1:p0} of it",
            assessment.describeBound(), comparison.norm.share());
      llvm::outs() << '\n';
    }
  }
  if (verified == 0 && open > 0 && doubts.size() == earlierDoubts)
    doubts.push_back("on " + device +
                     ", rounding or order leaves every element open");
  return agrees;
}

/// Makes the call again until it has been made `repeats` times.
std::optional<Failure> repeat(DeviceCall call, int64_t repeats,
                              ArrayRef<Parameter> parameters,
                              ArrayRef<Argument> initial,
                              ArrayRef<Argument> first) {
  while (++call.round < repeats) {
    Result<std::vector<Argument>> again = cloneArguments(initial);
    if (!again)
      return again.failure();
    if (std::optional<Failure> trouble = callOnDevice(call, parameters, *again))
      return trouble;
    if (auto change = checkRepeated(parameters, first, *again, call.round))
      return change;
  }
  return std::nullopt;
}

/// Builds the library and calls it on each device. `verifier` may be null.
Exit runOnDevices(const Invocation &invocation, const Request &request,
                  const specialize::Specialiser &specialiser,
                  func::FuncOp entry, ArrayRef<Parameter> parameters,
                  ArrayRef<Argument> initial, const Verifier *verifier) {
  DeviceCall call{.library = "run",
                  .entry = entry.getName().str(),
                  .placement = request.placement,
                  .tiling = request.tiling};
  specialize::CallSizes sizes;
  for (auto [parameter, argument] : llvm::zip(parameters, initial))
    if (!parameter.isTensor() && !isFloat(parameter.element))
      sizes.sizes[parameter.name] = argument.scalar.integer;
  specialize::OwnedModule lowered =
      planToFit(specialiser, request.targets, {}, nullptr,
                request.tiling ? nullptr : &sizes);
  if (!lowered)
    return Exit::Failed;
  auto files =
      package::buildLibrary(*lowered, request.targets, {.name = call.library});
  if (failed(files))
    return Exit::Failed;
  package::Workshop workshop;
  Result<std::string> path = workshop.write("librun.so", (*files)["librun.so"]);
  if (!path)
    return fail(path.failure());
  call.path = *path;

  bool agrees = true;
  std::vector<std::string> doubts;
  for (const std::string &device : request.devices) {
    Result<std::vector<Argument>> arguments = cloneArguments(initial);
    if (!arguments)
      return fail(arguments.failure());
    HeldDevice held(call.device);
    std::optional<Failure> trouble;
    {
      ProgressStep step("running " + call.entry + " on " + device);
      trouble = callOnDevice(call, parameters, *arguments);
      if (!trouble)
        trouble =
            repeat(call, request.repeats, parameters, initial, *arguments);
    }
    if (trouble)
      return fail("on " + device + ", " + trouble->message);
    if (verifier)
      agrees &= report(device, *verifier, *arguments, doubts);
    if (++call.device == std::ssize(request.devices) &&
        showOutputs(invocation.arguments, parameters, *arguments) != Exit::Done)
      return Exit::Failed;
  }
  if (!agrees)
    return Exit::Failed;
  for (const std::string &doubt : doubts)
    fail("not verified: " + doubt);
  return doubts.empty() ? Exit::Done : Exit::Failed;
}

LogicalResult interpretShowingProgress(func::FuncOp entry,
                                       MutableArrayRef<Argument> arguments,
                                       const interpreter::Options &options) {
  ProgressStep step("interpreting " + entry.getName().str());
  return interpret(entry, arguments, options);
}

/// Runs the entry in the interpreter alone, which also prints and saves.
Exit runInterpreted(const Invocation &invocation, func::FuncOp entry,
                    ArrayRef<Parameter> parameters,
                    MutableArrayRef<Argument> arguments,
                    interpreter::Options how) {
  const Arguments &options = invocation.arguments;
  std::vector<std::string> variables = listedBy(options, kSaveOption.name);
  for (const std::string &variable : variables)
    if (!interpreter::Recording::isSavedBy(entry, variable))
      return fail("--save names " + inQuotes(variable) + ", but " +
                  inQuotes(entry.getName()) +
                  " assigns no value and no scratch tensor to that name");
  interpreter::Recording recording(variables);
  how.output = &llvm::outs();
  how.recording = &recording;
  bool hasRun = succeeded(interpretShowingProgress(entry, arguments, how));
  // What led up to a failure is worth the most.
  if (!variables.empty() && showSaved(options, recording) != Exit::Done)
    return Exit::Failed;
  return hasRun ? showOutputs(options, parameters, arguments) : Exit::Failed;
}

Exit runProgram(const Invocation &invocation, const Request &request) {
  const Arguments &options = invocation.arguments;
  Sources sources;
  sources.needOnly({request.entry});
  frontend::Program program = sources.load(request.file, invocation);
  if (!program)
    return Exit::Failed;
  Result<func::FuncOp> entry = chooseEntry(*program.module, request);
  if (!entry)
    return fail(entry.failure());
  specialize::isolate(*entry);
  Result<std::vector<Parameter>> parameters = parametersOf(*entry);
  if (!parameters)
    return fail(parameters.failure());
  Result<std::vector<Argument>> initial = makeArguments(
      *parameters, request.values,
      {static_cast<uint64_t>(request.seed), request.verifies, warnOfValue});
  if (!initial)
    return fail(initial.failure());

  interpreter::Options how{options.has("--strict"), options.has("--float64")};
  how.findsNan = options.has("--find-nan");
  if (request.devices.empty())
    return runInterpreted(invocation, *entry, *parameters, *initial, how);
  // The devices of a run have equally many SMs. One that cannot be had is
  // reported at its call.
  if (Result<int64_t> count = countMultiprocessors(0))
    how.multiprocessors = *count;
  Verifier verifier(*entry, *parameters, *initial, how);
  if (request.verifies && failed(verifier.computeExpected()))
    return Exit::Failed;
  // Only the interpreter can see a stray access, or where a NaN arises.
  if ((how.strict || how.findsNan) && !request.verifies) {
    Result<std::vector<Argument>> copy = cloneArguments(*initial);
    if (!copy)
      return fail(copy.failure());
    if (failed(interpretShowingProgress(*entry, *copy, how)))
      return Exit::Failed;
  }
  // Other `tune` values would round elsewhere than the interpreter has.
  program.tunables.clear();
  specialize::Specialiser specialiser(
      program, invocation.defines, [&](const specialize::Defines &defines) {
        return sources.load(request.file, defines);
      });
  return runOnDevices(invocation, request, specialiser, *entry, *parameters,
                      *initial, request.verifies ? &verifier : nullptr);
}

Exit runRun(const Invocation &invocation) {
  Result<Request> request = readRequest(invocation.arguments);
  if (!request)
    return usageError(request.failure().message);
  Devices devices;
  if (!invocation.arguments.has(kSaveOption.name)) {
    if (Exit chosen = chooseDevices(invocation, devices); chosen != Exit::Done)
      return chosen;
  } else if (invocation.arguments.value("--on").value_or("cpu") != "cpu") {
    return usageError("only the interpreter can save a variable; use --on cpu");
  }
  if (devices.names.empty() && request->verifies)
    return usageError("--verify compares a device with the interpreter; add "
                      "--on gpu or --on sim:sm_90a");
  auto targets = invocation.catalog.selectArchitectures(
      invocation.arguments.value("--target").value_or(devices.targets));
  if (!targets)
    return usageError(targets.failure().message);
  request->devices = devices.names;
  request->targets = *targets;
  return runProgram(invocation, *request);
}

} // namespace

Command runCommand() {
  return {
      .name = "run",
      .summary = "call an entry, and show or save its outputs",
      .usage = "FILE [ENTRY] [PARAM=VALUE]... [OPTION]...",
      .description = R"(
A PARAM is a size, a scalar or a tensor. A tensor takes a .npy, .npz or
.safetensors file, a sharded checkpoint's index or folder, a number to fill it
with, a list 1,2,3, or a range LO..HI of random values. FILE:NAME chooses one of
a file's tensors.

Sizes are inferred from files where possible. Floats and narrow integers that
are not given are seeded random. An output that is given starts with its values.

WHERE is gpu, cpu (the interpreter, which defines what a program means), or
sim:ARCH, where ARCH may be a list or all. The default is gpu if there is one.)",
      .options =
          {{"--on", "WHERE", "gpu, cpu or sim:ARCH"},
           {"-o", "DIR", "write each output as DIR/PARAM.npy", false,
            "--output"},
           {"-q", "", "do not show the outputs", false, "--quiet"},
           kDefineOption,
           kBatchInvariantOption,
           kMaxTilingsOption,
           {"--tiling", "N", "use tiling N, as numbered by kiln explain"},
           {"--verify", "", "compare the device with the interpreter"},
           {"--strict", "", "fail if an access reaches outside a tensor"},
           kChecksOption,
           kSaveOption,
           {"--find-nan", "", "name where the first NaN arises"},
           {"--float64", "", "interpret f32 arithmetic in f64"},
           {"--seed", "N", "the seed of random inputs (default: 0)"},
           {"--repeat", "N",
            "run N times on the device; the bits must not change"},
           {"--pad", "N", "put N elements between rows on the device"},
           {"--offset", "N", "misalign tensors on the device by N elements"},
           {"--target", "LIST", "what to compile for (default: the device)"}},
      .examples =
          {"kiln run matmul.kiln a=a.npy b=b.npy -o results",
           "kiln run matmul.kiln M=200 N=300 K=100 --on sim:sm_90a --verify",
           "kiln run rows.kiln softmax M=4 N=1000 --on cpu --strict"},
      .run = runRun};
}

} // namespace kiln::cli
