// Splits a program into host code and one GPU module for each target.

#include "FusedKernel.h"
#include "KernelBuilder.h"
#include "SteadyTensors.h"
#include "WorkspaceSplit.h"

#include "kiln/Conversion/HostPasses.h"
#include "kiln/Dialect/Fusion/IR/Fusion.h"
#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Host/IR/SplitK.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Warp/IR/Warp.h"
#include "kiln/Target/Catalog.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace kiln {

#define GEN_PASS_DEF_OUTLINEKERNELS
#include "kiln/Conversion/HostPasses.h.inc"

/// Replaces every call in `function` by the callee's body, so that asserts,
/// scratch and kernels are all in sight of the entry that they belong to.
static LogicalResult inlineCalls(func::FuncOp function, SymbolTable &symbols,
                                 SetVector<Operation *> &callers) {
  callers.insert(function);
  WalkResult result = function.walk([&](func::CallOp call) -> WalkResult {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee || !callee.getBody().hasOneBlock())
      return call.emitError("an entry can only call a function of one block");
    if (callers.contains(callee))
      return call.emitError("an entry cannot be recursive");
    if (failed(inlineCalls(callee, symbols, callers)))
      return failure();
    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    for (Operation &op : callee.front().without_terminator())
      builder.clone(op, mapping);
    for (auto [result, returned] : llvm::zip(
             call.getResults(), callee.front().getTerminator()->getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();
    return success();
  });
  callers.pop_back();
  return failure(result.wasInterrupted());
}

/// Emits, for each image, a launch whose shape bind-launches fills in.
static void emitLaunches(OpBuilder &builder, const OutlinedKernel &kernel,
                         ArrayRef<gpu::GPUModuleOp> images) {
  gpu::GPUFuncOp function = kernel.function.get();
  Location location = function.getLoc();
  Value stream = host::StreamOp::create(builder, location);
  Value one = arith::ConstantIntOp::create(builder, location, 1, 64);
  for (gpu::GPUModuleOp image : images) {
    gpu::GPUFuncOp copy = function.clone();
    image.getBody()->push_back(copy);

    Value loaded = host::IsLoadedOp::create(builder, location, image.getName());
    OpBuilder inside =
        scf::IfOp::create(builder, location, loaded).getThenBodyBuilder();
    auto launch = gpu::LaunchFuncOp::create(
        inside, location, copy, {one, one, one}, {one, one, one}, Value(),
        kernel.operands, inside.getType<gpu::AsyncTokenType>());
    launch.getAsyncObjectMutable().assign(stream);
    launch->setAttr(host::kUnboundAttr, inside.getUnitAttr());
  }
}

/// Whether `op` can run while this image is the loaded one.
static bool isReached(Operation *op, gpu::GPUModuleOp image) {
  auto branch = op->getParentOfType<host::IfTargetOp>();
  return !branch ||
         ((branch.getTarget() == image.getName()) ==
              branch.getThenRegion().isAncestor(op->getParentRegion()) &&
          isReached(branch, image));
}

static void resolveTarget(host::IfTargetOp branch,
                          ArrayRef<gpu::GPUModuleOp> images) {
  IRRewriter rewriter(branch);
  Block *own = branch.getBody(0), *other = branch.getBody(1);
  if (llvm::none_of(images, [&](gpu::GPUModuleOp image) {
        return image.getName() == branch.getTarget();
      })) {
    rewriter.inlineBlockBefore(other, branch);
  } else {
    Value loaded =
        host::IsLoadedOp::create(rewriter, branch.getLoc(), branch.getTarget());
    auto choice = scf::IfOp::create(rewriter, branch.getLoc(), loaded,
                                    /*withElseRegion=*/true);
    rewriter.inlineBlockBefore(own, choice.thenYield());
    rewriter.inlineBlockBefore(other, choice.elseYield());
  }
  branch.erase();
}

/// The name of a loop's kernel, but for its number. The suffix keeps an entry
/// named `exp` or `max` apart from LLVM's own.
static std::string stemOf(tile::ParallelOp loop, func::FuncOp entry) {
  auto function = loop->getAttrOfType<StringAttr>(tile::kNameAttr);
  return entry.getName().str() + (function ? "_" + function.str() : "") +
         "_kernel";
}

static LogicalResult outlineLoop(tile::ParallelOp loop, const Twine &name,
                                 ArrayRef<gpu::GPUModuleOp> images,
                                 const SteadyTensors &steady, size_t number) {
  FailureOr<OutlinedKernel> kernel = buildKernel(loop, name.str());
  if (failed(kernel))
    return failure();
  steady.mark(number, *kernel);
  OpBuilder builder(loop);
  emitLaunches(builder, *kernel, images);
  loop.erase();
  return success();
}

static LogicalResult outlineEntry(func::FuncOp entry,
                                  ArrayRef<gpu::GPUModuleOp> images,
                                  StringSet<> &names) {
  SmallVector<tile::ParallelOp> loops = tile::kernelsOf(entry);
  llvm::StringMap<int> totals, numbers;
  for (tile::ParallelOp loop : loops)
    ++totals[stemOf(loop, entry)];
  std::string fusedStem = entry.getName().str() + "_fused";
  SmallVector<tile::FusedBlock, 0> blocks = tile::findFusedBlocks(entry);
  totals[fusedStem] = static_cast<int>(blocks.size());
  auto takeName = [&](std::string name) {
    if (totals[name] > 1)
      name += std::to_string(numbers[name]++);
    while (!names.insert(name).second)
      name += '_';
    return name;
  };
  auto imagesFor = [&](Operation *op) {
    return llvm::filter_to_vector(
        images, [&](gpu::GPUModuleOp image) { return isReached(op, image); });
  };

  KernelNames singles;
  for (tile::ParallelOp loop : loops)
    singles[loop] = takeName(stemOf(loop, entry));
  SteadyTensors steady(loops);
  for (const tile::FusedBlock &block : blocks)
    if (failed(outlineFused(block, takeName(fusedStem), singles,
                            imagesFor(block.first))))
      return failure();
  for (auto [number, loop] : llvm::enumerate(loops)) {
    const std::string &name = singles[loop];
    auto reached = imagesFor(loop);
    std::optional<WorkspaceSplit> split = splitThroughWorkspace(loop, reached);
    if (failed(outlineLoop(loop, name, reached, steady, number)))
      return failure();
    if (split &&
        (failed(outlineLoop(split->partial, name + host::kPartialSuffix,
                            reached, steady, number)) ||
         failed(outlineLoop(split->merge, name + host::kMergeSuffix, reached,
                            steady, number))))
      return failure();
  }
  entry.walk([&](host::IfTargetOp branch) { resolveTarget(branch, images); });
  return success();
}

namespace {

class OutlineKernelsPass : public impl::OutlineKernelsBase<OutlineKernelsPass> {
public:
  using Base::Base;
  explicit OutlineKernelsPass(ArrayRef<const target::Architecture *> chosen) {
    for (const target::Architecture *architecture : chosen)
      architectures.push_back(*architecture);
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<fusion::FusionDialect>();
  }
  void runOnOperation() override {
    if (failed(lookUpTargets()) || failed(outline()))
      signalPassFailure();
  }

private:
  LogicalResult lookUpTargets();
  LogicalResult outline();

  std::vector<target::Architecture> architectures;
};

} // namespace

LogicalResult OutlineKernelsPass::lookUpTargets() {
  if (!architectures.empty())
    return success();
  Location location = getOperation().getLoc();
  auto catalog = target::Catalog::load({targetDirs.begin(), targetDirs.end()});
  if (!catalog)
    return emitError(location, catalog.failure().str());
  auto chosen = catalog->selectArchitectures(llvm::join(targets, ","));
  if (!chosen)
    return emitError(location, chosen.failure().message);
  for (const target::Architecture *architecture : *chosen)
    architectures.push_back(*architecture);
  return success();
}

LogicalResult OutlineKernelsPass::outline() {
  ModuleOp program = getOperation();
  if (!host::imagesOf(program).empty())
    return emitError(program.getLoc(), "the kernels are already outlined");
  SymbolTable symbols(program);
  SmallVector<func::FuncOp> entries;
  for (auto function : program.getOps<func::FuncOp>()) {
    if (!function->hasAttr(tile::kEntryAttr))
      continue;
    if (!function.getBody().hasOneBlock())
      return function.emitError("an entry must have a body of one block");
    if (SetVector<Operation *> callers;
        failed(inlineCalls(function, symbols, callers)))
      return failure();
    entries.push_back(function);
  }
  // What was inlined may hold kernels, which only an entry can launch.
  auto functions = llvm::to_vector(program.getOps<func::FuncOp>());
  for (func::FuncOp function : llvm::reverse(functions))
    if (function.isPrivate() && !llvm::is_contained(entries, function) &&
        SymbolTable::symbolKnownUseEmpty(function, program))
      symbols.erase(function);

  OpBuilder builder(&getContext());
  program->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                   builder.getUnitAttr());
  SmallVector<gpu::GPUModuleOp> images;
  for (const target::Architecture &architecture : architectures) {
    auto image =
        gpu::GPUModuleOp::create(builder, program.getLoc(), architecture.name);
    image->setAttr(warp::kTargetAttr,
                   warp::TargetAttr::get(&getContext(), architecture));
    symbols.insert(image);
    images.push_back(image);
  }
  StringSet<> names;
  for (func::FuncOp entry : entries)
    if (failed(outlineEntry(entry, images, names)))
      return failure();
  return success();
}

std::unique_ptr<Pass>
createOutlineKernelsFor(ArrayRef<const target::Architecture *> targets) {
  return std::make_unique<OutlineKernelsPass>(targets);
}

} // namespace kiln
