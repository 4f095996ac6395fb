// Sets up a run of an entry, and steps through blocks.

#include "Machine.h"

#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Interpreter/Recording.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace kiln::interpreter {

Machine::Machine(const Options &options) : options(options) {
  for (auto add :
       {addAccesses, addComparisons, addControl, addDebugging, addFloats,
        addIndexing, addIntegers, addLanes, addSums, addViews})
    add(handlers);
}

/// Makes every slot, so that references to slots stay valid during the run.
LogicalResult Machine::prepare(func::FuncOp entry) {
  constexpr int64_t kMostLanes = 1 << 24;
  auto declare = [&](Value value) -> LogicalResult {
    Type type = value.getType();
    auto tensor = dyn_cast<tile::TensorType>(type);
    std::optional<Element> element = tile::elementNamedBy(
        tensor ? tensor.getElementType() : getElementTypeOrSelf(type));
    int64_t lanes = 1;
    for (int64_t capacity : tile::shapeOf(type))
      lanes = capacity < 1 || capacity > kMostLanes / lanes ? kMostLanes + 1
                                                            : lanes * capacity;
    if (!element || lanes > kMostLanes ||
        (isa<ShapedType>(type) && tile::shapeOf(type).empty()))
      return emitError(value.getLoc())
             << "the interpreter has no values of type " << type;
    slots[value].element = *element;
    slots[value].lanes.resize(lanes);
    return success();
  };
  WalkResult walk =
      entry.walk<WalkOrder::PreOrder>([&](Block *block) -> WalkResult {
        for (Value argument : block->getArguments())
          if (failed(declare(argument)))
            return failure();
        for (Operation &op : *block) {
          bool endsBlock =
              op.hasTrait<OpTrait::IsTerminator>() && !op.hasSuccessors();
          if (!endsBlock && !handlers.find(&op))
            return emitError(op.getLoc())
                   << "the interpreter runs the tile stage, which has no '"
                   << op.getName()
                   << "'; run the .kiln file, or use --on sim:ARCH";
          for (Value result : op.getResults())
            if (failed(declare(result)))
              return failure();
        }
        return success();
      });
  return failure(walk.wasInterrupted());
}

Slot &Machine::result(Operation *op) {
  Slot &slot = (*this)[op->getResult(0)];
  slot.tolerances.clear();
  slot.deviations.clear();
  return slot;
}

Memory &Machine::addMemory(HostTensor &tensor, StringRef name, Value value) {
  Memory &memory = memories.emplace_back(&tensor, name.str());
  memory.isWritten =
      llvm::any_of(tile::usersThroughViews(value),
                   [](Operation *user) { return !isa<tile::LoadOp>(user); });
  (*this)[value].memory = &memory;
  return memory;
}

void Machine::doubt(Operation *op) {
  for (Value value : op->getResults())
    (*this)[value].tolerances.assign((*this)[value].lanes.size(), kUnknown);
  op->walk([&](tile::AccessOpInterface access) {
    if (Memory *memory = (*this)[tile::rootOf(access.getTensor())].memory)
      memory->isInDoubt |= !isa<tile::LoadOp>(access) && !memory->isFinal;
  });
}

LogicalResult Machine::run(Block &block) {
  for (Operation &op : block) {
    if (options.deviations)
      noise.begin(op.getName().getStringRef());
    if (Handler handler = handlers.find(&op);
        handler && failed(handler(*this, &op)))
      return failure();
    if (options.findsNan && failed(nans.follow(&op)))
      return failure();
  }
  return success();
}

LogicalResult Machine::run(func::FuncOp entry,
                           MutableArrayRef<Argument> arguments) {
  if (entry.isExternal())
    return entry.emitError("this entry has no body to run");
  if (failed(prepare(entry)))
    return failure();
  for (auto [value, argument] : llvm::zip(entry.getArguments(), arguments)) {
    auto name = entry.getArgAttrOfType<StringAttr>(value.getArgNumber(),
                                                   tile::kNameAttr);
    if (!argument.tensor) {
      (*this)[value].lanes[0] = argument.scalar;
      continue;
    }
    Memory &memory =
        addMemory(*argument.tensor, name ? name.getValue() : "tensor", value);
    memory.isFinal = argument.isFinal;
  }
  isChecking = true;
  if (failed(run(entry.front())))
    return failure();
  isChecking = false;
  kernelsReached = 0;
  if (!options.kernels && failed(run(entry.front())))
    return failure();

  bool hasSkipped = options.sampling && options.sampling->hasSkipped;
  for (Value value : entry.getArguments()) {
    const Memory *memory = (*this)[value].memory;
    if (!memory || !memory->tensor->tolerances)
      continue;
    HostTensor &tensor = *memory->tensor;
    if (memory->isInDoubt)
      std::fill_n(&tensor.tolerances[0], tensor.size(),
                  hasSkipped ? HostTensor::kSkipped : kUnknown);
    else if (memory->deviations)
      tensor.typicalShare = findTypicalShare(tensor, memory->deviations);
  }
  for (auto &[op, stray] : strays) {
    InFlightDiagnostic error = emitError(op->getLoc()) << stray.description;
    if (stray.count > 1)
      error << ", as are " << stray.count - 1 << " more positions here";
  }
  return success(strays.empty());
}

void Machine::saveScratch() {
  for (HostTensor &tensor : scratch)
    for (const Memory &memory : memories)
      if (memory.tensor == &tensor)
        options.recording->addScratch(memory.name, std::move(*memory.tensor));
}

LogicalResult interpret(func::FuncOp entry, MutableArrayRef<Argument> arguments,
                        const Options &options) {
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    auto access = entry.getArgAttrOfType<StringAttr>(index, tile::kAccessAttr);
    if (!options.tolerances || !argument.tensor || (access && access == "in"))
      continue;
    argument.tensor->tolerances = ZeroedArray<double>(argument.tensor->size());
    if (!argument.tensor->tolerances)
      return emitError(entry.getLoc()) << "out of memory; use smaller sizes";
  }
  Machine machine(options);
  LogicalResult result = machine.run(entry, arguments);
  if (options.recording)
    machine.saveScratch();
  return result;
}

} // namespace kiln::interpreter
