// Seeded random elements.

#include "Random.h"

#include "llvm/Support/xxhash.h"

#include <cmath>
#include <cstring>
#include <numbers>

using namespace kiln::interpreter;
using kiln::tile::Element;

namespace kiln::execution {

Random::Random(uint64_t seed, llvm::StringRef name)
    : engine(seed ^ llvm::xxh3_64bits(name)) {}

double Random::uniform() {
  return static_cast<double>(engine() >> 11) * 0x1p-53;
}

Number Random::typical(Element element) {
  if (!isFloat(element))
    return {.integer = wrapTo(static_cast<int64_t>(engine() >> 8), element)};
  double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return {
      roundTo(radius * std::cos(2 * std::numbers::pi * uniform()), element)};
}

/// A large tensor draws from a pool, since making every float anew would take
/// far longer than a GPU needs to read it.
void Random::fill(HostTensor &tensor) {
  constexpr int64_t kPool = 1 << 16;
  Element element = tensor.getElement();
  size_t width = bitsOf(element) / 8;
  bool isPooled = tensor.size() > 16 * kPool && width != 0;
  for (int64_t index = 0; index < (isPooled ? kPool : tensor.size()); ++index)
    tensor.set(index, typical(element));
  // A model's stacked weights draw several neighbours at a time.
  int64_t run = 1 + (tensor.size() >> 25);
  uint8_t *bytes = tensor.getBytes().data();
  for (int64_t index = kPool; isPooled && index < tensor.size(); index += run)
    std::memcpy(bytes + index * width,
                bytes + engine() % (kPool - run + 1) * width,
                std::min(run, tensor.size() - index) * width);
}

Number Random::between(Number low, Number high, Element element) {
  if (isFloat(element))
    return {roundTo(std::lerp(low.real, high.real, uniform()), element)};
  uint64_t count = static_cast<uint64_t>(high.integer) - low.integer + 1;
  return {.integer = static_cast<int64_t>(
              low.integer + (count ? engine() % count : engine()))};
}

} // namespace kiln::execution
