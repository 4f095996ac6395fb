// The functions that the driver gives every module: `vprintf`, `__assertfail`.

#include "Instructions/Instructions.h"

#include <bit>
#include <cstdio>
#include <cstring>

namespace kiln::sim {
namespace {

/// Reads a call's arguments, and what they point to, as one lane sees them.
struct Caller {
  Warp &warp;
  unsigned lane;

  Word read(const Address &address, unsigned size) const {
    Word value = 0;
    std::memcpy(&value, warp.locate(address, lane, size, false).bytes, size);
    return value;
  }
  Word read(Word pointer, unsigned size) const {
    return read({Space::Generic, zeroSlot, int64_t(pointer)}, size);
  }
  std::string readString(Word pointer) const {
    std::string text;
    while (Word character = read(pointer++, 1))
      text += char(character);
    return text;
  }
};

template <typename T>
std::string convert(const std::string &conversion, T value) {
  std::string text(std::snprintf(nullptr, 0, conversion.c_str(), value), ' ');
  std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
  return text;
}

/// The arguments lie at `next`, each aligned to its size. Gives their number.
unsigned print(const Caller &caller, const std::string &format, Word next) {
  unsigned count = 0;
  auto take = [&](unsigned size) {
    ++count;
    next = (next + size - 1) / size * size + size;
    return caller.read(next - size, size);
  };
  std::string text;
  for (size_t at = 0; at < format.size(); ++at) {
    if (format[at] != '%') {
      text += format[at];
      continue;
    }
    size_t last = format.find_first_not_of("#+- .0123456789hl", at + 1);
    std::string conversion = format.substr(at, last - at + 1);
    char kind = last == std::string::npos ? '?' : format[last];
    bool isLong = conversion.find('l') != std::string::npos;
    if (kind == '%')
      text += '%';
    else if (kind == 's')
      text += convert(conversion, caller.readString(take(8)).c_str());
    else if (std::strchr("eEfgGaA", kind))
      text += convert(conversion, std::bit_cast<double>(take(8)));
    else if (std::strchr("cdiouxXp", kind))
      text += isLong || kind == 'p' ? convert(conversion, take(8))
                                    : convert(conversion, uint32_t(take(4)));
    else
      fail(FaultKind::Hazard, "printf has no conversion '", conversion, "'");
    at = last;
  }
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
  return count;
}

} // namespace

Action decodeSystemCall(std::string_view name,
                        const std::vector<Address> &results,
                        const std::vector<Address> &arguments) {
  if (name == "vprintf" && results.size() == 1 && arguments.size() == 2)
    return [=](Warp &warp, LaneMask lanes) {
      for (unsigned lane : EachLane{lanes}) {
        Caller caller{warp, lane};
        uint32_t count =
            print(caller, caller.readString(caller.read(arguments[0], 8)),
                  caller.read(arguments[1], 8));
        std::memcpy(warp.locate(results[0], lane, 4, true).bytes, &count, 4);
      }
    };
  if (name == "__assertfail" && results.empty() && arguments.size() == 5)
    return [=](Warp &warp, LaneMask lanes) {
      Caller caller{warp, *EachLane{lanes}};
      fail(FaultKind::Assert, "the assertion '",
           caller.readString(caller.read(arguments[0], 8)), "' of ",
           caller.readString(caller.read(arguments[1], 8)), ":",
           caller.read(arguments[2], 4), " failed");
    };
  return {};
}

} // namespace kiln::sim
