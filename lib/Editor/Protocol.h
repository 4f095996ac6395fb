// The messages that name a document. LLVM's own take only the URI of a file,
// and an editor also has buffers such as `untitled:Untitled-1`.

#ifndef KILN_LIB_EDITOR_PROTOCOL_H
#define KILN_LIB_EDITOR_PROTOCOL_H

#include "llvm/Support/LSP/Protocol.h"

namespace kiln::editor {

namespace json = llvm::json;
namespace lsp = llvm::lsp;

/// A range in some document.
struct Place {
  std::string uri;
  lsp::Range range;
};

/// The parameters of a notification that opens, changes or closes a document.
struct DocumentParams {
  std::string uri;
  int64_t version = 0;
  /// The whole text, if the message has it.
  std::optional<std::string> text;
};

/// The parameters of a request about one position.
struct PositionParams {
  DocumentParams document;
  lsp::Position position;
};

json::Value toJSON(const Place &place);
bool fromJSON(const json::Value &value, DocumentParams &params,
              json::Path path);
bool fromJSON(const json::Value &value, PositionParams &params,
              json::Path path);

} // namespace kiln::editor

#endif // KILN_LIB_EDITOR_PROTOCOL_H
