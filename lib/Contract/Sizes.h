// Finds sizes that an entry accepts, as near as possible to those wanted.

#ifndef KILN_LIB_CONTRACT_SIZES_H
#define KILN_LIB_CONTRACT_SIZES_H

#include "HostCode.h"

#include "kiln/Contract/Contract.h"

namespace kiln::contract {

/// A value for one variable. If it is refused, the nearest in `direction`,
/// which is 1 or -1, will do; with 0 nothing else will.
struct Wish {
  std::string name;
  int64_t value;
  int direction = 1;

  auto operator<=>(const Wish &) const = default;
};

class Sizes {
public:
  /// The most elements that the tensors of a call have in all.
  static constexpr int64_t kModest = 1 << 22, kLarge = 1 << 26;

  explicit Sizes(const Subject &subject);

  /// What the caller chooses freely: sizes and integer scalars, then tensors of
  /// lengths, whose value is the length that they begin with.
  const std::vector<std::string> &variables() const { return free; }
  Axis axisOf(const std::string &name) const;

  /// Short sizes that are accepted, or nothing, in which case the rest of this
  /// class is of no use.
  const std::optional<Values> &small() const { return smallest; }
  /// Aligned, with a ragged last tile after a few whole ones.
  Values typical() const;
  /// 1, and the values at and round each of a variable's boundaries.
  std::vector<Wish> edgesOf(const std::string &name) const;

  /// Grants the wishes in turn, as far as the earlier ones allow. Those that
  /// are granted, perhaps with a nearby value, are added to `granted`.
  Values grant(Values from, llvm::ArrayRef<Wish> wishes, int64_t budget,
               std::set<Wish> *granted = nullptr) const;
  /// Sets what follows from the variables, and says whether the asserts and the
  /// terms accept the result.
  bool admits(Values &values, int64_t budget) const;

  const HostCode hostCode;

private:
  std::optional<Values> findSmall() const;
  bool settle(Values &values, const Wish &wish,
              const std::set<std::string> &pinned, int64_t budget) const;
  bool makeRoom(Values &values, const Rule &rule) const;

  const Subject &subject;
  std::vector<std::string> free;
  std::optional<Values> smallest;
};

/// The typical sizes, and then others like them for each kernel that host code
/// does not launch with those.
std::vector<Values> findRepresentatives(const Subject &subject,
                                        const Sizes &sizes);

/// The calls for the gate of edges, and the wishes that no call could grant
/// within the budget.
struct EdgeSizes {
  std::vector<Values> calls;
  std::vector<std::string> tooLarge;
};
EdgeSizes planEdges(const Subject &subject, const Sizes &sizes, Effort effort,
                    int64_t multiprocessors, uint64_t seed);

} // namespace kiln::contract

#endif // KILN_LIB_CONTRACT_SIZES_H
