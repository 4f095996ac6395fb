// Writes reports as one HTML page, which has no script and loads nothing.

#include "Phrases.h"
#include "Pictures.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using llvm::ArrayRef;
using llvm::formatv;
using llvm::StringRef;

namespace kiln::explain {

static constexpr const char *kStyle = R"(
:root { color-scheme: light dark; --ink: #1d232a; --paper: #fff; --soft: #5b6673; --rule: #dde2e8;
  --panel: #f4f6f8; --accent: #1f6fc2; --warn: #a33b00 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ed; --paper: #15191e; --soft: #9aa6b3;
  --rule: #333c47; --panel: #1e242b; --accent: #6db1f7; --warn: #ffab70 } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-bottom: 2px solid var(--rule); margin-top: 2.5rem }
h4 { margin: 1.6rem 0 .5rem }
a { color: var(--accent); margin-right: 1rem }
code, .source td:nth-child(2) { font: 13px/1.6 ui-monospace, monospace }
small { display: block; color: var(--soft); font-weight: normal }
details { border: 1px solid var(--rule); border-radius: 6px; margin: 1rem 0; padding: .6rem 1rem;
  overflow-x: auto }
summary { cursor: pointer; font-weight: 600 } summary span { color: var(--soft); font-weight: normal }
table { border-collapse: collapse } th, td { text-align: left; vertical-align: top; padding: .1rem 1rem .1rem 0 }
.number { text-align: right; font-variant-numeric: tabular-nums }
.source { width: 100% } .source td:first-child { color: var(--soft); text-align: right; width: 2rem }
.source td:nth-child(2) { white-space: pre-wrap; width: 55%; text-indent: 12ch hanging }
.decided { background: var(--panel); border-block: 1px solid var(--rule) }
.decided small { margin-left: 1rem } .decided em { color: var(--soft); font-style: normal }
.decided .warning { color: var(--warn) }
figure { margin: 1rem 0 } figcaption { margin-bottom: .4rem }
.roles th { width: 6rem; padding-top: .5rem } .roles tr { border-top: 1px solid var(--rule) }
.roles ol { display: flex; flex-wrap: wrap; gap: .3rem; list-style: none; margin: .3rem 0; padding: 0 }
.roles li { border-radius: 4px; padding: .15rem .5rem; font-size: 13px }
.now { background: #4e95d933 } .ahead { background: #52b36b40 } .behind { background: #f0953a4d }
.pair { display: flex; flex-wrap: wrap; gap: 1.5rem } .wide { width: 100% } svg { display: block }
svg text { font-size: 12px; fill: var(--soft) } svg .cell { text-anchor: middle }
.pair .cell { font-size: 10px; fill: #1d232a }
.edge { stroke: var(--paper) } .idle { fill: var(--rule) } .busy { fill: var(--accent) }
.rule { stroke: var(--rule) } .roof { stroke: var(--ink); stroke-width: 2; fill: none }
i { display: inline-block; width: .8em; height: .8em }
i, rect[class^=c] { background: var(--c); fill: var(--c) }
.c0 { --c: #8fbfe8 } .c1 { --c: #f5b97a } .c2 { --c: #9bd3a0 } .c3 { --c: #eea0a0 }
.c4 { --c: #c3aee0 } .c5 { --c: #d9c98c } .c6 { --c: #8fd6d2 } .c7 { --c: #e8b3d8 }
)";

static std::string tableOf(const Rows &rows) {
  std::string html = "<table>";
  for (const std::vector<std::string> &row : rows)
    html += formatv("<tr><th>{0}<td>{1}", escaped(row[0]), escaped(row[1]));
  return html + "</table>\n";
}

static std::string markupOf(const Choice &choice) {
  std::string html =
      formatv("<div><em>{0}</em> <b>{1}</b>{2}", escaped(describeKind(choice)),
              escaped(choice.chosen),
              choice.detail.empty() ? "" : ": " + escaped(choice.detail));
  for (const Rejection &rejection : choice.rejected)
    html += formatv("<small>not {0}: {1}</small>", escaped(rejection.candidate),
                    escaped(rejection.reason));
  if (!choice.warning.empty())
    html +=
        "<small class=warning>warning: " + escaped(choice.warning) + "</small>";
  return html + "</div>";
}

/// The numbers of the lines of the function that holds line `number`.
static void addFunctionAround(int64_t number, ArrayRef<StringRef> lines,
                              std::set<int64_t> &shown) {
  if (number < 1 || number > std::ssize(lines))
    return;
  auto indentOf = [&](int64_t line) {
    return lines[line - 1].find_first_not_of(" \t");
  };
  int64_t first = number, last = number;
  while (first > 0 && !lines[first - 1].ltrim().starts_with("def "))
    --first;
  for (int64_t next = number + 1; first > 0 && next <= std::ssize(lines) &&
                                  indentOf(next) > indentOf(first);
       ++next)
    last = lines[next - 1].trim().empty() ? last : next;
  for (int64_t line = first > 0 ? first : number; line <= last; ++line)
    shown.insert(line);
}

static std::string sourceOf(const KernelPlan &kernel,
                            const llvm::SourceMgr &sources) {
  std::vector<std::string> files = {kernel.place.file};
  for (const Choice &choice : kernel.choices)
    if (!llvm::is_contained(files, choice.place.file))
      files.push_back(choice.place.file);
  std::string html;
  for (const std::string &file : files) {
    auto lines = linesOf(sources, file);
    std::map<int64_t, std::string> decisions;
    std::set<int64_t> shown;
    if (file == kernel.place.file)
      addFunctionAround(kernel.place.line, lines, shown);
    for (const Choice &choice : kernel.choices) {
      if (choice.place.file != file)
        continue;
      decisions[choice.place.line] += markupOf(choice);
      shown.insert(choice.place.line);
      addFunctionAround(choice.place.line, lines, shown);
    }
    html += "<small>" + escaped(file) + "</small><table class=source>";
    for (int64_t line : shown)
      html += formatv(
          "<tr{0}><td>{1}<td>{2}<td>{3}\n",
          decisions[line].empty() ? "" : " class=decided", line,
          line > 0 && line <= std::ssize(lines) ? escaped(lines[line - 1]) : "",
          decisions[line]);
    html += "</table>";
  }
  return html;
}

static void printKernel(const KernelPlan &kernel, const Report &report,
                        const llvm::SourceMgr &sources,
                        llvm::raw_ostream &out) {
  bool isFallback = isIdleFallback(kernel, report);
  bool isIdle = !report.grids.empty() &&
                !llvm::is_contained(
                    llvm::map_range(report.grids, std::mem_fn(&Grid::kernel)),
                    kernel.name);
  out << formatv("<details{0}><summary>Kernel {1} <span>{2}</span></summary>\n",
                 isFallback || isIdle ? "" : " open", escaped(kernel.name),
                 isFallback ? "is the fallback for unaligned tensors"
                 : isIdle   ? "is not launched with these sizes"
                            : "")
      << "<h4>Source and decisions</h4>" << sourceOf(kernel, sources)
      << "<h4>Resources</h4>" << tableOf(describeResources(kernel, report));
  const Anatomy &anatomy = report.anatomies.at(kernel.name);
  out << (anatomy.loops.empty() ? "" : "<h4>Roles and stages</h4>");
  for (const LoopSchedule &loop : anatomy.loops)
    out << drawLoop(loop, kernel, sources);
  if (!anatomy.regions.empty())
    out << "<h4>Shared memory</h4>"
        << drawSharedMemory(anatomy.regions,
                            report.target.architecture->limits.sharedOptIn,
                            sources);
  out << (anatomy.layouts.empty() ? "" : "<h4>Layouts</h4>");
  for (const LayoutUse &use : anatomy.layouts)
    out << drawLayout(use);
  out << "</details>\n";
}

static void printEntry(const EntryCost &entry, const Report &report,
                       llvm::raw_ostream &out) {
  out << "<h3>Entry " << escaped(entry.name);
  for (const auto &[name, value] : entry.sizes)
    out << " <code>" << escaped(name) << "=" << value << "</code>";
  Rows rows = describeEntry(entry, report);
  llvm::erase_if(rows, [](const auto &row) { return row[0] == "grid"; });
  if (!entry.work)
    rows.push_back({"sizes", "for its grid and its roofline, give " +
                                 llvm::join(entry.missingSizes, ", ")});
  out << "</h3>\n" << tableOf(rows);
  for (const Grid &grid : report.grids)
    if (grid.entry == entry.name)
      out << drawGrid(grid, report.target);
  out << drawRoofline(entry.work, report.target);
}

void printHtml(ArrayRef<Report> reports, StringRef title,
               const llvm::SourceMgr &sources, llvm::raw_ostream &out) {
  out << "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>"
      << "<meta name=viewport content='width=device-width'>\n<title>kiln "
         "explain "
      << escaped(title) << "</title><style>" << kStyle << "</style>\n<h1>"
      << escaped(title) << "</h1><nav>";
  for (const Report &report : reports.size() > 1 ? reports : ArrayRef<Report>())
    out << formatv("<a href='#target{0}'>{1}</a>", &report - reports.begin(),
                   escaped(report.target.architecture->name));
  out << "</nav>\n";
  for (const Report &report : reports) {
    const target::Target &target = report.target;
    out << formatv("<h2 id=target{0}>{1}{2}</h2>\n", &report - reports.begin(),
                   escaped(target.architecture->name),
                   target.device
                       ? ", with the rates of " + escaped(target.device->name)
                       : "");
    for (const KernelPlan &kernel : report.kernels)
      printKernel(kernel, report, sources, out);
    for (const EntryCost &entry : report.entries)
      printEntry(entry, report, out);
  }
  out << "</html>\n";
}

} // namespace kiln::explain
