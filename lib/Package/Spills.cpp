// Assembles an image, and tries again for the kernels that spill.
//
// A remedy has its costs, and only ptxas knows whether a kernel needs one. None
// changes a result, so the plan does not depend on them.

#include "Steps.h"

#include "kiln/Dialect/Warp/Analysis/Registers.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace kiln::package {

/// The shares after each consumer has taken up to so many steps of registers
/// from the producer, or has given them. Nothing if none can move.
static std::optional<RoleRegisters> trade(RoleRegisters planned,
                                          const Kernel &kernel, int64_t steps,
                                          const target::Limits &limits) {
  int64_t groups = kernel.launch.getThreads() / layout::kGroupThreads - 1;
  int64_t atLaunch = kernel.resources.registers;
  int64_t least = std::max(planned.producer / 2 - warp::kRegisterStep,
                           warp::kLeastProducerRegisters);
  for (; steps != 0; steps += steps > 0 ? -1 : 1) {
    int64_t gain = steps * warp::kRegisterStep;
    RoleRegisters shares{planned.consumer + gain,
                         planned.producer - gain * groups};
    if (shares.producer >= least && shares.producer <= atLaunch &&
        shares.consumer >= atLaunch &&
        shares.consumer <= limits.registersPerThread)
      return shares;
  }
  return std::nullopt;
}

namespace {

/// Keeps, for each kernel, the remedy with which it has spilled least.
class RemedySearch {
public:
  RemedySearch(DeviceCode &code, const ImageOptions &options)
      : code(code), options(options) {}

  /// An image of these kernels with their best remedies, not yet assembled.
  Result<Image> emit(const Image &like, ArrayRef<Kernel> kernels) {
    Remedies remedies;
    for (const Kernel &kernel : kernels)
      remedies[kernel.name] = best.lookup(kernel.name);
    return emit(like, remedies);
  }

  /// Searches for those kernels of an assembled image that it has not seen.
  /// Gives whether any spills less.
  bool improve(const Image &image);

private:
  using Change = function_ref<bool(const Kernel &, Remedy &)>;

  Result<Image> emit(const Image &like, const Remedies &remedies);
  bool attempt(const Image &image, Change change);

  DeviceCode &code;
  const ImageOptions &options;
  Remedies best;
  /// The remedies that spill least, on which the next attempts build. One is
  /// not the best if it only shrinks a harmless spill, which is not worth more
  /// instructions.
  Remedies leads;
  /// The bytes that each kernel in the search spills with its lead.
  llvm::StringMap<int64_t> fewest;
};

} // namespace

Result<Image> RemedySearch::emit(const Image &like, const Remedies &remedies) {
  Result<std::string> ptx = code.emit(remedies);
  if (!ptx)
    return ptx.failure();
  Image image{.architecture = like.architecture, .ptx = std::move(*ptx)};
  for (const Kernel &kernel : like.kernels)
    if (remedies.contains(kernel.name))
      image.kernels.emplace_back(kernel).roleRegisters =
          remedies.at(kernel.name).registers;
  return image;
}

/// Assembles the kernels that still spill, each as `change` leaves its lead,
/// unless that declines.
bool RemedySearch::attempt(const Image &image, Change change) {
  Remedies tried;
  for (const Kernel &kernel : image.kernels)
    if (Remedy remedy = leads.lookup(kernel.name);
        fewest.lookup(kernel.name) > 0 && change(kernel, remedy))
      tried[kernel.name] = remedy;
  if (tried.empty())
    return false;
  // ptxas may refuse a remedy, such as too few registers for a wide WGMMA.
  Result<Image> trial = emit(image, tried);
  if (!trial || runPtxas(*trial, options))
    return false;
  bool hasImproved = false;
  for (const Kernel &kernel : trial->kernels) {
    int64_t spilled = kernel.resources.spillStores;
    if (spilled >= fewest[kernel.name] ||
        countNotes(*trial, kernel) > countNotes(image, kernel))
      continue;
    leads[kernel.name] = tried[kernel.name];
    if (!isHarmless(std::exchange(fewest[kernel.name], spilled), image) ||
        spilled == 0) {
      best[kernel.name] = tried[kernel.name];
      hasImproved = true;
    }
  }
  return hasImproved;
}

bool RemedySearch::improve(const Image &image) {
  fewest.clear();
  for (const Kernel &kernel : image.kernels)
    if (best.try_emplace(kernel.name).second)
      fewest[kernel.name] = kernel.resources.spillStores;
  bool hasImproved = false;
  for (auto extent :
       {Rematerialization::OutsideMainLoops, Rematerialization::Everywhere})
    hasImproved |= attempt(image, [&](const Kernel &, Remedy &remedy) {
      remedy.extent = extent;
      return true;
    });
  // A fast kernel gains more from its blocks than a harmless spill costs it.
  hasImproved |= attempt(image, [&](const Kernel &kernel, Remedy &remedy) {
    remedy.givesUpOccupancy = true;
    return kernel.launch &&
           !kernel.function->hasAttr(
               NVVM::NVVMDialect::getMinctasmAttrName()) &&
           (!isHarmless(fewest[kernel.name], image) ||
            kernel.function->hasAttr(warp::kGeneralAttr));
  });
  // ptxas does not say which role spills.
  for (int64_t steps : {4, 1, -1, -3})
    hasImproved |= attempt(image, [&](const Kernel &kernel, Remedy &remedy) {
      std::optional<RoleRegisters> planned = code.roleRegistersOf(kernel.name);
      remedy.registers =
          planned && kernel.launch
              ? trade(*planned, kernel, steps, image.architecture.limits)
              : std::nullopt;
      return remedy.registers.has_value();
    });
  return hasImproved;
}

LogicalResult assembleWithFewestSpills(Image &image, DeviceCode &code,
                                       MLIRContext *context,
                                       const ImageOptions &options) {
  RemedySearch search(code, options);
  // A remedy makes the whole image compile again. Tilings seldom need one, so
  // where they are most of the work, the other kernels find theirs first.
  constexpr size_t kManyTilings = 64;
  auto others =
      llvm::filter_to_vector<0>(image.kernels, [](const Kernel &kernel) {
        return !kernel.function->hasAttr(warp::kTilingAttr);
      });
  if (!others.empty() && image.kernels.size() >= others.size() + kManyTilings)
    if (Result<Image> probe = search.emit(image, others);
        probe && !runPtxas(*probe, options))
      search.improve(*probe);

  do {
    Result<Image> whole = search.emit(image, image.kernels);
    if (!whole)
      return report(context, whole.failure());
    image = std::move(*whole);
    if (failed(assemble(image, context, options)))
      return failure();
  } while (search.improve(image));
  return reportComplaints(image, context, options);
}

} // namespace kiln::package
