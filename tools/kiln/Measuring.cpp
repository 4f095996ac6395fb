// What `kiln bench` and `kiln tune` both make of a command line.

#include "Measuring.h"

#include "Devices.h"
#include "Sources.h"

#include "kiln/Driver/Driver.h"
#include "kiln/Execution/Device.h"
#include "kiln/Support/Text.h"
#include "kiln/Tuning/Workers.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using kiln::execution::Parameter;

namespace kiln::cli {

std::vector<Option> measuringOptions(std::vector<Option> own) {
  own.insert(
      own.end(),
      {{"--at", "'PARAM=VALUE...'", "one more call, with these values", true},
       kDefineOption,
       kBatchInvariantOption,
       {"--on", "WHERE", "gpu (the default), or sim:ARCH for a dry run"},
       {"--rounds", "N", "how often to repeat each measurement"},
       {"--timeout", "SECONDS",
        "for one library on the device (default: 60)"}});
  return own;
}

Result<int64_t> readCount(const Arguments &arguments, std::string_view name,
                          int64_t otherwise) {
  constexpr int64_t kMost = 1'000'000;
  std::optional<std::string> text = arguments.value(name);
  if (text && (StringRef(*text).getAsInteger(10, otherwise) || otherwise < 1 ||
               otherwise > kMost))
    return Failure{std::string(name) + " takes a number from 1 to " +
                   std::to_string(kMost)};
  return otherwise;
}

/// The common values with those of each --at.
static Result<std::vector<Values>> readCases(const Arguments &arguments,
                                             const Values &common) {
  std::vector<Values> cases;
  for (const std::string &text : arguments.values("--at")) {
    SmallVector<StringRef> words;
    llvm::SplitString(text, words);
    if (auto trouble = readValues(llvm::to_vector_of<std::string>(words),
                                  cases.emplace_back(common)))
      return *trouble;
  }
  return cases.empty() ? std::vector{common} : cases;
}

/// A size with a list of values gives one case for each.
static std::vector<Values> expandSizes(std::vector<Values> cases,
                                       func::FuncOp entry) {
  Result<std::vector<Parameter>> parameters = execution::parametersOf(entry);
  if (!parameters)
    return cases;
  for (const Parameter &parameter : *parameters) {
    std::vector<Values> expanded;
    for (const Values &values : cases) {
      if (parameter.kind != Parameter::Size || !values.contains(parameter.name))
        expanded.push_back(values);
      else
        for (std::string &size : splitAt(values.at(parameter.name), ','))
          expanded.emplace_back(values)[parameter.name] = size;
    }
    cases = std::move(expanded);
  }
  return cases;
}

/// Its compute capability, its number of SMs and its name, with commas between.
static Result<std::string> identifyGpu(bool maySimulate) {
  Result<std::string> capability = execution::findDevice();
  if (!capability)
    return capability;
  Driver driver;
  if (driver.isSimulator() && !maySimulate)
    return Failure{"libcuda.so.1 is the simulator"};
  int device = 0, count = 0;
  char name[256] = "";
  driver.call(KILN_CU(cuDeviceGet), &device, 0);
  driver.call(KILN_CU(cuDeviceGetAttribute), &count,
              CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  driver.call(KILN_CU(cuDeviceGetName), name, int{sizeof(name) - 1}, device);
  return *capability + "," + std::to_string(count) + "," + name;
}

static Exit findGpu(const Invocation &invocation, int64_t seconds, Gpu &gpu) {
  std::string where = invocation.arguments.value("--on").value_or("gpu");
  StringRef simulated = where;
  gpu.isSimulated = simulated.consume_front("sim:");
  if (gpu.isSimulated
          ? simulated.contains(',') || simulated.equals_insensitive("all")
          : where != "gpu")
    return usageError("--on takes gpu or one sim:ARCH, not " + inQuotes(where));
  if (Devices devices; gpu.isSimulated)
    if (Exit chosen = chooseDevices(invocation, devices); chosen != Exit::Done)
      return chosen;
  Result<std::string> identity = tuning::runInWorker(
      seconds, [&] { return identifyGpu(gpu.isSimulated); });
  if (!identity)
    return fail(identity.failure().message +
                "; measuring needs a GPU, or --on sim:sm_90a to rehearse");

  std::vector<std::string> facts = splitAt(*identity, ',');
  llvm::to_integer(facts[1], gpu.multiprocessors);
  gpu.name = gpu.isSimulated ? where : facts[2];
  const target::Catalog &catalog = invocation.catalog;
  Result<target::Target> found =
      catalog.find(gpu.isSimulated ? simulated.str() : gpu.name);
  if (!found)
    found = catalog.find(facts[0]);
  if (!found)
    return fail(found.failure());
  gpu.target = *found;
  return Exit::Done;
}

Exit withMeasuring(const Invocation &invocation, const std::string &command,
                   int64_t defaultRounds,
                   function_ref<Exit(const Measuring &)> run) {
  const Arguments &arguments = invocation.arguments;
  Result<CallWords> call = readCall(arguments.positionals(), command);
  if (!call)
    return usageError(call.failure().message);
  Result<std::vector<Values>> cases = readCases(arguments, call->values);
  if (!cases)
    return usageError(cases.failure().message);
  Result<int64_t> rounds = readCount(arguments, "--rounds", defaultRounds),
                  seconds = readCount(arguments, "--timeout", 60);
  if (!rounds || !seconds)
    return usageError((rounds ? seconds : rounds).failure().message);
  Gpu gpu;
  if (Exit found = findGpu(invocation, *seconds, gpu); found != Exit::Done)
    return found;

  Sources sources;
  sources.needOnly({call->entry});
  frontend::Program program = sources.load(call->file, invocation);
  if (!program)
    return Exit::Failed;
  if (auto tooLate = requireTileStage(*program.module, "kiln " + command))
    return fail(*tooLate);
  Result<func::FuncOp> entry = chooseEntry(*program.module, *call);
  if (!entry)
    return fail(entry.failure());
  specialize::Specialiser specialiser(
      program, invocation.defines, [&](const specialize::Defines &defines) {
        return sources.load(call->file, defines);
      });
  return run({invocation, specialiser, call->file, *entry,
              expandSizes(*cases, *entry), gpu, *rounds, *seconds});
}

Result<tuning::Problem> Measuring::problemOf(const Values &values) const {
  Result<std::vector<Parameter>> parameters = execution::parametersOf(entry);
  if (!parameters)
    return parameters.failure();
  auto arguments = execution::makeArguments(
      *parameters, values, {.noisyOutputs = true, .warn = warnOfValue});
  if (!arguments)
    return arguments.failure();
  return tuning::Problem{func::FuncOp(entry).getName().str(), *parameters,
                         std::move(*arguments), gpu.multiprocessors};
}

std::string describe(const tuning::Problem &problem) {
  specialize::Sizes sizes = sizesOf(problem);
  std::string text = problem.entry;
  for (const Parameter &parameter : problem.parameters)
    if (parameter.kind == Parameter::Size)
      text +=
          " " + parameter.name + "=" + std::to_string(sizes[parameter.name]);
  return text;
}

std::string describeTime(double seconds) {
  if (seconds < 1e-3)
    return llvm::formatv("{0:f2} us", seconds * 1e6);
  return llvm::formatv("{0:f3} ms", seconds * 1e3);
}

} // namespace kiln::cli
