// Reads the files that a command names, and shows diagnostics against them.

#include "kiln/Frontend/Loader.h"

#include "PythonSource.h"

#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Dialect/Tile/IR/OpenSizes.h"
#include "kiln/Dialect/Tile/Transforms/Unwritten.h"
#include "kiln/Support/Lines.h"
#include "kiln/Support/Nearest.h"
#include "kiln/Support/Progress.h"

#include "mlir/IR/SymbolTable.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace kiln::frontend {

Loader::Loader(MLIRContext &context, llvm::raw_ostream &stream)
    : context(context), stream(stream),
      handler(&context, [this](Diagnostic &diagnostic) { print(diagnostic); }) {
  context.printOpOnDiagnostic(false);
}

/// Prints the part of a line around `column`, and a caret under that column.
static void printExcerpt(llvm::raw_ostream &stream, StringRef line,
                         unsigned column) {
  constexpr unsigned kReach = 120;
  std::string shown, caret;
  for (unsigned at = 1; !line.empty() && at < column + kReach; ++at) {
    StringRef character =
        line.take_front(llvm::getNumBytesForUTF8(line.front()));
    bool isLegal = llvm::isLegalUTF8Sequence(character.bytes_begin(),
                                             character.bytes_end());
    line = line.drop_front(isLegal ? character.size() : 1);
    if (at + kReach < column)
      continue;
    bool isTab = character == "\t";
    bool isShown = isLegal && (isTab || character.bytes_begin()[0] >= ' ');
    shown += isShown ? character : "?";
    if (at < column)
      caret += isTab ? '\t' : ' ';
  }
  stream << shown << '\n' << caret << "^\n";
}

raw_ostream &beginDiagnostic(raw_ostream &stream, const Twine &where,
                             DiagnosticSeverity severity) {
  hideProgress();
  bool isPlain = !llvm::sys::Process::GetEnv("NO_COLOR").value_or("").empty();
  switch (severity) {
  case DiagnosticSeverity::Error:
    return llvm::WithColor::error(stream, where.str(), isPlain);
  case DiagnosticSeverity::Warning:
    return llvm::WithColor::warning(stream, where.str(), isPlain);
  default:
    return llvm::WithColor::note(stream, where.str(), isPlain);
  }
}

void Loader::printAt(Location location, DiagnosticSeverity severity,
                     StringRef message) {
  auto position = location->findInstanceOf<FileLineColLoc>();
  if (!position) {
    beginDiagnostic(stream, "kiln", severity) << message << '\n';
    return;
  }
  beginDiagnostic(stream,
                  position.getFilename().getValue() + ":" +
                      Twine(position.getLine()) + ":" +
                      Twine(position.getColumn()),
                  severity)
      << message << '\n';
  for (unsigned id = 1; id <= sources.getNumBuffers(); ++id) {
    const llvm::MemoryBuffer *buffer = sources.getMemoryBuffer(id);
    if (buffer->getBufferIdentifier() != position.getFilename() ||
        !position.getLine())
      continue;
    std::vector<std::string_view> lines = splitLines(buffer->getBuffer());
    lines.resize(position.getLine());
    printExcerpt(stream, lines.back(), position.getColumn());
    return;
  }
}

void Loader::print(Diagnostic &diagnostic) {
  if (diagnostic.getSeverity() == DiagnosticSeverity::Warning &&
      !warnings
           .insert({diagnostic.getLocation(),
                    StringAttr::get(&context, diagnostic.str())})
           .second)
    return;
  printAt(diagnostic.getLocation(), diagnostic.getSeverity(), diagnostic.str());
  for (Diagnostic &note : diagnostic.getNotes())
    printAt(note.getLocation(), DiagnosticSeverity::Note, note.str());
}

Program Loader::loadOne(const std::string &path, ArrayRef<Define> defines) {
  Location nowhere = UnknownLoc::get(&context);
  bool isIR = StringRef(path).ends_with_insensitive(".mlir");
  if (!isIR && !StringRef(path).ends_with_insensitive(".kiln") &&
      !isPythonSource(path)) {
    emitError(nowhere)
        << "'" << path
        << "' is neither a .kiln nor a .mlir file, nor a .py file";
    return {};
  }
  auto text = llvm::MemoryBuffer::getFile(path);
  if (!text) {
    emitError(nowhere) << "cannot read '" << path
                       << "': " << text.getError().message();
    return {};
  }
  unsigned buffer = sources.AddNewSourceBuffer(std::move(*text), {});
  if (!isIR)
    return compile(sources, buffer, context, defines, {}, needed);
  Program program;
  program.module = parseSourceString<ModuleOp>(
      sources.getMemoryBuffer(buffer)->getBuffer(), &context, path);
  if (program)
    for (func::FuncOp entry : tile::entriesOf(*program.module))
      tile::warnOfUnwrittenTensors(entry);
  return program;
}

/// Moves the contents of `from` to the end of `into`.
static LogicalResult merge(Program &into, Program from) {
  Block &body = *into.module->getBody();
  for (Operation &op : *from.module->getBody()) {
    auto name = op.getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
    if (Operation *earlier = name ? into.module->lookupSymbol(name) : nullptr) {
      InFlightDiagnostic error = emitError(op.getLoc())
                                 << "'" << name.getValue()
                                 << "' is defined twice; rename one";
      error.attachNote(earlier->getLoc()) << "the first is here";
      return error;
    }
  }
  body.getOperations().splice(body.end(),
                              from.module->getBody()->getOperations());
  for (NamedAttribute attribute : (*from.module)->getDiscardableAttrs())
    (*into.module)->setAttr(attribute.getName(), attribute.getValue());
  into.origins.merge(from.origins);
  llvm::append_range(into.tunables, from.tunables);
  llvm::append_range(into.usedDefines, from.usedDefines);
  llvm::append_range(into.definable, from.definable);
  return success();
}

Program Loader::load(ArrayRef<std::string> paths, ArrayRef<Define> defines) {
  Program program;
  for (const std::string &path : paths) {
    Program next = loadOne(path, defines);
    if (!next)
      return {};
    if (!program)
      program = std::move(next);
    else if (failed(merge(program, std::move(next))))
      return {};
  }
  for (const Define &define : defines) {
    bool isInvariance = define.name == kBatchInvariant &&
                        StringRef(define.value).equals_insensitive("true");
    if (isInvariance && program)
      (*program.module)
          ->setAttr(tile::kBatchInvariantAttr, UnitAttr::get(&context));
    if (isInvariance ||
        llvm::is_contained({kCheckedAsserts, kCheckedBounds, kSavedVariables},
                           StringRef(define.name)) ||
        llvm::is_contained(program.usedDefines, define.name))
      continue;
    emitError(UnknownLoc::get(&context))
        << "-D names '" << define.name << "', which is no constant or size of "
        << "the program" << didYouMean(define.name, program.definable);
    return {};
  }
  return program;
}

} // namespace kiln::frontend
