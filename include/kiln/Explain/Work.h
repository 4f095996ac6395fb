// Counts the work that a call of an entry cannot avoid, and the least time in
// which a device's peak rates could do it.

#ifndef KILN_EXPLAIN_WORK_H
#define KILN_EXPLAIN_WORK_H

#include "kiln/Target/Catalog.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace kiln::explain {

/// Sizes and integer scalars, by name.
using Values = std::map<std::string, int64_t>;

struct Work {
  /// The operations of products, two for a multiply-add, by operand type as
  /// `Device::peakRates` names it. Lanes past an axis's length do not count.
  std::map<std::string, double> operations;
  /// What is read of each parameter and what is written, each up to its size.
  double bytes = 0;
  /// False when a bound or a condition depends on data; what it governs is left
  /// out.
  bool complete = true;
  /// The text of an `assert` that these sizes fail.
  std::optional<std::string> refusal;
};

/// The name of the device's number of SMs among `Values`.
constexpr const char *kSmCount = "sm_count()";

/// `values` gives every size of `entry`, an entry of the tile dialect, and may
/// give its integer scalars and `kSmCount`. With `only`, it counts that
/// outermost loop alone.
Work countWork(mlir::func::FuncOp entry, const Values &values,
               mlir::Operation *only = nullptr);

/// In seconds. Each is empty when no device document gives a rate that it
/// needs.
struct LeastTime {
  std::optional<double> products;
  std::optional<double> memory;

  /// The longer of the two, and which that is: "products" or "memory".
  std::optional<double> whole() const;
  llvm::StringRef boundBy() const;
};

LeastTime leastTime(const Work &work, const target::Target &target);

} // namespace kiln::explain

#endif // KILN_EXPLAIN_WORK_H
