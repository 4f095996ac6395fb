// `print`, failed asserts in kernels, and the recording of variables.

#include "Machine.h"

#include "kiln/Interpreter/Recording.h"
#include "kiln/Support/Progress.h"

#include "llvm/Support/Format.h"

using namespace mlir;

namespace kiln::interpreter {

/// A scalar stands for every element.
static Number elementAt(const Slot &slot, size_t index) {
  return slot.lanes[slot.lanes.size() == 1 ? 0 : index];
}

/// The same text as a device prints.
static std::string formatLine(Machine &machine, tile::PrintOp op,
                              size_t index) {
  std::string line;
  llvm::raw_string_ostream stream(line);
  auto texts = op.getTexts().getAsValueRange<StringAttr>();
  stream << *texts.begin();
  for (auto [value, text] :
       llvm::zip(op.getValues(), llvm::drop_begin(texts))) {
    const Slot &slot = machine[value];
    Number number = elementAt(slot, index);
    if (isFloat(slot.element) && !std::isnan(number.real))
      stream << llvm::format(tile::PrintOp::conversionOf(value.getType()),
                             number.real);
    else
      stream << format(number, slot.element);
    stream << text;
  }
  return line;
}

static LogicalResult runPrint(Machine &machine, tile::PrintOp op) {
  raw_ostream *output = machine.options.output;
  if (machine.isChecking || (!output && !op.getAssertion()))
    return success();
  const Slot &condition = machine[op.getCondition()];
  for (auto [index, holds] : llvm::enumerate(condition.lanes)) {
    // A run with tolerances leaves it to the device to fail a doubtful assert.
    if (!holds.integer ||
        (op.getAssertion() && condition.tolerance(index) != 0))
      continue;
    if (op.getAssertion())
      return emitError(op.getLoc()) << formatLine(machine, op, index);
    hideProgress();
    *output << formatLine(machine, op, index) << '\n';
  }
  if (output)
    output->flush();
  return success();
}

static void runSave(Machine &machine, tile::SaveOp op) {
  Recording *recording = machine.options.recording;
  if (machine.isChecking || !recording)
    return;
  SmallVector<int64_t> position(op.getPositions().size());
  for (auto [index, holds] :
       llvm::enumerate(machine[op.getCondition()].lanes)) {
    if (!holds.integer)
      continue;
    for (auto [coordinate, value] : llvm::zip(position, op.getPositions()))
      coordinate = elementAt(machine[value], index).integer;
    recording->addElement(op, position,
                          elementAt(machine[op.getValue()], index));
  }
}

void addDebugging(Handlers &handlers) {
  handlers.add<tile::PrintOp>(
      [](Machine &m, auto op) { return runPrint(m, op); });
  handlers.add<tile::SaveOp>([](Machine &m, auto op) { runSave(m, op); });
}

} // namespace kiln::interpreter
