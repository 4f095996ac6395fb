// Gathers a report: compiles a copy of the program, and costs its entries.

#include "kiln/Explain/Report.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Package/Image.h"
#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Support/Nearest.h"
#include "kiln/Support/Text.h"

using namespace mlir;

namespace kiln::explain {

/// Adds the names that `values` may give for this entry to `names`.
static Result<EntryCost> costEntry(func::FuncOp entry, Values values,
                                   std::vector<std::string> &names) {
  EntryCost cost{.name = entry.getName().str()};
  for (BlockArgument argument : entry.getArguments()) {
    unsigned index = argument.getArgNumber();
    auto named = entry.getArgAttrOfType<StringAttr>(index, tile::kNameAttr);
    if (!named || !argument.getType().isSignlessInteger())
      continue;
    std::string name = named.str();
    if (!llvm::is_contained(names, name))
      names.push_back(name);
    if (!tile::isSize(argument))
      continue;
    if (auto fixed =
            entry.getArgAttrOfType<IntegerAttr>(index, tile::kFixedAttr);
        fixed && values.try_emplace(name, fixed.getInt()).first->second !=
                     fixed.getInt())
      return Failure{"-D has fixed " + name + " at " +
                     std::to_string(fixed.getInt())};
    if (!values.contains(name))
      cost.missingSizes.push_back(name);
    else if (values[name] < 0)
      return Failure{"the size " + name + " cannot be negative"};
    else
      cost.sizes.emplace_back(name, values[name]);
  }
  if (cost.missingSizes.empty())
    cost.work = countWork(entry, values);
  return cost;
}

Result<std::vector<EntryCost>> costEntries(ModuleOp program, StringRef only,
                                           const Values &values) {
  std::vector<EntryCost> costs;
  std::vector<std::string> entryNames;
  std::vector<std::string> valueNames;
  for (func::FuncOp entry : tile::entriesOf(program)) {
    entryNames.push_back(entry.getName().str());
    if (!only.empty() && entry.getName() != only)
      continue;
    Result<EntryCost> cost = costEntry(entry, values, valueNames);
    if (!cost)
      return cost.failure();
    costs.push_back(*cost);
  }
  if (costs.empty() && !only.empty())
    return Failure{"there is no entry " + inQuotes(only) +
                   suggestOrList(only, entryNames)};
  for (const auto &[name, value] : values)
    if (name != kSmCount && !llvm::is_contained(valueNames, name))
      return Failure{
          "there is no size " + inQuotes(name) +
          suggestOrList(name, valueNames) +
          (valueNames.empty() ? "" : " (a constant is set with -D)")};
  return costs;
}

/// Lowers the planned module, and adds what the assembler reports.
static LogicalResult addResources(ModuleOp planned,
                                  const target::Architecture &architecture,
                                  MutableArrayRef<KernelPlan> plans) {
  if (failed(lowerTo(Stage::NVVM, planned, &architecture)))
    return failure();
  auto images = package::compileImages(planned);
  if (failed(images))
    return failure();
  for (const package::Image &image : *images)
    for (const package::Kernel &built : image.kernels)
      for (KernelPlan &plan : plans)
        if (plan.name == built.name) {
          plan.registers = built.resources.registers;
          plan.spillBytes = built.resources.spillStores;
          plan.stackBytes = built.resources.stack;
          plan.sharedBytes += built.resources.staticShared;
          if (auto shares = built.roleRegisters)
            for (Role &role : plan.roles)
              role.registers = &role == &plan.roles.back() ? shares->consumer
                                                           : shares->producer;
        }
  return success();
}

FailureOr<Report> makeReport(MLIRContext &context, Planner plan,
                             const target::Target &target,
                             std::vector<EntryCost> entries,
                             const Values &values) {
  Report report{target, {}, std::move(entries)};
  ScheduleRecorder recorder(context);
  OwningOpRef<ModuleOp> planned = plan();
  if (!planned)
    return failure();
  for (gpu::GPUModuleOp image : host::imagesOf(*planned)) {
    llvm::append_range(report.kernels, readPlans(image));
    for (auto kernel : image.getOps<gpu::GPUFuncOp>())
      report.anatomies[kernel.getName().str()] = recorder.anatomyOf(kernel);
  }
  // This stage and the next have the same host code.
  if (failed(addResources(*planned, *target.architecture, report.kernels)))
    return failure();
  for (const EntryCost &entry : report.entries) {
    if (!entry.work || entry.work->refusal || !target.device ||
        !target.device->smCount)
      continue;
    Values all = values;
    all.insert(entry.sizes.begin(), entry.sizes.end());
    Launches launches =
        findLaunches(planned->lookupSymbol<func::FuncOp>(entry.name), all,
                     report.kernels, target);
    llvm::append_range(report.grids, launches.grids);
    for (const std::string &reason : launches.unfused)
      report.unfused.emplace_back(entry.name, reason);
  }
  return report;
}

} // namespace kiln::explain
