// Matmuls by a warpgroup's asynchronous instruction.
//
// These are inline PTX: the dialect's op takes no operand from registers, and
// LLVM moves a use of the accumulator above the wait unless the wait redefines
// it.

#include "Descriptors.h"
#include "LateWaits.h"
#include "TensorMemory.h"
#include "kiln/Dialect/Tile/Transforms/Queries.h"
#include "kiln/Dialect/Warp/Analysis/Matmuls.h"
#include "kiln/Layout/Fragments.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace kiln::device {

namespace {

constexpr int64_t kGroupRows = layout::kFragmentRows * layout::kWarpsPerGroup;

/// The wait also takes the operands in registers, or LLVM would give those to
/// other values while the matmuls still read them.
Registers waitFor(KernelLowering &k, uint64_t pending,
                  const Registers &accumulators) {
  Registers operands =
      pending == 0 ? std::exchange(k.operandsInUse, {}) : Registers();
  return k.b.ptx("wgmma.wait_group.sync.aligned " + Twine(pending) + ";",
                 accumulators, operands);
}

class WgmmaLowering {
public:
  WgmmaLowering(KernelLowering &k, warp::DotOp op)
      : k(k), b(k.b), op(op), instruction(op.getDeclaration()),
        layout(op.getLayout().getValue()), columns(chooseColumns(op)),
        rhs(k, op, 1) {
    if (op.getJoined())
      parts.push_back(cast<warp::DotOp>(op->getNextNode()));
    if (!tile::isTile(op.getLhs()))
      lhs.emplace(k, op, 0);
    for (int64_t i = 0; i < layout.countRegisters(); ++i) {
      Coordinates offset = layout.getRegisterOffset(i);
      if (offset[0] % kGroupRows == 0 && offset[1] % columns == 0)
        corners.push_back(offset);
    }
  }

  void run() {
    Registers accumulators = gatherAddends();
    auto depth = static_cast<int64_t>(op.getDepth());
    if (!warp::needsPromotion(op)) {
      bool afresh = llvm::all_of(parts, [](warp::DotOp part) {
        return tile::isZero(part.getAddend());
      });
      accumulators = issue(corners, accumulators, 0, depth, afresh);
      return scatter(op.getAsynchronous() ? accumulators
                                          : waitFor(k, 0, accumulators));
    }
    // The instruction starts each partial result afresh, and FADD keeps the
    // total.
    for (int64_t first = 0; first < depth; first += instruction.trustedTerms) {
      Value *total = accumulators.begin();
      for (const Coordinates &corner : corners) {
        Registers partial =
            issue(corner, Registers(columns / 2, accumulators.front()), first,
                  std::min(first + instruction.trustedTerms, depth),
                  /*afresh=*/true);
        for (Value term : waitFor(k, 0, partial)) {
          *total = arith::AddFOp::create(b, *total, term);
          ++total;
        }
      }
    }
    scatter(accumulators);
  }

private:
  /// Visits the accumulators' registers in the order of the instructions'
  /// operands.
  void
  forEachAccumulator(function_ref<void(size_t part, int64_t place)> visit) {
    for (const Coordinates &corner : corners)
      for (size_t part = 0; part < parts.size(); ++part)
        for (int64_t i = 0; i < columns / 2; ++i)
          visit(part, *layout.findRegister({corner[0] + i / 2 % 2 * 8,
                                            corner[1] + i / 4 * 8 + i % 2}));
  }

  Registers gatherAddends() {
    SmallVector<Registers, 2> addends;
    for (warp::DotOp part : parts)
      addends.push_back(k.get(part.getAddend()));
    Registers accumulators;
    forEachAccumulator([&](size_t part, int64_t place) {
      accumulators.push_back(addends[part][place]);
    });
    return accumulators;
  }

  void scatter(ArrayRef<Value> accumulators) {
    SmallVector<Registers, 2> results(parts.size(),
                                      Registers(layout.countRegisters()));
    forEachAccumulator([&](size_t part, int64_t place) {
      results[part][place] = accumulators.consume_front();
    });
    for (auto [part, result] : llvm::zip(parts, results))
      k.set(part, result);
  }

  std::string spell(size_t accumulators, size_t lhsOperands) {
    bool isInteger = instruction.operands == target::OperandKind::I8;
    std::string text = llvm::formatv(
        "wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{4} {5}, {6}, ${7}, "
        "${8}",
        2 * accumulators, instruction.depth, isInteger ? "s32" : "f32",
        operandTypeName(op, 0), operandTypeName(op, 1),
        operandList(0, accumulators),
        lhs ? "$" + std::to_string(accumulators)
            : operandList(accumulators, lhsOperands),
        accumulators + lhsOperands, accumulators + lhsOperands + 1);
    if (!isInteger)
      text += ", 1, 1";
    if (instruction.readsTransposed && lhs)
      text += lhs->runsAlongDepth() ? ", 0" : ", 1";
    if (instruction.readsTransposed)
      text += rhs.runsAlongDepth() ? ", 0" : ", 1";
    return text + ";";
  }

  /// Issues, as one group, the instructions at some corners for part of K. With
  /// `afresh` they ignore what `accumulators` hold.
  Registers issue(ArrayRef<Coordinates> some, Registers accumulators,
                  int64_t first, int64_t end, bool afresh) {
    if (afresh)
      llvm::fill(
          accumulators,
          LLVM::UndefOp::create(b, accumulators.front().getType()).getResult());
    // All registers must be written before the fence, so it takes them all.
    size_t count = accumulators.size();
    std::map<std::pair<int64_t, int64_t>, size_t> fragments;
    if (!lhs) {
      Registers values = registerOperand(k, op, 0);
      for (const Coordinates &corner : some)
        for (int64_t at = first; at < end; at += instruction.depth)
          if (fragments.try_emplace({corner[0], at}, accumulators.size())
                  .second)
            accumulators.append(fragmentWords(b, values, layoutOf(op.getLhs()),
                                              0, corner[0], at));
    }
    Registers fenced = b.ptx("wgmma.fence.sync.aligned;", accumulators, {});

    for (int64_t at = first; at < end; at += instruction.depth) {
      for (auto [i, corner] : llvm::enumerate(some)) {
        size_t each = count / some.size();
        auto piece = MutableArrayRef(fenced).slice(i * each, each);
        Registers inputs = lhs ? Registers{lhs->at(corner[0], at)}
                               : Registers(ArrayRef(fenced).slice(
                                     fragments[{corner[0], at}], 4));
        std::string text = spell(piece.size(), inputs.size());
        inputs.append({rhs.at(corner[1], at),
                       b.integer(b.getI1Type(), !afresh || at > first)});
        llvm::copy(b.ptx(text, ArrayRef<Value>(piece), inputs), piece.begin());
      }
    }
    NVVM::WgmmaGroupSyncAlignedOp::create(b);
    k.operandsInUse.append(fenced.begin() + count, fenced.end());
    fenced.truncate(count);
    return fenced;
  }

  KernelLowering &k;
  CodeBuilder &b;
  warp::DotOp op;
  /// `op`, and the matmul that is joined to it.
  SmallVector<warp::DotOp, 2> parts = {op};
  const target::MatmulInstruction &instruction;
  const Layout &layout;
  int64_t columns;
  std::optional<Descriptors> lhs;
  Descriptors rhs;
  /// Where each instruction's piece of the warpgroup's share begins.
  SmallVector<Coordinates> corners;
};

} // namespace

void lowerWgmma(KernelLowering &k, warp::DotOp op) {
  auto before = dyn_cast_if_present<warp::DotOp>(op->getPrevNode());
  if (!before || !before.getJoined())
    WgmmaLowering(k, op).run();
}

void lower(KernelLowering &k, warp::DotWaitOp op) {
  if (k.tensorMemory)
    return k.tensorMemory->lower(op);
  pinWait(k, op);
  k.setAll(op.getResults(),
           waitFor(k, op.getPending(), k.getAll(op.getInputs())));
}

} // namespace kiln::device
