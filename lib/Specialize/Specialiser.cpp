// Makes the entries of a program again, with other constants and hints.

#include "kiln/Specialize/Specialiser.h"

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"

using namespace mlir;

namespace kiln::specialize {

HeldDiagnostics::HeldDiagnostics(MLIRContext *context) : context(context) {
  handler.emplace(context, [this](Diagnostic &diagnostic) {
    held.push_back(std::move(diagnostic));
  });
}

Failure HeldDiagnostics::firstError() const {
  for (const Diagnostic &diagnostic : held)
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      return {diagnostic.str()};
  return {"it does not compile"};
}

void HeldDiagnostics::release() {
  handler.reset();
  for (Diagnostic &diagnostic : held)
    context->getDiagEngine().emit(std::move(diagnostic));
  held.clear();
}

void isolate(ArrayRef<func::FuncOp> kept) {
  auto module = kept.front()->getParentOfType<ModuleOp>();
  for (func::FuncOp other : tile::entriesOf(module))
    if (!llvm::is_contained(kept, other) &&
        SymbolTable::symbolKnownUseEmpty(other, module))
      other.erase();
}

std::string textOf(func::FuncOp entry) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  entry.print(stream, OpPrintingFlags().useLocalScope().assumeVerified());
  return text;
}

static bool hasMatmul(Operation *op) {
  return op->walk([](tile::DotOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Clusters and stages serve products, so other kernels keep their own. In a
/// nest, the hints go to the innermost loop.
static void applyHints(func::FuncOp entry, const Hints &hints) {
  entry.walk([&](tile::ParallelOp loop) {
    bool isInnermost = loop.getBody()->getOps<tile::ParallelOp>().empty();
    if (hints.warps)
      loop.setWarps(isInnermost ? std::optional(hints.warps) : std::nullopt);
    Builder b(loop);
    NamedAttrList sizes;
    for (const auto &[name, size] : hints.tiles)
      sizes.set(name, b.getI64IntegerAttr(size));
    if (!sizes.empty())
      loop->setAttr(tile::kSizesAttr, sizes.getDictionary(b.getContext()));
    if (hints.split)
      loop->setAttr(tile::kSplitAttr, b.getI64IntegerAttr(hints.split));
    if (!isInnermost || !hasMatmul(loop))
      return;
    if (hints.stages)
      loop.setStages(hints.stages);
    size_t rank = loop.getCounts().size();
    if (hints.cluster.empty() || hints.cluster.size() > rank)
      return;
    SmallVector<int64_t> cluster(rank - hints.cluster.size(), 1);
    llvm::append_range(cluster, hints.cluster);
    loop.setCluster(ArrayRef(cluster));
  });
}

func::FuncOp Specialiser::original(StringRef entry) const {
  return getModule().lookupSymbol<func::FuncOp>(entry);
}

Result<Specialisation> Specialiser::loadEntry(StringRef entry,
                                              const Defines &all) const {
  HeldDiagnostics diagnostics(getModule().getContext());
  Specialisation made;
  made.module = all == defines ? getModule().clone() : load(all).module;
  if (!made.module)
    return diagnostics.firstError();
  made.entry = made.module->lookupSymbol<func::FuncOp>(entry);
  if (!made.entry)
    return Failure{"it leaves no entry '" + entry.str() + "'"};
  isolate(made.entry);
  return made;
}

Result<Specialisation>
Specialiser::specialise(StringRef entry, const Candidate &candidate) const {
  Defines all = defines;
  all.insert(candidate.values.begin(), candidate.values.end());
  Result<Specialisation> made = loadEntry(entry, all);
  if (!made)
    return made;
  func::FuncOp written = original(entry);
  if (made->entry.getFunctionType() != written.getFunctionType() ||
      made->entry.getArgAttrsAttr() != written.getArgAttrsAttr())
    return Failure{"it changes the types or shapes of the parameters"};
  applyHints(made->entry, candidate.hints);
  return made;
}

bool Specialiser::isSameUnder(StringRef entry, const Defines &other) const {
  Result<Specialisation> made = loadEntry(entry, other);
  return made && textOf(made->entry) == textOf(original(entry));
}

Space Specialiser::spaceOf(StringRef entry) const {
  Space space;
  // A file's own constant follows one of the same name in its imports, and
  // wins.
  for (const frontend::Tunable &tunable : llvm::reverse(program.tunables)) {
    auto changesEntry = [&](const std::string &value) {
      Defines other = defines;
      other[tunable.name] = value;
      Result<Specialisation> made = loadEntry(entry, other);
      return made && textOf(made->entry) != textOf(original(entry));
    };
    if (!tunable.isDefined && !space.constants.contains(tunable.name) &&
        !changesEntry(tunable.candidates.front()) &&
        llvm::any_of(llvm::drop_begin(tunable.candidates), changesEntry))
      space.constants.emplace(tunable.name, tunable.candidates);
  }
  if (!hasMatmul(original(entry))) {
    for (int64_t warps : {1, 2, 4, 8, 16, 32})
      space.hints.push_back({.warps = warps});
    return space;
  }
  space.hints = {{.cluster = {1}},    {.cluster = {2, 1}}, {.cluster = {2}},
                 {.cluster = {2, 2}}, {.stages = 2},       {.stages = 3},
                 {.stages = 4},       {.stages = 6},       {.warps = 4},
                 {.warps = 8}};
  return space;
}

} // namespace kiln::specialize
