// Runs the interpreter on a thread of its own, which meets the library's call
// after each launch.

#include "kiln/Tuning/Lockstep.h"

#include "kiln/Dialect/Host/IR/SplitK.h"
#include "kiln/Dialect/Tile/IR/Entries.h"
#include "kiln/Execution/Assessment.h"
#include "kiln/Execution/Compare.h"
#include "kiln/Specialize/Specialiser.h"
#include "kiln/Support/Text.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/thread.h"

#include <semaphore>

using namespace mlir;
using namespace kiln::interpreter;

namespace kiln::tuning {

bool repeatsKernels(func::FuncOp entry) {
  return llvm::any_of(tile::kernelsOf(entry), [](tile::ParallelOp loop) {
    return loop->getParentOfType<LoopLikeOpInterface>();
  });
}

void labelForLockstep(func::FuncOp entry) {
  for (auto [number, loop] : llvm::enumerate(tile::kernelsOf(entry))) {
    auto function = loop->getAttrOfType<StringAttr>(tile::kNameAttr);
    loop->setAttr(
        tile::kNameAttr,
        StringAttr::get(entry.getContext(),
                        (function ? function.str() + "_loop" : "loop") +
                            Twine(number)));
  }
  llvm::StringMap<int> uses;
  entry.walk([&](tile::ScratchOp scratch) {
    StringRef name = scratch.getName().value_or("scratch");
    int use = ++uses[name];
    scratch.setName(use > 1 ? (name + " (" + Twine(use) + ")").str()
                            : name.str());
  });
}

std::optional<size_t> findLoop(StringRef kernel) {
  static const llvm::Regex kLabel(".*_loop([0-9]+)_kernel");
  SmallVector<StringRef> groups;
  size_t number = 0;
  if (!kLabel.match(kernel, &groups) || !llvm::to_integer(groups[1], number))
    return std::nullopt;
  return number;
}

static std::string describe(Operation *loop) {
  auto place = loop->getLoc()->findInstanceOf<FileLineColLoc>();
  return place ? llvm::formatv("the loop at {0}:{1}",
                               place.getFilename().getValue(), place.getLine())
               : std::string("a loop");
}

/// The changed elements of a tensor as they stand, in one row.
static Result<HostTensor> pickChanged(const Written &written) {
  Result<HostTensor> picked = HostTensor::create(written.tensor->getElement(),
                                                 std::ssize(written.changed));
  if (!picked)
    return picked;
  picked->tolerances = ZeroedArray<double>(picked->size());
  for (auto [place, index] : llvm::enumerate(written.changed)) {
    picked->set(static_cast<int64_t>(place), written.tensor->get(index));
    picked->tolerances[static_cast<int64_t>(place)] =
        written.tensor->tolerances[index];
  }
  return picked;
}

namespace {

class Lockstep {
public:
  Lockstep(func::FuncOp entry, Rig &rig)
      : entry(entry), loops(tile::kernelsOf(entry)), rig(rig) {}

  /// Leaves the device's results in `arguments`.
  Result<int64_t> run(const std::string &library,
                      MutableArrayRef<Argument> arguments, Options options);

private:
  void meet(StringRef kernel);
  std::optional<Failure> check(const Written &written);

  func::FuncOp entry;
  SmallVector<tile::ParallelOp> loops;
  Rig &rig;
  /// The threads take turns. The interpreter's stands after `kernel`, or has
  /// ended if that is null.
  std::binary_semaphore mayInterpret{0}, mayLaunch{0};
  Operation *kernel = nullptr;
  ArrayRef<Written> pending;
  std::optional<Failure> trouble;
  int64_t verified = 0;
  /// For each loop and each tensor of floats that it writes: why no launch has
  /// verified that yet, or nothing if one has.
  llvm::MapVector<std::pair<Operation *, Value>, std::string> doubts;
};

} // namespace

std::optional<Failure> Lockstep::check(const Written &written) {
  Result<HostTensor> expected = pickChanged(written);
  int64_t pitch = written.tensor->getRowBytes();
  if (auto unread = rig.read(written.root, written.firstRow * pitch,
                             written.tensor->getBytes().slice(
                                 written.firstRow * pitch,
                                 (written.endRow - written.firstRow) * pitch)))
    return unread;
  Result<HostTensor> found = pickChanged(written);
  Result<HostTensor> zeros = HostTensor::create(written.tensor->getElement(),
                                                std::ssize(written.changed));
  for (const Result<HostTensor> *each : {&expected, &found, &zeros})
    if (!*each)
      return each->failure();

  Element element = expected->getElement();
  execution::Comparison comparison = execution::compare(*expected, *found);
  if (comparison.mismatches > 0)
    return Failure{llvm::formatv(
        "after {0}, {1} of {2} sampled elements differ from the "
        "interpreter's: {3}{4} is {5}, expected {6}",
        describe(kernel), comparison.mismatches, expected->size(), written.name,
        written.tensor->describePosition(written.changed[comparison.worst]),
        format(found->get(comparison.worst), element),
        format(expected->get(comparison.worst), element))};
  execution::Assessment assessment = execution::assess(*expected, *zeros, {});
  if (assessment.isSettled)
    verified += assessment.known() - assessment.loose;
  if (!isFloat(element) || written.changed.empty())
    return std::nullopt;
  if (assessment.isSettled)
    doubts[{kernel, written.root}].clear();
  else
    doubts.try_emplace({kernel, written.root},
                       "in " + describe(kernel) + ", " +
                           assessment.describeDoubt(written.name));
  return std::nullopt;
}

/// A loop that is split through the workspace ends with its second kernel. One
/// without iterations may still be launched.
void Lockstep::meet(StringRef launched) {
  std::optional<size_t> number = findLoop(launched);
  if (!kernel || !number || loops[*number] != kernel ||
      launched.contains(("_kernel" + host::kPartialSuffix).str()))
    return;
  for (const Written &written : pending)
    if (!trouble)
      trouble = check(written);
  mayInterpret.release();
  mayLaunch.acquire();
}

Result<int64_t> Lockstep::run(const std::string &library,
                              MutableArrayRef<Argument> arguments,
                              Options options) {
  options.reviewer = [&](Operation *reached, ArrayRef<Written> written) {
    kernel = reached;
    pending = written;
    mayLaunch.release();
    mayInterpret.acquire();
    return failure(trouble.has_value());
  };
  llvm::thread interpreter([&] {
    specialize::HeldDiagnostics diagnostics(entry.getContext());
    if (failed(interpret(entry, arguments, options)) && !trouble)
      trouble = diagnostics.firstError();
    kernel = nullptr;
    mayLaunch.release();
  });
  mayLaunch.acquire();
  auto results = rig.call(library, [&](StringRef launched) { meet(launched); });
  if (!results)
    trouble = results.failure();
  else if (kernel)
    trouble = Failure{"the library did not launch " + describe(kernel)};
  mayInterpret.release();
  interpreter.join();
  if (trouble)
    return *trouble;
  for (const std::string &doubt : llvm::make_second_range(doubts))
    if (!doubt.empty())
      return Failure{"not verified: " + doubt};
  return verified;
}

Result<std::optional<int64_t>>
verifyInLockstep(func::FuncOp entry, const Problem &problem, Rig &rig,
                 const std::string &library, int64_t iterations) {
  bool isFused = false;
  auto results = rig.call(
      library, [&](StringRef kernel) { isFused |= !findLoop(kernel); });
  if (!results)
    return results.failure();
  if (isFused)
    return std::optional<int64_t>();
  auto overlapped = execution::cloneArguments(*results);
  auto arguments = execution::cloneArguments(problem.arguments);
  if (!overlapped || !arguments)
    return (overlapped ? arguments : overlapped).failure();

  // Later launches of a loop differ only in their offsets and their data.
  Sampling sampling{.iterations = iterations, .repeatedIterations = 2};
  Result<int64_t> verified =
      Lockstep(entry, rig)
          .run(library, *arguments,
               {.float64 = true,
                .tolerances = true,
                .multiprocessors = problem.multiprocessors,
                .sampling = &sampling,
                .deviations = true});
  if (!verified)
    return verified.failure();
  // Stopping after each launch has kept the kernels from overlapping.
  bool hasAtomics = false;
  entry.walk([&](Operation *op) { hasAtomics |= tile::isAtomic(op); });
  if (!hasAtomics)
    if (auto change = execution::checkRepeated(problem.parameters, *overlapped,
                                               *arguments, /*round=*/1))
      return *change;
  return std::optional(*verified);
}

} // namespace kiln::tuning
