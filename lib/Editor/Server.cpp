// Answers the editor's messages.

#include "kiln/Editor/Server.h"

#include "Document.h"

#include "kiln/Support/Installation.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/LSP/Transport.h"

namespace kiln::editor {
namespace {

class Server {
public:
  Server(lsp::MessageHandler &handler, llvm::ArrayRef<frontend::Define> defines)
      : sendDiagnostics(handler.outgoingNotification<json::Value>(
            "textDocument/publishDiagnostics")),
        defines(defines) {
    handler.method("initialize", this, &Server::initialize);
    handler.method("shutdown", this, &Server::shutDown);
    handler.notification("textDocument/didOpen", this, &Server::open);
    handler.notification("textDocument/didChange", this, &Server::change);
    handler.notification("textDocument/didSave", this, &Server::save);
    handler.notification("textDocument/didClose", this, &Server::close);
    handler.method("textDocument/hover", this, &Server::hover);
    handler.method("textDocument/definition", this, &Server::findDefinition);
  }

  bool isShutDown = false;

private:
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static)
  void initialize(const lsp::NoParams &, lsp::Callback<json::Value> reply) {
    json::Object sync{
        {"openClose", true},
        {"change", static_cast<int>(lsp::TextDocumentSyncKind::Full)},
        {"save", true}};
    reply(json::Object{
        {"serverInfo", json::Object{{"name", "kiln"},
                                    {"version", std::string(kilnVersion())}}},
        {"capabilities", json::Object{{"textDocumentSync", std::move(sync)},
                                      {"hoverProvider", true},
                                      {"definitionProvider", true}}}});
  }

  void shutDown(const lsp::NoParams &, lsp::Callback<std::nullptr_t> reply) {
    isShutDown = true;
    reply(nullptr);
  }

  void publish(const std::string &uri, int64_t version,
               json::Array diagnostics) {
    sendDiagnostics(json::Object{{"uri", uri},
                                 {"version", version},
                                 {"diagnostics", std::move(diagnostics)}});
  }

  void open(const DocumentParams &params) {
    documents.insert_or_assign(params.uri, Document(params.uri));
    change(params);
  }

  void change(const DocumentParams &params) {
    auto found = documents.find(params.uri);
    if (found == documents.end())
      return;
    Document &document = found->second;
    if (params.text)
      document.text = *params.text;
    document.version = params.version;
    publish(params.uri, document.version, document.check(defines));
  }

  /// Any open file may import the one that was saved.
  void save(const lsp::NoParams &) {
    for (auto &[uri, document] : documents)
      publish(uri, document.version, document.check(defines));
  }

  void close(const DocumentParams &params) {
    if (auto closed = documents.extract(params.uri))
      publish(params.uri, closed.mapped().version, {});
  }

  const Word *wordAt(const PositionParams &params) const {
    auto found = documents.find(params.document.uri);
    return found == documents.end() ? nullptr
                                    : found->second.wordAt(params.position);
  }

  void hover(const PositionParams &params,
             lsp::Callback<std::optional<lsp::Hover>> reply) {
    std::optional<lsp::Hover> answer;
    if (const Word *word = wordAt(params))
      answer.emplace(word->range).contents.value =
          "```python\n" + llvm::join(word->meanings, "\n") + "\n```";
    reply(answer);
  }

  void findDefinition(const PositionParams &params,
                      lsp::Callback<std::optional<Place>> reply) {
    const Word *word = wordAt(params);
    reply(word ? word->definition : std::nullopt);
  }

  lsp::OutgoingNotification<json::Value> sendDiagnostics;
  llvm::ArrayRef<frontend::Define> defines;
  /// By URI.
  std::map<std::string, Document> documents;
};

} // namespace

bool serve(std::FILE *in, llvm::raw_ostream &out,
           llvm::ArrayRef<frontend::Define> defines) {
  lsp::JSONTransport transport(in, out);
  lsp::MessageHandler handler(transport);
  Server server(handler, defines);
  // The only failure is the end of the input, which `isShutDown` tells of too.
  llvm::consumeError(transport.run(handler));
  return server.isShutDown;
}

} // namespace kiln::editor
