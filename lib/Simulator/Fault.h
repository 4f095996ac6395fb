// How the simulator gives up on a module or a kernel. Faults are thrown inside
// and become driver error codes at the C interface.

#ifndef KILN_SIMULATOR_FAULT_H
#define KILN_SIMULATOR_FAULT_H

#include <cstdint>
#include <sstream>
#include <string>
#include <utility>

namespace kiln::sim {

enum class FaultKind : uint8_t {
  InvalidPtx,
  InvalidImage,
  NoImage,
  IllegalAddress,
  Misaligned,
  IllegalInstruction,
  /// Something that hardware lets pass, with a result left to chance.
  Hazard,
  Deadlock,
  TensorMemoryLeak,
  Trap,
  Assert,
};

struct Fault {
  FaultKind kind;
  std::string message;
};

/// Prints as a hexadecimal number in `concat`.
struct Hex {
  uint64_t value;
};

inline std::ostream &operator<<(std::ostream &out, Hex hex) {
  return out << "0x" << std::hex << hex.value << std::dec;
}

template <typename... Parts>
[[gnu::noinline]] std::string concat(const Parts &...parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(FaultKind kind,
                                                 const Parts &...parts) {
  throw Fault{kind, concat(parts...)};
}

} // namespace kiln::sim

#endif // KILN_SIMULATOR_FAULT_H
