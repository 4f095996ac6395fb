// Emits the host code that picks a kernel for each phase, judges whether fusing
// pays at the call's sizes, and launches the fused kernel if so.

#include "FusedLaunch.h"

#include "KernelOnHost.h"
#include "Variant.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Loop.h"
#include "kiln/Dialect/Warp/Analysis/Streamer.h"
#include "kiln/Target/Costs.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace kiln {

/// Alone, a loop without producers has many blocks on an SM, which hide one
/// another's latency. As a phase its iterations wait in turn, and past this
/// many that costs more than a launch. A second one already does if they are
/// too short to hold a loop.
static constexpr int64_t kMostWaves = 2;
/// The cost model does not see the streamer, so a phase may be predicted to
/// take this many times as long as its single kernel, and a launch more.
static constexpr float kMostSlowdown = 1.25;
/// Single launches stream their weights too, and with better tiles and more
/// blocks on an SM. Fusing then saves only the host's time, which a kernel
/// hides if it takes this many times as long as a launch.
static constexpr double kLaunchesHidden = 2.5;

namespace {

/// One phase, as the host sees it.
struct Phase {
  fusion::PhaseOp op;
  SmallVector<gpu::GPUFuncOp> kernels;
  /// Null for those that change within the launch.
  SmallVector<Value> operands = {};
  Value isSkipped = {}, choice = {};
};

class FusedBinder {
public:
  FusedBinder(fusion::TryLaunchOp attempt, gpu::GPUFuncOp kernel,
              SymbolTableCollection &symbols)
      : b(attempt.getLoc(), attempt), attempt(attempt), kernel(kernel),
        symbols(symbols), operands(attempt.getInputs()),
        capacity(host::CapacityOp::create(b, attempt.getKernel())),
        blocks(constant(1)), isSuited(constant(1, 1)) {}

  /// Gives whether the launch happens.
  FailureOr<Value> bind();

private:
  Value constant(int64_t value, unsigned width = 64) {
    return arith::ConstantIntOp::create(b, value, width);
  }
  Value takes(const Phase &phase, size_t number) {
    return arith::CmpIOp::create(b, CmpIPredicate::eq, phase.choice,
                                 constant(static_cast<int64_t>(number)));
  }
  void require(const Phase &phase, Value holds, const Twine &otherwise);
  LogicalResult choose(Phase &phase);
  void compareWithSingle(const Phase &phase, Variant &variant);
  void countBlocks(const Phase &phase);
  FailureOr<ValueRange> emitTensorMaps(const Phase &phase, size_t number,
                                       ValueRange otherwise);
  LogicalResult passTensorMaps(const Phase &phase);

  ImplicitLocOpBuilder b;
  fusion::TryLaunchOp attempt;
  gpu::GPUFuncOp kernel;
  SymbolTableCollection &symbols;
  SmallVector<Value> operands;
  Value capacity, blocks, isSuited;
};

} // namespace

void FusedBinder::require(const Phase &phase, Value holds,
                          const Twine &otherwise) {
  auto condition = arith::OrIOp::create(b, holds, phase.isSkipped);
  condition->setAttr(
      fusion::kOtherwiseAttr,
      b.getStringAttr(fusion::PhaseOp(phase.op).getSingle() + " " + otherwise));
  isSuited = arith::AndIOp::create(b, isSuited, condition);
}

void FusedBinder::compareWithSingle(const Phase &phase, Variant &variant) {
  std::optional<Variant> single =
      Variant::find(symbols, kernel, fusion::PhaseOp(phase.op).getSingleAttr());
  if (!single || !single->chooser || !variant.chooser)
    return;
  auto real = [&](double value) -> Value {
    return arith::ConstantOp::create(
        b, b.getF32FloatAttr(static_cast<float>(value)));
  };
  // The single kernel's bounds may change where the phase's choice does not.
  SmallVector<Value> given(phase.operands);
  for (auto [operand, input] :
       llvm::zip(given, fusion::PhaseOp(phase.op).getInputs()))
    if (!operand)
      operand = arith::ConstantOp::create(b, b.getZeroAttr(input.getType()));
  double launch = target::costsOf(warp::targetOf(kernel)).launchTime * 1e6;
  Value alone = single->emitLeastTime(b, given);
  auto isAtMost = [&](Value time, Value bound) -> Value {
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OLE, time, bound);
  };
  require(phase,
          isAtMost(variant.emitLeastTime(b, given),
                   arith::AddFOp::create(
                       b, arith::MulFOp::create(b, alone, real(kMostSlowdown)),
                       real(launch))),
          "is predicted to be faster alone, with larger tiles or split-K");
  if (phase.op->getParentOfType<LoopLikeOpInterface>() &&
      llvm::any_of(single->kernels, warp::streamerOf))
    require(phase, isAtMost(alone, real(kLaunchesHidden * launch)),
            "streams its weights alone too, and is long enough to hide the "
            "time of its launch");
}

/// Picks the first variant whose conditions hold, and one of its tilings.
LogicalResult FusedBinder::choose(Phase &phase) {
  Value isFound = constant(0, 1);
  phase.choice = constant(-1);
  SetVector<gpu::GPUFuncOp> leaders;
  for (auto name = FlatSymbolRefAttr::get(phase.kernels.front()); name;
       name = leaders.back()->getAttrOfType<FlatSymbolRefAttr>(
           warp::kFallbackAttr)) {
    std::optional<Variant> variant =
        Variant::find(symbols, phase.kernels.front(), name);
    if (!variant || !leaders.insert(variant->kernels.front()))
      return phase.op.emitOpError("needs planned variants of its loop");
    if (leaders.size() == 1)
      compareWithSingle(phase, *variant);
    Value number = constant(llvm::find(phase.kernels, leaders.back()) -
                            phase.kernels.begin());
    if (Value tiling = variant->emitChoice(b, phase.operands).number)
      number = arith::AddIOp::create(b, number, tiling);
    phase.choice = arith::SelectOp::create(b, isFound, phase.choice, number);
    Value guard = variant->emitGuard(b, phase.operands);
    isFound = guard ? arith::OrIOp::create(b, isFound, guard) : constant(1, 1);
  }
  require(phase, isFound,
          "multiplies tensors that are not aligned to 16 bytes, or are empty");
  phase.choice =
      arith::SelectOp::create(b, phase.isSkipped, constant(-1), phase.choice);
  return success();
}

/// Blocks that no phase has work for would only slow the waits down.
void FusedBinder::countBlocks(const Phase &phase) {
  Value isLong = constant(0, 1);
  for (auto [number, each] : llvm::enumerate(phase.kernels)) {
    gpu::GPUFuncOp code = each;
    Value wanted;
    for (auto grid : code.getOps<warp::GridOp>())
      wanted =
          KernelOnHost(b, code, phase.operands).tryToCompute(grid.getBlocks());
    wanted = arith::SelectOp::create(b, takes(phase, number),
                                     wanted ? wanted : capacity, constant(0));
    blocks = arith::MaxUIOp::create(b, blocks, wanted);
    bool hasSteps =
        llvm::any_of(warp::collect<Operation *>(code), [](Operation *op) {
          return warp::isLoop(op) && !op->hasAttr(warp::kTilesAttr);
        });
    Value most =
        arith::MulIOp::create(b, capacity, constant(hasSteps ? kMostWaves : 1));
    // A producer works ahead across iterations, and open matmuls have had their
    // time predicted.
    if (code.getOps<warp::RolesOp>().empty() &&
        (!code->hasAttr(warp::kTilingAttr) ||
         warp::collect<warp::DotOp>(code).empty()))
      isLong = arith::OrIOp::create(
          b, isLong,
          arith::CmpIOp::create(b, CmpIPredicate::ugt, wanted, most));
  }
  require(phase, arith::XOrIOp::create(b, isLong, constant(1, 1)),
          "has too many iterations for each block, and is faster alone, with "
          "more blocks on an SM");
}

/// The maps of one kernel if the phase takes it, and for the rest `otherwise`.
FailureOr<ValueRange> FusedBinder::emitTensorMaps(const Phase &phase,
                                                  size_t number,
                                                  ValueRange otherwise) {
  auto branch = scf::IfOp::create(b, otherwise.getTypes(), takes(phase, number),
                                  /*withElseRegion=*/true);
  OpBuilder inside = branch.getThenBodyBuilder();
  FailureOr<SmallVector<Value>> maps =
      KernelOnHost(inside, phase.kernels[number], phase.operands)
          .emitTensorMaps();
  if (failed(maps))
    return failure();
  llvm::append_range(*maps, otherwise.drop_front(maps->size()));
  scf::YieldOp::create(inside, b.getLoc(), *maps);
  inside = branch.getElseBodyBuilder();
  scf::YieldOp::create(inside, b.getLoc(), otherwise);
  return ValueRange(branch.getResults());
}

/// The kernels of a phase share its arguments for maps, so only those of the
/// chosen one are encoded.
LogicalResult FusedBinder::passTensorMaps(const Phase &phase) {
  size_t count = fusion::countTensorMaps(phase.op);
  if (count == 0)
    return success();
  ImplicitLocOpBuilder top = ImplicitLocOpBuilder::atBlockBegin(
      b.getLoc(), &attempt->getParentOfType<func::FuncOp>().front());
  Value unused = LLVM::AllocaOp::create(
      top, b.getType<LLVM::LLVMPointerType>(), tensorMapType(b.getContext()),
      arith::ConstantIntOp::create(top, 1, 64));
  SmallVector<Value> maps(count, unused);
  for (size_t number = 0; number < phase.kernels.size(); ++number) {
    FailureOr<ValueRange> chosen = emitTensorMaps(phase, number, maps);
    if (failed(chosen))
      return failure();
    maps = *chosen;
  }
  operands.append(maps);

  SmallVector<Value> arguments;
  for (size_t i = 0; i < count; ++i)
    arguments.push_back(addTensorMapArgument(kernel, phase.op->getLoc()));
  // The streamer has a copy of the op.
  for (Operation *user :
       llvm::to_vector(fusion::PhaseOp(phase.op).getChoice().getUsers()))
    cast<fusion::PhaseOp>(user).getInputsMutable().append(arguments);
  return success();
}

FailureOr<Value> FusedBinder::bind() {
  SmallVector<Phase, 0> phases;
  for (fusion::PhaseOp op : fusion::phasesOf(kernel)) {
    Phase &phase = phases.emplace_back(Phase{op, op.getKernels()});
    for (Value input : op.getInputs()) {
      BlockArgument argument = fusion::asInvariant(input);
      phase.operands.push_back(argument ? operands[argument.getArgNumber()]
                                        : Value());
    }
    Value &choice =
        operands[fusion::asInvariant(op.getChoice()).getArgNumber()];
    phase.isSkipped =
        arith::CmpIOp::create(b, CmpIPredicate::slt, choice, constant(0));
    if (failed(choose(phase)))
      return failure();
    choice = phase.choice;
    countBlocks(phase);
  }

  b.setInsertionPoint(scf::IfOp::create(b, isSuited).thenYield());
  for (const Phase &phase : phases)
    if (failed(passTensorMaps(phase)))
      return failure();
  auto shape = kernel->getAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr);
  Value one = constant(1), threads = constant(shape.getThreads());
  Value shared = constant(shape.getShared(), 32);
  Value grid = arith::MinUIOp::create(b, blocks, capacity);
  gpu::LaunchFuncOp::create(b, kernel, {grid, one, one}, {threads, one, one},
                            shared, operands, b.getType<gpu::AsyncTokenType>())
      .getAsyncObjectMutable()
      .assign(attempt.getStream());
  return isSuited;
}

LogicalResult bindFusedLaunch(fusion::TryLaunchOp attempt,
                              SymbolTableCollection &symbols,
                              SetVector<gpu::GPUFuncOp> &bound) {
  IRRewriter rewriter(attempt);
  Operation *found =
      symbols.lookupNearestSymbolFrom(attempt, attempt.getKernel());
  if (!found) {
    rewriter.replaceOpWithNewOp<arith::ConstantIntOp>(attempt, 0, 1);
    return success();
  }
  auto kernel = dyn_cast<gpu::GPUFuncOp>(found);
  if (!kernel || !kernel->hasAttrOfType<warp::LaunchAttr>(warp::kLaunchAttr) ||
      !llvm::equal(kernel.getArgumentTypes(), attempt.getInputs().getTypes()))
    return attempt.emitOpError("needs a kernel that takes its operands, and "
                               "that 'fusion-plan' has planned");
  FailureOr<Value> launched = FusedBinder(attempt, kernel, symbols).bind();
  if (failed(launched))
    return failure();
  rewriter.replaceOp(attempt, *launched);
  for (fusion::PhaseOp phase : fusion::phasesOf(kernel))
    bound.insert_range(phase.getKernels());
  return success();
}

} // namespace kiln
