// Writes reports for people.

#include "Phrases.h"

#include "kiln/Support/Text.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln::explain {

static llvm::StringRef sourceLine(const llvm::SourceMgr &sources,
                                  const Place &place) {
  auto lines = linesOf(sources, place.file);
  return place.line > 0 && place.line <= std::ssize(lines)
             ? lines[place.line - 1].trim()
             : "";
}

static void printChoices(const KernelPlan &kernel,
                         const llvm::SourceMgr &sources,
                         llvm::raw_ostream &out) {
  for (llvm::ArrayRef rest(kernel.choices); !rest.empty();) {
    const Place &place = rest.front().place;
    auto line = rest.take_while([&](const Choice &choice) {
      return choice.place.file == place.file && choice.place.line == place.line;
    });
    rest = rest.drop_front(line.size());
    Rows rows;
    for (const Choice &choice : line) {
      rows.push_back({"column " + std::to_string(choice.place.column),
                      describeKind(choice),
                      choice.chosen +
                          (choice.detail.empty() ? "" : ": " + choice.detail)});
      for (const Rejection &rejection : choice.rejected)
        rows.push_back(
            {"", "", "not " + rejection.candidate + ": " + rejection.reason});
      if (!choice.warning.empty())
        rows.push_back({"", "", "warning: " + choice.warning});
    }
    out << "  " << (place.file == kernel.place.file ? "" : place.file + ", ")
        << "line " << place.line << ": " << sourceLine(sources, place) << "\n"
        << formatTable(rows, 4);
  }
}

static void printEntry(const EntryCost &entry, const Report &report,
                       llvm::raw_ostream &out) {
  out << "\nentry " << entry.name;
  for (const auto &[name, value] : entry.sizes)
    out << " " << name << "=" << value;
  out << "\n";
  out << formatTable(describeEntry(entry, report), 2);
  if (!entry.work)
    out << "  for its roofline, give "
        << llvm::join(entry.missingSizes, "=... ") << "=...\n";
}

void printText(llvm::ArrayRef<Report> reports, const llvm::SourceMgr &sources,
               bool showsFallbacks, llvm::raw_ostream &out) {
  for (const Report &report : reports) {
    const target::Target &target = report.target;
    out << (&report == reports.begin() ? "" : "\n") << "target "
        << target.architecture->name;
    if (target.device)
      out << ", with the rates of " << target.device->name;
    out << "\n";
    for (const KernelPlan &kernel : report.kernels) {
      if (!showsFallbacks && isIdleFallback(kernel, report))
        continue;
      out << "\nkernel " << kernel.name << " (" << kernel.place.file << ":"
          << kernel.place.line << ")\n";
      printChoices(kernel, sources, out);
      out << formatTable(describeResources(kernel, report), 2);
    }
    for (const EntryCost &entry : report.entries)
      printEntry(entry, report, out);
  }
}

} // namespace kiln::explain
