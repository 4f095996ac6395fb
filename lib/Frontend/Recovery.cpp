// Takes faulty statements out of a program, and sifts the errors that follow.

#include "Recovery.h"

#include "Advice.h"

#include "kiln/Frontend/Names.h"

using namespace mlir;

namespace kiln::frontend {

static constexpr int kMostFailures = 64;
static constexpr size_t kMostErrors = 20;

/// What may follow a dot after a value, a tile or a tensor.
static std::vector<std::string> listAttributes() {
  std::vector<std::string> names = {"T",     "dtype", "index", "ndim",
                                    "shape", "start", "stop"};
  for (const BuiltinName &builtin : listBuiltins())
    if (builtin.isMethod)
      names.push_back(builtin.name);
  return names;
}

static void addNames(const Expr *expression, std::set<std::string> &names) {
  if (!expression)
    return;
  if (expression->kind == Expr::Name)
    names.insert(expression->text);
  for (const Expr *operand : expression->operands)
    addNames(operand, names);
}

/// Calls `visit` on the statement and on those within it, in the text's order.
template <typename Each, typename Visit>
static void walk(Each &statement, const Visit &visit) {
  visit(statement);
  for (auto *block : {&statement.body, &statement.otherwise})
    for (Each &inner : *block)
      walk(inner, visit);
}

/// An update leaves a variable its type, and a store sets none.
static void addAssigned(const Statement &outer, std::set<std::string> &names) {
  walk(outer, [&](const Statement &statement) {
    for (const Expr *target : statement.targets)
      if (statement.kind != Statement::Update &&
          target->kind != Expr::Subscript)
        addNames(target, names);
  });
}

static bool reads(const Statement &statement,
                  const std::set<std::string> &names) {
  std::set<std::string> read;
  addNames(statement.value, read);
  addNames(statement.message, read);
  for (const Expr *target : statement.targets)
    addNames(target, read);
  return llvm::any_of(
      read, [&](const std::string &name) { return names.contains(name); });
}

Recovery::Recovery(std::deque<SyntaxTree> &trees,
                   const std::deque<Module> &modules, MLIRContext *context)
    : trees(trees), modules(modules), context(context) {
  handler.emplace(context, [this](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
      // A warning may be about a statement that has been taken out.
      return success(hasFailed());
    latest.push_back(std::move(diagnostic));
    return success();
  });
}

Recovery::~Recovery() {
  handler.reset();
  for (Diagnostic &error : llvm::concat<Diagnostic>(reported, latest))
    context->getDiagEngine().emit(std::move(error));
}

/// A Python function may stand in several namespaces, and so have several.
std::vector<Recovery::Site> Recovery::sitesAt(Location location) const {
  auto wanted = location->findInstanceOf<FileLineColLoc>();
  std::vector<Site> sites;
  std::pair<unsigned, unsigned> nearest;
  auto consider = [&](const Site &site) {
    auto start = cast<FileLineColLoc>(site.statement->location);
    std::pair place(start.getLine(), start.getColumn());
    if (!wanted || start.getFilename() != wanted.getFilename() ||
        place < nearest ||
        place > std::pair(wanted.getLine(), wanted.getColumn()))
      return;
    if (std::exchange(nearest, place) != place)
      sites.clear();
    sites.push_back(site);
  };
  auto waiting = llvm::to_vector(llvm::make_pointer_range(trees));
  while (!waiting.empty()) {
    SyntaxTree *tree = waiting.pop_back_val();
    llvm::append_range(waiting, llvm::make_pointer_range(tree->parts));
    auto module = std::ranges::find(modules, tree, &Module::tree);
    for (Statement &top : tree->statements)
      walk(top, [&](Statement &function) {
        if (function.kind == Statement::Define && module != modules.end())
          walk(function, [&](Statement &each) {
            consider({&each, &function, &*module});
          });
      });
  }
  return sites;
}

/// With `countsHelpers`, a call of a function that has lost a statement counts.
bool Recovery::isTainted(const Site &site, bool countsHelpers) const {
  Names names = tainted.contains(site.function) ? tainted.at(site.function)
                                                : Names(),
        helpers;
  for (const auto &[name, value] : site.module->globals)
    if (const auto *function = value.as<Function>();
        function && tainted.contains(function->definition))
      helpers.insert(name);
  for (size_t before = SIZE_MAX;
       std::exchange(before, names.size()) != names.size();)
    walk(*site.function, [&](const Statement &each) {
      if (reads(each, names) || reads(each, helpers))
        for (const Expr *target : each.targets)
          addNames(target->kind == Expr::Subscript ? nullptr : target, names);
    });
  return reads(*site.statement, names) ||
         (countsHelpers && reads(*site.statement, helpers));
}

void Recovery::report(Diagnostic error) {
  bool isKnown = llvm::any_of(reported, [&](const Diagnostic &other) {
    return other.getLocation() == error.getLocation();
  });
  if (!isKnown && reported.size() < kMostErrors)
    reported.push_back(std::move(error));
}

void Recovery::report(Location location, const Twine &message) {
  Diagnostic error(location, DiagnosticSeverity::Error);
  error << message.str();
  // One line is enough for a name that is wrong wherever it stands.
  if (llvm::none_of(reported, [&](const Diagnostic &other) {
        return other.str() == error.str();
      }))
    report(std::move(error));
}

void Recovery::checkSpelling(const Expr &expression, const Site &site,
                             const Names &locals) {
  const Scope &globals = site.module->globals;
  auto isOwn = [&](const Expr &name) {
    return locals.contains(name.text) || globals.contains(name.text);
  };
  auto isUnknown = [&](const Expr &name) {
    return name.kind == Expr::Name && !isOwn(name) &&
           !builtinScope().contains(name.text);
  };
  if (isUnknown(expression)) {
    std::vector<std::string> known(locals.begin(), locals.end());
    llvm::append_range(known, llvm::make_first_range(globals));
    llvm::append_range(known, llvm::make_first_range(builtinScope()));
    report(expression.location, "unknown name '" + expression.text + "'" +
                                    adviceForName(expression.text, known));
  }
  for (const Expr *operand : expression.operands)
    checkSpelling(*operand, site, locals);

  // After a prefix that Kiln lacks, as in `tl.exp`, any builtin will do.
  if (expression.kind == Expr::Attribute &&
      !(isUnknown(*expression.operands[0]) &&
        builtinScope().contains(expression.text)))
    if (std::vector<std::string> known = listAttributes();
        !llvm::is_contained(known, expression.text))
      report(expression.location,
             "Kiln has no '." + expression.text + "'" +
                 adviceForAttribute(expression.text, known));
  if (expression.kind != Expr::Call)
    return;
  const Expr &callee = *expression.operands[0];
  bool isMethod =
      callee.kind == Expr::Attribute && !isUnknown(*callee.operands[0]);
  if (!isMethod && (callee.kind != Expr::Name || isOwn(callee)))
    return;
  for (const BuiltinName &builtin : listBuiltins()) {
    if (builtin.name != callee.text || builtin.isMethod != isMethod ||
        !builtin.parameters || llvm::is_contained(*builtin.parameters, "**"))
      continue;
    std::vector<std::string> names;
    for (StringRef word : *builtin.parameters)
      if (word != "*")
        names.push_back(word.rtrim('?').str());
    for (const Expr *argument : expression.operands)
      if (argument->kind == Expr::Keyword &&
          !llvm::is_contained(names, argument->text))
        report(expression.location,
               "'" + callee.text + "' has no parameter '" + argument->text +
                   "'" + adviceForKeyword(argument->text, names));
  }
}

void Recovery::checkSpelling(const Statement &statement, const Site &site) {
  Names locals = tainted[site.function];
  addAssigned(*site.function, locals);
  for (const Declaration &each : llvm::concat<const Declaration>(
           site.function->sizes, site.function->names))
    locals.insert(each.name);
  walk(statement, [&](const Statement &each) {
    if (each.kind == Statement::Define && &each != site.function)
      return;
    for (const Declaration &parameter : each.names)
      if (parameter.annotation)
        checkSpelling(*parameter.annotation, site, locals);
    for (const Expr *target : each.targets)
      checkSpelling(*target, site, locals);
    for (const Expr *read : {each.value, each.message})
      if (read)
        checkSpelling(*read, site, locals);
  });
}

bool Recovery::recover() {
  ++failures;
  std::vector<Diagnostic> errors = std::exchange(latest, {});
  if (errors.empty())
    return false;
  std::vector<Site> sites = sitesAt(errors.front().getLocation());
  bool isNews = llvm::none_of(sites, [&](const Site &site) {
    // What is wrong with a loop or a function may be the lack of a statement.
    bool hasLost = false;
    walk(*site.statement,
         [&](const Statement &each) { hasLost |= removed.contains(&each); });
    return hasLost || isTainted(site, /*countsHelpers=*/true);
  });
  for (Diagnostic &note : errors.front().getNotes())
    for (const Site &caller : sitesAt(note.getLocation()))
      isNews &= !isTainted(caller, /*countsHelpers=*/false);
  for (Diagnostic &error : errors)
    if (isNews || reported.empty())
      report(std::move(error));

  bool hasChanged = false;
  for (const Site &site : sites) {
    if (site.statement->kind == Statement::Pass)
      continue;
    // A nested function has names of its own.
    if (site.statement == site.function ||
        site.statement->kind != Statement::Define)
      checkSpelling(*site.statement, site);
    if (site.statement->kind == Statement::Define ||
        site.statement->kind == Statement::Import)
      continue;
    addAssigned(*site.statement, tainted[site.function]);
    // What follows a `return` must stay out of its reach.
    bool returns =
        site.statement->kind == Statement::Return && site.statement->value;
    *site.statement = {returns ? Statement::Return : Statement::Pass,
                       site.statement->location};
    removed.insert(site.statement);
    hasChanged = true;
  }
  return hasChanged && failures < kMostFailures &&
         reported.size() < kMostErrors;
}

} // namespace kiln::frontend
