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

/// The key of the peak rate at which `architecture` multiplies `type`.
static std::string rateOf(const std::string &type,
                          const target::Architecture &architecture) {
  using enum target::Capability;
  llvm::StringRef codes = type;
  if (codes.consume_front("scaled ") && !architecture.has(Tcgen05) &&
      !architecture.has(MmaSyncScaled))
    return "bf16";
  if (codes != "fp8")
    return codes.str();
  // A GeForce card halves the rate of plain fp8, but not of the scaled form.
  if (architecture.has(MmaSyncScaled))
    return "i8";
  return multipliesFp8(architecture) ? "fp8" : "f16";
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
    auto rate = device.peakRates.find(rateOf(type, *target.architecture));
    if (rate == device.peakRates.end())
      return time;
    (type == "f32" ? beside : onTensorCores) += operations / rate->second;
  }
  time.products = std::max(onTensorCores, beside);
  return time;
}

} // namespace kiln::explain
