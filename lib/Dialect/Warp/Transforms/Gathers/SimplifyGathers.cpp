// Turns the gathers and scatters whose positions follow a rule into ranges.

#include "Gathers.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/Transforms/DeadOps.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Kernel.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Dialect/Warp/Transforms/Passes.h"

using namespace mlir;

namespace kiln::warp {

#define GEN_PASS_DEF_SIMPLIFYGATHERS
#include "kiln/Dialect/Warp/Transforms/Passes.h.inc"

namespace {

using tile::SubscriptKind;

/// Bounds the recursion through the arithmetic of a subscript.
constexpr int kDeepestSubscript = 8;

/// The tile that `subscript` repeats along `axis`, or null.
Value findRepeated(Value subscript, int axis) {
  auto broadcast = subscript.getDefiningOp<tile::BroadcastOp>();
  SmallVector<int64_t> shape(tile::shapeOf(subscript.getType()));
  shape[axis] = 1;
  return broadcast &&
                 broadcast.getInput().getType().getShape() == ArrayRef(shape)
             ? broadcast.getInput()
             : Value();
}

/// `column`, whose second axis has one position, without that axis. Arithmetic
/// is done again on one axis, where the index analysis can follow it.
Value flatten(ImplicitLocOpBuilder &b, Value column, int depth) {
  if (!tile::isTile(column))
    return column;
  auto type = cast<RankedTensorType>(column.getType());
  type = type.clone({type.getDimSize(0)});
  Operation *op = column.getDefiningOp();
  if (!op || depth == 0 || !(tile::isLanewise(op) || isa<tile::SplatOp>(op)))
    return b.createOrFold<tile::ReshapeOp>(type, column);
  SmallVector<Value> operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) {
        return flatten(b, operand, depth - 1);
      });
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

/// Turns `x[rows[:, None], columns[None, :]]` into a gather of rows, if the
/// columns are consecutive.
void separateColumns(tile::AccessOpInterface access) {
  int64_t last = access.getTensor().getType().getRank() - 1;
  if (access.getGatherRank() != 2 ||
      access.getKind(last) != SubscriptKind::Gather ||
      access.getAxis(last) + 2 != std::ssize(access.getCapacities()))
    return;
  ImplicitLocOpBuilder b(access.getLoc(), access);
  SmallVector<Value> subscripts(access.getSubscripts());
  Value across = findRepeated(subscripts.pop_back_val(), 0);
  std::optional<Progression> columns =
      across ? Progression::find(b, across) : std::nullopt;
  if (!columns || columns->step > 1 || columns->repeats > 1 ||
      llvm::none_of(subscripts, tile::isTile))
    return;
  for (Value &subscript : subscripts) {
    if (!tile::isTile(subscript))
      continue;
    Value down = findRepeated(subscript, 1);
    if (!down)
      return;
    subscript = flatten(b, down, kDeepestSubscript);
  }
  for (auto [i, subscript] : llvm::enumerate(subscripts))
    access->setOperand(access.getSubscripts().getBeginOperandIndex() + i,
                       subscript);
  setRange(access, last, columns->start);
}

/// Whether the gather is better left whole: a matmul reads it from its buffer,
/// or it is a table whose runs the index analysis follows.
bool needsAllRepeats(tile::LoadOp load) {
  SetVector<Value> values;
  values.insert(load);
  for (size_t i = 0; i < values.size(); ++i) {
    for (Operation *user : values[i].getUsers()) {
      auto access = dyn_cast<tile::AccessOpInterface>(user);
      if (access && llvm::is_contained(access.getSubscripts(), values[i]))
        return true;
      if (isa<tile::DotOp>(user) && stripTransposes(values[i]).first == load)
        return true;
      if (tile::isLanewise(user) || isa<tile::TransposeOp>(user))
        values.insert(user->getResult(0));
    }
  }
  return false;
}

/// Loads each element of `scales[k.index // 32]` once, and repeats it.
void loadOnce(tile::LoadOp load, RegularGather gather) {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  auto type = cast<RankedTensorType>(load.getType());
  int axis = gather.getAxis();
  Value zero = arith::ConstantIntOp::create(b, 0, 64);
  Value length =
      tile::CountOp::create(b, zero, gather.getLength(), gather.repeats);
  gather.access = cast<tile::AccessOpInterface>(b.clone(*load));
  Value distinct = gather.reachRange(gather.start, length)->getResult(0);

  SmallVector<int64_t> shape(type.getShape());
  shape[axis] /= gather.repeats;
  distinct.setType(type.clone(shape));
  shape.insert(shape.begin() + axis + 1, 1);
  Value repeated = tile::ReshapeOp::create(b, type.clone(shape), distinct);
  shape[axis + 1] = gather.repeats;
  repeated = tile::BroadcastOp::create(b, type.clone(shape), repeated);
  repeated = tile::ReshapeOp::create(b, type, repeated);
  load.replaceAllUsesWith(repeated);
  load.erase();
}

void simplify(tile::AccessOpInterface access, bool mayReshape) {
  separateColumns(access);
  std::optional<RegularGather> gather = RegularGather::find(access);
  if (!gather || gather->step > 1)
    return;
  auto load = dyn_cast<tile::LoadOp>(*access);
  if (gather->repeats == 1)
    setRange(access, gather->dimension, gather->start);
  else if (mayReshape && load &&
           !llvm::is_contained(load.getZeroed(), gather->getAxis()) &&
           !needsAllRepeats(load))
    loadOnce(load, *gather);
}

struct SimplifyGathers : impl::SimplifyGathersBase<SimplifyGathers> {
  void runOnOperation() override {
    auto action = [](gpu::GPUFuncOp kernel, const target::Architecture &) {
      // An open size must stay an axis of its own until it has been chosen.
      bool mayReshape = llvm::all_of(kernel.getOps<tile::ParallelOp>(),
                                     [](tile::ParallelOp loop) {
                                       return tile::findOpenSizes(loop).empty();
                                     });
      for (auto access : collect<tile::AccessOpInterface>(kernel))
        simplify(access, mayReshape);
      if (mayReshape)
        kernel.walk([](Block *block) { mergeInterleaved(*block); });
      tile::eraseDeadOps(kernel);
      return success();
    };
    if (failed(forEachKernel(getOperation(), {Phase::Outlined, Phase::Outlined},
                             action)))
      signalPassFailure();
  }
};

} // namespace
} // namespace kiln::warp
