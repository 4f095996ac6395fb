// Writes reports for programs. docs/explain.md lists the keys.

#include "kiln/Explain/Report.h"

#include "llvm/Support/JSON.h"

using llvm::json::Array;
using llvm::json::Object;
using llvm::json::Value;

namespace kiln::explain {

static constexpr int kReportVersion = 1;

/// A file's name need not be UTF-8.
static Value fileOf(const Place &place) {
  return llvm::json::isUTF8(place.file) ? place.file
                                        : llvm::json::fixUTF8(place.file);
}

static Value toJson(const Choice &choice) {
  Array rejected;
  for (const Rejection &rejection : choice.rejected)
    rejected.push_back(Object{{"candidate", rejection.candidate},
                              {"reason", rejection.reason}});
  return Object{
      {"kind", choice.kind},
      {"file", fileOf(choice.place)},
      {"line", choice.place.line},
      {"column", choice.place.column},
      {"chosen", choice.chosen},
      {"detail", choice.detail},
      {"rejected", std::move(rejected)},
      {"warning", choice.warning.empty() ? Value(nullptr) : choice.warning}};
}

static Value toJson(const KernelPlan &kernel, const Report &report) {
  const target::Limits &limits = report.target.architecture->limits;
  Array tilings;
  if (auto own = report.tilings.find(kernel.name); own != report.tilings.end())
    for (const Tiling &tiling : own->second)
      tilings.push_back(Object{{"tiling", tiling.words},
                               {"predicted_seconds", tiling.seconds},
                               {"chosen_parts", tiling.parts}});
  Array choices;
  for (const Choice &choice : kernel.choices)
    choices.push_back(toJson(choice));
  Array roles;
  for (const Role &role : kernel.roles)
    roles.push_back(Object{{"name", role.name},
                           {"warps", role.warps},
                           {"registers", role.registers}});
  Array rings;
  for (const Ring &ring : kernel.rings)
    rings.push_back(Object{{"engine", ring.engine},
                           {"stages", ring.stages},
                           {"stage_bytes", ring.stageBytes}});
  target::Occupancy occupancy = occupancyOf(kernel, limits);
  return Object{
      {"name", kernel.name},
      {"file", fileOf(kernel.place)},
      {"line", kernel.place.line},
      {"fallback", kernel.fallback.empty() ? Value(nullptr) : kernel.fallback},
      {"choices", std::move(choices)},
      {"tilings", std::move(tilings)},
      {"roles", std::move(roles)},
      {"rings", std::move(rings)},
      {"threads", kernel.threads},
      {"cluster", kernel.cluster},
      {"persistent", kernel.persistent},
      {"shared_bytes", kernel.sharedBytes},
      {"shared_limit_bytes", limits.sharedOptIn},
      {"registers", kernel.registers},
      {"spill_bytes", kernel.spillBytes},
      {"stack_bytes", kernel.stackBytes},
      {"occupancy", Object{{"blocks_per_sm", occupancy.blocksPerSm},
                           {"limited_by", Array(occupancy.limitedBy)}}}};
}

static Value toJson(const Work &work, const target::Target &target) {
  Object operations;
  for (const auto &[type, count] : work.operations)
    operations[type] = count;
  LeastTime time = work.refusal ? LeastTime() : leastTime(work, target);
  return Object{
      {"operations", std::move(operations)}, {"bytes", work.bytes},
      {"complete", work.complete},           {"refusal", work.refusal},
      {"product_seconds", time.products},    {"memory_seconds", time.memory},
      {"least_seconds", time.whole()}};
}

static Value toJson(const EntryCost &entry, const Report &report) {
  const target::Target &target = report.target;
  Array grids;
  for (const Grid &grid : report.grids)
    if (grid.entry == entry.name)
      grids.push_back(Object{{"kernel", grid.kernel},
                             {"blocks", grid.blocks},
                             {"iterations", grid.iterations},
                             {"resident_blocks", grid.resident},
                             {"launches", grid.launches}});
  Array unfused;
  for (const auto &[name, reason] : report.unfused)
    if (name == entry.name)
      unfused.push_back(reason);
  Object sizes;
  for (const auto &[name, value] : entry.sizes)
    sizes[name] = value;
  for (const std::string &name : entry.missingSizes)
    sizes[name] = nullptr;
  return Object{{"name", entry.name},
                {"sizes", std::move(sizes)},
                {"grids", std::move(grids)},
                {"not_fused", std::move(unfused)},
                {"work", entry.work ? toJson(*entry.work, target) : nullptr}};
}

void printJson(llvm::ArrayRef<Report> reports, llvm::raw_ostream &out) {
  Array targets;
  for (const Report &report : reports) {
    const target::Target &target = report.target;
    Array kernels;
    for (const KernelPlan &kernel : report.kernels)
      kernels.push_back(toJson(kernel, report));
    Array entries;
    for (const EntryCost &entry : report.entries)
      entries.push_back(toJson(entry, report));
    targets.push_back(
        Object{{"architecture", target.architecture->name},
               {"device", target.device ? Value(target.device->name) : nullptr},
               {"kernels", std::move(kernels)},
               {"entries", std::move(entries)}});
  }
  llvm::json::OStream(out, 2).value(
      Object{{"version", kReportVersion}, {"targets", std::move(targets)}});
  out << "\n";
}

} // namespace kiln::explain
