// Emits the host code that tests a variant's conditions and picks its tiling.

#include "Variant.h"

#include "KernelOnHost.h"
#include "kiln/Dialect/Host/IR/Host.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

#include <numeric>

using namespace mlir;

namespace kiln {

std::optional<Variant> Variant::find(SymbolTableCollection &symbols,
                                     Operation *user, SymbolRefAttr name) {
  auto first = symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(user, name);
  if (!first || !host::isImage(first->getParentOfType<gpu::GPUModuleOp>()))
    return std::nullopt;
  auto chooserName =
      first->getAttrOfType<FlatSymbolRefAttr>(warp::kChooserAttr);
  if (!chooserName)
    return Variant{{first}};
  Variant variant{
      {}, symbols.lookupNearestSymbolFrom<func::FuncOp>(first, chooserName)};
  auto names =
      variant.chooser
          ? variant.chooser->getAttrOfType<ArrayAttr>(warp::kCandidatesAttr)
          : nullptr;
  if (!names || !variant.chooser.getBody().hasOneBlock() ||
      variant.chooser.getNumResults() != names.size() + 2)
    return std::nullopt;
  for (Attribute each : names) {
    auto symbol = dyn_cast<SymbolRefAttr>(each);
    variant.kernels.push_back(
        symbol ? symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(first, symbol)
               : nullptr);
  }
  if (variant.kernels.empty() || variant.kernels.front() != first ||
      llvm::is_contained(variant.kernels, nullptr))
    return std::nullopt;
  return variant;
}

bool Variant::takes(TypeRange operands) {
  return (!chooser ||
          (chooser.getNumArguments() == operands.size() + 1 &&
           llvm::equal(chooser.getArgumentTypes().drop_back(), operands))) &&
         llvm::all_of(kernels, [&](gpu::GPUFuncOp kernel) {
           return llvm::equal(kernel.getArgumentTypes(), operands);
         });
}

static Value asInteger(ImplicitLocOpBuilder &b, Value operand) {
  Type i64 = b.getI64Type();
  if (isa<LLVM::LLVMPointerType>(operand.getType()))
    return LLVM::PtrToIntOp::create(b, i64, operand);
  if (operand.getType() == i64)
    return operand;
  return arith::ExtSIOp::create(b, i64, operand);
}

Value Variant::emitGuard(ImplicitLocOpBuilder &b, ArrayRef<Value> operands) {
  auto constant = [&](int64_t value) {
    return arith::ConstantIntOp::create(b, value, 64);
  };
  Value guard;
  auto require = [&](Value value, arith::CmpIPredicate order, int64_t bound) {
    Value holds = arith::CmpIOp::create(b, order, value, constant(bound));
    guard = guard ? arith::AndIOp::create(b, guard, holds) : holds;
  };
  for (auto [index, operand] : llvm::enumerate(operands)) {
    int64_t factor = 1, lowest = INT64_MIN, highest = INT64_MAX;
    for (gpu::GPUFuncOp kernel : kernels) {
      if (auto multiple = kernel.getArgAttrOfType<IntegerAttr>(
              index, warp::kMultipleOfAttr))
        factor = std::lcm(factor, multiple.getInt());
      if (auto bounds = kernel.getArgAttrOfType<DenseI64ArrayAttr>(
              index, warp::kWithinAttr)) {
        lowest = std::max(lowest, bounds[0]);
        highest = std::min(highest, bounds[1]);
      }
    }
    if (factor > 1) {
      Value divisor = constant(factor);
      require(arith::RemSIOp::create(b, asInteger(b, operand), divisor),
              arith::CmpIPredicate::eq, 0);
    }
    if (lowest != INT64_MIN || highest != INT64_MAX) {
      Value value = asInteger(b, operand);
      require(value, arith::CmpIPredicate::sge, lowest);
      require(value, arith::CmpIPredicate::sle, highest);
    }
  }
  for (gpu::GPUFuncOp kernel : kernels) {
    for (auto grid : kernel.getOps<warp::GridOp>()) {
      auto bounds = grid->getAttrOfType<DenseI64ArrayAttr>(warp::kWithinAttr);
      if (!bounds || bounds.size() != 2)
        continue;
      // The grid of a phase may change with the step, and then be any size.
      Value blocks =
          KernelOnHost(b, kernel, operands).tryToCompute(grid.getBlocks());
      require(blocks ? blocks : constant(-1), arith::CmpIPredicate::ule,
              bounds[1]);
    }
  }
  return guard;
}

/// Copies what some of the chooser's results are computed from.
static SmallVector<Value> emitResults(ImplicitLocOpBuilder &b, Block &chooser,
                                      ValueRange wanted,
                                      ArrayRef<Value> operands) {
  SetVector<Value> needed(llvm::from_range, wanted);
  for (size_t i = 0; i < needed.size(); ++i)
    if (Operation *op = needed[i].getDefiningOp())
      needed.insert_range(op->getOperands());
  IRMapping onHost;
  onHost.map(chooser.getArguments().drop_back(), operands);
  if (needed.contains(chooser.getArguments().back()))
    onHost.map(chooser.getArguments().back(),
               host::PreferredTilingOp::create(b));
  for (Operation &op : chooser)
    if (llvm::any_of(op.getResults(),
                     [&](Value result) { return needed.contains(result); }))
      b.clone(op, onHost);
  return llvm::map_to_vector(
      wanted, [&](Value result) { return onHost.lookup(result); });
}

Variant::Choice Variant::emitChoice(ImplicitLocOpBuilder &b,
                                    ArrayRef<Value> operands) {
  if (!chooser)
    return {};
  Block &body = chooser.front();
  SmallVector<Value> chosen =
      emitResults(b, body, body.back().getOperands().take_front(2), operands);
  return {chosen[0], chosen[1]};
}

Variant::Choice Variant::emitRememberedChoice(ImplicitLocOpBuilder &b,
                                              ArrayRef<Value> operands) {
  if (kernels.size() == 1)
    return emitChoice(b, operands);
  SmallVector<Value> keys = {tile::MultiprocessorsOp::create(b),
                             host::PreferredTilingOp::create(b)};
  for (auto [argument, operand] : llvm::zip(chooser.getArguments(), operands))
    if (!argument.use_empty())
      keys.push_back(asInteger(b, operand));
  auto name = SymbolRefAttr::get(
      kernels.front()->getParentOfType<gpu::GPUModuleOp>().getNameAttr(),
      {FlatSymbolRefAttr::get(kernels.front())});

  // One word holds both results. There is always a part, so it is never 0.
  Value radix = arith::ConstantIntOp::create(b, std::ssize(kernels), 64);
  Value known = host::RecallOp::create(b, name, keys);
  Value isNew = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, known,
                                      arith::ConstantIntOp::create(b, 0, 64));
  auto branch =
      scf::IfOp::create(b, known.getType(), isNew, /*withElseRegion=*/true);
  b.setInsertionPointToEnd(branch.thenBlock());
  Choice choice = emitChoice(b, operands);
  Value word = arith::AddIOp::create(
      b, arith::MulIOp::create(b, choice.parts, radix), choice.number);
  host::RememberOp::create(b, name, keys, word);
  scf::YieldOp::create(b, word);
  b.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(b, known);
  b.setInsertionPointAfter(branch);
  return {arith::RemUIOp::create(b, branch.getResult(0), radix),
          arith::DivUIOp::create(b, branch.getResult(0), radix)};
}

Value Variant::emitLeastTime(ImplicitLocOpBuilder &b,
                             ArrayRef<Value> operands) {
  Block &body = chooser.front();
  Value least;
  for (Value time :
       emitResults(b, body, body.back().getOperands().drop_front(2), operands))
    least = least ? arith::MinNumFOp::create(b, least, time) : time;
  return least;
}

} // namespace kiln
