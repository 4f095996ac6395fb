// Runs the front end on an editor's text, and puts its findings in the
// protocol's terms: lines from 0, and columns in units of UTF-16.

#include "Document.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace kiln::editor {

/// A function that is inlined many times would otherwise fill the screen.
constexpr size_t kMaxMeanings = 8;

static std::vector<std::string> splitLines(StringRef text) {
  std::vector<std::string> lines;
  text.consume_front("\xEF\xBB\xBF");
  while (!text.empty()) {
    lines.push_back(text.take_front(text.find_first_of("\r\n")).str());
    text = text.drop_front(lines.back().size());
    if (!text.consume_front("\r\n"))
      text = text.substr(1);
  }
  return lines;
}

/// The length of the name, number or operator that `text` starts with.
static int tokenLength(StringRef text) {
  size_t name =
      text.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; })
          .size();
  if (name > 0)
    return static_cast<int>(name);
  for (StringRef pair : {"**", "//", "<<", ">>", "<=", ">=", "==", "!="})
    if (text.starts_with(pair))
      return 2;
  return text.empty() ? 0 : 1;
}

Document::Document(const std::string &uri) : uri(uri), name(uri) {
  if (auto file = llvm::expectedToOptional(lsp::URIForFile::fromURI(uri)))
    name = file->file();
}

bool Document::contains(FileLineColLoc position) const {
  return position && position.getFilename() == name;
}

lsp::Range Document::rangeOf(FileLineColLoc position) const {
  unsigned line = std::max(position.getLine(), 1U) - 1;
  StringRef rest = line < lines.size() ? StringRef(lines[line]) : "";
  lsp::Position start(static_cast<int>(line), 0);
  for (unsigned column = 1; column < position.getColumn() && !rest.empty();
       ++column) {
    unsigned bytes = llvm::getNumBytesForUTF8(rest.front());
    start.character += bytes == 4 ? 2 : 1;
    rest = rest.substr(bytes);
  }
  return {start,
          lsp::Position(start.line, start.character + tokenLength(rest))};
}

std::optional<Place> Document::placeOf(FileLineColLoc position) const {
  if (!position)
    return std::nullopt;
  if (contains(position))
    return Place{uri, rangeOf(position)};
  std::optional<lsp::URIForFile> other = llvm::expectedToOptional(
      lsp::URIForFile::fromFile(position.getFilename()));
  if (!other)
    return std::nullopt;
  return Place{other->uri().str(),
               lsp::Position(static_cast<int>(position.getLine()) - 1,
                             static_cast<int>(position.getColumn()) - 1)};
}

json::Value Document::translate(Diagnostic &diagnostic) const {
  lsp::Diagnostic result;
  result.source = "kiln";
  result.message = diagnostic.str();
  result.severity = diagnostic.getSeverity() == DiagnosticSeverity::Error
                        ? lsp::DiagnosticSeverity::Error
                        : lsp::DiagnosticSeverity::Warning;
  json::Array related;
  auto relate = [&](FileLineColLoc position, const std::string &message) {
    if (std::optional<Place> place = placeOf(position))
      related.push_back(
          json::Object{{"location", *place}, {"message", message}});
  };

  auto shown = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  if (shown && !contains(shown)) {
    result.message =
        llvm::formatv("{0}:{1}:{2}: {3}", shown.getFilename().getValue(),
                      shown.getLine(), shown.getColumn(), result.message);
    relate(shown, "the fault is here");
  }
  // A fault in another file is shown at the call that led to it, if there is
  // one, and otherwise at the top.
  for (Diagnostic &note : diagnostic.getNotes()) {
    auto position = note.getLocation()->findInstanceOf<FileLineColLoc>();
    relate(position, note.str());
    if (!contains(shown))
      shown = position;
  }
  if (contains(shown))
    result.range = rangeOf(shown);
  json::Value translated = result;
  if (!related.empty())
    (*translated.getAsObject())["relatedInformation"] = std::move(related);
  return translated;
}

json::Array Document::check(ArrayRef<frontend::Define> defines) {
  std::vector<std::string> oldLines = std::exchange(lines, splitLines(text));
  std::map<lsp::Position, Word> oldWords = std::exchange(words, {});

  // A context keeps all that it has ever seen, so each check has its own.
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  json::Array found;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    found.push_back(translate(diagnostic));
  });
  auto record = [&](const frontend::Mention &mention) {
    if (!contains(mention.position))
      return;
    lsp::Range range = rangeOf(mention.position);
    Word &word = words[range.start];
    word.range = range;
    if (word.meanings.size() < kMaxMeanings &&
        !llvm::is_contained(word.meanings, mention.meaning))
      word.meanings.push_back(mention.meaning);
    if (!word.definition)
      word.definition = placeOf(mention.definition);
  };
  llvm::SourceMgr sources;
  unsigned buffer = sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, name), {});
  if (frontend::compile(sources, buffer, context, defines, record))
    return found;

  // Half-typed text stops the front end early. What was known of the lines
  // that have not changed is still the best answer.
  for (auto &[start, word] : oldWords) {
    auto line = static_cast<size_t>(start.line);
    if (line < std::min(lines.size(), oldLines.size()) &&
        lines[line] == oldLines[line])
      words.emplace(start, std::move(word));
  }
  return found;
}

const Word *Document::wordAt(lsp::Position position) const {
  auto after = words.upper_bound(position);
  if (after == words.begin())
    return nullptr;
  // A cursor just past a word's last letter is still on it.
  const Word &word = std::prev(after)->second;
  return position <= word.range.end ? &word : nullptr;
}

} // namespace kiln::editor
