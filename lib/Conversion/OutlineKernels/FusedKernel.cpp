// Copies the loops and branches of a `with fused()` block into a kernel, with a
// phase for each launch.

#include "FusedKernel.h"
#include "Invariants.h"

#include "kiln/Dialect/Fusion/IR/Fusion.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Overlap.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kiln {
namespace {

/// The tensors of a phase, each as the invariant one that holds it. Two views
/// that are disjoint in each step may still meet in different steps.
struct Footprint {
  SmallVector<std::pair<tile::ViewOp, Value>> accessed;
  SmallVector<Value> written;

  bool writesInto(Value tensor) const {
    return llvm::any_of(
        written, [&](Value own) { return tile::mayOverlap(own, tensor); });
  }
  bool writesInto(const Footprint &other) const {
    return llvm::any_of(llvm::make_second_range(other.accessed),
                        [&](Value tensor) { return writesInto(tensor); });
  }
};

struct Phase {
  OutlinedKernel kernel;
  Footprint footprint;
  fusion::PhaseOp op;
};

class FusedKernelBuilder {
public:
  FusedKernelBuilder(const tile::FusedBlock &block, StringRef name,
                     const KernelNames &singles, Value counters);

  /// Fails if the block cannot be fused. Unless it then `isRefused`, there has
  /// been an error.
  LogicalResult build();
  bool isRefused() const { return hasRefused; }
  Value emitLaunch(ArrayRef<gpu::GPUModuleOp> images);

private:
  LogicalResult refuse(Operation *loop, const Twine &reason);
  Value pass(Value value);
  Value import(Value value);
  Value emitChoice(Operation *loop);
  LogicalResult addPhase(tile::ParallelOp loop, OpBuilder &builder);
  LogicalResult copy(Operation &op, OpBuilder &builder);
  void findConflicts();

  const tile::FusedBlock &block;
  const KernelNames &singles;
  Invariants invariants;
  OwningOpRef<func::FuncOp> function;
  /// The host's value for each argument.
  SmallVector<Value> operands;
  IRMapping inKernel;
  std::vector<Phase> phases;
  bool hasRefused = false;
};

} // namespace

FusedKernelBuilder::FusedKernelBuilder(const tile::FusedBlock &block,
                                       StringRef name,
                                       const KernelNames &singles,
                                       Value counters)
    : block(block), singles(singles), invariants(block) {
  OpBuilder &b = invariants.getBuilder();
  function = func::FuncOp::create(block.first->getLoc(), name,
                                  b.getFunctionType({}, {}));
  function->setPrivate();
  function->addEntryBlock();
  (*function)->setAttr(fusion::kKernelAttr, b.getUnitAttr());
  (*function)->setAttr(
      host::kEntryAttr,
      block.first->getParentOfType<func::FuncOp>().getNameAttr());
  pass(host::UnpackOp::create(b, counters.getLoc(), counters).getAddress());
  // The runtime puts the address of the timers here, if a tool wants them.
  pass(LLVM::ZeroOp::create(b, counters.getLoc(), operands.front().getType()));
}

LogicalResult FusedKernelBuilder::refuse(Operation *loop, const Twine &reason) {
  if (!loop)
    loop = block.kernels.front();
  loop->setAttr(fusion::kOtherwiseAttr,
                StringAttr::get(loop->getContext(), reason));
  hasRefused = true;
  return failure();
}

Value FusedKernelBuilder::pass(Value value) {
  operands.push_back(value);
  return function->front().addArgument(value.getType(), value.getLoc());
}

/// The kernel's copy of a host scalar. Null if it cannot have one.
Value FusedKernelBuilder::import(Value value) {
  if (!invariants.contains(value))
    return inKernel.lookupOrNull(value);
  if (isa<ShapedType, tile::TensorType>(value.getType()))
    return {};
  value = invariants.hoist(value);
  if (inKernel.contains(value))
    return inKernel.lookup(value);
  if (matchPattern(value, m_Constant()))
    OpBuilder::atBlockBegin(&function->front())
        .clone(*value.getDefiningOp(), inKernel);
  else
    inKernel.map(value, pass(value));
  return inKernel.lookup(value);
}

/// 0, or -1 if a branch that stays the same skips the loop. The host then need
/// not check the phase, whose tensors may not even be valid.
Value FusedKernelBuilder::emitChoice(Operation *loop) {
  ImplicitLocOpBuilder b(loop->getLoc(), invariants.getBuilder());
  Value choice = arith::ConstantIntOp::create(b, 0, 64);
  for (Operation *op = loop; op->getBlock() != block.first->getBlock();
       op = op->getParentOp()) {
    auto branch = dyn_cast<scf::IfOp>(op->getParentOp());
    if (!branch || !invariants.contains(branch.getCondition()))
      continue;
    Value condition = invariants.hoist(branch.getCondition());
    Value other = arith::ConstantIntOp::create(b, -1, 64);
    if (op->getBlock() != branch.thenBlock())
      std::swap(choice, other);
    choice = arith::SelectOp::create(b, condition, choice, other);
  }
  return choice;
}

LogicalResult FusedKernelBuilder::addPhase(tile::ParallelOp loop,
                                           OpBuilder &builder) {
  std::string code =
      function->getName().str() + "_phase" + std::to_string(phases.size());
  FailureOr<OutlinedKernel> built = buildKernel(loop, code);
  if (failed(built))
    return failure();
  OutlinedKernel &kernel = *built;
  Footprint footprint;
  for (auto view : kernel.function->getOps<tile::ViewOp>()) {
    Value tensor = invariants.enclosingTensor(hostTensorOf(kernel, view));
    footprint.accessed.emplace_back(view, tensor);
    if (llvm::any_of(view->getUsers(), [](Operation *access) {
          return hasEffect<MemoryEffects::Write>(access);
        }))
      footprint.written.push_back(tensor);
  }
  if (Value tensor = invariants.liftViews(kernel)) {
    StringAttr name = tile::rootNameOf(tensor);
    return refuse(loop, "the shape of a view of " +
                            (name ? "'" + name.str() + "'" : "a tensor") +
                            " changes from one step to the next");
  }
  SmallVector<Value> inputs;
  for (Value operand : kernel.operands)
    if (!inputs.emplace_back(import(operand)))
      return refuse(loop, "a kernel cannot compute one of its scalars");
  auto op = fusion::PhaseOp::create(
      builder, loop.getLoc(), code, pass(emitChoice(loop)), inputs,
      singles.lookup(loop), singles.find(loop) - singles.begin(),
      ArrayRef<int64_t>());
  phases.push_back({std::move(kernel), footprint, op});
  return success();
}

LogicalResult FusedKernelBuilder::copy(Operation &op, OpBuilder &builder) {
  if (auto loop = dyn_cast<tile::ParallelOp>(op))
    return addPhase(loop, builder);
  // The host has run the asserts before it launches anything.
  if (isa<cf::AssertOp, tile::ScratchOp>(op) ||
      (op.getNumResults() > 0 && invariants.contains(op.getResult(0))))
    return success();
  bool isControlFlow = isa<scf::SCFDialect>(op.getDialect());
  if (!isControlFlow && !isa<tile::ConcurrentOp>(op) &&
      (op.getNumRegions() > 0 || !isMemoryEffectFree(&op)))
    return refuse(nullptr,
                  "a kernel cannot run '" + op.getName().getStringRef() + "'");
  SmallVector<Value> inputs = llvm::map_to_vector(
      op.getOperands(), [&](Value operand) { return import(operand); });
  // Views and tiles stay behind, since the phases make their own.
  if (llvm::is_contained(inputs, Value()) ||
      llvm::any_of(op.getResultTypes(), llvm::IsaPred<ShapedType>))
    return isControlFlow
               ? refuse(nullptr, "a loop or a branch passes on a tensor")
               : success();
  Operation *own = nullptr;
  if (!isa<tile::ConcurrentOp>(op)) {
    own = builder.cloneWithoutRegions(op, inKernel);
    own->setOperands(inputs);
  }
  for (Region &region : op.getRegions()) {
    if (region.empty())
      continue;
    // Concurrent phases share no elements, so neither waits for the other.
    OpBuilder inner = builder;
    if (own)
      inner.setInsertionPointToEnd(
          &own->getRegion(region.getRegionNumber()).emplaceBlock());
    for (BlockArgument argument : region.getArguments())
      inKernel.map(argument, inner.getBlock()->addArgument(argument.getType(),
                                                           argument.getLoc()));
    for (Operation &nested : region.front())
      if (failed(copy(nested, inner)))
        return failure();
  }
  return success();
}

void FusedKernelBuilder::findConflicts() {
  for (Phase &phase : phases) {
    SmallVector<int64_t> conflicts;
    for (auto [number, other] : llvm::enumerate(phases))
      if (other.footprint.writesInto(phase.footprint) ||
          phase.footprint.writesInto(other.footprint))
        conflicts.push_back(static_cast<int64_t>(number));
    phase.op.setConflicts(conflicts);
    for (auto [view, tensor] : phase.footprint.accessed)
      if (llvm::none_of(phases, [&](const Phase &other) {
            return other.footprint.writesInto(tensor);
          }))
        view->setAttr(warp::kSteadyAttr, UnitAttr::get(view.getContext()));
  }
}

LogicalResult FusedKernelBuilder::build() {
  if (block.first->getParentOfType<ModuleOp>()->hasAttr(
          tile::kBatchInvariantAttr))
    return refuse(nullptr, "the batch would decide between kernels whose bits "
                           "differ, which --batch-invariant rules out");
  if (block.first == block.last && isa<tile::ParallelOp>(block.first))
    return refuse(nullptr, "the block has only one launch");
  OpBuilder builder = OpBuilder::atBlockEnd(&function->front());
  for (Operation &op : llvm::make_early_inc_range(block.getOps()))
    if (failed(copy(op, builder)))
      return failure();
  func::ReturnOp::create(builder, function->getLoc());
  findConflicts();

  tile::eraseDeadOps(*function);
  Block &body = function->front();
  for (unsigned i = body.getNumArguments(); --i >= fusion::kOwnArguments;) {
    if (body.getArgument(i).use_empty()) {
      body.eraseArgument(i);
      operands.erase(operands.begin() + i);
    }
  }
  function->setType(builder.getFunctionType(body.getArgumentTypes(), {}));
  return success();
}

Value FusedKernelBuilder::emitLaunch(ArrayRef<gpu::GPUModuleOp> images) {
  ImplicitLocOpBuilder b(function->getLoc(), invariants.getBuilder());
  Value stream = host::StreamOp::create(b);
  Value launched = arith::ConstantIntOp::create(b, 0, 1);
  for (gpu::GPUModuleOp image : images) {
    OpBuilder inImage = OpBuilder::atBlockEnd(image.getBody());
    for (Phase &phase : phases) {
      auto code = gpu::GPUModuleOp::create(inImage, phase.op.getLoc(),
                                           phase.op.getCode());
      code.getBody()->push_back(phase.kernel.function->clone());
    }
    inImage.insert(function->clone());

    auto ifLoaded = scf::IfOp::create(
        b, b.getI1Type(), host::IsLoadedOp::create(b, image.getName()),
        /*withElseRegion=*/true);
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToEnd(ifLoaded.elseBlock());
    scf::YieldOp::create(b, launched);
    b.setInsertionPointToEnd(ifLoaded.thenBlock());
    auto name = SymbolRefAttr::get(image.getNameAttr(),
                                   {FlatSymbolRefAttr::get(*function)});
    scf::YieldOp::create(
        b, fusion::TryLaunchOp::create(b, name, stream, operands).getResult());
    launched = ifLoaded.getResult(0);
  }
  return launched;
}

LogicalResult outlineFused(const tile::FusedBlock &block, StringRef name,
                           const KernelNames &singles,
                           ArrayRef<gpu::GPUModuleOp> images) {
  // The entry takes a workspace whether or not the block can be fused.
  ImplicitLocOpBuilder b(block.first->getLoc(), block.first);
  int64_t bytes = int64_t{KILN_COUNTERS} * KILN_COUNTER_BYTES;
  Value counters = tile::ScratchOp::create(
      b, b.getType<tile::TensorType>(ArrayRef(bytes), b.getI8Type()),
      arith::ConstantIntOp::create(b, bytes, 64).getResult(),
      b.getStringAttr("counters"));
  FusedKernelBuilder builder(block, name, singles, counters);
  if (failed(builder.build()))
    return success(builder.isRefused());
  Value launched = builder.emitLaunch(images);
  // The block's own code runs either way, since it holds the asserts.
  for (Operation *loop : block.kernels) {
    b.setInsertionPoint(loop);
    loop->moveBefore(
        scf::IfOp::create(b, launched, /*withElseRegion=*/true).elseYield());
  }
  return success();
}

} // namespace kiln
