// Keeps the tensors of one call on a device, and calls and times built
// libraries on them.

#ifndef KILN_TUNING_RIG_H
#define KILN_TUNING_RIG_H

#include "kiln/Driver/Driver.h"
#include "kiln/Tuning/Reference.h"

namespace kiln::tuning {

/// The name that a library must be built with.
inline constexpr char kLibraryName[] = "timed";
inline constexpr char kLibraryFile[] = "libtimed.so";

/// In seconds a call, over the rounds of a measurement.
struct Timing {
  double median;
  /// From the first quartile to the third.
  double spread;
};

/// A rig frees nothing: it is made in a worker, and lasts as long as that does.
/// Its first failure is final.
class Rig {
public:
  /// On the simulated device, where time means nothing, it calls sparingly.
  Rig(const Problem &problem, bool isSimulated);

  /// Is told the name of each kernel, once that is launched.
  using Watcher = llvm::function_ref<void(llvm::StringRef)>;

  /// Calls the library once, on outputs as the problem has them. The written
  /// tensors of the result are valid until the next call.
  Result<llvm::ArrayRef<execution::Argument>> call(const std::string &path,
                                                   Watcher watcher = {});

  /// For a watcher: waits for the launches so far, and reads the bytes from
  /// `offset` on of an entry's argument, or of the scratch tensor of that name.
  std::optional<Failure> read(mlir::Value tensor, int64_t offset,
                              llvm::MutableArrayRef<uint8_t> bytes);

  /// Each library is a graph of back-to-back calls that rotate through copies
  /// of the tensors, to leave the L2 behind. The graphs take turns.
  Result<std::vector<Timing>> time(llvm::ArrayRef<std::string> paths,
                                   int64_t rounds);

  /// The seconds that one call spends in each of the entry's `loops` as a phase
  /// of a fused kernel. They are 0 for a loop that is launched singly.
  Result<std::vector<double>> timePhases(const std::string &path, size_t loops);

  /// Each launch of one call on its stream, with its seconds. Their events keep
  /// them from overlapping. The library must have been timed.
  Result<std::vector<std::pair<std::string, double>>>
  timeLaunches(const std::string &path);

  /// False if the tensors are so small that all their copies fit the L2.
  bool leavesCache() const { return isPastCache; }

private:
  struct Library {
    void *code = nullptr, *context = nullptr;
    CUgraphExec graph = nullptr;
    CUdeviceptr workspace = 0;
    size_t workspaceBytes = 0;
  };

  void upload();
  Library &load(const std::string &path);
  void enqueue(const Library &library, int64_t copy);
  void enqueue(const Library &library, Watcher watcher);
  void capture(Library &library);
  void *find(const Library &library, const std::string &suffix);
  template <typename... Arguments>
  void invoke(const Library &library, const std::string &suffix,
              Arguments... arguments);

  const Problem &problem;
  Driver driver;
  CUstream stream = nullptr;
  int64_t copies = 2, calls = 2;
  bool isPastCache = false;
  CUdeviceptr workspace = 0;
  size_t workspaceBytes = 0;
  /// For each argument: its first copy, and the bytes from one to the next.
  std::vector<CUdeviceptr> addresses;
  std::vector<uint64_t> pitches;
  std::vector<execution::Argument> results;
  std::map<std::string, Library> libraries;
  /// Of the call that is being watched.
  llvm::StringMap<CUdeviceptr> scratch;
};

} // namespace kiln::tuning

#endif // KILN_TUNING_RIG_H
