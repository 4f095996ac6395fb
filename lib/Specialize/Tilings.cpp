// Runs the choosers of a program at compile time, for the sizes of one call.

#include "kiln/Specialize/Tilings.h"

#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Host/IR/SplitK.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/IR/Warp.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"
#include "kiln/Pipelines/Pipelines.h"
#include "kiln/Target/Costs.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace kiln::specialize {
namespace {

/// Folds the scalars of host code and of a chooser that it calls.
class Folder {
public:
  Folder(const CallSizes &call, gpu::LaunchFuncOp launch)
      : call(call), launch(launch), builder(launch) {}

  /// Null if the value depends on something that is not given.
  Attribute fold(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Attribute folded = compute(value);
    return known[value] = folded;
  }

private:
  int64_t countSms();
  Attribute compute(Value value);
  Attribute foldDimension(host::UnpackOp unpack, OpResult result);

  const CallSizes &call;
  gpu::LaunchFuncOp launch;
  Builder builder;
  DenseMap<Value, Attribute> known;
};

/// A chooser, with its kernels and what it gives for the call.
struct Choice {
  func::FuncOp chooser;
  SmallVector<gpu::GPUFuncOp> kernels;
  SmallVector<Attribute> results;
  bool isFallback = false;
};

} // namespace

int64_t Folder::countSms() {
  if (call.multiprocessors)
    return call.multiprocessors;
  Operation *image = SymbolTable::lookupNearestSymbolFrom(
      launch, launch.getKernelModuleName());
  return std::llround(target::costsOf(warp::targetOf(image)).smCount);
}

Attribute Folder::foldDimension(host::UnpackOp unpack, OpResult result) {
  auto entry = launch->getParentOfType<func::FuncOp>();
  auto tensor = dyn_cast<BlockArgument>(unpack.getTensor());
  auto shape = tensor ? entry.getArgAttrOfType<AffineMapAttr>(
                            tensor.getArgNumber(), tile::kShapeAttr)
                      : nullptr;
  SmallVector<Attribute> sizes, dimensions;
  for (Value size : tile::sizesOf(entry))
    sizes.push_back(fold(size));
  if (!shape || !llvm::is_contained(unpack.getDimensions(), result) ||
      failed(shape.getValue().constantFold(sizes, dimensions)))
    return {};
  return builder.getI64IntegerAttr(
      cast<IntegerAttr>(dimensions[result.getResultNumber() - 1]).getInt());
}

Attribute Folder::compute(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    if (!function || !value.getType().isInteger())
      return {};
    if (function->hasAttr(warp::kCandidatesAttr))
      return argument == function.getArguments().back()
                 ? builder.getI64IntegerAttr(0)
                 : fold(launch.getKernelOperand(argument.getArgNumber()));
    auto name = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                      tile::kNameAttr);
    auto given = call.sizes.find(name ? name.str() : "");
    return given == call.sizes.end()
               ? Attribute()
               : builder.getIntegerAttr(value.getType(), given->second);
  }
  Operation *op = value.getDefiningOp();
  if (isa<tile::MultiprocessorsOp>(op))
    return builder.getI64IntegerAttr(countSms());
  if (auto unpack = dyn_cast<host::UnpackOp>(op))
    return foldDimension(unpack, cast<OpResult>(value));
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands())
    operands.push_back(fold(operand));
  SmallVector<OpFoldResult> folded;
  if (op->getNumRegions() > 0 || llvm::is_contained(operands, Attribute()) ||
      failed(op->fold(operands, folded)) || folded.size() != 1)
    return {};
  auto same = dyn_cast<Value>(folded.front());
  return same ? fold(same) : cast<Attribute>(folded.front());
}

static FailureOr<SmallVector<Choice, 0>>
runChoosers(ModuleOp program, Targets targets, const CallSizes &call) {
  if (failed(lowerTo(Stage::Outlined, program, targets)))
    return failure();
  PassManager pm(program.getContext());
  for (auto create : {createCSEPass, warp::createChooseTiles})
    pm.addNestedPass<gpu::GPUModuleOp>(create());
  if (failed(pm.run(program)))
    return failure();

  SmallVector<Choice, 0> choices;
  SymbolTableCollection symbols;
  host::walkHostCode<gpu::LaunchFuncOp>(program, [&](gpu::LaunchFuncOp launch) {
    Operation *kernel =
        symbols.lookupNearestSymbolFrom(launch, launch.getKernel());
    auto find = [&](Attribute name) {
      return name ? symbols.lookupNearestSymbolFrom(kernel,
                                                    cast<SymbolRefAttr>(name))
                  : nullptr;
    };
    for (; kernel && kernel->hasAttr(warp::kChooserAttr);
         kernel = find(kernel->getAttr(warp::kFallbackAttr))) {
      Choice &choice = choices.emplace_back();
      choice.isFallback =
          SymbolTable::getSymbolName(kernel) != launch.getKernelName();
      choice.chooser =
          cast<func::FuncOp>(find(kernel->getAttr(warp::kChooserAttr)));
      for (Attribute name :
           choice.chooser->getAttrOfType<ArrayAttr>(warp::kCandidatesAttr))
        choice.kernels.push_back(cast<gpu::GPUFuncOp>(find(name)));
      Folder folder(call, launch);
      for (Value result : choice.chooser.front().back().getOperands())
        choice.results.push_back(folder.fold(result));
    }
  });
  return choices;
}

static std::optional<int64_t> integerOf(Attribute result) {
  return result ? std::optional(cast<IntegerAttr>(result).getInt())
                : std::nullopt;
}

FailureOr<std::vector<TilingChoice>>
predictTilings(ModuleOp program, Targets targets, const CallSizes &call) {
  // Past this many microseconds, the model means that a tiling cannot run.
  constexpr double kNever = 1e7;
  auto choices = runChoosers(program, targets, call);
  if (failed(choices))
    return failure();
  std::vector<TilingChoice> found;
  for (const Choice &choice : *choices) {
    Operation *first = choice.kernels.front();
    found.push_back({first->getAttrOfType<StringAttr>(host::kEntryAttr).str(),
                     choice.isFallback,
                     {}});
    for (auto [number, kernel] : llvm::enumerate(choice.kernels)) {
      PredictedTiling &tiling = found.back().tilings.emplace_back();
      tiling.kernel = gpu::GPUFuncOp(kernel).getName().str();
      tiling.words = kernel->getAttrOfType<StringAttr>(warp::kTilingAttr).str();
      if (auto time = cast_if_present<FloatAttr>(choice.results[2 + number]);
          time && time.getValueAsDouble() < kNever)
        tiling.seconds = time.getValueAsDouble() * 1e-6;
      if (integerOf(choice.results[0]) == static_cast<int64_t>(number))
        tiling.parts = integerOf(choice.results[1]).value_or(1);
    }
  }
  return found;
}

/// Removes the kernels of split-K through the workspace, where the sizes rule
/// that out.
static void dropUnusedSplits(ModuleOp program, const CallSizes &call) {
  SmallVector<std::pair<gpu::LaunchFuncOp, Operation *>> unused;
  SymbolTableCollection symbols;
  host::walkHostCode<gpu::LaunchFuncOp>(program, [&](gpu::LaunchFuncOp launch) {
    StringRef name = launch.getKernelName();
    if (!name.ends_with(host::kPartialSuffix) &&
        !name.ends_with(host::kMergeSuffix))
      return;
    Folder folder(call, launch);
    for (Operation *op = launch; op->getParentOp(); op = op->getParentOp()) {
      auto branch = dyn_cast<scf::IfOp>(op->getParentOp());
      if (branch && op->getBlock() == branch.thenBlock() &&
          integerOf(folder.fold(branch.getCondition())) == 0) {
        unused.emplace_back(launch, symbols.lookupNearestSymbolFrom(
                                        launch, launch.getKernel()));
        return;
      }
    }
  });
  for (auto [launch, kernel] : unused) {
    launch.erase();
    kernel->erase();
  }
}

LogicalResult keepTilingsFor(ModuleOp program, Targets targets,
                             const CallSizes &call) {
  if (!hasOpenSizes(program))
    return success();
  auto choices = runChoosers(program, targets, call);
  if (failed(choices))
    return failure();
  dropUnusedSplits(program, call);
  for (Choice &choice : *choices) {
    std::optional<int64_t> number = integerOf(choice.results[0]);
    if (!number && !call.takesAnyTiling)
      continue;
    // The first tiling can take any call, and two parts suit any that splits.
    bool isSplit =
        !warp::collect<warp::PartsOp>(choice.kernels.front()).empty();
    int64_t parts = isSplit ? 2 : 1;
    if (number)
      parts = *integerOf(choice.results[1]);
    number = number.value_or(0);
    gpu::GPUFuncOp first = choice.kernels.front(),
                   kept = choice.kernels[*number];
    kept.setName(first.getName());
    kept->setAttr(warp::kChooserAttr, first->getAttr(warp::kChooserAttr));
    for (gpu::GPUFuncOp kernel : choice.kernels)
      if (kernel != kept)
        kernel.erase();

    Operation *end = &choice.chooser.front().back();
    ImplicitLocOpBuilder b(end->getLoc(), end);
    end->setOperands({arith::ConstantIntOp::create(b, 0, 64),
                      arith::ConstantIntOp::create(b, parts, 64),
                      end->getOperand(2 + *number)});
    choice.chooser.setType(b.getFunctionType(choice.chooser.getArgumentTypes(),
                                             end->getOperandTypes()));
    choice.chooser->setAttr(warp::kCandidatesAttr,
                            b.getArrayAttr(SymbolRefAttr::get(kept)));
  }
  return success();
}

Hints PredictedTiling::asHints() const {
  Hints hints{.split = 1};
  for (StringRef word : llvm::split(words, ' ')) {
    auto [name, value] = word.split('=');
    if (!value.empty())
      value.getAsInteger(10, hints.tiles[name.str()]);
    else if (name == "split")
      hints.split = std::max<int64_t>(parts, 2);
  }
  return hints;
}

bool hasOpenSizes(Operation *root) {
  return root
      ->walk([](tile::CountOp count) {
        return tile::asOpenCount(count) ? WalkResult::interrupt()
                                        : WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace kiln::specialize
