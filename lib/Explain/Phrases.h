// The words and tables that the text and the HTML of a report share.

#ifndef KILN_LIB_EXPLAIN_PHRASES_H
#define KILN_LIB_EXPLAIN_PHRASES_H

#include "kiln/Explain/Report.h"

namespace kiln::explain {

using Rows = std::vector<std::vector<std::string>>;

/// "1 warp" or "8 warps".
std::string counted(int64_t count, const std::string &noun);
/// Four digits, and the largest of `units`, a thousand apart, that fits.
std::string scaled(double value, llvm::ArrayRef<const char *> units);

/// The lines of a file, however they end.
llvm::SmallVector<llvm::StringRef> linesOf(const llvm::SourceMgr &sources,
                                           llvm::StringRef file);

/// Whether it is another kernel's fallback, and no given sizes launch it.
bool isIdleFallback(const KernelPlan &kernel, const Report &report);

// Each row is a heading and a phrase.
Rows describeResources(const KernelPlan &kernel, const Report &report);
Rows describeEntry(const EntryCost &entry, const Report &report);

/// The kind of a choice as people know it. JSON keeps its first name.
std::string describeKind(const Choice &choice);

std::string describeGrid(const Grid &grid, const target::Target &target);

} // namespace kiln::explain

#endif // KILN_LIB_EXPLAIN_PHRASES_H
