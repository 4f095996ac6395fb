// Runs a very long chain of elementwise ops in a loop over a thread's
// registers. Written out for each register, it could keep ptxas busy for hours.

#include "KernelLowering.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"

using namespace mlir;

namespace kiln::device {

/// A chain is long if it has this many ops, so that its trips through local
/// memory cost little, and would take this many instructions.
static constexpr int64_t kLeastOps = 256, kLeastInstructions = 16384;

static bool isLink(Operation *op) {
  return tile::isLanewise(op) && tile::isTile(op->getResult(0));
}

/// Whether `op` needs no tile, and so can be lowered ahead of a chain.
static bool isIndependent(Operation *op) {
  return isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
         op->getNumResults() == 1 &&
         llvm::none_of(op->getOperands(), tile::isTile);
}

DenseMap<Operation *, Chain> findLongChains(Block &block) {
  DenseMap<Operation *, Chain> chains;
  Chain chain;
  auto close = [&] {
    int64_t ops = std::ssize(chain);
    if (ops >= kLeastOps &&
        ops * layoutOf(chain.front()->getResult(0)).countRegisters() >=
            kLeastInstructions)
      chains[chain.back()] = chain;
    chain.clear();
  };
  for (Operation &op : block) {
    if (isIndependent(&op))
      continue;
    if (!isLink(&op) ||
        (!chain.empty() &&
         layoutOf(op.getResult(0)) != layoutOf(chain.back()->getResult(0))))
      close();
    if (isLink(&op))
      chain.push_back(&op);
  }
  close();
  return chains;
}

void lowerLongChain(KernelLowering &k, const Chain &chain) {
  CodeBuilder &b = k.b;
  DenseSet<Operation *> links(llvm::from_range, chain);
  llvm::MapVector<Value, Registers> inputs;
  llvm::MapVector<Value, Value> arrays;
  int64_t count = layoutOf(chain.front()->getResult(0)).countRegisters();
  auto typeOf = [](Value tile) {
    return registerType(getElementTypeOrSelf(tile));
  };
  auto slot = [&](Value tile, Value lane) -> Value {
    Value &array = arrays[tile];
    if (!array)
      array = k.createVariable(LLVM::LLVMArrayType::get(typeOf(tile), count));
    return LLVM::GEPOp::create(b, array.getType(), typeOf(tile), array,
                               ValueRange(lane));
  };

  auto leaves = [&](Operation *op) {
    return llvm::any_of(op->getUsers(),
                        [&](Operation *user) { return !links.contains(user); });
  };
  SmallVector<Value> outputs;
  for (Operation *op : chain) {
    for (Value operand : op->getOperands())
      if (!links.contains(operand.getDefiningOp()))
        inputs.try_emplace(operand, k.get(operand));
    // The rule for a later op may read its operand's operands.
    if (leaves(op) || llvm::any_of(op->getUsers(), leaves))
      outputs.push_back(op->getResult(0));
  }
  for (auto &[tile, registers] : inputs)
    for (int64_t i = 0; i < count && !llvm::all_equal(registers); ++i)
      LLVM::StoreOp::create(b, registers[i], slot(tile, b.i32(i)));

  b.loop(b.i32(0), count, 1, {}, [&](Value lane, const Registers &) {
    for (auto &[tile, registers] : inputs)
      k.set(tile,
            {llvm::all_equal(registers)
                 ? registers.front()
                 : LLVM::LoadOp::create(b, typeOf(tile), slot(tile, lane))});
    for (Operation *op : chain) {
      b.setLoc(op->getLoc());
      if (auto conversion = dyn_cast<tile::ConvertOp>(op))
        lowerPlainly(k, conversion);
      else
        lowerLanewise(k, op);
    }
    for (Value tile : outputs)
      LLVM::StoreOp::create(b, k.scalar(tile), slot(tile, lane));
    return Registers();
  });

  for (auto &[tile, registers] : inputs)
    k.set(tile, registers);
  for (Value tile : outputs) {
    Registers results;
    for (int64_t i = 0; i < count; ++i)
      results.push_back(
          LLVM::LoadOp::create(b, typeOf(tile), slot(tile, b.i32(i))));
    k.set(tile, results);
  }
}

} // namespace kiln::device
