// Runs a part of a kernel that is too large to interpret whole. No iteration
// reads what another writes, so each that runs gives what it would among all.

#include "Machine.h"

#include <numbers>
#include <set>

using namespace mlir;

namespace kiln::interpreter {

std::vector<int64_t> sampleIterations(const Machine &machine,
                                      tile::ParallelOp loop,
                                      ArrayRef<int64_t> counts) {
  if (!machine.options.sampling)
    return {};
  int64_t wanted = machine.options.sampling->iterations, total = 1;
  if (llvm::any_of(machine.finished,
                   [&](Operation *kernel) { return kernel->isAncestor(loop); }))
    wanted = machine.options.sampling->repeatedIterations.value_or(wanted);
  // The loops of a nest share the allowance.
  if (loop->getParentOfType<tile::ParallelOp>() ||
      !loop.getBody()->getOps<tile::ParallelOp>().empty())
    wanted = std::llround(std::ceil(std::sqrt(wanted)));
  for (int64_t count : counts)
    if (llvm::MulOverflow(total, std::max<int64_t>(count, 0), total))
      return {};
  if (total <= wanted)
    return {};

  // Runs at both ends hold the ragged tiles, and give a later kernel some whole
  // groups to merge. The golden ratio scatters the rest over rows and columns.
  std::set<int64_t> numbers;
  int64_t ends = std::max<int64_t>(wanted / 4, 1);
  for (int64_t number = 0; number < ends; ++number)
    numbers.insert({number, total - 1 - number});
  double place = 0;
  while (std::ssize(numbers) < wanted) {
    place = std::fmod(place + std::numbers::phi, 1);
    numbers.insert(static_cast<int64_t>(place * static_cast<double>(total)));
  }
  return {numbers.begin(), numbers.end()};
}

void doubtUnsampled(Machine &machine, tile::ParallelOp kernel, uint64_t start) {
  machine.options.sampling->hasSkipped = true;
  // Whether the kernel has atomics on it, for each tensor that it may change.
  llvm::MapVector<const Slot *, bool> changed;
  kernel.walk([&](tile::AccessOpInterface access) {
    const Slot &slot = machine[access.getTensor()];
    if (slot.memory && slot.memory->tensor->tolerances &&
        !isa<tile::LoadOp>(access))
      changed[&slot] |= tile::isAtomic(access);
  });
  for (auto [slot, hasAtomics] : changed) {
    HostTensor &tensor = *slot->memory->tensor;
    const auto &writes = slot->memory->history.of(Use::Write);
    forEachElement(*slot, [&](int64_t index) {
      if (hasAtomics || !writes ||
          writes[placeOf(tensor, index)].iteration <= start)
        tensor.tolerances[index] = HostTensor::kSkipped;
    });
  }
}

} // namespace kiln::interpreter
