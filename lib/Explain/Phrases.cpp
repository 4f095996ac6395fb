// Puts a report's figures into words.

#include "Phrases.h"

#include "kiln/Support/Lines.h"
#include "kiln/Support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using llvm::formatv;

namespace kiln::explain {

std::string counted(int64_t count, const std::string &noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string scaled(double value, llvm::ArrayRef<const char *> units) {
  while (value >= 1000 && units.size() > 1) {
    value /= 1000;
    units = units.drop_front();
  }
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.4g %s", value, units[0]);
  return text;
}

static std::string duration(double seconds) {
  return scaled(seconds * 1e9, {"ns", "us", "ms", "s"});
}

llvm::SmallVector<llvm::StringRef> linesOf(const llvm::SourceMgr &sources,
                                           llvm::StringRef file) {
  for (unsigned id = 1; id <= sources.getNumBuffers(); ++id)
    if (sources.getMemoryBuffer(id)->getBufferIdentifier() == file)
      return llvm::to_vector_of<llvm::StringRef>(
          splitLines(sources.getMemoryBuffer(id)->getBuffer()));
  return {};
}

bool isIdleFallback(const KernelPlan &kernel, const Report &report) {
  return std::ranges::count(report.kernels, kernel.name,
                            &KernelPlan::fallback) &&
         !std::ranges::count(report.grids, kernel.name, &Grid::kernel);
}

static std::string describeTiling(const Tiling &tiling,
                                  const KernelPlan &kernel) {
  std::string text = tiling.words;
  if (tiling.seconds)
    text += ": " + duration(*tiling.seconds) + " predicted";
  if (tiling.parts > 1 &&
      !llvm::is_contained(llvm::split(tiling.words, ' '), "split"))
    return text + formatv(", chosen, in clusters of {0}", tiling.parts).str();
  if (tiling.parts > 1)
    return text + formatv(", chosen, in {0} parts", tiling.parts).str();
  if (tiling.parts)
    return text + ", chosen";
  return tiling.words == kernel.tiling ? text + ", shown above" : text;
}

Rows describeResources(const KernelPlan &kernel, const Report &report) {
  const target::Limits &limits = report.target.architecture->limits;
  std::string block = counted(kernel.threads, "thread");
  if (kernel.cluster > 1)
    block += ", in clusters of " + std::to_string(kernel.cluster);
  Rows rows = {{"block", block + (kernel.persistent ? ", persistent" : "")}};

  std::vector<std::string> roles;
  for (const Role &role : kernel.roles) {
    roles.push_back(role.name + ": " + counted(role.warps, "warp"));
    if (role.registers)
      roles.back() += " at " + counted(*role.registers, "register");
  }
  rows.push_back({"roles", llvm::join(roles, "; ")});
  for (const Ring &ring : kernel.rings)
    rows.push_back(
        {"stages", formatv("{0} of {1} bytes, filled by {2}", ring.stages,
                           ring.stageBytes, ring.engine)});
  rows.push_back(
      {"shared memory",
       formatv("{0} of {1} bytes", kernel.sharedBytes, limits.sharedOptIn)});
  rows.push_back(
      {"registers", formatv("{0} a thread at launch", kernel.registers)});
  rows.push_back(
      {"spills", kernel.spillBytes == 0
                     ? "none"
                     : counted(kernel.spillBytes, "byte") + " stored"});
  target::Occupancy occupancy = occupancyOf(kernel, limits);
  rows.push_back(
      {"occupancy",
       formatv("{0} an SM, {1} of {2} threads, limited by {3}",
               counted(occupancy.blocksPerSm, "block"),
               occupancy.blocksPerSm * kernel.threads, limits.threadsPerSm,
               listOf(occupancy.limitedBy, "and"))});
  if (auto own = report.tilings.find(kernel.name); own != report.tilings.end())
    for (auto [index, tiling] : llvm::enumerate(own->second))
      rows.push_back({"tiling " + std::to_string(index + 1),
                      describeTiling(tiling, kernel)});
  if (!kernel.fallback.empty())
    rows.push_back({"otherwise", kernel.fallback +
                                     ", for tensors that are not aligned to 16 "
                                     "bytes, empty or too large"});
  return rows;
}

static Rows describeWork(const Work &work, const target::Target &target) {
  if (work.refusal)
    return {{"refused", *work.refusal}};
  LeastTime time = leastTime(work, target);
  auto taking = [](std::optional<double> seconds) {
    return seconds ? ", at least " + duration(*seconds)
                   : std::string(", at a rate that no document gives");
  };
  Rows rows;
  std::vector<std::string> products;
  for (const auto &[type, operations] : work.operations)
    products.push_back(
        scaled(operations, {"op", "kop", "Mop", "Gop", "Top", "Pop"}) + " on " +
        type);
  if (!products.empty())
    rows.push_back(
        {"matmuls", listOf(products, "and") + taking(time.products)});
  rows.push_back({"memory", scaled(work.bytes, {"B", "kB", "MB", "GB", "TB"}) +
                                taking(time.memory)});
  if (std::optional<double> least = time.whole())
    rows.push_back(
        {"roofline", formatv("{0} on {1}, bound by {2}", duration(*least),
                             target.name(), time.boundBy())});
  if (!work.complete)
    rows.push_back(
        {"left out", "work whose bounds or conditions depend on data"});
  return rows;
}

std::string describeKind(const Choice &choice) {
  return choice.kind == "product" ? "matmul" : choice.kind;
}

std::string describeGrid(const Grid &grid, const target::Target &target) {
  int64_t iterations = grid.iterations.value_or(grid.blocks);
  std::string text = counted(grid.blocks, "block");
  if (iterations > grid.blocks)
    text += formatv(" that share {0} iterations", iterations);
  text += formatv(" on {0} SMs", *target.device->smCount);
  int64_t inLastWave = ((iterations - 1) % grid.resident) + 1;
  if (!grid.iterations)
    text += ", which count their iterations themselves";
  else if (iterations < *target.device->smCount)
    text += formatv(", of which {0} stay idle",
                    *target.device->smCount - iterations);
  else if (iterations <= grid.resident)
    text += ", in one wave";
  else
    text += formatv(", in {0:f2} waves, the last {1:p0} full", grid.waves(),
                    static_cast<double>(inLastWave) /
                        static_cast<double>(grid.resident));
  return text + (grid.launches > 1
                     ? formatv("; launched {0} times", grid.launches).str()
                     : "");
}

Rows describeEntry(const EntryCost &entry, const Report &report) {
  Rows rows = entry.work ? describeWork(*entry.work, report.target) : Rows();
  for (const Grid &grid : report.grids)
    if (grid.entry == entry.name)
      rows.push_back(
          {"grid", grid.kernel + ": " + describeGrid(grid, report.target)});
  for (const auto &[name, reason] : report.unfused)
    if (name == entry.name)
      rows.push_back({"not fused", reason});
  for (const auto &[name, choice] : report.tuning)
    if (name == entry.name)
      rows.push_back({"tuned", choice});
  return rows;
}

} // namespace kiln::explain
