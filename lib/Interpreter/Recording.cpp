// Assembles the elements that `tile.debug.save` records into arrays.

#include "kiln/Interpreter/Recording.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace kiln::interpreter {

bool Recording::isSavedBy(Operation *entry, StringRef variable) {
  bool isSaved = false;
  entry->walk([&](Operation *op) {
    if (auto save = dyn_cast<tile::SaveOp>(op))
      isSaved |= save.getVariable() == variable;
    else if (auto scratch = dyn_cast<tile::ScratchOp>(op))
      isSaved |= scratch.getName() == variable;
  });
  return isSaved;
}

void Recording::addElement(tile::SaveOp op, ArrayRef<int64_t> position,
                           Number value) {
  Elements &elements = assignments[op];
  llvm::append_range(elements.positions, position);
  elements.values.push_back(value);
}

void Recording::addScratch(StringRef name, HostTensor tensor) {
  if (llvm::is_contained(variables, name))
    arrays.push_back({name.str(), "", std::move(tensor)});
}

Result<HostTensor> Recording::assemble(tile::SaveOp op,
                                       const Elements &elements) {
  size_t rank = op.getPositions().size();
  SmallVector<int64_t> shape(std::max<size_t>(rank, 1), 1);
  for (auto [index, position] : llvm::enumerate(elements.positions)) {
    if (position < 0)
      return Failure{"it lies on a tile that starts below zero"};
    shape[index % rank] = std::max(shape[index % rank], position + 1);
  }
  Result<HostTensor> tensor = HostTensor::create(
      *tile::elementNamedBy(getElementTypeOrSelf(op.getValue())), shape);
  if (!tensor)
    return tensor;
  // Every float type reads all ones as NaN.
  if (isFloat(tensor->getElement()))
    llvm::fill(tensor->getBytes(), 0xFF);
  for (auto [number, value] : llvm::enumerate(elements.values)) {
    int64_t index = 0;
    for (size_t axis = 0; axis < rank; ++axis)
      index = index * shape[axis] + elements.positions[number * rank + axis];
    tensor->set(index, value);
  }
  return tensor;
}

Result<std::vector<SavedArray>> Recording::takeArrays() {
  for (auto &[op, elements] : assignments.takeVector()) {
    std::string name = op.getVariable().str();
    if (auto place = op.getLoc()->findInstanceOf<FileLineColLoc>())
      name += "." + std::to_string(place.getLine());
    Result<HostTensor> tensor = assemble(op, elements);
    if (!tensor)
      return Failure{"cannot save " + name + ": " + tensor.failure().message};
    arrays.push_back(
        {name, llvm::join(op.getAxes().getAsValueRange<StringAttr>(), ", "),
         std::move(*tensor)});
  }
  llvm::StringMap<int> copies;
  for (SavedArray &array : arrays)
    if (int copy = ++copies[array.name]; copy > 1)
      array.name += "-" + std::to_string(copy);
  return std::exchange(arrays, {});
}

} // namespace kiln::interpreter
