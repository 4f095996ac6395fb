// Splits an entry into the functions that the runtime calls in turn: one with
// its asserts, one that measures its tensors, one that checks the strides of
// its reshapes, and one with its launches.

#include "Lowering.h"

#include "kiln/Dialect/Host/IR/SplitK.h"
#include "kiln/Runtime/Abi.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace kiln::host {

using Word = RuntimeSymbols::Word;

/// Erases the launches of a function, leaving the arithmetic around them.
static void eraseLaunches(func::FuncOp function) {
  flattenForks(function);
  function.walk([](gpu::LaunchFuncOp launch) {
    if (launch->use_empty())
      launch.erase();
  });
  function.walk([](TensorMapOp map) {
    // A branch may still pass it on.
    IRRewriter(map).replaceOpWithNewOp<LLVM::ZeroOp>(map, map.getType());
  });
}

/// A private function of the array of values, with the builder at its start.
static func::FuncOp addPart(OpBuilder &builder, func::FuncOp entry,
                            StringRef suffix) {
  builder.setInsertionPoint(entry);
  auto part = func::FuncOp::create(
      builder, entry.getLoc(), (entry.getName() + suffix).str(),
      builder.getFunctionType({builder.getType<LLVM::LLVMPointerType>()}, {}));
  part.setPrivate();
  builder.setInsertionPointToStart(part.addEntryBlock());
  return part;
}

/// A copy of the entry that takes its arguments and scratch from the values.
static func::FuncOp copyEntry(RuntimeSymbols &symbols, func::FuncOp entry,
                              ArrayRef<tile::ScratchOp> scratch,
                              StringRef suffix) {
  OpBuilder builder(entry);
  func::FuncOp copy = addPart(builder, entry, suffix);
  RuntimeBuilder runtime(symbols, builder, entry.getLoc());
  auto take = [&](Type type, size_t index) -> Value {
    if (!isa<tile::TensorType>(type))
      return runtime.load(type, copy.getArgument(0), index);
    Value record =
        runtime.load(runtime.pointerType(), copy.getArgument(0), index);
    return UnrealizedConversionCastOp::create(builder, entry.getLoc(), type,
                                              record)
        .getResult(0);
  };
  IRMapping mapping;
  for (BlockArgument argument : entry.getArguments())
    mapping.map(argument, take(argument.getType(), argument.getArgNumber()));
  for (Operation &op : entry.front())
    builder.clone(op, mapping);
  size_t index = entry.getNumArguments();
  for (tile::ScratchOp original : scratch) {
    Operation *op = mapping.lookup(original.getOperation());
    builder.setInsertionPoint(op);
    op->getResult(0).replaceAllUsesWith(take(original.getType(), index++));
    op->erase();
  }
  return copy;
}

static std::string nameOf(tile::ScratchOp scratch) {
  return scratch.getName().value_or("scratch").str();
}

/// Each scratch op has one place in the workspace, however often it runs.
static LogicalResult guardScratch(tile::ScratchOp scratch) {
  if (scratch->getParentOfType<LoopLikeOpInterface>() &&
      llvm::any_of(scratch->getUsers(), llvm::IsaPred<scf::YieldOp>))
    return scratch.emitError("scratch that is made in a loop cannot be kept "
                             "for a later step; make it before the loop");
  OpBuilder builder(scratch);
  Location location = scratch.getLoc();
  Value zero = arith::ConstantIntOp::create(builder, location, 0, 64);
  for (Value dimension : scratch.getDimensions())
    cf::AssertOp::create(
        builder, location,
        arith::CmpIOp::create(builder, location, arith::CmpIPredicate::sge,
                              dimension, zero),
        "a dimension of '" + nameOf(scratch) + "' is negative or overflows");
  return success();
}

/// A copy of the entry that runs only the asserts on strides, or only the
/// others.
static func::FuncOp copyChecks(RuntimeSymbols &symbols, func::FuncOp entry,
                               ArrayRef<tile::ScratchOp> scratch,
                               bool onStrides) {
  func::FuncOp copy = copyEntry(symbols, entry, scratch,
                                onStrides ? ".check_strides" : ".check");
  eraseLaunches(copy);
  copy.walk([&](cf::AssertOp op) {
    if (op->hasAttr(kOnStridesAttr) != onStrides)
      op.erase();
  });
  return copy;
}

static int64_t kindOf(const Parameter &parameter) {
  if (parameter.isTensor())
    return parameter.kind == "in" ? KILN_READ_TENSOR : KILN_WRITTEN_TENSOR;
  return parameter.kind == "size" ? KILN_SIZE : KILN_SCALAR;
}

/// Appends a `kiln_parameter`, and gives the words of its record.
static int64_t addRow(RuntimeSymbols &symbols, SmallVectorImpl<Word> &words,
                      const Parameter &parameter, int64_t kind, Type type,
                      const Export &entry) {
  auto tensor = dyn_cast<tile::TensorType>(type);
  ElementType element = describeElement(tensor ? tensor.getElementType() : type)
                            .value_or(ElementType());
  int64_t source = -1, dimension = 0;
  for (auto [index, other] : llvm::enumerate(entry.parameters)) {
    auto found = llvm::find(other.shape, parameter.name);
    if (parameter.inferred && source < 0 && found != other.shape.end()) {
      source = static_cast<int64_t>(index);
      dimension = found - other.shape.begin();
    }
  }
  int64_t rank = tensor ? tensor.getRank() : 0;
  words.append({symbols.string(parameter.name), kind,
                symbols.string(parameter.declaredType()), element.dlpackCode,
                element.bits, rank, parameter.fixed.value_or(-1), source,
                dimension});
  return tensor ? 1 + 2 * rank : 0;
}

FailureOr<Export> expandEntry(RuntimeSymbols &symbols, func::FuncOp entry,
                              int64_t &sideStreams) {
  if (!entry.getBody().hasOneBlock())
    return entry.emitError("an entry must have a body of one block");
  Export description = describeEntry(entry);
  auto [scratch, below] = planWorkspace(entry);
  if (failed(expandViews(entry)))
    return failure();

  SmallVector<Word> rows;
  int64_t recordWords = 0;
  for (auto [parameter, type] :
       llvm::zip(description.parameters, entry.getArgumentTypes()))
    recordWords +=
        addRow(symbols, rows, parameter, kindOf(parameter), type, description);
  for (tile::ScratchOp op : scratch) {
    if (!describeElement(op.getType().getElementType()))
      return op.emitError("scratch needs one of the language's element types");
    if (failed(guardScratch(op)))
      return failure();
    Parameter row{.name = nameOf(op), .type = "scratch"};
    if (op->hasAttr(kOptionalAttr))
      row.fixed = 0;
    else
      description.hasScratch = true;
    recordWords += addRow(symbols, rows, row, KILN_SCRATCH_TENSOR, op.getType(),
                          description);
  }

  OpBuilder builder(entry);
  func::FuncOp measure = addPart(builder, entry, ".measure");
  if (failed(emitMeasure(symbols, entry, scratch, builder,
                         measure.getArgument(0))))
    return failure();
  func::ReturnOp::create(builder, entry.getLoc());

  func::FuncOp check = copyChecks(symbols, entry, scratch, false), checkStrides;
  entry.walk([&](cf::AssertOp op) {
    if (!checkStrides && op->hasAttr(kOnStridesAttr))
      checkStrides = copyChecks(symbols, entry, scratch, true);
  });
  func::FuncOp run = copyEntry(symbols, entry, scratch, ".run");
  run.walk([](cf::AssertOp op) { op.erase(); });
  ForkNeeds forks = lowerForks(symbols, run.getBody());
  sideStreams = std::max(sideStreams, forks.streams);
  // What only kernels used goes, and with it the ops that a host cannot do.
  IRRewriter rewriter(entry.getContext());
  for (func::FuncOp part : {check, checkStrides, run})
    if (part)
      (void)runRegionDCE(rewriter, part->getRegions());

  SmallVector<Word> lists;
  for (ArrayRef<int64_t> list : below) {
    for (int64_t other : list)
      lists.push_back(other + entry.getNumArguments());
    lists.push_back(int64_t{-1});
  }
  const Word null = int64_t{0};

  FlatSymbolRefAttr table = symbols.table(
      entry.getName() + ".entry",
      {symbols.string(entry.getName()),
       symbols.table(entry.getName() + ".parameters", rows),
       static_cast<int64_t>(entry.getNumArguments() + scratch.size()),
       recordWords, forks.depth,
       lists.empty() ? null : symbols.table(entry.getName() + ".below", lists),
       FlatSymbolRefAttr::get(measure), FlatSymbolRefAttr::get(check),
       checkStrides ? FlatSymbolRefAttr::get(checkStrides) : null,
       FlatSymbolRefAttr::get(run)});
  exportEntry(symbols, entry, description, table);
  entry.erase();
  return description;
}

} // namespace kiln::host
