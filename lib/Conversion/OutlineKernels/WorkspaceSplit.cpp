// Builds the partial kernel, the merge kernel and the host code that picks
// them.

#include "WorkspaceSplit.h"

#include "SplitPlan.h"
#include "kiln/Conversion/SplitLength.h"
#include "kiln/Dialect/Host/IR/Host.h"
#include "kiln/Dialect/Host/IR/SplitK.h"
#include "kiln/Dialect/Tile/Transforms/Accumulation.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/IR/Warp.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace kiln {
namespace {

/// With more tiles or fewer steps, a second kernel costs more than it saves.
/// Where a cluster can split the loop instead, it takes more steps to gain.
constexpr int64_t kMostTiles = 8, kLeastSteps = 64,
                  kLeastStepsWithClusters = 256;
constexpr int64_t kLeastStepsOfPart = 8;
/// The workspace is sized before the device is known.
constexpr int64_t kMostSms = 192;
constexpr int64_t kStreamingBlocksPerSm = 4;
/// A step of the merge kernel loads this many partial results.
constexpr int64_t kMergedLanes = 2048;
/// Rows of partial results are padded to this, and so stay aligned.
constexpr int64_t kVectorLanes = 4;

/// The subscripts of an access, as they are collected.
struct Place {
  SmallVector<Value> subscripts, lengths;
  SmallVector<int8_t> kinds;

  void add(Value start, Value length = {}) {
    subscripts.push_back(start);
    kinds.push_back(static_cast<int8_t>(length ? tile::SubscriptKind::Range
                                               : tile::SubscriptKind::Point));
    if (length)
      lengths.push_back(length);
  }
};

arith::AtomicRMWKind kindOf(tile::Combiner combiner, Type element) {
  using enum arith::AtomicRMWKind;
  bool isFloat = isa<FloatType>(element);
  if (combiner == tile::Combiner::Sum)
    return isFloat ? addf : addi;
  if (combiner == tile::Combiner::Max)
    return isFloat ? maximumf : maxs;
  return isFloat ? minimumf : mins;
}

Value emitIdentity(ImplicitLocOpBuilder &b, arith::AtomicRMWKind kind,
                   Type element) {
  return arith::getIdentityValue(kind, element, b, b.getLoc());
}

class Splitter {
public:
  Splitter(tile::ParallelOp kernel, SplitPlan plan)
      : kernel(kernel), plan(std::move(plan)), b(kernel.getLoc(), kernel) {}

  std::optional<WorkspaceSplit> run(ArrayRef<gpu::GPUModuleOp> images);

private:
  Value number(int64_t value) {
    return arith::ConstantIntOp::create(b, value, 64);
  }
  template <typename Op, typename... Operands>
  Value emit(Operands... operands) {
    return b.createOrFold<Op>(operands...);
  }
  Value recount(Value count, const tile::Resizing &sizes);
  size_t findIndex(int64_t placeholder);
  void addScratch(Value mostParts);
  void addPlace(Place &place, size_t accumulator, ValueRange indices,
                const tile::Resizing &sizes);
  std::pair<tile::ParallelOp, scf::ForOp>
  copyKernel(const tile::Resizing &sizes, Value parts);
  tile::ParallelOp buildPartial(Value parts);
  tile::ParallelOp buildMerge(Value parts);

  tile::ParallelOp kernel;
  SplitPlan plan;
  ImplicitLocOpBuilder b;
  /// For each accumulator: the part, the indices that are not open, its axes.
  SmallVector<tile::ScratchOp> scratch;
};

} // namespace

Value Splitter::recount(Value count, const tile::Resizing &sizes) {
  tile::CountOp open = tile::asOpenCount(count);
  return open ? emit<tile::CountOp>(open.getStart(), open.getStop(),
                                    sizes.at(open.getStepAttr().getInt()))
              : count;
}

/// The number of the parallel index with this open size.
size_t Splitter::findIndex(int64_t placeholder) {
  return llvm::find_if(kernel.getCounts(),
                       [&](Value count) {
                         tile::CountOp open = tile::asOpenCount(count);
                         return open &&
                                open.getStepAttr().getInt() == placeholder;
                       }) -
         kernel.getCounts().begin();
}

void Splitter::addScratch(Value mostParts) {
  for (Type type : plan.loop.getResultTypes()) {
    SmallVector<Value> dimensions = {mostParts};
    llvm::copy_if(kernel.getCounts(), std::back_inserter(dimensions),
                  std::not_fn(tile::asOpenCount));
    for (int64_t axis : tile::shapeOf(type)) {
      int64_t unit = axis == tile::shapeOf(type).back() ? kVectorLanes : 1;
      dimensions.push_back(emit<arith::MulIOp>(
          recount(kernel.getCounts()[findIndex(axis)], {{axis, unit}}),
          number(unit)));
    }
    auto tensor = tile::TensorType::get(
        b.getContext(),
        SmallVector<int64_t>(dimensions.size(), ShapedType::kDynamic),
        getElementTypeOrSelf(type));
    scratch.push_back(tile::ScratchOp::create(b, tensor, dimensions,
                                              b.getStringAttr("parts")));
    scratch.back()->setAttr(host::kOptionalAttr, b.getUnitAttr());
  }
}

/// Adds where an iteration's accumulator lies within one part.
void Splitter::addPlace(Place &place, size_t accumulator, ValueRange indices,
                        const tile::Resizing &sizes) {
  for (auto [index, count] : llvm::zip(indices, kernel.getCounts()))
    if (!tile::asOpenCount(count))
      place.add(index);
  for (int64_t axis :
       tile::shapeOf(plan.loop.getResult(accumulator).getType())) {
    Value start =
        emit<arith::MulIOp>(indices[findIndex(axis)], number(sizes.at(axis)));
    Value stop = scratch[accumulator].getDimensions()[place.kinds.size()];
    place.add(start, emit<tile::LengthOp>(start, stop, sizes.at(axis)));
  }
}

/// A copy of the kernel with these sizes, and its loop. With `parts`, it has a
/// further index in front.
std::pair<tile::ParallelOp, scf::ForOp>
Splitter::copyKernel(const tile::Resizing &sizes, Value parts) {
  SmallVector<Value> counts(parts ? 1 : 0, parts);
  for (Value count : kernel.getCounts())
    counts.push_back(recount(count, sizes));
  auto copy = tile::ParallelOp::create(b, counts);
  copy->setDiscardableAttrs(kernel->getDiscardableAttrDictionary());
  IRMapping mapping;
  mapping.map(kernel.getBody()->getArguments(),
              copy.getBody()->getArguments().drop_front(parts ? 1 : 0));
  OpBuilder inside = OpBuilder::atBlockBegin(copy.getBody());
  for (Operation &op : *kernel.getBody())
    inside.clone(op, mapping);
  tile::resize(copy, sizes);
  // What the marks of open sizes kept from folding does so now.
  copy.walk([](tile::LengthOp length) {
    if (!tile::isPiece(length))
      length.replaceAllUsesWith(
          OpBuilder(length).createOrFold<arith::ConstantIntOp>(
              length.getLoc(), length.getCapacityAttr().getInt(), 64));
  });
  return {copy, cast<scf::ForOp>(mapping.lookup(plan.loop.getOperation()))};
}

tile::ParallelOp Splitter::buildPartial(Value parts) {
  auto [partial, loop] = copyKernel(plan.partial, parts);
  Block *body = partial.getBody();
  while (&body->back() != loop)
    body->back().erase();
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(loop);
  // The merge kernel brings in the initial values.
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    Type element = getElementTypeOrSelf(carried);
    Value initial = emitIdentity(
        b, kindOf(*tile::findAccumulation(loop, carried), element), element);
    if (tile::isTile(carried))
      initial = tile::SplatOp::create(b, carried.getType(), initial);
    loop.getTiedLoopInit(carried)->set(initial);
  }
  tile::shareSteps(loop, body->getArgument(0), parts);
  b.setInsertionPointToEnd(body);
  for (auto [i, result] : llvm::enumerate(loop.getResults())) {
    Place place;
    place.add(body->getArgument(0));
    addPlace(place, i, body->getArguments().drop_front(), plan.partial);
    tile::StoreOp::create(b, result, scratch[i], place.subscripts,
                          place.lengths, place.kinds);
  }
  return partial;
}

tile::ParallelOp Splitter::buildMerge(Value parts) {
  auto [merge, loop] = copyKernel(plan.merge, Value());
  int64_t step = kMergedLanes /
                 llvm::product_of(tile::shapeOf(loop.getResult(0).getType()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(loop);
  auto steps = scf::ForOp::create(b, number(0),
                                  emit<tile::CountOp>(number(0), parts, step),
                                  number(1), loop.getInitArgs());
  b.setInsertionPointToStart(steps.getBody());
  Value first = emit<arith::MulIOp>(steps.getInductionVar(), number(step));
  Value length = emit<tile::LengthOp>(first, parts, step);
  SmallVector<Value> results;
  for (auto [i, carried] : llvm::enumerate(steps.getRegionIterArgs())) {
    Type type = carried.getType(), element = getElementTypeOrSelf(type);
    tile::Combiner combiner =
        *tile::findAccumulation(loop, loop.getRegionIterArg(i));
    arith::AtomicRMWKind kind = kindOf(combiner, element);
    Place place;
    place.add(first, length);
    addPlace(place, i, merge.getBody()->getArguments(), plan.merge);
    SmallVector<int64_t> shape = {step};
    llvm::append_range(shape, tile::shapeOf(type));
    Value terms = tile::LoadOp::create(b, RankedTensorType::get(shape, element),
                                       scratch[i], place.subscripts,
                                       place.lengths, place.kinds);
    terms = tile::MaskOp::create(b, terms.getType(), terms, 0, length,
                                 emitIdentity(b, kind, element));
    results.push_back(arith::getReductionOp(
        kind, b, b.getLoc(), carried,
        tile::ReduceOp::create(b, type, combiner, terms, 0)));
  }
  scf::YieldOp::create(b, results);
  loop.replaceAllUsesWith(steps);
  loop.erase();
  return merge;
}

std::optional<WorkspaceSplit> Splitter::run(ArrayRef<gpu::GPUModuleOp> images) {
  auto lacking = llvm::filter_to_vector(images, [](gpu::GPUModuleOp image) {
    return warp::targetOf(image).limits.clusterSize == 1;
  });
  Value tiles = number(1);
  for (Value count : kernel.getCounts())
    tiles = emit<arith::MulIOp>(
        tiles, emit<arith::MinSIOp>(recount(count, plan.partial),
                                    number(kMostTiles + 1)));
  Value steps = recount(plan.loop.getUpperBound(), plan.partial);
  auto hasSteps = [&](int64_t least) {
    return emit<arith::CmpIOp>(CmpIPredicate::sge, steps, number(least));
  };
  Value isThin = emit<arith::AndIOp>(
      emit<arith::CmpIOp>(CmpIPredicate::ult,
                          emit<arith::SubIOp>(tiles, number(1)),
                          number(kMostTiles)),
      hasSteps(lacking.empty() ? kLeastStepsWithClusters : kLeastSteps));
  if (isZeroInteger(isThin))
    return std::nullopt;

  auto thin = scf::IfOp::create(b, b.getI1Type(), isThin, true);
  b.setInsertionPointToStart(thin.thenBlock());
  auto partsFor = [&](Value sms) {
    Value blocks = emit<arith::MulIOp>(
        sms, number(plan.hasMatmuls ? 1 : kStreamingBlocksPerSm));
    return emit<arith::DivUIOp>(blocks, emit<arith::MaxSIOp>(tiles, number(1)));
  };
  addScratch(emit<arith::MinSIOp>(
      partsFor(number(kMostSms)),
      emit<arith::DivUIOp>(steps, number(kLeastStepsOfPart))));
  Value lacksClusters = arith::ConstantIntOp::create(b, 0, 1);
  for (gpu::GPUModuleOp image : lacking)
    lacksClusters = emit<arith::OrIOp>(
        lacksClusters, Value(host::IsLoadedOp::create(b, image.getName())));
  // Half of such a GPU's SMs can read at the full rate, and leave half as much
  // to merge, unless too many tiles read the same operands.
  Value sms = tile::MultiprocessorsOp::create(b);
  if (plan.hasMatmuls)
    sms = emit<arith::SelectOp>(
        emit<arith::OrIOp>(lacksClusters,
                           emit<arith::CmpIOp>(CmpIPredicate::sgt, tiles,
                                               number(kMostTiles / 2))),
        sms, emit<arith::DivUIOp>(sms, number(2)));
  Value parts = emit<arith::MinSIOp>(
      partsFor(sms),
      host::UnpackOp::create(b, scratch.front()).getDimensions().front());
  Value gains =
      emit<arith::OrIOp>(lacksClusters, hasSteps(kLeastStepsWithClusters));
  Value splits = emit<arith::AndIOp>(
      gains, emit<arith::CmpIOp>(CmpIPredicate::sgt, parts, number(1)));
  auto split = scf::IfOp::create(b, splits);
  scf::YieldOp::create(b, splits);
  b.setInsertionPoint(split.thenYield());
  WorkspaceSplit kernels{buildPartial(parts), buildMerge(parts)};
  IRRewriter rewriter(b);
  for (tile::ParallelOp half : {kernels.partial, kernels.merge})
    (void)runRegionDCE(rewriter, half->getRegions());

  b.setInsertionPointToStart(thin.elseBlock());
  scf::YieldOp::create(b, Value(arith::ConstantIntOp::create(b, 0, 1)));
  b.setInsertionPoint(kernel);
  Value isLeft = emit<arith::XOrIOp>(
      thin.getResult(0), Value(arith::ConstantIntOp::create(b, 1, 1)));
  kernel->moveBefore(scf::IfOp::create(b, isLeft).thenYield());
  return kernels;
}

std::optional<WorkspaceSplit>
splitThroughWorkspace(tile::ParallelOp kernel,
                      ArrayRef<gpu::GPUModuleOp> images) {
  if (kernel->getParentOfType<ModuleOp>()->hasAttr(tile::kBatchInvariantAttr))
    return std::nullopt;
  std::optional<SplitPlan> plan = planSplit(kernel);
  return plan ? Splitter(kernel, std::move(*plan)).run(images) : std::nullopt;
}

std::optional<SplitLength> findSplitLength(tile::ParallelOp kernel) {
  std::optional<SplitPlan> plan = planSplit(kernel);
  if (!plan)
    return std::nullopt;
  tile::CountOp steps = tile::asOpenCount(plan->loop.getUpperBound());
  return SplitLength{steps.getStop(),
                     kLeastStepsWithClusters *
                         plan->partial.at(steps.getStepAttr().getInt())};
}

} // namespace kiln
