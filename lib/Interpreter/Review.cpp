// Shows a reviewer what each kernel has written, and goes on from the values
// that the reviewer leaves.

#include "Machine.h"

#include "kiln/Dialect/Tile/IR/Views.h"

using namespace mlir;

namespace kiln::interpreter {

/// The first row of its memory that a tensor reaches, and the one past the
/// last.
static std::pair<int64_t, int64_t> findRows(const Slot &tensor) {
  const HostTensor &root = *tensor.memory->tensor;
  if (!tensor.view)
    return {0, root.getRows()};
  if (llvm::is_contained(tensor.view->shape, 0))
    return {0, 0};
  SmallVector<int64_t> lowest, highest;
  for (auto [size, stride] :
       llvm::zip(tensor.view->shape, tensor.view->strides)) {
    lowest.push_back(stride < 0 ? size - 1 : 0);
    highest.push_back(size - 1 - lowest.back());
  }
  int64_t width = root.getShape().back();
  return {tensor.view->indexOf(lowest, root) / width,
          (tensor.view->indexOf(highest, root) / width) + 1};
}

/// Lists the elements that were changed after `start`. A sample leaves out
/// those of atomics, which other iterations may also change.
static void findChanged(Written &written, Memory &memory, uint64_t start,
                        bool isSampled) {
  const HostTensor &tensor = *memory.tensor;
  auto isSince = [&](Use use, int64_t index) {
    const auto &records = memory.history.of(use);
    return records && records[placeOf(tensor, index)].iteration > start;
  };
  int64_t width = tensor.getShape().back();
  for (int64_t index = written.firstRow * width; index < written.endRow * width;
       ++index) {
    if (isSince(Use::Atomic, index) ? isSampled : !isSince(Use::Write, index))
      continue;
    written.changed.push_back(index);
    if (memory.isInDoubt)
      tensor.tolerances[index] = kUnknown;
  }
}

LogicalResult review(Machine &machine, tile::ParallelOp kernel,
                     uint64_t start) {
  bool isSampled = std::exchange(machine.isSampled, false);
  SmallVector<Written, 0> all;
  kernel.walk([&](tile::AccessOpInterface access) {
    const Slot &slot = machine[access.getTensor()];
    auto [first, end] = findRows(slot);
    if (isa<tile::LoadOp>(access) || first == end)
      return;
    auto *known = llvm::find_if(all, [&](const Written &written) {
      return written.tensor == slot.memory->tensor;
    });
    if (known == all.end()) {
      all.push_back({tile::rootOf(access.getTensor()), slot.memory->name,
                     slot.memory->tensor, first, end});
      return;
    }
    known->firstRow = std::min(known->firstRow, first);
    known->endRow = std::max(known->endRow, end);
  });
  if (all.empty() || machine.races.now() == start)
    return success();
  for (Written &written : all)
    findChanged(written, *machine[written.root].memory, start, isSampled);
  if (failed(machine.options.reviewer(kernel, all)))
    return failure();

  for (const Written &written : all) {
    Memory &memory = *machine[written.root].memory;
    int64_t width = written.tensor->getShape().back();
    // Reading a page of zeros costs no memory, and writing it would.
    for (int64_t index = written.firstRow * width;
         index < written.endRow * width; ++index)
      if (written.tensor->tolerances[index] != 0)
        written.tensor->tolerances[index] = 0;
    memory.isInDoubt = false;
    memory.deviations = {};
  }
  return success();
}

} // namespace kiln::interpreter
