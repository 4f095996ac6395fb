// Calls the entries of a built library on a GPU, or on the simulated device.

#ifndef KILN_EXECUTION_DEVICE_H
#define KILN_EXECUTION_DEVICE_H

#include "kiln/Execution/Call.h"

#include <set>

namespace kiln::execution {

/// Makes the simulated device the driver of this process, with one device for
/// each of `names`. It must come before any other use of the driver.
std::optional<Failure> useSimulator(llvm::ArrayRef<std::string> names);

/// The compute capability of the first device, as "9.0", or why there is none.
Result<std::string> findDevice();

/// The SMs of a device, or why it cannot be had.
Result<int64_t> countMultiprocessors(int ordinal);

/// How tensors lie in the device's memory.
struct Placement {
  /// Elements between the rows of each tensor. With any, the call goes through
  /// the entry's DLPack form.
  int64_t padding = 0;
  /// Elements by which each tensor begins past an aligned address.
  int64_t offset = 0;
};

struct DeviceCall {
  /// The shared library, and the name that it was built with.
  std::string path, library;
  std::string entry;
  int device = 0;
  Placement placement = {};
  /// Each round of a repeated call finds other contents in its workspace.
  int64_t round = 0;
  /// If set, gains the name of each kernel that the call launches.
  std::set<std::string> *launched = nullptr;
  /// Each kernel with open sizes takes the tiling of this number, counted from
  /// 1, if it has one that can take the call. With 0 the cost model chooses.
  int64_t tiling = 0;
};

/// Copies the tensors to the device, runs the entry, and copies the written
/// ones back. Guard bands lie round every buffer; a change to one of them, to
/// the padding or to an input is a failure.
std::optional<Failure> callOnDevice(const DeviceCall &call,
                                    llvm::ArrayRef<Parameter> parameters,
                                    llvm::MutableArrayRef<Argument> arguments);

/// Keeps a device's primary context between calls, since making it anew takes
/// most of a second. If the device cannot be had, the calls say why.
class HeldDevice {
public:
  explicit HeldDevice(int ordinal);
  HeldDevice(const HeldDevice &) = delete;
  HeldDevice &operator=(const HeldDevice &) = delete;
  ~HeldDevice();

private:
  int device = 0;
  bool isHeld = false;
};

} // namespace kiln::execution

#endif // KILN_EXECUTION_DEVICE_H
