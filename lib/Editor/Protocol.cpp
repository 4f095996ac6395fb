// The messages that name a document.

#include "Protocol.h"

namespace kiln::editor {

json::Value toJSON(const Place &place) {
  return json::Object{{"uri", place.uri}, {"range", place.range}};
}

bool fromJSON(const json::Value &value, DocumentParams &params,
              json::Path path) {
  const json::Object *members = value.getAsObject();
  const json::Value *document =
      members ? members->get("textDocument") : nullptr;
  if (!document) {
    path.report("expected a textDocument");
    return false;
  }
  json::ObjectMapper mapper(*document, path.field("textDocument"));
  std::optional<int64_t> version;
  std::vector<lsp::TextDocumentContentChangeEvent> changes;
  if (!mapper || !mapper.map("uri", params.uri) ||
      !mapper.map("version", version) || !mapper.map("text", params.text) ||
      !json::ObjectMapper(value, path).mapOptional("contentChanges", changes))
    return false;
  params.version = version.value_or(0);
  // The server asks for whole texts.
  for (lsp::TextDocumentContentChangeEvent &change : changes)
    if (!change.range)
      params.text = std::move(change.text);
  return true;
}

bool fromJSON(const json::Value &value, PositionParams &params,
              json::Path path) {
  return fromJSON(value, params.document, path) &&
         json::ObjectMapper(value, path).map("position", params.position);
}

} // namespace kiln::editor
