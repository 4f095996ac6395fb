// Judges whether the calls of a check have launched enough of a library.

#include "Coverage.h"

#include "Sizes.h"

#include "kiln/Dialect/Host/IR/SplitK.h"
#include "kiln/Dialect/Tile/IR/Entries.h"

using namespace mlir;

namespace kiln::contract {

/// Tuning copies a whole entry for each winner, and for the defaults. Some of
/// those kernels can never run, such as the one for a single row in the copy
/// for 4,096 rows. So a copy that no tuned size launches counts as a variant of
/// the other copies of its loop.
static void addSpareCopies(const Subject &subject, std::set<size_t> &reached) {
  SmallVector<tile::ParallelOp> loops = tile::kernelsOf(subject.reference);
  Sizes sizes(subject);
  std::set<size_t> chosen;
  for (Values values : subject.tunedSizes) {
    values.merge(sizes.typical());
    chosen.merge(sizes.hostCode.kernelsOf(values));
  }
  DenseSet<Location> verified;
  for (size_t number : reached)
    verified.insert(loops[number].getLoc());
  for (auto [number, loop] : llvm::enumerate(loops))
    if (!chosen.contains(number) && verified.contains(loop.getLoc()))
      reached.insert(number);
}

void listNotReached(const Manifest::Target &image,
                    ArrayRef<explain::KernelPlan> plans, const Subject &subject,
                    const std::set<std::string> &launched, Outcome &outcome) {
  // The first variant of each kernel, in the order of the entry's loops.
  std::vector<std::string> kernels;
  std::map<std::string, size_t> numbers;
  std::set<size_t> reached;
  for (const Manifest::Kernel &variant : image.kernels) {
    if (variant.entry != subject.name)
      continue;
    const auto *plan =
        std::ranges::find(plans, variant.name, &explain::KernelPlan::name);
    StringRef first = plan == plans.end() || plan->tilingOf.empty()
                          ? variant.name
                          : plan->tilingOf;
    if (!first.consume_back(host::kPartialSuffix))
      first.consume_back(host::kMergeSuffix);
    auto [own, isFirst] = numbers.emplace(first, kernels.size());
    if (isFirst)
      kernels.push_back(variant.name);
    if (!variant.fallback.empty())
      numbers[variant.fallback] = own->second;
    if (launched.contains(variant.name))
      reached.insert(own->second);
    else
      outcome.notReached.push_back(variant.name);
  }
  // Single kernels are the fallback of their fused one, as a general variant
  // is.
  for (const explain::KernelPlan &plan : plans)
    for (const std::string &single : plan.phases)
      if (launched.contains(plan.name))
        reached.insert(numbers[single]);
  if (!subject.tunedSizes.empty() &&
      kernels.size() == tile::kernelsOf(subject.reference).size())
    addSpareCopies(subject, reached);
  for (auto [number, name] : llvm::enumerate(kernels))
    if (!reached.contains(number))
      outcome.worsen(Verdict::NotRun,
                     "no call launched " + name +
                         "; add an example(...) that does to a .contract file");
}

} // namespace kiln::contract
