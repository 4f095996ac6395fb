// One view of `scf.for` and `scf.while`.

#ifndef KILN_DIALECT_WARP_ANALYSIS_LOOP_H
#define KILN_DIALECT_WARP_ANALYSIS_LOOP_H

#include "kiln/Dialect/Warp/IR/Warp.h"

#include "mlir/IR/IRMapping.h"

namespace kiln::warp {

/// A loop as a *state*, a test of the state, and a step that gives the next
/// state. The state is the arguments of the body, so in an `scf.for` it begins
/// with the index.
class Loop {
public:
  using State = llvm::SmallVector<mlir::Value>;

  /// An `scf.while` qualifies if its test has no side effect and passes the
  /// state on as it is.
  static std::optional<Loop> of(mlir::Operation *op);
  /// The loop whose body is `block`.
  static std::optional<Loop> around(mlir::Block *block);

  mlir::Operation *getOp() const { return op; }
  mlir::Block &getBody() const { return op->getRegions().back().front(); }
  /// Null for a `while`.
  mlir::scf::ForOp getCounted() const {
    return mlir::dyn_cast<mlir::scf::ForOp>(op);
  }
  bool defines(mlir::Value value) const {
    return op->isAncestor(value.getParentRegion()->getParentOp());
  }

  State getInitialState() const;
  /// The arguments of the body without the index, which match the results.
  mlir::Block::BlockArgListType getCarried() const {
    return getBody().getArguments().take_back(op->getNumResults());
  }
  /// What a step yields for an argument of the body; null for the index.
  mlir::Value getYielded(mlir::BlockArgument argument) const;
  /// The constant that each step adds to an argument, if that is all it does.
  std::optional<int64_t> getIncrement(mlir::BlockArgument argument) const;
  /// Whether the test reads the part of the state that is `argument`.
  bool isTested(mlir::BlockArgument argument) const;

  /// Builds the test: whether a step runs in `state`.
  mlir::Value test(mlir::OpBuilder &builder, mlir::ValueRange state) const;
  /// Builds the state after a step that was cloned with `mapping`.
  State advance(mlir::OpBuilder &builder, const mlir::IRMapping &mapping) const;
  /// Builds a loop with the same test, from `state` on, which may have further
  /// values after this loop's own. Gives the last state, with a null index.
  State rebuild(mlir::OpBuilder &builder, mlir::ValueRange state,
                llvm::function_ref<State(mlir::ValueRange)> step) const;

private:
  explicit Loop(mlir::Operation *op) : op(op) {}

  mlir::Operation *op;
};

/// Whether `op` is a sequential loop of any form.
inline bool isLoop(mlir::Operation *op) {
  return mlir::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op);
}

/// The innermost and the outermost sequential loop round `op`, or null.
mlir::Operation *findEnclosingLoop(mlir::Operation *op);
mlir::Operation *findOutermostLoop(mlir::Operation *op);

/// Whether `loop` counts 0, 1, 2 and so on, and is known to take a step.
bool countsFromZeroAndRuns(mlir::scf::ForOp loop);

/// Whether `loop` is known to take no more than this many steps.
bool takesAtMost(mlir::Operation *loop, int64_t steps);

} // namespace kiln::warp

#endif // KILN_DIALECT_WARP_ANALYSIS_LOOP_H
