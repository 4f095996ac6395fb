// `with concurrent():` and `with fused():`, which say how kernels are launched.

#include "Evaluator.h"

#include "kiln/Dialect/Tile/IR/FusedBlocks.h"

using namespace mlir;

namespace kiln::frontend {

LogicalResult Evaluator::runWith(const Statement &statement) {
  const Expr &manager = *statement.value;
  StringRef name = manager.kind == Expr::Call
                       ? StringRef(manager.operands[0]->text)
                       : StringRef();
  bool isFused = name == "fused" && manager.operands.size() <= 2;
  if (!isFused && (name != "concurrent" || manager.operands.size() != 1))
    return emit.error(manager.location) << "'with' takes only 'concurrent()', "
                                           "'fused()' or 'fused(CONDITION)'";
  if (emit.inKernel)
    return emit.error() << "'with " << name
                        << "()' is host code; move it out of "
                           "the 'parallel' loop";
  return isFused ? runFused(statement) : runConcurrently(statement);
}

LogicalResult Evaluator::runFused(const Statement &statement) {
  if (const Expr *condition = statement.value->operands.back();
      statement.value->operands.size() == 2) {
    std::optional<int64_t> isOn;
    if (condition->kind != Expr::Keyword)
      isOn = constantInteger(TRY(evaluateCondition(*condition)));
    if (!isOn)
      return emit.error(condition->location)
             << "'fused' takes a constant, as in 'fused(True)'; to decide at "
                "the call, put the block under 'if'";
    if (!*isOn)
      return run(statement.body);
  }
  // An op that does nothing keeps the place where the block begins.
  auto start = emit.make<tile::ConcurrentOp>(0);
  TRY(run(statement.body));
  tile::markFused(start->getParentOfType<func::FuncOp>(),
                  {start->getIterator(), start->getBlock()->end()});
  start.erase();
  return success();
}

LogicalResult Evaluator::runConcurrently(const Statement &statement) {
  // Each statement is built in place. One that launches then becomes a branch;
  // the others compute scalars, which all later branches may use.
  mlir::Block *block = emit.getInsertionBlock();
  auto holder = emit.make<tile::ConcurrentOp>(statement.body.size());
  unsigned used = 0;
  for (const Statement &each : statement.body) {
    Scope before = frame->locals;
    mlir::Block &body = holder.getBranches()[used].emplaceBlock();
    emit.setInsertionPointToEnd(&body);
    TRY(run(each));
    if (!body.walk([](tile::ParallelOp) { return WalkResult::interrupt(); })
             .wasInterrupted()) {
      block->getOperations().splice(holder->getIterator(),
                                    body.getOperations());
      body.erase();
      continue;
    }
    ++used;
    for (auto &[name, value] : frame->locals)
      if (!value.isSameAs(before[name]) && !isConstant(value) &&
          !value.as<Unusable>())
        value = Unusable{
            "is set by a concurrent statement; set it before the block",
            each.location};
  }
  emit.setInsertionPointAfter(holder);
  auto concurrent = emit.make<tile::ConcurrentOp>(used);
  for (auto [to, from] :
       llvm::zip(concurrent.getBranches(), holder.getBranches()))
    to.takeBody(from);
  holder.erase();
  return success();
}

} // namespace kiln::frontend
