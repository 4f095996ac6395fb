// Seeded random elements. The standard library's distributions are not used,
// since they differ between its implementations.

#ifndef KILN_LIB_EXECUTION_RANDOM_H
#define KILN_LIB_EXECUTION_RANDOM_H

#include "kiln/Interpreter/HostTensor.h"

#include <random>

namespace kiln::execution {

class Random {
public:
  /// Each name has a sequence of its own.
  Random(uint64_t seed, llvm::StringRef name);

  /// With standard normal floats, or any integers of the type.
  void fill(interpreter::HostTensor &tensor);
  /// From `low` to `high`, both included.
  interpreter::Number between(interpreter::Number low, interpreter::Number high,
                              tile::Element element);

private:
  double uniform();
  interpreter::Number typical(tile::Element element);

  std::mt19937_64 engine;
};

} // namespace kiln::execution

#endif // KILN_LIB_EXECUTION_RANDOM_H
