// Divides counted work by a device's peak rates.

#include "kiln/Explain/Work.h"

namespace kiln::explain {

std::optional<double> LeastTime::whole() const {
  return products && memory ? std::max(products, memory) : std::nullopt;
}

llvm::StringRef LeastTime::boundBy() const {
  return products > memory ? "matmuls" : "memory";
}

/// Whether the tensor cores take fp8 as it is. Otherwise Kiln or ptxas widens
/// it to f16.
static bool multipliesFp8(const target::Architecture &architecture) {
  using enum target::Capability;
  return architecture.has(Wgmma) || architecture.has(Tcgen05) ||
         (architecture.has(MmaSyncFp8) && !architecture.has(Fp8MmaEmulated));
}

LeastTime leastTime(const Work &work, const target::Target &target) {
  LeastTime time;
  if (!target.device)
    return time;
  const target::Device &device = *target.device;
  if (std::optional<double> rate = device.globalMemory.bytesPerSecond)
    time.memory = work.bytes / *rate;
  // The tensor cores and the f32 units work side by side.
  double onTensorCores = 0;
  double beside = 0;
  for (const auto &[type, operations] : work.operations) {
    bool widened = type == "fp8" && !multipliesFp8(*target.architecture);
    auto rate = device.peakRates.find(widened ? "f16" : type);
    if (rate == device.peakRates.end())
      return time;
    (type == "f32" ? beside : onTensorCores) += operations / rate->second;
  }
  time.products = std::max(onTensorCores, beside);
  return time;
}

} // namespace kiln::explain
