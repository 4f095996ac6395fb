// A value or the reason why there is none, for code that cannot use LLVM.

#ifndef KILN_SUPPORT_RESULT_H
#define KILN_SUPPORT_RESULT_H

#include <string>
#include <utility>
#include <variant>

namespace kiln {

/// Why something could not be done, in words for the user.
struct Failure {
  std::string message;
  /// "FILE:LINE:COLUMN" when the fault lies in a file, and otherwise empty.
  std::string position = {};

  std::string where() const { return position.empty() ? "kiln" : position; }
  /// The diagnostic as it is printed, without the final newline.
  std::string str() const { return where() + ": error: " + message; }
};

template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : state(std::move(value)) {}
  Result(Failure failure) : state(std::move(failure)) {}

  explicit operator bool() const { return state.index() == 0; }
  T &operator*() { return *std::get_if<0>(&state); }
  const T &operator*() const { return *std::get_if<0>(&state); }
  T *operator->() { return std::get_if<0>(&state); }
  const T *operator->() const { return std::get_if<0>(&state); }
  const Failure &failure() const { return *std::get_if<1>(&state); }

private:
  std::variant<T, Failure> state;
};

} // namespace kiln

#endif // KILN_SUPPORT_RESULT_H
