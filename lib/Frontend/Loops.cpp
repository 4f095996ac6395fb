// Sequential loops, and the variables that they carry.

#include "Evaluator.h"
#include "Patterns.h"

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using llvm::SaveAndRestore;

namespace kiln::frontend {

using Assignments = std::map<std::string, Location>;

/// A part of one of `variables` counts as that variable, unless it is a tensor.
static void collectTargets(const Expr &target, Assignments &names,
                           const Scope &variables = {}) {
  if (target.kind == Expr::Name)
    names.insert_or_assign(target.text, target.location);
  else if (isPartOfValue(target, variables))
    names.insert_or_assign(target.operands[0]->text, target.location);
  else if (target.kind == Expr::Tuple)
    for (const Expr *member : target.operands)
      collectTargets(*member, names, variables);
}

static void collectTargets(const Statement &statement, Assignments &names,
                           const Scope &variables) {
  for (const Expr *target : statement.targets)
    collectTargets(*target, names, variables);
  for (const Statement &inner :
       llvm::concat<const Statement>(statement.body, statement.otherwise))
    collectTargets(inner, names, variables);
}

static Assignments findAssignments(const Statement &loop,
                                   const Scope &variables) {
  Assignments names;
  collectTargets(loop, names, variables);
  return names;
}

Evaluator::Names Evaluator::assignedIn(const Statement &loop) {
  Assignments names = findAssignments(loop, {});
  return {names.begin(), names.end()};
}

static StringRef nameOfTile(const Expr *target) {
  return target && target->kind == Expr::Name ? StringRef(target->text)
                                              : StringRef("tile");
}

template <typename Op>
static Value makePiece(Emitter &emit, Value start, Value stop, int64_t size,
                       StringAttr open) {
  auto op = emit.make<Op>(emit.getI64Type(), start, stop, size);
  if (open)
    op->setAttr(tile::kOpenAttr, open);
  return op;
}

FailureOr<Evaluator::Steps>
Evaluator::countSteps(const Range &range, const Expr *target, bool isParallel) {
  Steps steps{range, emit.position(range.start), emit.position(range.stop), {}};
  if (isAuto(range.step)) {
    OpenSizes::Size size = TRY(openSizes.assign(
        emit, range, steps.start, steps.stop, nameOfTile(target), isParallel));
    steps.open = size.name;
    steps.range.step = Number::ofInteger(size.placeholder);
    steps.count = makePiece<tile::CountOp>(emit, steps.start, steps.stop,
                                           size.placeholder, size.name);
    return steps;
  }
  int64_t step = constantInteger(range.step).value_or(INT64_MIN);
  auto count = [&](Value from, Value to, int64_t by) {
    return emit.createOrFold<tile::CountOp>(emit.location, emit.getI64Type(),
                                            from, to, by);
  };
  if (step == 1 && constantInteger(range.start) == 0 &&
      tile::isSize(steps.stop)) {
    steps.count = steps.stop;
  } else if (step > 0) {
    steps.count = count(steps.start, steps.stop, step);
  } else if (step != INT64_MIN) {
    steps.count = count(steps.stop, steps.start, -step);
  } else {
    Array span = arithmetic(emit, Operator::Subtract, range.stop, range.start,
                            Element::I64);
    Array signedCount =
        arithmetic(emit, Operator::CeilDivide, span, range.step, Element::I64);
    steps.count = count(emit.integer(0).value, signedCount.value, 1);
  }
  return steps;
}

Object Evaluator::stepValue(const Steps &steps, Value index,
                            const Expr *target) {
  const Range &range = steps.range;
  Array start{index, Element::I64};
  if (steps.open)
    start = emit.map<arith::MulIOp>(
        start, Array{makePiece<tile::LengthOp>(emit, emit.integer(0).value,
                                               emit.integer(INT64_MAX).value,
                                               *constantInteger(range.step),
                                               steps.open),
                     Element::I64});
  else if (constantInteger(range.step) != 1)
    start =
        emit.map<arith::MulIOp>(start, emit.convert(range.step, Element::I64));
  if (constantInteger(range.start) != 0)
    start = emit.map<arith::AddIOp>(Array{steps.start, Element::I64}, start);
  if (!range.isTiled)
    return start;

  int64_t size = range.step.as<Number>()->integer;
  Axis axis{size, range.location, ++tileCount, {}, nameOfTile(target)};
  std::optional<int64_t> span = constantDifference(steps.stop, steps.start);
  if (steps.open || (size > 1 && (!span || *span % size != 0)))
    axis.length = makePiece<tile::LengthOp>(emit, start.value, steps.stop, size,
                                            steps.open);
  return Tile{start.value, axis};
}

LogicalResult Evaluator::enterStep(const Expr &target, const Object &value,
                                   Value index) {
  emit.loops.push_back({nameOfTile(&target), value, index});
  return assign(target, value);
}

LogicalResult Evaluator::runFor(const Statement &loop) {
  Object iterated = TRY(evaluate(*loop.value));
  if (const auto *parallel = iterated.as<Parallel>())
    return runParallel(loop, *parallel);
  if (const auto *range = iterated.as<Range>()) {
    Steps steps =
        TRY(countSteps(*range, loop.targets.front(), /*isParallel=*/false));
    return runSequential(loop, &steps);
  }
  const auto *tuple = iterated.as<Tuple>();
  if (!tuple)
    return emit.error(loop.value->location)
           << "'for' runs over 'parallel', 'tiles', 'range' or a tuple, not "
           << describe(iterated);
  for (const Object &member : tuple->members) {
    TRY(assign(*loop.targets.front(), member));
    TRY(run(loop.body));
  }
  return success();
}

/// `initial` with an `f64` for each float constant that a step has made one, if
/// there is any.
static std::optional<Object>
widenToDoubles(Emitter &emit, const Object &initial, const Object &last) {
  const auto *number = initial.as<Number>();
  if (number && isFloat(number->element) && last.as<Array>() &&
      elementOf(last) == Element::F64 && axesOf(last).empty())
    return emit.constant(*number, Element::F64);
  if (!initial.as<Tuple>() || !last.as<Tuple>())
    return std::nullopt;
  Tuple tuple = *initial.as<Tuple>();
  bool hasChanged = false;
  for (auto [member, after] :
       llvm::zip(tuple.members, last.as<Tuple>()->members)) {
    std::optional<Object> wider = widenToDoubles(emit, member, after);
    hasChanged |= wider.has_value();
    member = wider.value_or(member);
  }
  return hasChanged ? std::optional<Object>(tuple) : std::nullopt;
}

static Unusable changedType(const Carried &variable, const Object &last) {
  if (const auto *unusable = last.as<Unusable>())
    return *unusable;
  if (variable.pattern.as<Tensor>() && last.as<Tensor>())
    return {"names another tensor after a step of the loop; loop over a tuple, "
            "which is unrolled, or do two steps at a time",
            variable.assignment, true};
  StringRef advice = "begin with a value of that type and shape, from 'zeros' "
                     "or 'full', or convert back with '.to'";
  if (!variable.pattern.isNumeric() || !last.isNumeric())
    advice = "use another name";
  return {
      "is " + describe(variable.pattern) + " before the loop and " +
          describe(last) +
          " after a step, but a carried variable keeps its type and shape; " +
          advice.str(),
      variable.assignment, true};
}

/// An `scf.for` or an `scf.while`, with empty blocks.
static Operation *createLoop(Emitter &emit, Value count, ValueRange initial) {
  if (count)
    return emit.make<scf::ForOp>(
        emit.integer(0).value, count, emit.integer(1).value, initial,
        [](OpBuilder &, Location, Value, ValueRange) {});
  auto loop = emit.make<scf::WhileOp>(initial.getTypes(), initial);
  SmallVector<Location> locations(initial.size(), emit.location);
  for (Region &region : loop->getRegions())
    region.emplaceBlock().addArguments(initial.getTypes(), locations);
  return loop;
}

FailureOr<bool> Evaluator::emitSequential(const Statement &loop,
                                          const Steps *steps,
                                          std::vector<Carried> &carried) {
  auto bindAll = [&](ValueRange values) {
    for (const Carried &variable : carried)
      frame->locals[variable.name] = rebuild(variable.pattern, values);
  };
  SmallVector<Value> initial;
  for (const Carried &variable : carried)
    flatten(variable.pattern, initial);
  Operation *op = createLoop(emit, steps ? steps->count : Value(), initial);
  mlir::Block &head = op->getRegions().front().front();
  mlir::Block &body = op->getRegions().back().front();
  emit.setInsertionPointToEnd(&head);
  SaveAndRestore outerLoops(emit.loops);
  if (steps) {
    bindAll(body.getArguments().drop_front());
    const Expr &target = *loop.targets.front();
    Value index = body.getArgument(0);
    TRY(enterStep(target, stepValue(*steps, index, &target), index));
  } else {
    bindAll(head.getArguments());
    Object condition = TRY(evaluateCondition(*loop.value));
    if (constantInteger(condition) == 1)
      return emit.error() << "this loop never ends; Kiln has no 'break', so "
                             "put the test for going on after 'while'";
    emit.make<scf::ConditionOp>(emit.toArray(condition).value,
                                head.getArguments());
    emit.setInsertionPointToEnd(&body);
    bindAll(body.getArguments());
  }
  LostUpdates::Stale staleBefore = frame->updates.stale;
  TRY(run(loop.body));
  frame->updates.noteNextStep(
      emit, staleBefore,
      llvm::to_vector_of<std::string>(
          llvm::make_first_range(findAssignments(loop, frame->locals))));

  // What turns out not to be carried is dropped, and the loop is built again.
  bool isSettled = true;
  SmallVector<Value> yielded;
  for (Carried &variable : carried) {
    Object last = frame->locals[variable.name];
    if (keepsType(emit, variable.initial, variable.pattern, last)) {
      conform(emit, last, variable.pattern, yielded);
      continue;
    }
    isSettled = false;
    std::optional<Object> wider = widenToDoubles(emit, variable.initial, last);
    variable.initial = wider.value_or(changedType(variable, last));
    variable.pattern = materialize(emit, variable.initial);
  }
  emit.make<scf::YieldOp>(yielded);
  emit.setInsertionPointAfter(op);
  if (isSettled)
    bindAll(op->getResults());
  else
    op->erase();
  return isSettled;
}

LogicalResult Evaluator::runSequential(const Statement &loop,
                                       const Steps *steps) {
  SaveAndRestore conditional(isConditional, true);
  Assignments counters;
  if (steps)
    collectTargets(*loop.targets.front(), counters);
  Scope outside = frame->locals;
  std::vector<Carried> carried;
  for (const auto &[name, location] : findAssignments(loop, frame->locals)) {
    auto found = outside.find(name);
    if (found != outside.end() && !found->second.as<Unusable>() &&
        !counters.contains(name))
      carried.push_back(
          {name, location, found->second, materialize(emit, found->second)});
    else
      outside[name] = Unusable{"is set only inside a loop, which may not have "
                               "run; give it a value before the loop",
                               location};
  }
  for (;;) {
    frame->locals = outside;
    if (TRY(emitSequential(loop, steps, carried)))
      break;
    llvm::erase_if(carried, [&](const Carried &variable) {
      outside[variable.name] = variable.pattern;
      return variable.pattern.as<Unusable>();
    });
  }
  for (const Carried &variable : carried)
    outside[variable.name] = frame->locals[variable.name];
  frame->locals = std::move(outside);
  return success();
}

} // namespace kiln::frontend
