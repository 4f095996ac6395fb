// Guards LLVM's JSON parser, which recurses once for each open bracket.

#ifndef KILN_SUPPORT_JSON_H
#define KILN_SUPPORT_JSON_H

#include <string_view>

namespace kiln {

/// Whether `text` nests far deeper than any file that Kiln reads, so that
/// parsing it might exhaust the stack.
bool isNestedTooDeeply(std::string_view text);

} // namespace kiln

#endif // KILN_SUPPORT_JSON_H
