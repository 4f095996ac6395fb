// What `kiln explain` says about a program on one target, as text, HTML or
// JSON.

#ifndef KILN_EXPLAIN_REPORT_H
#define KILN_EXPLAIN_REPORT_H

#include "kiln/Explain/Anatomy.h"
#include "kiln/Explain/Grid.h"

#include "llvm/Support/SourceMgr.h"

namespace kiln::explain {

struct EntryCost {
  std::string name;
  /// The sizes that are known, in the entry's order, and those that are not.
  std::vector<std::pair<std::string, int64_t>> sizes;
  std::vector<std::string> missingSizes;
  /// Empty while a size is missing.
  std::optional<Work> work;
};

/// One of the tilings that the compiler has given a kernel with open sizes.
struct Tiling {
  /// Such as "m=128 n=256 k=64 split".
  std::string words;
  /// Empty while a size is missing, or if the tiling cannot take the call.
  std::optional<double> seconds;
  /// The blocks that share an iteration if the call takes this tiling, or 0.
  int64_t parts = 0;
};

struct Report {
  /// With the device whose rates give the least times, if there is one.
  target::Target target;
  std::vector<KernelPlan> kernels;
  std::vector<EntryCost> entries;
  /// By the name of each kernel.
  std::map<std::string, Anatomy> anatomies = {};
  /// Those of the entries whose sizes are all known.
  std::vector<Grid> grids = {};
  /// Why such an entry does not launch a fused kernel, after the entry's name.
  std::vector<std::pair<std::string, std::string>> unfused = {};
  /// Each choice of a tuning file, in words, after the name of its entry.
  std::vector<std::pair<std::string, std::string>> tuning = {};
  /// By the name of each kernel with open sizes. Its plan is that of the tiling
  /// which the call takes, or of the first.
  std::map<std::string, std::vector<Tiling>> tilings = {};
};

/// `program` is at the stage `tile`, and `only` names one entry or is empty.
/// Fails over a name in `values`, or an `only`, that the program does not have.
Result<std::vector<EntryCost>>
costEntries(mlir::ModuleOp program, llvm::StringRef only, const Values &values);

/// Gives the program at the stage `warp` for one target, or null after an
/// error.
using Planner = llvm::function_ref<mlir::OwningOpRef<mlir::ModuleOp>()>;

/// Compiles as far as the cubin. Errors go to the context's diagnostic handler.
mlir::FailureOr<Report> makeReport(mlir::MLIRContext &context, Planner plan,
                                   const target::Target &target,
                                   std::vector<EntryCost> entries,
                                   const Values &values);

/// `sources` supplies the lines that choices refer to. A fallback kernel that
/// no given sizes launch is left out unless `showsFallbacks`.
void printText(llvm::ArrayRef<Report> reports, const llvm::SourceMgr &sources,
               bool showsFallbacks, llvm::raw_ostream &out);
void printHtml(llvm::ArrayRef<Report> reports, llvm::StringRef title,
               const llvm::SourceMgr &sources, llvm::raw_ostream &out);
void printJson(llvm::ArrayRef<Report> reports, llvm::raw_ostream &out);

} // namespace kiln::explain

#endif // KILN_EXPLAIN_REPORT_H
