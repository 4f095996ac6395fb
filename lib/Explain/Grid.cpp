// Runs an entry's host code on its integers alone, and notes each launch.

#include "kiln/Explain/Grid.h"

#include "kiln/Dialect/Fusion/IR/Attributes.h"
#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/Views.h"
#include "kiln/Dialect/Tile/Transforms/Addressing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace kiln::explain {
namespace {

/// Stands for every address, and for a stride that does not matter.
constexpr int64_t kAligned = 256;

class HostRun {
public:
  HostRun(func::FuncOp entry, const Values &values,
          ArrayRef<KernelPlan> kernels, const target::Target &target)
      : entry(entry), kernels(kernels), target(target) {
    for (BlockArgument argument : entry.getArguments()) {
      auto name = entry.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                     tile::kNameAttr);
      if (auto given = values.find(name ? name.str() : "");
          given != values.end())
        set(argument, given->second);
      if (tile::isSize(argument))
        sizes.push_back(known.lookup(argument));
    }
  }

  void run(Block &block) {
    for (Operation &op : block)
      llvm::TypeSwitch<Operation *>(&op)
          .Case<scf::IfOp, scf::ForOp, host::UnpackOp, tile::ConvertOp,
                gpu::LaunchFuncOp>([&](auto op) { visit(op); })
          .Case([&](LLVM::PtrToIntOp op) { set(op, kAligned); })
          .Case([&](host::IsLoadedOp op) { set(op, 1); })
          .Case<host::PreferredTilingOp, host::RecallOp>(
              [&](auto op) { set(op, 0); })
          .Case([&](tile::MultiprocessorsOp op) {
            set(op, *target.device->smCount);
          })
          .Case([&](host::CapacityOp op) {
            set(op, residentBlocks(op.getKernel().getLeafReference()));
          })
          .Default([&](Operation *op) {
            evaluate(op);
            noteRefusal(*op);
          });
  }

  Launches launches;

private:
  void set(Value value, int64_t number) {
    if (value.getType().isSignlessInteger())
      known[value] = IntegerAttr::get(
          value.getType(),
          APInt(value.getType().getIntOrFloatBitWidth(), number,
                /*isSigned=*/true, /*implicitTrunc=*/true));
  }

  std::optional<int64_t> valueOf(Value value) const {
    auto number = dyn_cast_if_present<IntegerAttr>(known.lookup(value));
    return number ? std::optional(number.getValue().getSExtValue())
                  : std::nullopt;
  }

  int64_t residentBlocks(StringRef name) const {
    const KernelPlan &kernel =
        *std::ranges::find(kernels, name, &KernelPlan::name);
    int64_t blocks =
        *target.device->smCount *
        occupancyOf(kernel, target.architecture->limits).blocksPerSm;
    return std::max<int64_t>(blocks / kernel.cluster, 1) * kernel.cluster;
  }

  void evaluate(Operation *op) {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        run(block);
    SmallVector<Attribute> operands;
    for (Value operand : op->getOperands())
      operands.push_back(known.lookup(operand));
    SmallVector<OpFoldResult> results;
    if (op->getNumRegions() > 0 || llvm::is_contained(operands, nullptr) ||
        failed(op->fold(operands, results)))
      results.clear();
    for (Value result : op->getResults())
      known.erase(result);
    for (auto [result, folded] : llvm::zip(op->getResults(), results))
      known[result] = isa<Value>(folded) ? known.lookup(cast<Value>(folded))
                                         : cast<Attribute>(folded);
  }

  /// Host code compares sizes with shares of `sm_count()`, and the op has no
  /// folder for that.
  void visit(tile::ConvertOp convert) {
    evaluate(convert);
    std::optional<int64_t> number = valueOf(convert->getOperand(0));
    if (!(number >= 0))
      return;
    if (isa<FloatType>(convert.getType()))
      known[convert] =
          FloatAttr::get(convert.getType(), static_cast<double>(*number));
    else if (!convert.getType().isInteger(1))
      set(convert, *number);
  }

  void visit(scf::IfOp branch) {
    std::optional<int64_t> condition = valueOf(branch.getCondition());
    llvm::SaveAndRestore doubt(isInDoubt, isInDoubt || !condition);
    if (!condition)
      return evaluate(branch);
    Block *taken = *condition ? branch.thenBlock() : branch.elseBlock();
    if (!taken)
      return;
    run(*taken);
    for (auto [result, value] :
         llvm::zip(branch.getResults(), taken->back().getOperands()))
      known[result] = known.lookup(value);
  }

  void visit(scf::ForOp loop) {
    constexpr int64_t kMostSteps = 4096;
    std::optional<int64_t> start = valueOf(loop.getLowerBound()),
                           stop = valueOf(loop.getUpperBound()),
                           step = valueOf(loop.getStep());
    if (!start || !stop || !(step > 0) || loop.getNumResults() > 0)
      return evaluate(loop);
    int64_t index = *start;
    for (int64_t count = 0; index < *stop && count < kMostSteps; ++count) {
      set(loop.getInductionVar(), index);
      run(*loop.getBody());
      if (llvm::AddOverflow(index, *step, index))
        return;
    }
  }

  SmallVector<Attribute> shapeOf(Value tensor) {
    SmallVector<Attribute> shape;
    if (auto scratch = tensor.getDefiningOp<tile::ScratchOp>())
      for (Value dimension : scratch->getOperands())
        shape.push_back(known.lookup(dimension));
    else if (auto argument = dyn_cast<BlockArgument>(tensor);
             argument && argument.getOwner() == &entry.front())
      if (auto map = entry.getArgAttrOfType<AffineMapAttr>(
              argument.getArgNumber(), tile::kShapeAttr);
          map && map.getValue().getNumInputs() == sizes.size())
        (void)map.getValue().constantFold(sizes, shape);
    return shape;
  }

  /// Where the elements of a dense tensor lie, or of a view of one.
  std::optional<tile::Addressing> addressOf(Value tensor) {
    if (Value source = tile::sourceOf(tensor)) {
      Operation *view = tensor.getDefiningOp();
      std::optional<tile::Addressing> whole = addressOf(source);
      if (!whole ||
          !llvm::all_of(view->getOperands().drop_front(),
                        [&](Value each) { return valueOf(each).has_value(); }))
        return std::nullopt;
      OpBuilder unused(view->getContext());
      tile::ScalarBuilder b(unused, view->getLoc());
      return tile::addressView(b, view, *whole, [&](Value each) {
        return valueOf(each).value_or(0);
      });
    }
    SmallVector<Attribute> shape = shapeOf(tensor);
    if (std::ssize(shape) !=
            cast<tile::TensorType>(tensor.getType()).getRank() ||
        llvm::is_contained(shape, nullptr))
      return std::nullopt;
    tile::Addressing whole;
    int64_t stride = 1;
    for (Attribute each : llvm::reverse(shape)) {
      int64_t extent = cast<IntegerAttr>(each).getInt();
      bool isIdle = extent <= 1 && !whole.strides.empty();
      whole.dimensions.insert(whole.dimensions.begin(), extent);
      whole.strides.insert(whole.strides.begin(), isIdle ? kAligned : stride);
      llvm::MulOverflow(stride, extent, stride);
    }
    return whole;
  }

  void visit(host::UnpackOp unpack) {
    std::optional<tile::Addressing> view = addressOf(unpack.getTensor());
    if (!view)
      return;
    for (auto [result, extent] :
         llvm::zip(unpack.getDimensions(), view->dimensions))
      set(result, extent.known);
    for (auto [result, stride] : llvm::zip(unpack.getStrides(), view->strides))
      set(result, stride.known);
  }

  void noteRefusal(Operation &op) {
    auto reason = op.getAttrOfType<StringAttr>(fusion::kOtherwiseAttr);
    if (reason && valueOf(op.getResult(0)) == 0 &&
        !llvm::is_contained(launches.unfused, reason.getValue()))
      launches.unfused.push_back(reason.str());
  }

  /// The count that binding has capped, and perhaps rounded up to a cluster.
  std::optional<int64_t> iterationsOf(Value blocks) const {
    while (isa_and_present<arith::MulIOp, arith::CeilDivUIOp>(
        blocks.getDefiningOp()))
      blocks = blocks.getDefiningOp()->getOperand(0);
    auto capped = blocks.getDefiningOp<arith::MinUIOp>();
    return capped ? valueOf(capped.getLhs()) : std::nullopt;
  }

  void visit(gpu::LaunchFuncOp launch) {
    std::optional<int64_t> blocks = valueOf(launch.getGridSizeX());
    bool isFallback =
        std::ranges::count(kernels, launch.getKernelName().getValue(),
                           &KernelPlan::fallback) > 0;
    if (!blocks || (isInDoubt && isFallback))
      return;
    Grid grid{entry.getName().str(), launch.getKernelName().str(), *blocks,
              iterationsOf(launch.getGridSizeX()),
              residentBlocks(launch.getKernelName())};
    // The blocks that split an iteration's loops count as one each.
    if (grid.iterations)
      grid.iterations = std::max(*grid.iterations, grid.blocks);
    // Each phase has iterations of its own.
    if (!std::ranges::find(kernels, grid.kernel, &KernelPlan::name)
             ->phases.empty())
      grid.iterations.reset();
    std::vector<Grid> &grids = launches.grids;
    auto same = llvm::find_if(grids, [&](const Grid &other) {
      return other.kernel == grid.kernel && other.blocks == grid.blocks &&
             other.iterations == grid.iterations;
    });
    if (same == grids.end())
      grids.push_back(grid);
    else
      ++same->launches;
  }

  func::FuncOp entry;
  ArrayRef<KernelPlan> kernels;
  const target::Target &target;
  SmallVector<Attribute> sizes;
  DenseMap<Value, Attribute> known;
  /// Whether a condition around this code is unknown.
  bool isInDoubt = false;
};

} // namespace

Launches findLaunches(func::FuncOp entry, const Values &values,
                      ArrayRef<KernelPlan> kernels,
                      const target::Target &target) {
  // An op's folder may rewrite it in place.
  OwningOpRef<func::FuncOp> copy = entry.clone();
  HostRun host(*copy, values, kernels, target);
  host.run(copy->front());
  return host.launches;
}

} // namespace kiln::explain
