// Seeks sizes with which host code launches each of an entry's kernels.

#include "Sizes.h"

#include <random>

namespace kiln::contract {

std::vector<Values> findRepresentatives(const Subject &subject,
                                        const Sizes &sizes) {
  constexpr int kDraws = 200, kMostHalvings = 5;
  std::vector<Values> found = {sizes.typical()};
  std::set<size_t> reached = sizes.hostCode.kernelsOf(found.front());
  auto offer = [&](llvm::ArrayRef<Wish> wishes) {
    if (reached.size() == sizes.hostCode.countKernels())
      return;
    Values values = sizes.grant(found.front(), wishes, Sizes::kLarge);
    size_t before = reached.size();
    reached.merge(sizes.hostCode.kernelsOf(values));
    if (reached.size() > before)
      found.push_back(values);
  };
  // Aligned sizes are wanted, and ragged ones that are as long as may be.
  std::vector<std::vector<Wish>> lists;
  for (const std::string &name : sizes.variables()) {
    std::vector<Wish> &list = lists.emplace_back(sizes.edgesOf(name));
    Axis axis = sizes.axisOf(name);
    llvm::erase_if(list, [&](const Wish &wish) {
      return wish.value % axis.unit || axis.boundaries.contains(wish.value);
    });
    for (const Wish &wish : llvm::reverse(list))
      offer(wish);
  }
  for (const Values &example : subject.terms.examples) {
    std::vector<Wish> wishes;
    for (const auto &[name, value] : example)
      wishes.push_back(
          {name,
           static_cast<int64_t>(llvm::alignTo(value, sizes.axisOf(name).unit)),
           0});
    offer(wishes);
  }
  // Tuned sizes are often large, and the same kernel may take smaller ones.
  for (int shift = kMostHalvings; shift >= 0; --shift) {
    for (const Values &tuned : subject.tunedSizes) {
      std::vector<Wish> wishes;
      for (const auto &[name, value] : tuned)
        wishes.push_back({name, static_cast<int64_t>(llvm::alignTo(
                                    (value >> shift) + (shift > 0),
                                    sizes.axisOf(name).unit))});
      offer(wishes);
    }
  }
  std::mt19937_64 random;
  for (int draw = 0; draw < kDraws; ++draw) {
    std::vector<Wish> wishes;
    for (const std::vector<Wish> &list : lists)
      if (!list.empty())
        wishes.push_back(list[random() % list.size()]);
    offer(wishes);
  }
  return found;
}

} // namespace kiln::contract
