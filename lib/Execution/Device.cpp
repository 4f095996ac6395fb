// Calls the entries of a built library on a GPU, or on the simulated device.

#include "kiln/Execution/Device.h"

#include "kiln/Driver/Driver.h"
#include "kiln/Support/Installation.h"
#include "kiln/Support/Text.h"

#include "llvm/ADT/StringExtras.h"

#include <dlfcn.h>

#include <cstring>
#include <deque>
#include <random>

using namespace kiln::interpreter;
using llvm::ArrayRef;

namespace kiln::execution {
namespace {

/// `kiln_status`.
struct Status {
  int32_t code;
  const char *message;
};

/// `DLTensor`.
struct Descriptor {
  uint64_t data;
  int32_t deviceType, deviceId, rank;
  uint8_t typeCode, bits;
  uint16_t lanes;
  const int64_t *shape, *strides;
  uint64_t byteOffset;
};

/// Rows of bytes on the device, amid bytes that every float type reads as NaN.
class Buffer {
public:
  Buffer(Driver &driver, int64_t rows, int64_t rowBytes, int64_t padding,
         int64_t offset)
      : driver(driver), rows(rows), rowBytes(rowBytes),
        pitch(rowBytes + padding), first(kGuardBytes + offset) {
    if (!llvm::MulOverflow(rows, pitch, total) &&
        !llvm::AddOverflow(total, first + kGuardBytes, total))
      staging = ZeroedArray<uint8_t>(total);
    if (!staging && !driver.failure)
      driver.failure = Failure{"out of memory; use smaller sizes"};
    driver.call(KILN_CU(cuMemAlloc), &base, static_cast<size_t>(total));
  }
  Buffer(const Buffer &) = delete;
  Buffer &operator=(const Buffer &) = delete;
  ~Buffer() {
    if (base)
      driver.insist(KILN_CU(cuMemFree), base);
  }

  uint64_t address() const { return base + first; }
  int64_t getPitch() const { return pitch; }

  /// With no `data`, the rows are left as the guard bands are.
  void upload(const uint8_t *data) {
    if (driver.failure)
      return;
    std::memset(&staging[0], kGuard, total);
    for (int64_t row = 0; data && row < rows; ++row)
      std::memcpy(&staging[first + row * pitch], data + row * rowBytes,
                  rowBytes);
    driver.call(KILN_CU(cuMemcpyHtoD), base, &staging[0],
                static_cast<size_t>(total));
  }

  /// Fetches the rows into `data` or, unless `mayChange`, compares them with
  /// it.
  void download(const std::string &name, uint8_t *data, bool mayChange) {
    driver.call(KILN_CU(cuMemcpyDtoH), &staging[0], base,
                static_cast<size_t>(total));
    for (int64_t row = 0; !driver.failure && row < rows; ++row) {
      uint8_t *fetched = &staging[first + row * pitch];
      if (data && mayChange)
        std::memcpy(data + row * rowBytes, fetched, rowBytes);
      else if (data &&
               std::memcmp(data + row * rowBytes, fetched, rowBytes) != 0)
        driver.failure = Failure{"the call wrote to the input " + name +
                                 ", in row " + std::to_string(row)};
      std::memset(fetched, kGuard, rowBytes);
    }
    // Bytes are all equal if each equals the next, which memcmp finds quickly.
    const uint8_t *bytes = &staging[0];
    if (driver.failure ||
        (*bytes == kGuard && std::memcmp(bytes, bytes + 1, total - 1) == 0))
      return;
    const uint8_t *changed = std::find_if(
        bytes, bytes + total, [](uint8_t byte) { return byte != kGuard; });
    driver.failure = Failure{"the call wrote outside " + name + ", at byte " +
                             std::to_string(changed - bytes - first) +
                             " from its start; it has " + std::to_string(rows) +
                             " rows of " + std::to_string(rowBytes) +
                             " bytes, " + std::to_string(pitch) + " apart"};
  }

private:
  static constexpr int64_t kGuardBytes = 4096;
  static constexpr uint8_t kGuard = 0xFF;

  Driver &driver;
  int64_t rows, rowBytes, pitch, first, total = 0;
  CUdeviceptr base = 0;
  ZeroedArray<uint8_t> staging;
};

/// NaNs, zeros, huge numbers, small counts, and then noise.
std::vector<uint8_t> workspaceContents(int64_t round, size_t bytes) {
  constexpr uint8_t kPatterns[] = {0xFF, 0x00, 0x7B, 0x01};
  if (round < std::ssize(kPatterns))
    return std::vector<uint8_t>(bytes, kPatterns[round]);
  std::vector<uint8_t> noise(bytes);
  std::mt19937_64 engine(round);
  for (size_t i = 0; i < bytes; i += sizeof(uint64_t)) {
    uint64_t word = engine();
    std::memcpy(&noise[i], &word, std::min(sizeof word, bytes - i));
  }
  return noise;
}

void noteLaunch(void *launched, const char *kernel) {
  static_cast<std::set<std::string> *>(launched)->insert(kernel);
}

class Session {
public:
  Session(const DeviceCall &call, ArrayRef<Parameter> parameters,
          llvm::MutableArrayRef<Argument> arguments)
      : call(call), parameters(parameters), arguments(arguments) {}

  std::optional<Failure> run() {
    CUdevice device = 0;
    CUcontext primary = nullptr;
    driver.call(KILN_CU(cuDeviceGet), &device, call.device);
    driver.call(KILN_CU(cuDevicePrimaryCtxRetain), &primary, device);
    driver.call(KILN_CU(cuCtxSetCurrent), primary);
    library = dlopen(call.path.c_str(), RTLD_NOW);
    if (!library)
      return Failure{dlerror()};
    void *context = nullptr;
    invoke("init", &context);
    invoke("prepare", context);
    if (call.launched)
      invoke("watch_launches", context, &noteLaunch, call.launched);
    if (call.tiling)
      invoke("KILN_prefer_tiling", context, call.tiling);
    if (!driver.failure)
      callEntry(context);
    // After a failure too, so that the caller can go on to another call.
    buffers.clear();
    std::optional<Failure> first = std::exchange(driver.failure, std::nullopt);
    invoke("finalize", context);
    if (primary)
      driver.insist(KILN_CU(cuDevicePrimaryCtxRelease), device);
    return first ? first : driver.failure;
  }

private:
  void *find(const std::string &suffix) {
    std::string name = call.library + "_" + suffix;
    void *symbol = dlsym(library, name.c_str());
    if (!symbol && !driver.failure)
      driver.failure =
          Failure{inQuotes(call.path) + " has no function " + name};
    return driver.failure ? nullptr : symbol;
  }

  template <typename... Arguments>
  void invoke(const std::string &suffix, Arguments... values) {
    auto function = reinterpret_cast<Status (*)(Arguments...)>(find(suffix));
    if (Status status = function ? function(values...) : Status(); status.code)
      driver.failure =
          Failure{std::string("the call is refused: ") + status.message};
  }

  /// Uploads a tensor, and gives the word that stands for it in the call.
  uint64_t place(const HostTensor &tensor) {
    Element element = tensor.getElement();
    int64_t bits = bitsOf(element) == 1 ? 8 : bitsOf(element);
    auto bytes = [&](int64_t elements) { return (elements * bits + 7) / 8; };
    ArrayRef<int64_t> shape = tensor.getShape();
    Buffer &buffer = buffers.emplace_back(
        driver, tensor.getRows(), tensor.getRowBytes(),
        shape.size() > 1 ? bytes(call.placement.padding) : 0,
        bytes(call.placement.offset));
    buffer.upload(tensor.getBytes().data());
    if (!call.placement.padding)
      return buffer.address();

    std::vector<int64_t> &steps = strides.emplace_back(shape.size(), 1);
    for (size_t d = shape.size() - 1; d-- > 0 && tensor.size();)
      steps[d] = d + 2 == shape.size() ? buffer.getPitch() * 8 / bits
                                       : steps[d + 1] * shape[d + 1];
    constexpr int32_t kCuda = 2;
    return reinterpret_cast<uintptr_t>(&descriptors.emplace_back(
        buffer.address(), kCuda, call.device,
        static_cast<int32_t>(shape.size()), dlpackCodeOf(element),
        static_cast<uint8_t>(bits), 1, shape.data(), steps.data(), 0));
  }

  void callEntry(void *context) {
    bool isStrided = call.placement.padding != 0;
    std::vector<uint64_t> words;
    std::vector<int64_t> sizes;
    for (auto [parameter, argument] : llvm::zip(parameters, arguments)) {
      if (parameter.kind == Parameter::Size)
        sizes.push_back(argument.scalar.integer);
      if (argument.tensor)
        words.push_back(place(*argument.tensor));
      else if (!isStrided || !parameter.isDimension)
        words.push_back(encode(argument.scalar, parameter.element));
    }
    auto measure = reinterpret_cast<size_t (*)(const int64_t *)>(
        find(call.entry + "_workspace_packed"));
    size_t room = measure ? measure(sizes.data()) : 0;
    Buffer &workspace = buffers.emplace_back(
        driver, 1, static_cast<int64_t>(std::min<size_t>(room, INT64_MAX)), 0,
        0);
    workspace.upload(call.round && !driver.failure
                         ? workspaceContents(call.round, room).data()
                         : nullptr);

    CUstream stream = nullptr;
    driver.call(KILN_CU(cuStreamCreate), &stream, CU_STREAM_DEFAULT);
    invoke(call.entry + (isStrided ? "_dl_packed" : "_packed"), context, stream,
           words.data(), workspace.address(), room);
    driver.call(KILN_CU(cuStreamSynchronize), stream);
    driver.call(KILN_CU(cuStreamDestroy), stream);

    auto buffer = buffers.begin();
    for (auto [parameter, argument] : llvm::zip(parameters, arguments))
      if (argument.tensor)
        (buffer++)->download(inQuotes(parameter.name),
                             argument.tensor->getBytes().data(),
                             parameter.isWritten());
    workspace.download("the workspace", nullptr, true);
  }

  const DeviceCall &call;
  ArrayRef<Parameter> parameters;
  llvm::MutableArrayRef<Argument> arguments;
  Driver driver;
  void *library = nullptr;
  std::deque<Buffer> buffers;
  std::deque<std::vector<int64_t>> strides;
  std::deque<Descriptor> descriptors;
};

} // namespace

HeldDevice::HeldDevice(int ordinal) {
  Driver driver;
  CUcontext primary = nullptr;
  driver.call(KILN_CU(cuDeviceGet), &device, ordinal);
  driver.call(KILN_CU(cuDevicePrimaryCtxRetain), &primary, device);
  isHeld = !driver.failure;
}

HeldDevice::~HeldDevice() {
  if (isHeld)
    Driver().call(KILN_CU(cuDevicePrimaryCtxRelease), device);
}

std::optional<Failure> useSimulator(ArrayRef<std::string> names) {
  std::optional<std::string> path = findShipped("lib/sim/libcuda.so.1");
  if (!path)
    return Failure{
        "the simulated device, lib/sim/libcuda.so.1, is missing from "
        "this installation"};
  setenv("KILN_SIM_DEVICE", llvm::join(names, ",").c_str(), /*overwrite=*/1);
  // Once it is loaded, every request for the driver's name finds it.
  if (!dlopen(path->c_str(), RTLD_NOW))
    return Failure{dlerror()};
  return std::nullopt;
}

Result<std::string> findDevice() {
  Driver driver;
  int device = 0, major = 0, minor = 0;
  driver.call(KILN_CU(cuDeviceGet), &device, 0);
  driver.call(KILN_CU(cuDeviceGetAttribute), &major,
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver.call(KILN_CU(cuDeviceGetAttribute), &minor,
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  if (driver.failure)
    return *driver.failure;
  return std::to_string(major) + "." + std::to_string(minor);
}

Result<int64_t> countMultiprocessors(int ordinal) {
  Driver driver;
  int device = 0, count = 0;
  driver.call(KILN_CU(cuDeviceGet), &device, ordinal);
  driver.call(KILN_CU(cuDeviceGetAttribute), &count,
              CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  if (driver.failure)
    return *driver.failure;
  return int64_t{count};
}

std::optional<Failure> callOnDevice(const DeviceCall &call,
                                    ArrayRef<Parameter> parameters,
                                    llvm::MutableArrayRef<Argument> arguments) {
  return Session(call, parameters, arguments).run();
}

} // namespace kiln::execution
