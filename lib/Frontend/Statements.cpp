// Runs blocks and simple statements.

#include "Branches.h"
#include "Debugging.h"
#include "Evaluator.h"

#include "kiln/Dialect/Tile/IR/Views.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using llvm::SaveAndRestore;

namespace kiln::frontend {

LogicalResult Evaluator::run(Block block) {
  SaveAndRestore nested(depth, depth + 1);
  SaveAndRestore at(emit.location);
  for (const Statement &statement : block) {
    emit.location = statement.location;
    TRY(spend());
    TRY(execute(statement));
  }
  return success();
}

LogicalResult Evaluator::runIf(const Statement &statement) {
  return branch(TRY(evaluateCondition(*statement.value)),
                [&](bool holds) -> Evaluated {
                  TRY(run(holds ? statement.body : statement.otherwise));
                  return Object();
                });
}

/// Notes each part of a value that `statement` assigns to.
static void noteParts(LostUpdates &updates, const Scope &locals,
                      const Statement &statement, const Expr &target) {
  if (isPartOfValue(target, locals))
    updates.noteUpdate({&statement, &target});
  else if (target.kind == Expr::Tuple)
    for (const Expr *member : target.operands)
      noteParts(updates, locals, statement, *member);
}

LogicalResult Evaluator::execute(const Statement &statement) {
  bool isDeclaration = statement.kind == Statement::Define ||
                       statement.kind == Statement::Import;
  if (isDeclaration && !frame->isTopLevel)
    return emit.error() << "functions and imports stand at the top level of a "
                           "file; move this one there";
  if (frame->isTopLevel && !statement.body.empty() && !isDeclaration &&
      statement.kind != Statement::If)
    return emit.error() << "a file holds constants and functions; move this "
                           "block into an entry";
  switch (statement.kind) {
  case Statement::Evaluate: {
    int64_t writes = emit.writes;
    Object value = TRY(evaluate(*statement.value));
    if (statement.value->kind == Expr::Call && writes == emit.writes)
      warnIfDiscarded(emit, value);
    if (statement.value->kind == Expr::Call || value.as<Text>())
      return success();
    return emit.error()
           << "this statement has no effect; assign or store its value";
  }
  case Statement::Assign: {
    Object value = TRY(evaluate(*statement.value));
    for (const Expr *target : statement.targets) {
      noteParts(frame->updates, frame->locals, statement, *target);
      TRY(assign(*target, value));
      saveTargets(*target);
      if (frame->isTopLevel)
        TRY(recordTunables(*target, *statement.value));
    }
    return success();
  }
  case Statement::Update:
    TRY(update(statement));
    saveTargets(*statement.targets.front());
    return success();
  case Statement::If:
    return runIf(statement);
  case Statement::Return:
    return emit.error() << "'return' cannot leave a loop, a 'with' block or a "
                           "file; put what follows under 'if'";
  case Statement::For:
    return runFor(statement);
  case Statement::While:
    return runSequential(statement, nullptr);
  case Statement::With:
    return runWith(statement);
  case Statement::Assert:
    return runAssert(statement);
  case Statement::Define:
    return defineFunction(statement);
  case Statement::Import:
    return import(statement);
  default:
    return success();
  }
}

/// Gives a fresh scratch tensor or view the name of its variable, for messages.
static Object nameTensor(const Object &object, StringRef name) {
  const auto *tensor = object.as<Tensor>();
  if (!tensor)
    return object;
  auto scratch = tile::rootOf(tensor->value).getDefiningOp<tile::ScratchOp>();
  if (scratch && !scratch.getName())
    scratch.setName(name);
  else if (!StringRef(tensor->name).contains("..."))
    return object;
  Tensor named = *tensor;
  named.name = name;
  return named;
}

LogicalResult Evaluator::assign(const Expr &target, const Object &value) {
  SaveAndRestore at(emit.location, target.location);
  if (isPartOfValue(target, frame->locals)) {
    Object whole = TRY(evaluate(*target.operands[0]));
    Object part = TRY(evaluate(*target.operands[1]));
    frame->locals[target.operands[0]->text] =
        TRY(replacePart(emit, *whole.as<Array>(), part, value));
    return success();
  }
  if (target.kind == Expr::Subscript)
    return store(emit, *TRY(evaluatePlace(target)).as<Place>(), value);
  if (target.kind == Expr::Name) {
    if (frame->isTopLevel)
      return defineConstant(target, value);
    observe(target, value);
    frame->updates.noteAssignment(target.text, value);
    frame->locals[target.text] = nameTensor(value, target.text);
    return success();
  }
  const auto *tuple = value.as<Tuple>();
  if (!tuple || tuple->members.size() != target.operands.size())
    return emit.error() << "cannot unpack " << describe(value) << " into "
                        << target.operands.size() << " names";
  for (auto [member, part] : llvm::zip(target.operands, tuple->members))
    TRY(assign(*member, part));
  return success();
}

LogicalResult Evaluator::update(const Statement &statement) {
  const Expr &target = *statement.targets.front();
  if (isPartOfValue(target, frame->locals)) {
    Object whole = TRY(evaluate(*target.operands[0]));
    Object part = TRY(evaluate(*target.operands[1]));
    Object old = TRY(subscript(whole, part));
    frame->updates.noteUpdate({&statement, &target});
    Object value =
        TRY(binary(emit, statement.op, old, TRY(evaluate(*statement.value))));
    frame->locals[target.operands[0]->text] =
        TRY(replacePart(emit, *whole.as<Array>(), part, value));
    return success();
  }
  Object current = TRY(evaluatePlace(target));
  const auto *place = current.as<Place>();
  Object old = place ? Object(load(emit, *place)) : current;
  Object value =
      TRY(binary(emit, statement.op, old, TRY(evaluate(*statement.value))));
  if (place)
    return store(emit, *place, value);
  if (frame->isTopLevel || target.kind != Expr::Name)
    return assign(target, value);
  observe(target, value);
  frame->updates.noteUpdate({&statement, &target});
  frame->locals[target.text] = value;
  return success();
}

LogicalResult Evaluator::require(const Object &condition, StringRef message) {
  std::optional<int64_t> known = constantInteger(condition);
  if (known == 1)
    return success();
  if (known && (emit.inKernel || !isConditional))
    return emit.error() << "this fails on every call: " << message;
  if (emit.inKernel)
    return emit.error() << "this is checked before any kernel runs (" << message
                        << "); move it out of the 'parallel' loop";
  emit.make<cf::AssertOp>(emit.toArray(condition).value, message);
  return success();
}

LogicalResult Evaluator::runAssert(const Statement &statement) {
  // An assert that is off must still be a valid program, so it is built in a
  // branch that is then thrown away.
  scf::IfOp unchecked;
  if (emit.inKernel && textOfDefine(kCheckedAsserts).empty()) {
    unchecked = draftBranch(emit, emit.integer(0, Element::Bool).value);
    emit.setInsertionPointToEnd(unchecked.thenBlock());
  }
  Object condition = TRY(emit.inKernel ? evaluate(*statement.value)
                                       : evaluateCondition(*statement.value));
  Object message = Text{statement.text};
  if (statement.message)
    message = TRY(evaluate(*statement.message));
  const auto *text = message.as<Text>();
  if (emit.inKernel && condition.as<Array>())
    TRY(checkAtRunTime(emit, *condition.as<Array>(), message, statement.text));
  else if (text)
    TRY(require(TRY(truthOf(emit, condition)), text->text));
  else
    return emit.error(statement.message->location)
           << "this assert is checked before any kernel runs, so its message "
              "can show only constants";
  if (unchecked) {
    emit.setInsertionPointAfter(unchecked);
    unchecked.erase();
  }
  return success();
}

void Evaluator::saveTargets(const Expr &target) {
  if (target.kind == Expr::Tuple)
    for (const Expr *member : target.operands)
      saveTargets(*member);
  else if (target.kind == Expr::Subscript)
    saveTargets(*target.operands[0]);
  if (target.kind != Expr::Name ||
      !llvm::is_contained(llvm::split(textOfDefine(kSavedVariables), ','),
                          target.text))
    return;
  auto found = frame->locals.find(target.text);
  if (found != frame->locals.end() && found->second.isNumeric())
    saveVariable(emit, target.text, found->second);
}

} // namespace kiln::frontend
