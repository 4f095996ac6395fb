// Does in 32 bits the index arithmetic whose values are known to fit.
//
// Sizes and positions have 64 bits in the language, and a GPU takes two to four
// instructions for each comparison, minimum or product of those. LLVM takes
// both widths for equally cheap, so it narrows little by itself.

#include "Steps.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace kiln::package {

namespace {

using Ranges = DenseMap<Value *, ConstantRange>;

/// What follows for `instruction` from the ranges of its operands. This keeps
/// the bound of a remainder, which scalar evolution loses.
ConstantRange inferRange(Instruction &instruction, const Ranges &ranges) {
  using namespace PatternMatch;
  unsigned bits = instruction.getType()->getIntegerBitWidth();
  auto of = [&](unsigned i) { return ranges.at(instruction.getOperand(i)); };
  Value *x = nullptr, *y = nullptr;
  if (match(&instruction,
            m_Sub(m_Value(x),
                  m_c_Mul(m_UDiv(m_Deferred(x), m_Value(y)), m_Deferred(y)))))
    return ranges.at(x).urem(ranges.at(y));
  if (auto *binary = dyn_cast<BinaryOperator>(&instruction))
    return of(0).binaryOp(binary->getOpcode(), of(1));
  if (isa<ZExtInst, SExtInst, TruncInst>(instruction))
    return of(0).castOp(cast<CastInst>(instruction).getOpcode(), bits);
  return ConstantRange::getFull(bits);
}

Ranges findRanges(Function &kernel) {
  TargetLibraryInfoImpl knownFunctions(kernel.getParent()->getTargetTriple());
  TargetLibraryInfo library(knownFunctions);
  AssumptionCache assumptions(kernel);
  DominatorTree dominators(kernel);
  LoopInfo loops(dominators);
  ScalarEvolution evolution(kernel, library, assumptions, dominators, loops);
  Ranges ranges;
  auto record = [&](Value *value) {
    if (value->getType()->isIntegerTy() && !ranges.contains(value))
      ranges.try_emplace(value,
                         evolution.getSignedRange(evolution.getSCEV(value)));
  };
  for (BasicBlock *block : ReversePostOrderTraversal(&kernel)) {
    for (Instruction &instruction : *block) {
      for_each(instruction.operand_values(), record);
      if (!instruction.getType()->isIntegerTy())
        continue;
      record(&instruction);
      ConstantRange inferred = inferRange(instruction, ranges);
      ConstantRange &known = ranges.find(&instruction)->second;
      known = known.intersectWith(inferred, ConstantRange::Signed);
    }
  }
  return ranges;
}

/// Replaces instructions by their 32-bit forms and an extension. Most
/// extensions are then left without a use.
class Narrower {
public:
  explicit Narrower(Function &kernel)
      : kernel(kernel), ranges(findRanges(kernel)), b(kernel.getContext()) {}

  void run();

private:
  bool fits(Value *value) const {
    auto known = ranges.find(value);
    return value->getType()->isIntegerTy(64) && known != ranges.end() &&
           known->second.getMinSignedBits() <= 32;
  }
  bool isNatural(Value *value) const {
    return fits(value) && ranges.at(value).isAllNonNegative();
  }
  Value *lowWordOf(Value *value);
  Value *narrow(Instruction &wide);

  Function &kernel;
  Ranges ranges;
  IRBuilder<> b;
  DenseMap<Value *, Value *> narrowed;
};

Value *Narrower::lowWordOf(Value *value) {
  if (Value *known = narrowed.lookup(value))
    return known;
  return b.CreateTrunc(value, b.getInt32Ty());
}

/// The 32-bit form of `wide`, or null. A phi is given its inputs later.
Value *Narrower::narrow(Instruction &wide) {
  auto low = [&](unsigned i) { return lowWordOf(wide.getOperand(i)); };
  auto bothFit = [&] {
    return fits(wide.getOperand(0)) && fits(wide.getOperand(1));
  };
  auto bothNatural = [&] {
    return isNatural(wide.getOperand(0)) && isNatural(wide.getOperand(1));
  };
  auto binary = [&] {
    Value *left = low(0);
    return b.CreateBinOp(cast<BinaryOperator>(wide).getOpcode(), left, low(1));
  };
  // Sign extension keeps both the signed and the unsigned order.
  if (auto *test = dyn_cast<ICmpInst>(&wide); test && bothFit()) {
    Value *left = low(0);
    return b.CreateICmp(test->getPredicate(), left, low(1));
  }
  if (!fits(&wide))
    return nullptr;
  auto *call = dyn_cast<IntrinsicInst>(&wide);
  if ((isa<MinMaxIntrinsic>(wide) && bothFit()) ||
      (call && call->getIntrinsicID() == Intrinsic::usub_sat &&
       bothNatural())) {
    Value *left = low(0);
    return b.CreateBinaryIntrinsic(call->getIntrinsicID(), left, low(1));
  }
  auto isShortShift = [&] {
    auto *amount = dyn_cast<ConstantInt>(wide.getOperand(1));
    return amount && amount->getValue().ult(32);
  };
  switch (wide.getOpcode()) {
  // The low word of these depends only on the low words of their operands.
  case Instruction::Add:
  case Instruction::Sub:
  case Instruction::Mul:
  case Instruction::And:
  case Instruction::Or:
  case Instruction::Xor:
    return binary();
  case Instruction::Shl:
    return isShortShift() ? binary() : nullptr;
  case Instruction::Select: {
    Value *chosen = low(1);
    return b.CreateSelect(wide.getOperand(0), chosen, low(2));
  }
  case Instruction::PHI:
    return b.CreatePHI(b.getInt32Ty(), wide.getNumOperands());
  case Instruction::LShr:
  case Instruction::AShr:
    return isShortShift() && isNatural(wide.getOperand(0)) ? binary() : nullptr;
  case Instruction::UDiv:
  case Instruction::URem:
  case Instruction::SDiv:
  case Instruction::SRem:
    return bothNatural() ? binary() : nullptr;
  default:
    return nullptr;
  }
}

void Narrower::run() {
  SmallVector<std::pair<Instruction *, Value *>> replacements;
  for (BasicBlock *block : ReversePostOrderTraversal(&kernel)) {
    for (Instruction &wide : *block) {
      b.SetInsertPoint(&wide);
      if (Value *word = narrow(wide))
        replacements.emplace_back(&wide, narrowed[&wide] = word);
    }
  }
  for (auto [wide, word] : replacements) {
    auto *phi = dyn_cast<PHINode>(wide);
    if (!phi)
      continue;
    // A block that leads here along several edges gives one value.
    SmallDenseMap<BasicBlock *, Value *> inputs;
    for (auto [input, from] : zip(phi->incoming_values(), phi->blocks())) {
      b.SetInsertPoint(from->getTerminator());
      if (!inputs.contains(from))
        inputs[from] = lowWordOf(input);
      cast<PHINode>(word)->addIncoming(inputs[from], from);
    }
  }
  SmallVector<WeakTrackingVH> leftovers;
  for (auto [wide, word] : replacements) {
    b.SetInsertPoint(*wide->getInsertionPointAfterDef());
    Value *extended = b.CreateIntCast(word, wide->getType(), !isNatural(wide));
    wide->replaceAllUsesWith(extended);
    leftovers.emplace_back(extended);
  }
  for (Instruction *wide : make_first_range(replacements))
    wide->eraseFromParent();
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(leftovers);
}

} // namespace

void narrowIndices(Function &kernel) {
  if (!kernel.isDeclaration())
    Narrower(kernel).run();
}

} // namespace kiln::package
