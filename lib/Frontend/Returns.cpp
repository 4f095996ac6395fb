// Runs the body of a function, which may return under run-time conditions.
//
// The IR has no early exit, so what follows such an `if` is built inside the
// sides that do not return. These paths form a tree of unfinished branches.
// Where several paths go on, they are first joined: their branches are finished
// and yield a flag, so that what follows is built once.
//
//   if a:                  returned = a and b
//       if b:              if not returned:
//           return             rest()
//   rest()
//
// Paths that differ in what must be known at compile time, such as the value of
// a constant or the tensor that a name stands for, stay apart until nothing
// mentions that name any more.

#include "Branches.h"
#include "Evaluator.h"
#include "Patterns.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using llvm::SaveAndRestore;

namespace kiln::frontend {
namespace {

/// Bounds the search for paths to join, which compares them in pairs.
constexpr size_t kMostGroups = 256;
/// The only variable of a path that has returned.
constexpr const char *kResult = "";

/// A node of the tree: a leaf where code goes on, or a branch with two sides.
struct Path {
  Block *block;
  /// The variables at the end of a leaf, or before a branch.
  Scope locals;
  LostUpdates::Stale stale;
  /// How many branches lie around it.
  int depth = 0;
  bool hasReturned = false;
  scf::IfOp draft = {};
  std::vector<Path> sides = {};
  /// What a leaf yields to a join. A null value is one that nothing will read.
  SmallVector<Value> yielded = {};

  void fork(Emitter &emit, Value condition) {
    emit.setInsertionPointToEnd(block);
    draft = draftBranch(emit, condition);
    for (int i : {0, 1})
      sides.push_back({draft.getBody(i), locals, stale, depth + 1});
  }

  /// Whether some leaf has not returned.
  bool isOpen() const {
    return sides.empty() ? !hasReturned
                         : sides[1].isOpen() || sides[0].isOpen();
  }

  void collectLeaves(bool returned, std::vector<Path *> &leaves) {
    if (sides.empty() && hasReturned == returned)
      leaves.push_back(this);
    for (Path &side : sides)
      side.collectLeaves(returned, leaves);
  }

  /// The smallest subtree that holds every leaf that has not returned.
  Path &narrow() {
    Path *tree = this;
    while (!tree->sides.empty() &&
           tree->sides[0].isOpen() != tree->sides[1].isOpen())
      tree = &tree->sides[tree->sides[1].isOpen()];
    return *tree;
  }
};

/// Leaves that go on as one.
struct Group {
  std::vector<Path *> members;
  /// Their variables, as patterns.
  Scope locals;

  bool hasReturned() const { return members.front()->hasReturned; }
};

} // namespace

static bool mayReturn(const Statement &statement) {
  return statement.kind == Statement::Return ||
         llvm::any_of(statement.body, mayReturn) ||
         llvm::any_of(statement.otherwise, mayReturn);
}

static unsigned lineOf(Location location) {
  return cast<FileLineColLoc>(location).getLine();
}

static void recordMentions(const Expr &expression,
                           llvm::StringMap<unsigned> &lastLines) {
  if (expression.kind == Expr::Name)
    lastLines[expression.text] =
        std::max(lastLines[expression.text], lineOf(expression.location));
  for (const Expr *operand : expression.operands)
    recordMentions(*operand, lastLines);
}

static void recordMentions(const Statement &statement,
                           llvm::StringMap<unsigned> &lastLines) {
  for (const Expr *read : {statement.value, statement.message})
    if (read)
      recordMentions(*read, lastLines);
  for (const Expr *target : statement.targets)
    recordMentions(*target, lastLines);
  for (const Statement &inner :
       llvm::concat<const Statement>(statement.body, statement.otherwise))
    recordMentions(inner, lastLines);
}

/// Whether the two differ in nothing but run-time values.
static bool haveOneForm(const Object &a, const Object &b) {
  if (a.as<Array>() && b.as<Array>())
    return elementOf(a) == elementOf(b) && axesOf(a) == axesOf(b);
  if (a.as<Tile>() && b.as<Tile>())
    return a.as<Tile>()->axis == b.as<Tile>()->axis;
  if (a.as<Tuple>() && b.as<Tuple>())
    return llvm::equal(a.as<Tuple>()->members, b.as<Tuple>()->members,
                       haveOneForm);
  return areEqual(a, b);
}

static bool isInside(Value value, Operation *branch) {
  return branch->isAncestor(value.getParentBlock()->getParentOp());
}

/// Whether `object` can be used after `branch`, once that yields its values.
static bool canLeave(const Object &object, Operation *branch) {
  if (const auto *tuple = object.as<Tuple>())
    return llvm::all_of(tuple->members, [&](const Object &member) {
      return canLeave(member, branch);
    });
  if (const auto *tensor = object.as<Tensor>()) {
    SmallVector<Value> parts = {tensor->value};
    flatten(Tuple{tensor->dimensions}, parts);
    return llvm::none_of(parts,
                         [&](Value part) { return isInside(part, branch); });
  }
  if (const auto *function = object.as<Function>())
    return function->sizes.empty();
  if (const auto *builtin = object.as<Builtin>())
    return builtin->self.isNone();
  return llvm::is_contained({Kind::None, Kind::Number, Kind::Type, Kind::Text,
                             Kind::Array, Kind::Tile, Kind::Unusable},
                            object.getKind());
}

static bool canLeave(const Group &group, const Path &tree) {
  return llvm::all_of(group.locals, [&](const auto &variable) {
    auto before = tree.locals.find(variable.first);
    return (before != tree.locals.end() &&
            before->second.isSameAs(variable.second)) ||
           canLeave(variable.second, tree.draft);
  });
}

static Value zeroOf(Emitter &emit, Type type) {
  Value zero = emit.make<arith::ConstantOp>(
      emit.getZeroAttr(getElementTypeOrSelf(type)));
  return isa<ShapedType>(type) ? emit.make<tile::SplatOp>(type, zero) : zero;
}

/// Finishes the branches of `tree`, and gives what its leaves yield.
static SmallVector<Value> finishYielding(Emitter &emit, Path &tree,
                                         ArrayRef<Type> types) {
  if (!tree.sides.empty())
    return finishBranch(emit, tree.draft,
                        {finishYielding(emit, tree.sides[0], types),
                         finishYielding(emit, tree.sides[1], types)});
  emit.setInsertionPointToEnd(tree.block);
  tree.yielded.resize(types.size());
  for (auto [value, type] : llvm::zip(tree.yielded, types))
    value = value ? value : zeroOf(emit, type);
  return tree.yielded;
}

/// Finishes the branches of `tree`, and gives what its leaves return.
static Evaluated finishReturning(Emitter &emit, Path &tree) {
  if (tree.sides.empty())
    return tree.hasReturned ? tree.locals[kResult] : Object();
  Object a = TRY(finishReturning(emit, tree.sides[0]));
  Object b = TRY(finishReturning(emit, tree.sides[1]));
  SaveAndRestore at(emit.location, tree.draft.getLoc());
  return finishChoice(emit, tree.draft, a, b);
}

/// Finishes the branches of `tree`, and makes it a chain of new ones that has
/// one leaf for each group.
static void regroup(Emitter &emit, Path &tree, MutableArrayRef<Group> groups) {
  SaveAndRestore at(emit.location, tree.draft.getLoc());
  // The results are a flag for each group but the last, and then the values of
  // the variables. Those that were made before the branch are used as they are.
  SmallVector<Type> types(groups.size() - 1, emit.getI1Type());
  SmallVector<SmallVector<Value>> values(groups.size());
  SmallVector<Value *> yieldedValues;
  Value holds = emit.constant(Number::ofBool(true), Element::Bool).value;
  for (auto [index, group, own] : llvm::enumerate(groups, values)) {
    SmallVector<SmallVector<Value>> flat(group.members.size());
    for (auto [member, list] : llvm::zip(group.members, flat)) {
      member->yielded.resize(types.size());
      if (index + 1 < groups.size())
        member->yielded[index] = holds;
      for (const auto &[name, pattern] : group.locals)
        if (!pattern.as<Unusable>())
          flatten(member->locals[name], list);
    }
    own = flat.front();
    for (auto [position, value] : llvm::enumerate(own)) {
      if (!isInside(value, tree.draft) &&
          llvm::all_of(flat, [&](ArrayRef<Value> list) {
            return list[position] == value;
          }))
        continue;
      types.push_back(value.getType());
      yieldedValues.push_back(&value);
      for (auto [member, list] : llvm::zip(group.members, flat))
        member->yielded.push_back(list[position]);
    }
  }
  SmallVector<Value> results = finishYielding(emit, tree, types);
  for (auto [value, result] :
       llvm::zip(yieldedValues, llvm::drop_begin(results, groups.size() - 1)))
    *value = result;

  // The groups point into the old sides.
  std::vector<Path> old = std::exchange(tree.sides, {});
  Path *rest = &tree;
  for (auto [index, group, own] : llvm::enumerate(groups, values)) {
    Path *leaf = rest;
    if (index + 1 < groups.size()) {
      rest->fork(emit, results[index]);
      leaf = &rest->sides[0];
      rest = &rest->sides[1];
    }
    leaf->hasReturned = group.hasReturned();
    leaf->locals = std::move(group.locals);
    ValueRange remaining = own;
    for (Object &variable : llvm::make_second_range(leaf->locals))
      variable = rebuild(variable, remaining);
    leaf->stale.clear();
    for (Path *member : group.members)
      leaf->stale.merge(member->stale);
  }
}

class Evaluator::FunctionBody {
public:
  FunctionBody(Evaluator &evaluator, const Statement &definition)
      : evaluator(evaluator), emit(evaluator.emit), frame(*evaluator.frame),
        definition(definition) {}

  Evaluated run() {
    Path root{emit.getInsertionBlock(), std::move(frame.locals), {}};
    TRY(advance(root, definition.body));
    return finishReturning(emit, root);
  }

private:
  /// Runs `block` on each leaf of `root` that has not returned.
  LogicalResult advance(Path &root, Block block) {
    SaveAndRestore at(emit.location);
    Path *tree = &root;
    for (const Statement &statement : block) {
      join(tree->narrow(), statement);
      tree = &tree->narrow();
      std::vector<Path *> leaves;
      tree->collectLeaves(/*returned=*/false, leaves);
      for (Path *leaf : leaves)
        TRY(step(*leaf, statement));
    }
    return success();
  }

  LogicalResult step(Path &leaf, const Statement &statement) {
    Object value = TRY(evaluateAt(leaf, statement));
    if (statement.kind == Statement::Return) {
      leaf.hasReturned = true;
      leaf.locals = {{kResult, value}};
    }
    if (value.isNone() || statement.kind != Statement::If)
      return success();
    if (std::optional<int64_t> known = constantInteger(value)) {
      SaveAndRestore nested(evaluator.depth, evaluator.depth + 1);
      return advance(leaf, *known ? statement.body : statement.otherwise);
    }
    evaluator.work += std::ssize(leaf.locals) / 8;
    leaf.fork(emit, value.as<Array>()->value);
    TRY(advance(leaf.sides[0], statement.body));
    TRY(advance(leaf.sides[1], statement.otherwise));
    if (leaf.isOpen())
      return success();
    // The types of results combine as the branches nest, whatever is joined.
    Object result = TRY(finishReturning(emit, leaf));
    leaf.locals = {{kResult, result}};
    leaf.hasReturned = true;
    leaf.sides.clear();
    return success();
  }

  /// Gives the value of a `return`, or the condition of an `if` that holds one.
  /// Any other statement is run whole, and gives `None`.
  Evaluated evaluateAt(Path &leaf, const Statement &statement) {
    SaveAndRestore nested(evaluator.depth, evaluator.depth + leaf.depth + 1);
    SaveAndRestore conditional(evaluator.isConditional,
                               evaluator.isConditional || leaf.depth > 0);
    emit.location = statement.location;
    emit.setInsertionPointToEnd(leaf.block);
    frame.locals = std::move(leaf.locals);
    frame.updates.stale = std::move(leaf.stale);
    TRY(evaluator.spend());
    Object value;
    if (statement.kind == Statement::Return)
      value = statement.value ? TRY(evaluator.evaluate(*statement.value))
                              : Object();
    else if (statement.kind == Statement::If && mayReturn(statement))
      value = TRY(evaluator.evaluateCondition(*statement.value));
    else
      TRY(evaluator.execute(statement));
    leaf.locals = std::move(frame.locals);
    leaf.stale = std::move(frame.updates.stale);
    return value;
  }

  /// Leaves `tree` with as few leaves to run `next` on as it can.
  void join(Path &tree, const Statement &next) {
    if (tree.sides.empty() || !tree.isOpen() || !evaluator.joinsPaths)
      return;
    // Results come first, so that their types combine in the order written.
    std::vector<Path *> leaves;
    tree.collectLeaves(/*returned=*/true, leaves);
    tree.collectLeaves(/*returned=*/false, leaves);
    std::vector<Group> groups;
    bool gains = false;
    for (Path *leaf : leaves) {
      if (!leaf->hasReturned)
        forgetUnmentioned(leaf->locals, next);
      auto group = llvm::find_if(groups, [&](const Group &each) {
        return each.hasReturned() == leaf->hasReturned &&
               agree(each.locals, leaf->locals) &&
               agree(leaf->locals, each.locals);
      });
      if (group != groups.end()) {
        admit(*group, *leaf, tree.draft.getLoc());
        gains |= !leaf->hasReturned;
      } else if (groups.size() < kMostGroups) {
        groups.push_back({{leaf}, leaf->locals});
      } else {
        return;
      }
    }
    if (!gains)
      return;
    evaluator.hasJoinedPaths = true;
    if (llvm::all_of(groups,
                     [&](const Group &group) { return canLeave(group, tree); }))
      return regroup(emit, tree, groups);
    for (Path &side : tree.sides)
      join(side.narrow(), next);
  }

  void forgetUnmentioned(Scope &locals, const Statement &next) {
    if (lastMentions.empty())
      recordMentions(definition, lastMentions);
    std::erase_if(locals, [&](const auto &variable) {
      return lastMentions.lookup(variable.first) < lineOf(next.location);
    });
  }

  /// Whether the variables of `a` can be merged with those of `b`. One that
  /// cannot be read on some path is no obstacle, since reading it is an error.
  bool agree(const Scope &a, const Scope &b) const {
    return llvm::all_of(a, [&](const auto &variable) {
      const auto &[name, object] = variable;
      if (object.template as<Unusable>())
        return true;
      auto other = b.find(name);
      if (other == b.end())
        return !frame.module->globals.contains(name) &&
               !builtinScope().contains(name);
      return other->second.template as<Unusable>() ||
             haveOneForm(object, other->second);
    });
  }

  static void admit(Group &group, Path &leaf, Location choice) {
    group.members.push_back(&leaf);
    for (auto &[name, object] : group.locals)
      if (!leaf.locals.contains(name) && !object.as<Unusable>())
        object = setOnOneSide(choice);
    for (const auto &[name, object] : leaf.locals)
      if (object.as<Unusable>())
        group.locals[name] = object;
      else if (!group.locals.contains(name))
        group.locals[name] = setOnOneSide(choice);
  }

  Evaluator &evaluator;
  Emitter &emit;
  Frame &frame;
  const Statement &definition;
  /// The last line of the function that each name stands on.
  llvm::StringMap<unsigned> lastMentions;
};

Evaluated Evaluator::runFunction(const Statement &definition) {
  return FunctionBody(*this, definition).run();
}

} // namespace kiln::frontend
