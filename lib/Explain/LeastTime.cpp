// Divides counted work by a device's peak rates.

#include "kiln/Explain/Work.h"

namespace kiln::explain {

std::optional<double> LeastTime::whole() const {
  return products && memory ? std::max(products, memory) : std::nullopt;
}

llvm::StringRef LeastTime::boundBy() const {
  return products > memory ? "products" : "memory";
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
    bool widened = type == "fp8" &&
                   !target.architecture->has(target::Capability::MmaSyncFp8) &&
                   !target.architecture->has(target::Capability::Wgmma);
    auto rate = device.peakRates.find(widened ? "f16" : type);
    if (rate == device.peakRates.end())
      return time;
    (type == "f32" ? beside : onTensorCores) += operations / rate->second;
  }
  time.products = std::max(onTensorCores, beside);
  return time;
}

} // namespace kiln::explain
