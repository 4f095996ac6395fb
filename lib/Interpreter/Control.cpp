// Loops, choices, asserts and scratch tensors.

#include "Machine.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace kiln::interpreter {

/// Copies values to others, all at once, since the two may overlap.
static void pass(Machine &machine, ValueRange from, ValueRange to) {
  SmallVector<Slot, 4> copies;
  for (Value value : from)
    copies.push_back(machine[value]);
  for (auto [value, copy] : llvm::zip(to, copies))
    machine[value] = std::move(copy);
}

static bool isDoubtful(Machine &machine, ValueRange scalars) {
  return llvm::any_of(
      scalars, [&](Value value) { return machine[value].tolerance(0) != 0; });
}

static LogicalResult runFor(Machine &machine, scf::ForOp op) {
  int64_t step = machine.integer(op.getStep());
  if (step < 1)
    return emitError(op.getLoc()) << "the step of this loop is " << step;
  pass(machine, op.getInitArgs(), op.getRegionIterArgs());
  for (int64_t index = machine.integer(op.getLowerBound());
       index < machine.integer(op.getUpperBound());) {
    machine[op.getInductionVar()].lanes[0].integer = index;
    if (failed(machine.run(*op.getBody())))
      return failure();
    pass(machine, op.getYieldedValues(), op.getRegionIterArgs());
    if (llvm::AddOverflow(index, step, index))
      break;
  }
  pass(machine, op.getRegionIterArgs(), op.getResults());
  if (isDoubtful(machine, {op.getLowerBound(), op.getUpperBound()}))
    machine.doubt(op);
  return success();
}

static LogicalResult runWhile(Machine &machine, scf::WhileOp op) {
  pass(machine, op.getInits(), op.getBeforeArguments());
  scf::ConditionOp test = op.getConditionOp();
  bool wasDoubtful = false;
  for (;;) {
    if (failed(machine.run(*op.getBeforeBody())))
      return failure();
    wasDoubtful |= isDoubtful(machine, test.getCondition());
    if (!machine.integer(test.getCondition()))
      break;
    pass(machine, test.getArgs(), op.getAfterArguments());
    if (failed(machine.run(*op.getAfterBody())))
      return failure();
    pass(machine, op.getYieldOp().getResults(), op.getBeforeArguments());
  }
  pass(machine, test.getArgs(), op.getResults());
  if (wasDoubtful)
    machine.doubt(op);
  return success();
}

static LogicalResult runIf(Machine &machine, scf::IfOp op) {
  if (Block *side = machine.integer(op.getCondition()) ? op.thenBlock()
                                                       : op.elseBlock()) {
    if (failed(machine.run(*side)))
      return failure();
    pass(machine, side->getTerminator()->getOperands(), op.getResults());
  }
  if (isDoubtful(machine, op.getCondition()))
    machine.doubt(op);
  return success();
}

static bool writesFinalTensor(Machine &machine, tile::ParallelOp kernel) {
  return kernel
      .walk([&](tile::AccessOpInterface access) {
        Memory *memory = machine[access.getTensor()].memory;
        return memory && memory->isFinal && !isa<tile::LoadOp>(access)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Gives up on what a kernel that the run leaves out would have written.
static void doubtSkipped(Machine &machine, tile::ParallelOp kernel) {
  kernel.walk([&](tile::AccessOpInterface access) {
    const Slot &tensor = machine[access.getTensor()];
    Memory &memory = *tensor.memory;
    if (isa<tile::LoadOp>(access) || memory.isFinal)
      return;
    // A later kernel may still give the rest of the memory known values.
    if (tensor.view && memory.tensor->tolerances)
      forEachElement(tensor, [&](int64_t index) {
        memory.tensor->tolerances[index] = kUnknown;
      });
    else
      memory.isInDoubt = true;
  });
}

/// The iterations of a nested loop are rivals of the outer body too, which a
/// device repeats for each of them.
static LogicalResult runParallel(Machine &machine, tile::ParallelOp op) {
  if (machine.isChecking && machine.options.kernels)
    machine.options.kernels->insert(op);
  bool isKernel = !op->getParentOfType<tile::ParallelOp>();
  machine.kernelsReached += isKernel;
  if (machine.isChecking) {
    if (writesFinalTensor(machine, op))
      machine.kernelsBeforeStart = machine.kernelsReached;
    return success();
  }
  if (machine.kernelsReached <= machine.kernelsBeforeStart) {
    doubtSkipped(machine, op);
    return success();
  }
  if (isKernel)
    machine.races.open();
  SmallVector<int64_t> counts, indices(op.getCounts().size());
  for (Value count : op.getCounts())
    counts.push_back(machine.integer(count));
  auto iterate = [&] {
    machine.races.advance();
    machine.hasReadSkipped &= !isKernel;
    for (auto [argument, index] :
         llvm::zip(op.getBody()->getArguments(), indices))
      machine[argument].lanes[0].integer = index;
    return machine.run(*op.getBody());
  };
  uint64_t start = machine.races.now();
  std::vector<int64_t> sample = sampleIterations(machine, op, counts);
  for (int64_t number : sample) {
    for (size_t i = counts.size(); i-- > 0; number /= counts[i])
      indices[i] = number % counts[i];
    machine.isSampled = true;
    if (failed(iterate()))
      return failure();
  }
  for (bool isLeft = sample.empty() && *llvm::min_element(counts) > 0;
       isLeft;) {
    if (failed(iterate()))
      return failure();
    isLeft = false;
    for (size_t i = counts.size(); !isLeft && i-- > 0;) {
      isLeft = ++indices[i] < counts[i];
      if (!isLeft)
        indices[i] = 0;
    }
  }
  if (isKernel) {
    machine.races.close();
    machine.finished.insert(op);
  }
  if (isKernel && machine.options.reviewer)
    return review(machine, op, start);
  if (isKernel && std::exchange(machine.isSampled, false))
    doubtUnsampled(machine, op, start);
  if (isDoubtful(machine, op.getCounts()))
    machine.doubt(op);
  return success();
}

static LogicalResult runConcurrent(Machine &machine, tile::ConcurrentOp op) {
  machine.races.open();
  for (Region &branch : op.getBranches()) {
    machine.races.advance();
    if (failed(machine.run(branch.front())))
      return failure();
  }
  machine.races.close();
  return success();
}

/// Scratch begins as all ones, which every float type reads as NaN.
static LogicalResult runScratch(Machine &machine, tile::ScratchOp op) {
  if (machine.isChecking)
    return success();
  Slot &slot = machine[op];
  SmallVector<int64_t> shape;
  for (Value dimension : op.getDimensions())
    shape.push_back(machine.integer(dimension));
  if (!slot.memory || slot.memory->tensor->getShape() != ArrayRef(shape)) {
    Result<HostTensor> tensor = HostTensor::create(slot.element, shape);
    if (!tensor)
      return emitError(op.getLoc()) << tensor.failure().message;
    machine.addMemory(machine.scratch.emplace_back(std::move(*tensor)),
                      op.getName().value_or("scratch"), op);
  }
  HostTensor &tensor = *slot.memory->tensor;
  llvm::fill(tensor.getBytes(), 0xFF);
  if (!machine.options.tolerances)
    return success();
  tensor.tolerances = ZeroedArray<double>(tensor.size());
  if (!tensor.tolerances)
    return emitError(op.getLoc()) << "out of memory; use smaller sizes";
  std::fill_n(&tensor.tolerances[0], tensor.size(), kUnknown);
  return success();
}

/// Sets the result of a `count` or a `length` from the distance of its
/// operands.
template <typename Op, typename Measure>
static void measureRange(Machine &machine, Op op, Measure measure) {
  int64_t start = machine.integer(op.getStart()),
          stop = machine.integer(op.getStop());
  uint64_t span = stop > start ? static_cast<uint64_t>(stop) - start : 0;
  Slot &result = machine.result(op);
  result.lanes[0].integer = static_cast<int64_t>(measure(span));
  result.setTolerance(0, isDoubtful(machine, op->getOperands()) ? kUnknown : 0);
}

void addControl(Handlers &handlers) {
  handlers.add<scf::ForOp>([](Machine &m, auto op) { return runFor(m, op); });
  handlers.add<scf::WhileOp>(
      [](Machine &m, auto op) { return runWhile(m, op); });
  handlers.add<scf::IfOp>([](Machine &m, auto op) { return runIf(m, op); });
  handlers.add<tile::ParallelOp>(
      [](Machine &m, auto op) { return runParallel(m, op); });
  handlers.add<tile::ConcurrentOp>(
      [](Machine &m, auto op) { return runConcurrent(m, op); });
  handlers.add<tile::ScratchOp>(
      [](Machine &m, auto op) { return runScratch(m, op); });
  handlers.add<cf::AssertOp>([](Machine &m, cf::AssertOp op) -> LogicalResult {
    if (m.integer(op.getArg()))
      return success();
    return emitError(op.getLoc()) << "the call is refused: " << op.getMsg();
  });
  handlers.add<tile::MultiprocessorsOp>([](Machine &m, auto op) {
    m.result(op).lanes[0].integer = m.options.multiprocessors;
  });
  handlers.add<tile::CountOp>([](Machine &m, tile::CountOp op) {
    measureRange(m, op, [&](uint64_t span) {
      return llvm::divideCeil(span, op.getStep());
    });
  });
  handlers.add<tile::LengthOp>([](Machine &m, tile::LengthOp op) {
    measureRange(
        m, op, [&](uint64_t span) { return std::min(span, op.getCapacity()); });
  });
}

} // namespace kiln::interpreter
