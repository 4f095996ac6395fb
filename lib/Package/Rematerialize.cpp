// Computes addresses and masks again where they are used.
//
// LLVM hoists whatever is invariant out of every loop, and shares it between
// loops, since it takes a GPU's registers to be unlimited. A tile with 64
// elements in a thread can then hold 128 registers of addresses through a main
// loop that has none to spare, and ptxas undoes only some of that.

#include "Steps.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace kiln::package {

/// A longer chain of instructions costs more to repeat than to spill.
static constexpr int kLongestChain = 24;

/// The text of inline PTX, or the name of a callee.
static StringRef calleeOf(const Instruction &instruction) {
  const auto *call = dyn_cast<CallInst>(&instruction);
  if (!call)
    return {};
  const auto *text = dyn_cast<InlineAsm>(call->getCalledOperand());
  return text ? text->getAsmString() : call->getCalledOperand()->getName();
}

static bool hasMatmul(const Loop *loop) {
  return any_of(loop->blocks(), [](const BasicBlock *block) {
    return any_of(*block, [](const Instruction &instruction) {
      return calleeOf(instruction).contains("mma.");
    });
  });
}

/// Arithmetic on floats stays where it is, since its place decides which
/// multiplications are fused, and so the bits of a result.
static bool isCheap(const Instruction &instruction) {
  if (isa<BinaryOperator>(instruction))
    return instruction.getType()->isIntegerTy() && !instruction.isIntDivRem();
  return isa<CastInst, ICmpInst, SelectInst, GetElementPtrInst, MinMaxIntrinsic,
             ExtractElementInst>(instruction);
}

/// The operands of a WGMMA must not be written while an earlier one reads them.
static bool mustKeepRegister(const Use &use) {
  return !use->getType()->isIntegerTy(64) &&
         calleeOf(*cast<Instruction>(use.getUser())).contains("wgmma.");
}

namespace {

class Rematerializer {
public:
  explicit Rematerializer(Function &kernel)
      : kernel(kernel), dominators(kernel), loops(dominators) {}

  void run(Rematerialization extent);

private:
  /// What it takes to have a value at hand.
  struct Source {
    /// The registers that stay live for it. One that has several uses counts
    /// towards each in equal shares, and parameters take none.
    double registers = 0;
    /// The longest chain of instructions to repeat, or 0 if the value is kept.
    int chain = 0;
  };

  void findSegment(BasicBlock *block);
  void findSource(Instruction &instruction);
  Value *materialize(Value *value, Instruction *before);

  Function &kernel;
  DominatorTree dominators;
  LoopInfo loops;
  /// The first block of each block's segment: the code between two points at
  /// which a loop begins or ends.
  DenseMap<BasicBlock *, BasicBlock *> segments;
  DenseMap<Value *, Source> sources;
  /// The copies of a value within a segment.
  DenseMap<std::pair<Value *, BasicBlock *>, SmallVector<Instruction *, 1>>
      copies;
};

} // namespace

void Rematerializer::findSegment(BasicBlock *block) {
  BasicBlock *first =
      pred_empty(block) ? nullptr : segments.lookup(*pred_begin(block));
  bool continues = first && all_of(predecessors(block), [&](BasicBlock *from) {
                     return segments.lookup(from) == first &&
                            loops.getLoopFor(from) == loops.getLoopFor(block);
                   });
  segments[block] = continues ? first : block;
}

void Rematerializer::findSource(Instruction &instruction) {
  Type *type = instruction.getType();
  if (!type->isSized())
    return;
  auto own = static_cast<double>(kernel.getDataLayout().getTypeStoreSize(type));
  Source repeated{.chain = 1};
  for (Value *operand : instruction.operands()) {
    Source source = sources.lookup(operand);
    repeated.registers += source.registers;
    repeated.chain = std::max(repeated.chain, source.chain + 1);
  }
  Source kept{.registers = own / sizeof(uint32_t)};
  Source &source = sources[&instruction] =
      isCheap(instruction) && repeated.registers < kept.registers &&
              repeated.chain <= kLongestChain
          ? repeated
          : kept;
  source.registers /= std::max(instruction.getNumUses(), 1U);
}

/// An empty piece of PTX that passes on an integer, so that LLVM's code
/// generator does not hoist or share again what follows from it. Null for a
/// type that needs none.
static Instruction *createOpaqueCopy(Value *value) {
  Type *type = value->getType();
  if (!type->isIntegerTy(32) && !type->isIntegerTy(64))
    return nullptr;
  return CallInst::Create(
      InlineAsm::get(FunctionType::get(type, type, /*isVarArg=*/false), "",
                     type->isIntegerTy(32) ? "=r,0" : "=l,0",
                     /*hasSideEffects=*/true),
      value);
}

Value *Rematerializer::materialize(Value *value, Instruction *before) {
  auto *original = dyn_cast<Instruction>(value);
  BasicBlock *segment = segments.at(before->getParent());
  bool isKept = sources.lookup(value).chain == 0;
  if (isKept && (original ? segments.at(original->getParent()) == segment
                          : !isa<Argument>(value)))
    return value;
  // Blocks are rewritten from their first instruction to their last.
  for (Instruction *copy : copies[{value, segment}])
    if (dominators.dominates(copy->getParent(), before->getParent()))
      return copy;
  Instruction *copy = isKept ? createOpaqueCopy(value) : original->clone();
  if (!copy)
    return value;
  if (!isKept)
    for (Use &operand : copy->operands())
      operand = materialize(operand, before);
  copy->insertBefore(before->getIterator());
  copies[{value, segment}].push_back(copy);
  return copy;
}

void Rematerializer::run(Rematerialization extent) {
  ReversePostOrderTraversal<Function *> order(&kernel);
  for (BasicBlock *block : order) {
    findSegment(block);
    for (Instruction &instruction : *block)
      findSource(instruction);
  }
  DenseSet<const BasicBlock *> spared;
  if (extent == Rematerialization::OutsideMainLoops)
    for (const Loop *loop : loops.getLoopsInPreorder())
      if (hasMatmul(loop) && none_of(*loop, hasMatmul))
        spared.insert_range(loop->blocks());

  SmallVector<WeakTrackingVH> replaced;
  auto rewrite = [&](Use &use, Instruction *before) {
    if (sources.lookup(use).chain == 0 || mustKeepRegister(use))
      return;
    replaced.emplace_back(use);
    use = materialize(use, before);
  };
  for (BasicBlock *block : order) {
    if (spared.contains(block))
      continue;
    for (Instruction &user : *block)
      if (!isa<PHINode>(user) && sources.lookup(&user).chain == 0)
        for (Use &use : user.operands())
          rewrite(use, &user);
    for (BasicBlock *next : successors(block))
      for (PHINode &phi : next->phis())
        for (Use &use : phi.incoming_values())
          if (phi.getIncomingBlock(use) == block)
            rewrite(use, block->getTerminator());
  }
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
}

void rematerialize(Function &kernel, Rematerialization extent) {
  if (extent != Rematerialization::None)
    Rematerializer(kernel).run(extent);
}

} // namespace kiln::package
