// Reads the plan's decisions and a block's shape from a planned kernel.

#include "kiln/Explain/Plan.h"

#include "kiln/Dialect/Fusion/IR/Fusion.h"
#include "kiln/Dialect/Warp/Analysis/MmaRole.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir;

namespace kiln::explain {

Place placeOf(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  if (!place)
    return {};
  return {place.getFilename().str(), place.getLine(), place.getColumn()};
}

static std::string textOf(DictionaryAttr fields, StringRef key) {
  auto text = fields.getAs<StringAttr>(key);
  return text ? text.str() : "";
}

static int64_t numberOf(DictionaryAttr fields, StringRef key) {
  auto number = fields.getAs<IntegerAttr>(key);
  return number ? number.getInt() : 0;
}

static SmallVector<DictionaryAttr> recordsIn(Attribute attribute) {
  SmallVector<DictionaryAttr> records;
  if (auto list = dyn_cast_if_present<ArrayAttr>(attribute))
    for (Attribute element : list)
      if (auto record = dyn_cast<DictionaryAttr>(element))
        records.push_back(record);
  return records;
}

static std::vector<Choice> readChoices(gpu::GPUFuncOp kernel) {
  std::vector<Choice> choices;
  for (DictionaryAttr record :
       recordsIn(kernel->getAttr(warp::kDecisionsAttr))) {
    Choice choice{textOf(record, "kind"),
                  {textOf(record, "file"), numberOf(record, "line"),
                   numberOf(record, "column")},
                  textOf(record, "chosen"),
                  textOf(record, "detail"),
                  {},
                  textOf(record, "warning")};
    for (DictionaryAttr rejected : recordsIn(record.get("rejected")))
      choice.rejected.push_back(
          {textOf(rejected, "name"), textOf(rejected, "reason")});
    // A peeled or inlined op is decided once for each of its copies.
    if (!llvm::is_contained(choices, choice))
      choices.push_back(std::move(choice));
  }
  std::vector<Choice> sorted;
  auto order = [](const Choice &choice) {
    return std::tie(choice.place.file, choice.place.line, choice.place.column);
  };
  for (Choice &choice : choices) {
    auto after = std::ranges::upper_bound(sorted, order(choice), {}, order);
    sorted.insert(after, std::move(choice));
  }
  return sorted;
}

static std::vector<Role> readRoles(gpu::GPUFuncOp kernel, int64_t threads) {
  auto split = kernel.getOps<warp::RolesOp>();
  if (split.empty())
    return {{"all", threads / layout::kWarpSize}};
  warp::RolesOp op = *split.begin();
  std::vector<Role> roles;
  size_t producers = op.getWarps().size() -
                     (warp::findAccumulatorRings(kernel).empty() ? 1 : 2);
  for (auto [number, warps] : llvm::enumerate(op.getWarps())) {
    std::string name = number == 0 ? "consumers" : "producer";
    if (number > producers)
      name = "MMA";
    else if (number > 0 && producers > 1)
      name += " " + std::to_string(number);
    roles.push_back({name, warps});
    if (auto registers = op.getRegisters())
      roles.back().registers = (*registers)[number];
  }
  // The last role counts the idle warps of its warpgroup.
  roles.back().warps += op.countWarps() - llvm::sum_of(op.getWarps());
  std::ranges::rotate(roles, roles.begin() + 1);
  return roles;
}

static Ring readRing(warp::RingOp ring) {
  std::string engine = ring.usesCpAsync() ? "cp.async" : "ld.global";
  // Both blocks of a pair release a stage together, but each copies its own.
  bool isMulticast = ring.getMulticast() &&
                     !(ring->getParentOp()->hasAttr(warp::kPairedAttr) &&
                       warp::feedsMmaRole(ring));
  if (ring.getTensorMemory())
    engine = "the MMA role, in tensor memory";
  if (ring.usesTma())
    engine = (isMulticast ? "tma multicast" : "tma") +
             (ring.usesCpAsync() ? " and " + engine : "");
  return {engine, static_cast<int64_t>(ring.getStages()), ring.getStageBytes()};
}

std::vector<KernelPlan> readPlans(gpu::GPUModuleOp module) {
  std::vector<KernelPlan> plans;
  for (auto kernel : module.getOps<gpu::GPUFuncOp>()) {
    auto launch = kernel->getAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr);
    if (!launch)
      continue;
    KernelPlan &plan = plans.emplace_back();
    plan.name = kernel.getName();
    plan.place = placeOf(kernel.getLoc());
    if (auto fallback =
            kernel->getAttrOfType<SymbolRefAttr>(warp::kFallbackAttr))
      plan.fallback = fallback.getLeafReference().str();
    plan.tiling = textOf(kernel->getAttrDictionary(), warp::kTilingAttr);
    plan.tilingOf = textOf(kernel->getAttrDictionary(), warp::kTilingOfAttr);
    for (fusion::PhaseOp phase : fusion::phasesOf(kernel))
      plan.phases.push_back(phase.getSingle().str());
    plan.choices = readChoices(kernel);
    plan.threads = launch.getThreads();
    plan.cluster = launch.getCluster();
    plan.persistent = launch.getPersistent();
    plan.sharedBytes = launch.getShared();
    plan.roles = readRoles(kernel, plan.threads);
    for (auto ring : kernel.getOps<warp::RingOp>())
      if (llvm::none_of(ring.getChannels().front()->getUsers(),
                        llvm::IsaPred<warp::SendOp>))
        plan.rings.push_back(readRing(ring));
  }
  return plans;
}

target::Occupancy occupancyOf(const KernelPlan &kernel,
                              const target::Limits &limits) {
  return target::occupancyOf(limits, kernel.threads, kernel.registers,
                             kernel.sharedBytes);
}

} // namespace kiln::explain
