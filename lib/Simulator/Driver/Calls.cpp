// Frames each call: the lock, the trace, and the code for what it throws.

#include "Driver/Driver.h"

#include <mutex>

namespace kiln::sim {
namespace {

CUresult codeOf(FaultKind kind) {
  switch (kind) {
  case FaultKind::InvalidPtx:
    return CUDA_ERROR_INVALID_PTX;
  case FaultKind::InvalidImage:
    return CUDA_ERROR_INVALID_IMAGE;
  case FaultKind::NoImage:
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  case FaultKind::IllegalAddress:
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  case FaultKind::Misaligned:
    return CUDA_ERROR_MISALIGNED_ADDRESS;
  case FaultKind::IllegalInstruction:
    return CUDA_ERROR_ILLEGAL_INSTRUCTION;
  case FaultKind::Deadlock:
    return CUDA_ERROR_LAUNCH_TIMEOUT;
  case FaultKind::TensorMemoryLeak:
    return CUDA_ERROR_TENSOR_MEMORY_LEAK;
  case FaultKind::Assert:
    return CUDA_ERROR_ASSERT;
  case FaultKind::Hazard:
  case FaultKind::Trap:
    break;
  }
  return CUDA_ERROR_LAUNCH_FAILED;
}

/// The driver is never destroyed: clients call it from their own destructors.
struct Process {
  std::recursive_mutex mutex;
  Driver driver;
  /// Set if the environment is no good, which fails every call.
  CUresult brokenSettings = CUDA_SUCCESS;
  bool busy = false;

  Process() {
    try {
      driver.startLog();
    } catch (const Refusal &refusal) {
      printError(refusal.reason);
      brokenSettings = refusal.code;
    }
  }
};

CUresult attempt(Driver &driver, const Call &call,
                 void (*body)(Driver &, const void *), const void *closure) {
  try {
    if (call.stream)
      driver.log.note("stream", *call.stream);
    if (call.name)
      driver.log.begin(call.name);
    require(driver.initialized || !call.needsInit, CUDA_ERROR_NOT_INITIALIZED,
            "cuInit has not been called");
    body(driver, closure);
    return CUDA_SUCCESS;
  } catch (const Refusal &refusal) {
    if (!refusal.reason.empty()) {
      driver.lastReport = refusal.reason;
      driver.log.noteText("reason", refusal.reason);
    }
    return refusal.code;
  } catch (const Fault &fault) {
    return driver.report(fault);
  }
}

} // namespace

CUresult runCall(const Call &call, void (*body)(Driver &, const void *),
                 const void *closure) noexcept {
  try {
    static Process &process = *new Process;
    std::scoped_lock lock(process.mutex);
    if (process.brokenSettings && call.name &&
        !std::string_view(call.name).starts_with("cuGetError"))
      return process.brokenSettings;
    // Only a host function can get here while a call is open, and may not.
    if (std::exchange(process.busy, true))
      return CUDA_ERROR_NOT_PERMITTED;
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    try {
      result = attempt(process.driver, call, body, closure);
    } catch (const std::bad_alloc &) {
      result = CUDA_ERROR_OUT_OF_MEMORY;
    } catch (const std::exception &error) {
      printError(concat("internal failure: ", error.what()));
      result = CUDA_ERROR_UNKNOWN;
    }
    process.busy = false;
    if (call.name)
      process.driver.log.end(call.name, result);
    return result;
  } catch (...) {
    return CUDA_ERROR_UNKNOWN;
  }
}

void printError(const std::string &message) {
  std::fprintf(stderr, "kiln-sim: error: %s\n", message.c_str());
}

CUresult Driver::report(const Fault &fault) {
  lastReport = fault.message;
  printError(fault.message);
  return codeOf(fault.kind);
}

} // namespace kiln::sim
