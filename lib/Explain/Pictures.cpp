// Draws the inside of a kernel: its loops, its shared memory and its layouts.

#include "Pictures.h"

#include "Phrases.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using llvm::ArrayRef;
using llvm::formatv;
using llvm::StringRef;

namespace kiln::explain {

/// How many classes `c0`, `c1` and so on the style has.
static constexpr int64_t kColours = 8;

std::string escaped(StringRef text) {
  std::string result;
  llvm::raw_string_ostream stream(result);
  llvm::printHTMLEscaped(llvm::json::isUTF8(text) ? text.str()
                                                  : llvm::json::fixUTF8(text),
                         stream);
  return result;
}

/// `what`, and then the tensors that the source names at these places.
static std::string withTensors(const std::string &what, ArrayRef<Place> loads,
                               const llvm::SourceMgr &sources) {
  std::vector<std::string> names;
  for (const Place &place : loads) {
    auto lines = linesOf(sources, place.file);
    StringRef name;
    if (place.line > 0 && place.line <= std::ssize(lines))
      name =
          lines[place.line - 1].substr(place.column - 1).take_while([](char c) {
            return llvm::isAlnum(c) || c == '_';
          });
    std::string shown =
        name.empty() ? "a tensor" : "<code>" + name.str() + "</code>";
    if (!llvm::is_contained(names, shown))
      names.push_back(shown);
  }
  return escaped(what) + (names.empty() ? "" : " " + llvm::join(names, ", "));
}

static std::string drawActivity(const Activity &activity,
                                const llvm::SourceMgr &sources) {
  int64_t stage = activity.stage;
  std::string step = stage == 0
                         ? "step n"
                         : formatv("step n {0} {1}",
                                   stage < 0 ? "+" : "&minus;", std::abs(stage))
                               .str();
  const char *kind = activity.isProducers || stage < 0 ? "ahead"
                     : stage > 0                       ? "behind"
                                                       : "now";
  return formatv("<li class='{0}'>{1}<small>line {2}, {3}</small></li>", kind,
                 withTensors(activity.what, activity.loads, sources),
                 activity.place.line,
                 activity.isProducers ? "running ahead" : step);
}

std::string drawLoop(const LoopSchedule &loop, const KernelPlan &kernel,
                     const llvm::SourceMgr &sources) {
  std::string html = formatv(
      "<figure><figcaption>Line {0}: {1}{2}</figcaption><table class=roles>",
      loop.place.line,
      loop.walksTiles ? "one parallel iteration"
                      : "one step of the loop, in its steady state",
      loop.keepsMatmulsInFlight
          ? ". Its matmuls stay in flight into the next step"
          : "");
  for (bool isProducer : {true, false}) {
    std::string boxes;
    for (const Activity &activity : loop.activities)
      if (activity.isProducers == isProducer)
        boxes += drawActivity(activity, sources);
    int64_t warps = 0;
    for (const Role &role : kernel.roles)
      warps += (role.name.starts_with("producer") || role.name == "MMA") ==
                       isProducer
                   ? role.warps
                   : 0;
    const char *name = isProducer                ? "producer"
                       : kernel.roles.size() > 1 ? "consumers"
                                                 : "all warps";
    if (!boxes.empty())
      html += formatv("<tr><th>{0}<small>{1}</small><td><ol>{2}</ol>", name,
                      counted(warps, "warp"), boxes);
  }
  return html + "</table></figure>\n";
}

std::string drawSharedMemory(ArrayRef<SharedRegion> regions, int64_t limit,
                             const llvm::SourceMgr &sources) {
  constexpr double kWidth = 1000;
  double scale = kWidth / static_cast<double>(limit);
  std::string bar = "<rect class=idle width=1000 height=36 />", rows;
  for (auto [number, region] : llvm::enumerate(regions)) {
    double stage =
        static_cast<double>(region.bytes) / static_cast<double>(region.stages);
    for (int64_t i = 0; i < region.stages; ++i)
      bar +=
          formatv("<rect class='c{0} edge' x={1:f2} width={2:f2} height=36 />",
                  number % kColours,
                  (static_cast<double>(region.offset) +
                   static_cast<double>(i) * stage) *
                      scale,
                  std::max(stage * scale, 2.0));
    rows +=
        formatv("<tr><td><i class=c{0}></i> {1}{2}<td class=number>{3:N}<td "
                "class=number>{4:N}",
                number % kColours,
                region.stages > 1 ? std::to_string(region.stages) + " " : "",
                withTensors(region.what, region.loads, sources), region.offset,
                region.bytes);
  }
  return formatv("<figure><figcaption>The bar is the {0:N} bytes that a block "
                 "may have</figcaption>"
                 "<svg class=wide viewBox='0 0 1000 36'>{1}</svg>"
                 "<table><tr><th>region<th class=number>offset<th "
                 "class=number>bytes{2}</table></figure>\n",
                 limit, bar, rows);
}

namespace {

/// The lowest thread that holds each element. The axes before the last count as
/// one.
struct Owners {
  explicit Owners(const LayoutUse &use);
  ArrayRef<int64_t> row(int64_t index) const {
    return ArrayRef(threads).slice(index * columns, columns);
  }

  int64_t rows, columns;
  std::vector<int64_t> threads;
};

} // namespace

Owners::Owners(const LayoutUse &use)
    : rows(llvm::product_of(ArrayRef(use.shape).drop_back())),
      columns(use.shape.back()), threads(rows * columns) {
  for (int64_t thread : llvm::reverse(llvm::seq(use.layout.countThreads()))) {
    layout::Coordinates origin = use.layout.getThreadOffset(thread);
    for (int64_t index : llvm::seq(use.layout.countRegisters())) {
      int64_t place = 0;
      bool isInside = true;
      for (auto [base, offset, extent] :
           llvm::zip(origin, use.layout.getRegisterOffset(index), use.shape)) {
        isInside &= base + offset < extent;
        place = place * extent + base + offset;
      }
      if (isInside)
        threads[place] = thread;
    }
  }
}

/// Calls `draw` with the start, the length and the item of each run of equals.
template <typename Items, typename Draw>
static void forEachRun(const Items &items, Draw draw) {
  for (size_t start = 0, end = 0; start < items.size(); start = end) {
    while (end < items.size() && items[end] == items[start])
      ++end;
    draw(start, end - start, items[start]);
  }
}

static std::string drawWarps(const Owners &owners) {
  std::vector<std::vector<int64_t>> warps(owners.rows);
  for (auto [index, row] : llvm::enumerate(warps))
    for (int64_t thread : owners.row(static_cast<int64_t>(index)))
      row.push_back(thread / layout::kWarpSize);
  std::string shapes;
  forEachRun(warps,
             [&](size_t y, size_t height, const std::vector<int64_t> &row) {
               forEachRun(row, [&](size_t x, size_t width, int64_t warp) {
                 shapes += formatv("<rect class=c{0} x={1} y={2} width={3} "
                                   "height={4}><title>warp {5}</title></rect>",
                                   warp % kColours, x, y, width, height, warp);
               });
             });
  return formatv(
      "<svg width=240 height={0} viewBox='0 0 {1} {2}' "
      "preserveAspectRatio=none shape-rendering=crispEdges>{3}</svg>",
      std::min<int64_t>(owners.rows, 8) * 20, owners.columns, owners.rows,
      shapes);
}

static std::string drawCorner(const Owners &owners) {
  constexpr size_t kCell = 20, kColumns = 32;
  int64_t rows = std::min<int64_t>(owners.rows, 8);
  std::string shapes;
  for (int64_t y = 0; y < rows; ++y)
    forEachRun(owners.row(y).take_front(kColumns), [&](size_t x, size_t width,
                                                       int64_t thread) {
      shapes +=
          formatv("<rect class='c{0} edge' x={1} y={2} width={3} height={4} "
                  "/><text class=cell x={5} y={6}>{7}</text>",
                  thread / layout::kWarpSize % kColours, x * kCell, y * kCell,
                  width * kCell, kCell, (x * kCell) + (width * kCell / 2),
                  (y * kCell) + 14, thread);
    });
  return formatv("<svg width={0} height={1}>{2}</svg>",
                 std::min<size_t>(owners.columns, kColumns) * kCell,
                 rows * kCell, shapes);
}

std::string drawLayout(const LayoutUse &use) {
  Owners owners(use);
  auto extents = llvm::map_range(
      use.shape, [](int64_t each) { return std::to_string(each); });
  return formatv(
      "<figure><figcaption>Line {0}: the {1}, {2}, with {3} in each "
      "thread</figcaption><div class=pair>"
      "<div>{4}<small>the whole tile, by warp</small></div><div>{5}<small>its "
      "first elements, by thread</small></div></div></figure>\n",
      use.place.line, escaped(use.what), llvm::join(extents, " &times; "),
      counted(use.layout.countRegisters(), "element"), drawWarps(owners),
      drawCorner(owners));
}

} // namespace kiln::explain
