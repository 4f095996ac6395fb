// Runs files: the one that is compiled, its imports, and their specialisations.

#include "Evaluator.h"
#include "Limits.h"
#include "PythonSource.h"
#include "Recovery.h"

#include "kiln/Frontend/Names.h"
#include "kiln/Support/Installation.h"
#include "kiln/Support/Nearest.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using llvm::SaveAndRestore;

namespace kiln::frontend {

std::string resolveImport(StringRef name, StringRef importer) {
  SmallString<128> path = llvm::sys::path::parent_path(importer);
  if (name.consume_front("kiln.kernels."))
    path = findShipped("share/kiln/kernels").value_or("share/kiln/kernels");
  for (StringRef part : llvm::split(name, '.'))
    llvm::sys::path::append(path, part);
  return (path + ".kiln").str();
}

FailureOr<Module *> Evaluator::findImported(StringRef name) {
  for (const SyntaxTree &part : frame->module->tree->parts) {
    if (part.name != name)
      continue;
    Module &module = modules.emplace_back(&part, part.file);
    TRY(runTopLevel(module));
    return &module;
  }
  std::string path = resolveImport(name, frame->module->path);
  auto known = llvm::find_if(modules, [&](const Module &each) {
    return llvm::sys::fs::equivalent(each.path, path);
  });
  Module *module = known == modules.end() ? nullptr : &*known;
  if (module && !module->isLoaded)
    return emit.error() << "'" << path
                        << "' imports itself, directly or through "
                        << "other files; move what they share into a third";
  if (module)
    return module;
  if (!llvm::sys::fs::is_regular_file(path))
    return emit.error() << "there is no file '" << path
                        << "' to import; Kiln imports only .kiln files";
  auto text = llvm::MemoryBuffer::getFile(path);
  if (!text)
    return emit.error() << "cannot read '" << path
                        << "': " << text.getError().message();
  return loadFile(sources.AddNewSourceBuffer(std::move(*text), {}));
}

LogicalResult Evaluator::import(const Statement &statement) {
  if (statement.text == "kiln.lang")
    return success();
  Module *module = TRY(findImported(statement.text));
  Scope &globals = frame->module->globals;
  if (statement.names.empty())
    for (const auto &[name, value] : module->globals)
      globals[name] = value;
  for (const Declaration &name : statement.names) {
    auto found = module->globals.find(name.value->text);
    if (found == module->globals.end()) {
      auto names = llvm::make_first_range(module->globals);
      return emit.error(name.location)
             << "'" << module->path << "' has no '" << name.value->text << "'"
             << didYouMean(name.value->text, {names.begin(), names.end()});
    }
    globals[name.name] = found->second;
  }
  return success();
}

LogicalResult Evaluator::runTopLevel(Module &module) {
  SaveAndRestore nested(importDepth, importDepth + 1);
  if (importDepth > kMaxImportDepth)
    return emit.error() << "imports and specialisations are nested deeper than "
                           "the limit of "
                        << kMaxImportDepth;
  Frame top{&module, {}, /*isTopLevel=*/true};
  SaveAndRestore atTop(frame, &top);
  SaveAndRestore noCalls(emit.calls, {});
  SaveAndRestore onHost(emit.inKernel, false);
  SaveAndRestore always(isConditional, false);
  TRY(run(module.tree->statements));
  module.isLoaded = true;
  return success();
}

FailureOr<Module *> Evaluator::loadFile(unsigned buffer) {
  const llvm::MemoryBuffer &file = *sources.getMemoryBuffer(buffer);
  SyntaxTree &tree = trees.emplace_back();
  StringRef path = file.getBufferIdentifier();
  TRY(isPythonSource(path)
          ? parsePythonSource(sources, buffer, emit.getContext(), tree)
          : parseFile(file.getBuffer(), emit.getStringAttr(path), tree));
  Module &module = modules.emplace_back(&tree, path.str());
  TRY(runTopLevel(module));
  return &module;
}

FailureOr<Module *> Evaluator::moduleOf(const Function &function) {
  const Module &original = *function.module;
  Scope overrides = original.overrides;
  std::vector<std::string> sizes = namesOf(function.definition->sizes);
  bool isChanged = false;
  for (const auto &[name, value] : function.overrides) {
    if (llvm::is_contained(original.constants, name)) {
      overrides[name] = value;
      isChanged = true;
    } else if (!llvm::is_contained(sizes, name)) {
      sizes.insert(sizes.begin(), original.constants.begin(),
                   original.constants.end());
      return emit.error() << "'" << function.definition->text
                          << "' has no constant or size '" << name
                          << "' to specialise" << didYouMean(name, sizes);
    }
  }
  if (!isChanged)
    return function.module;
  Module &module =
      modules.emplace_back(original.tree, original.path, overrides);
  TRY(runTopLevel(module));
  return &module;
}

LogicalResult Evaluator::compile(unsigned buffer, ModuleOp output,
                                 ArrayRef<std::string> needed) {
  emit.checksBounds = !textOfDefine(kCheckedBounds).empty();
  // What the top level builds on the way to its constants is thrown away.
  emit.location = output.getLoc();
  OwningOpRef<func::FuncOp> discarded(func::FuncOp::create(
      output.getLoc(), "top", emit.getFunctionType({}, {})));
  emit.enter(*discarded->addEntryBlock());
  Module *module = TRY(loadFile(buffer));
  Recovery recovery(trees, modules, emit.getContext());
  SmallVector<const Declaration *> others;
  for (const Declaration &entry : module->entries) {
    const auto *function = module->globals[entry.name].as<Function>();
    if (!function || !function->definition->isEntry() ||
        output.lookupSymbol(entry.name))
      return emit.error(entry.location)
             << "'" << entry.name << "' is defined twice; rename one";
    if (!needed.empty() && !llvm::is_contained(needed, entry.name)) {
      others.push_back(&entry);
      continue;
    }
    while (failed(emitEntry(entry, *function, output))) {
      output.lookupSymbol(entry.name)->erase();
      emit.calls.clear();
      bool mayFindMore = recovery.recover();
      if (work > kMaxSteps)
        return failure();
      if (!mayFindMore)
        break;
    }
  }
  if (recovery.hasFailed())
    return failure();
  // The others still tell which names -D and --entry may use. They come last,
  // since a warning is shown only once.
  ScopedDiagnosticHandler silence(emit.getContext(), [](Diagnostic &) {});
  for (const Declaration *entry : others) {
    const Function &function = *module->globals[entry->name].as<Function>();
    if (output.lookupSymbol(entry->name) ||
        succeeded(emitEntry(*entry, function, output)))
      continue;
    output.lookupSymbol(entry->name)->erase();
    program.origins.erase(entry->name);
    emit.calls.clear();
  }
  return success();
}

Program compile(llvm::SourceMgr &sources, unsigned buffer, MLIRContext &context,
                ArrayRef<Define> defines, Observer observer,
                ArrayRef<std::string> needed) {
  context.loadDialect<arith::ArithDialect, cf::ControlFlowDialect,
                      func::FuncDialect, math::MathDialect, scf::SCFDialect,
                      tile::TileDialect>();
  StringRef file = sources.getMemoryBuffer(buffer)->getBufferIdentifier();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(FileLineColLoc::get(&context, file, 1, 1));
  Program program;
  if (succeeded(Evaluator(sources, context, defines, program, observer)
                    .compile(buffer, *module, needed)) &&
      succeeded(verify(*module)))
    program.module = std::move(module);
  for (auto &[name, origin] : program.origins) {
    origin.file = file;
    origin.usedDefines = program.usedDefines;
  }
  llvm::sort(program.definable);
  program.definable.erase(llvm::unique(program.definable),
                          program.definable.end());
  return program;
}

} // namespace kiln::frontend
