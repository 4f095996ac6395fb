// Measures the nesting of JSON without parsing it.

#include "kiln/Support/Json.h"

namespace kiln {

bool isNestedTooDeeply(std::string_view text) {
  constexpr int kDeepest = 64;
  int depth = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size() && depth <= kDeepest; ++at) {
    char letter = text[at];
    if (letter == '\\')
      ++at;
    else if (letter == '"')
      inString = !inString;
    else if (!inString)
      depth +=
          (letter == '[' || letter == '{') - (letter == ']' || letter == '}');
  }
  return depth > kDeepest;
}

} // namespace kiln
