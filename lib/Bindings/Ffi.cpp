// Makes an entry of a built library a TVM-FFI function. TVM-FFI turns each
// framework's arrays into DLPack tensors, and knows PyTorch's current stream.

#include "PackedEntry.h"

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

#include <array>
#include <atomic>
#include <memory>
#include <vector>

namespace ffi = tvm::ffi;

namespace kiln::bindings {
namespace {

/// One letter for each argument of the entry's `_dl_packed` form.
enum Kind : char {
  Tensor = 't',
  /// A tensor of the shape [1], for which one with no dimensions may stand.
  OneElement = 'o',
  SignedNibbles = 's',
  UnsignedNibbles = 'u',
  FloatNibbles = 'e',
  F32 = 'f',
  F64 = 'd',
  I32 = 'i',
  I64 = 'l',
  Bool = 'b',
};

/// A tensor with another description than its framework gave it.
struct View {
  explicit View(const DLTensor &original)
      : tensor(original),
        shape(original.shape, original.shape + original.ndim) {}

  void addDimension();
  /// Takes bytes as pairs of four-bit elements.
  void splitBytes(Kind kind);

  DLTensor tensor;
  std::vector<int64_t> shape, strides;
};

class BoundEntry {
public:
  explicit BoundEntry(std::string kinds) : kinds(std::move(kinds)) {}

  void addDevice(int32_t device, PackedEntry entry);
  /// Takes the entry's arguments, and then perhaps a workspace and a stream.
  /// Gives false, having done nothing, if the tensors are on no device that has
  /// been added, or if the call is refused without those last two.
  bool call(ffi::PackedArgs given);

private:
  struct OnDevice {
    PackedEntry entry;
    std::atomic<bool> isAdded = false;
  };

  std::string kinds;
  std::array<OnDevice, 64> devices = {};
};

} // namespace

void View::addDimension() {
  shape = {1};
  tensor.ndim = 1;
  tensor.shape = shape.data();
  tensor.strides = nullptr;
}

void View::splitBytes(Kind kind) {
  tensor.dtype.code = kind == FloatNibbles    ? kDLFloat4_e2m1fn
                      : kind == SignedNibbles ? kDLInt
                                              : kDLUInt;
  tensor.dtype.bits = 4;
  shape.back() *= 2;
  tensor.shape = shape.data();
  if (!tensor.strides)
    return;
  for (int i = 0; i + 1 < tensor.ndim; ++i)
    strides.push_back(2 * tensor.strides[i]);
  strides.push_back(shape.back() == 2 ? 1 : tensor.strides[tensor.ndim - 1]);
  tensor.strides = strides.data();
}

void BoundEntry::addDevice(int32_t device, PackedEntry entry) {
  if (device < 0 || device >= std::ssize(devices))
    TVM_FFI_THROW(RuntimeError)
        << "only the first " << devices.size() << " devices can be used";
  devices[device].entry = entry;
  devices[device].isAdded = true;
}

static kiln_value toScalar(Kind kind, ffi::AnyView given) {
  switch (kind) {
  case F32:
    return {.f32 = static_cast<float>(given.cast<double>())};
  case F64:
    return {.f64 = given.cast<double>()};
  case Bool:
    return {.boolean = given.cast<bool>()};
  default:
    break;
  }
  int64_t number = given.cast<int64_t>();
  if (kind == I64)
    return {.i64 = number};
  if (number != static_cast<int32_t>(number))
    TVM_FFI_THROW(ValueError) << number << " does not fit in an i32";
  return {.i32 = static_cast<int32_t>(number)};
}

bool BoundEntry::call(ffi::PackedArgs given) {
  int count = static_cast<int>(kinds.size());
  if (given.size() != count && given.size() != count + 2)
    TVM_FFI_THROW(TypeError) << "expected " << count << " arguments";
  std::vector<kiln_value> values(count);
  std::vector<std::unique_ptr<View>> views;
  const DLTensor *onDevice = nullptr;
  for (int i = 0; i < count; ++i) {
    auto kind = static_cast<Kind>(kinds[i]);
    bool hasNibbles = kind == SignedNibbles || kind == UnsignedNibbles ||
                      kind == FloatNibbles;
    if (kind != Tensor && kind != OneElement && !hasNibbles) {
      values[i] = toScalar(kind, given[i]);
      continue;
    }
    const DLTensor *tensor = given[i].cast<DLTensor *>();
    if (hasNibbles && tensor->dtype.code <= kDLUInt &&
        tensor->dtype.bits == 8 && tensor->ndim > 0) {
      views.emplace_back(std::make_unique<View>(*tensor))->splitBytes(kind);
      tensor = &views.back()->tensor;
    } else if (kind == OneElement && tensor->ndim == 0) {
      views.emplace_back(std::make_unique<View>(*tensor))->addDimension();
      tensor = &views.back()->tensor;
    }
    values[i].pointer = tensor;
    if (!onDevice && (tensor->device.device_type == kDLCUDA ||
                      tensor->device.device_type == kDLCUDAManaged))
      onDevice = tensor;
  }
  int32_t device = onDevice ? onDevice->device.device_id : -1;
  if (device < 0 || device >= std::ssize(devices) || !devices[device].isAdded)
    return false;

  void *stream = TVMFFIEnvGetStream(kDLCUDA, device);
  char *workspace = nullptr;
  // With this size, a call is refused if it could use a workspace.
  size_t workspaceBytes = given.size() == count ? SIZE_MAX : 0;
  if (given.size() > count && given[count] != nullptr) {
    const DLTensor *room = given[count].cast<DLTensor *>();
    if (!ffi::IsContiguous(*room) ||
        room->device.device_type != onDevice->device.device_type ||
        room->device.device_id != device)
      TVM_FFI_THROW(RuntimeError)
          << "'workspace' must be contiguous and on the tensors' device";
    workspace = static_cast<char *>(room->data) + room->byte_offset;
    workspaceBytes = ffi::GetDataSize(*room);
  }
  if (given.size() > count && given[count + 1] != nullptr)
    stream = reinterpret_cast<void *>(given[count + 1].cast<int64_t>());
  const PackedEntry &entry = devices[device].entry;
  kiln_status status = entry.function(entry.context, stream, values.data(),
                                      workspace, workspaceBytes);
  if (status.code == KILN_INVALID_ARGUMENT && given.size() == count)
    return false;
  if (status.code != KILN_SUCCESS)
    TVM_FFI_THROW(RuntimeError) << status.message;
  return true;
}

/// Gives `call` and `addDevice` of a new entry.
static ffi::Array<ffi::Function> bind(std::string kinds) {
  auto bound = std::make_shared<BoundEntry>(std::move(kinds));
  auto call = [bound](ffi::PackedArgs given, ffi::Any *result) {
    *result = bound->call(given);
  };
  auto addDevice = [bound](int32_t device, void *function, void *context) {
    bound->addDevice(
        device, {reinterpret_cast<PackedEntry::Function>(function), context});
  };
  return {ffi::Function::FromPacked(call), ffi::Function::FromTyped(addDevice)};
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(bind, kiln::bindings::bind)

} // namespace kiln::bindings
