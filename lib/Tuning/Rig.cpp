// Calls and times built libraries on tensors that stay on the device.

#include "kiln/Tuning/Rig.h"

#include "Turn.h"
#include "kiln/Dialect/Tile/IR/Tile.h"
#include "kiln/Support/Text.h"

#include <dlfcn.h>

using namespace kiln::interpreter;
using llvm::ArrayRef;

namespace kiln::tuning {

Rig::Rig(const Problem &problem, bool isSimulated)
    : problem(problem), results(problem.arguments.size()) {
  constexpr int64_t kMostCopies = 512, kFewestCalls = 8, kAlignment = 256;
  int device = 0, cache = 0;
  CUcontext context = nullptr;
  driver.call(KILN_CU(cuDeviceGet), &device, 0);
  driver.call(KILN_CU(cuDeviceGetAttribute), &cache,
              CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device);
  driver.call(KILN_CU(cuDevicePrimaryCtxRetain), &context, device);
  driver.call(KILN_CU(cuCtxSetCurrent), context);
  driver.call(KILN_CU(cuStreamCreate), &stream, CU_STREAM_DEFAULT);

  int64_t footprint = 1;
  for (const Argument &argument : problem.arguments) {
    size_t bytes = argument.tensor ? argument.tensor->getBytes().size() : 0;
    pitches.push_back(llvm::alignTo(bytes, kAlignment));
    footprint += static_cast<int64_t>(bytes);
  }
  if (!isSimulated) {
    copies = std::min(1 + 3 * int64_t{cache} / footprint, kMostCopies);
    calls = copies * llvm::divideCeilSigned(kFewestCalls, copies);
  }
  isPastCache = copies * footprint > cache;
  upload();
}

void Rig::upload() {
  for (auto [parameter, argument, pitch, result] :
       llvm::zip(problem.parameters, problem.arguments, pitches, results)) {
    CUdeviceptr &address = addresses.emplace_back();
    if (parameter.isWritten()) {
      Result<HostTensor> copy = argument.tensor->clone();
      if (copy)
        result.tensor = std::move(*copy);
      else
        driver.failure = copy.failure();
    }
    if (!pitch)
      continue;
    ArrayRef<uint8_t> bytes = argument.tensor->getBytes();
    driver.call(KILN_CU(cuMemAlloc), &address, size_t{pitch * copies});
    driver.call(KILN_CU(cuMemcpyHtoD), address, bytes.data(), bytes.size());
    for (int64_t copy = 1; copy < copies; ++copy)
      driver.call(KILN_CU(cuMemcpyDtoD), address + copy * pitch, address,
                  bytes.size());
  }
}

void *Rig::find(const Library &library, const std::string &suffix) {
  if (driver.failure)
    return nullptr;
  std::string name = kLibraryName + ("_" + suffix);
  void *symbol = dlsym(library.code, name.c_str());
  if (!symbol)
    driver.failure = Failure{"the library has no function " + name};
  return symbol;
}

template <typename... Arguments>
void Rig::invoke(const Library &library, const std::string &suffix,
                 Arguments... arguments) {
  struct Status {
    int32_t code;
    const char *message;
  };
  if (void *symbol = find(library, suffix))
    if (Status status =
            reinterpret_cast<Status (*)(Arguments...)>(symbol)(arguments...);
        status.code)
      driver.failure = Failure{status.message};
}

Rig::Library &Rig::load(const std::string &path) {
  Library &library = libraries[path];
  if (library.code || driver.failure)
    return library;
  library.code = dlopen(path.c_str(), RTLD_NOW);
  if (!library.code)
    driver.failure = Failure{dlerror()};
  invoke(library, "init", &library.context);
  invoke(library, "prepare", library.context);

  std::vector<int64_t> sizes;
  for (auto [parameter, argument] :
       llvm::zip(problem.parameters, problem.arguments))
    if (parameter.kind == execution::Parameter::Size)
      sizes.push_back(argument.scalar.integer);
  if (void *measure = find(library, problem.entry + "_workspace_packed"))
    library.workspaceBytes =
        reinterpret_cast<size_t (*)(const int64_t *)>(measure)(sizes.data());
  // Calls come one at a time, so all libraries share the largest workspace.
  if (library.workspaceBytes > workspaceBytes) {
    workspaceBytes = library.workspaceBytes;
    driver.call(KILN_CU(cuMemAlloc), &workspace, workspaceBytes);
  }
  library.workspace = workspace;
  return library;
}

void Rig::enqueue(const Library &library, int64_t copy) {
  std::vector<uint64_t> words;
  for (auto [parameter, argument, address, pitch] :
       llvm::zip(problem.parameters, problem.arguments, addresses, pitches))
    words.push_back(argument.tensor
                        ? address + copy * pitch
                        : encode(argument.scalar, parameter.element));
  invoke(library, problem.entry + "_packed", library.context, stream,
         words.data(), library.workspace, library.workspaceBytes);
}

void Rig::enqueue(const Library &library, Watcher watcher) {
  using Data = std::pair<Rig *, Watcher>;
  Data data(this, watcher);
  auto onLaunch = +[](void *own, const char *kernel) {
    static_cast<Data *>(own)->second(kernel);
  };
  auto onScratch = +[](void *own, const char *name, CUdeviceptr address) {
    static_cast<Data *>(own)->first->scratch[name] = address;
  };
  invoke(library, "watch_launches", library.context, onLaunch, &data);
  invoke(library, "KILN_watch_scratch", library.context, onScratch);
  enqueue(library, 0);
  invoke(library, "watch_launches", library.context, nullptr, nullptr);
  invoke(library, "KILN_watch_scratch", library.context, nullptr);
}

std::optional<Failure> Rig::read(mlir::Value tensor, int64_t offset,
                                 llvm::MutableArrayRef<uint8_t> bytes) {
  auto made = tensor.getDefiningOp<tile::ScratchOp>();
  CUdeviceptr address =
      made ? scratch.lookup(made.getName().value_or(""))
           : addresses[cast<mlir::BlockArgument>(tensor).getArgNumber()];
  driver.call(KILN_CU(cuCtxSynchronize));
  driver.call(KILN_CU(cuMemcpyDtoH), bytes.data(), address + offset,
              bytes.size());
  return driver.failure;
}

Result<ArrayRef<Argument>> Rig::call(const std::string &path, Watcher watcher) {
  const Library &library = load(path);
  // Nothing that another library left behind may pass for this one's work.
  if (library.workspaceBytes)
    driver.call(KILN_CU(cuMemsetD8), library.workspace, uint8_t{0xFF},
                library.workspaceBytes);
  for (auto [argument, result, address] :
       llvm::zip(problem.arguments, results, addresses))
    if (result.tensor && address)
      driver.call(KILN_CU(cuMemcpyHtoD), address,
                  argument.tensor->getBytes().data(),
                  argument.tensor->getBytes().size());
  driver.call(KILN_CU(cuCtxSynchronize));
  if (watcher)
    enqueue(library, watcher);
  else
    enqueue(library, 0);
  driver.call(KILN_CU(cuStreamSynchronize), stream);
  for (auto [result, address] : llvm::zip(results, addresses))
    if (result.tensor && address)
      driver.call(KILN_CU(cuMemcpyDtoH), result.tensor->getBytes().data(),
                  address, result.tensor->getBytes().size());
  if (driver.failure)
    return *driver.failure;
  return ArrayRef(results);
}

void Rig::capture(Library &library) {
  CUgraph graph = nullptr;
  driver.call(KILN_CU(cuStreamBeginCapture), stream,
              CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  for (int64_t call = 0; call < calls; ++call)
    enqueue(library, call % copies);
  driver.call(KILN_CU(cuStreamEndCapture), stream, &graph);
  driver.call(KILN_CU(cuGraphInstantiateWithFlags), &library.graph, graph,
              0ULL);
  driver.call(KILN_CU(cuGraphDestroy), graph);
}

Result<std::vector<Timing>> Rig::time(ArrayRef<std::string> paths,
                                      int64_t rounds) {
  for (const std::string &path : paths)
    if (Library &library = load(path); !library.graph)
      capture(library);
  CUevent start = nullptr, stop = nullptr;
  driver.call(KILN_CU(cuEventCreate), &start, CU_EVENT_DEFAULT);
  driver.call(KILN_CU(cuEventCreate), &stop, CU_EVENT_DEFAULT);
  std::vector<std::vector<double>> samples(paths.size());
  Turn exclusive;
  for (int64_t round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < paths.size(); ++turn) {
      size_t which = (round + turn) % paths.size();
      CUgraphExec graph = libraries[paths[which]].graph;
      float milliseconds = 0;
      // The first launch keeps the device busy while the timed one is queued.
      driver.call(KILN_CU(cuGraphLaunch), graph, stream);
      driver.call(KILN_CU(cuEventRecord), start, stream);
      driver.call(KILN_CU(cuGraphLaunch), graph, stream);
      driver.call(KILN_CU(cuEventRecord), stop, stream);
      driver.call(KILN_CU(cuEventSynchronize), stop);
      driver.call(KILN_CU(cuEventElapsedTime), &milliseconds, start, stop);
      samples[which].push_back(milliseconds / 1e3 / static_cast<double>(calls));
    }
  }
  if (driver.failure)
    return *driver.failure;

  std::vector<Timing> timings;
  for (std::vector<double> &times : samples) {
    llvm::sort(times);
    size_t quarter = times.size() / 4;
    timings.push_back({times[times.size() / 2],
                       times[times.size() - 1 - quarter] - times[quarter]});
  }
  return timings;
}

Result<std::vector<double>> Rig::timePhases(const std::string &path,
                                            size_t loops) {
  const Library &library = load(path);
  std::vector<int64_t> totals(loops);
  size_t bytes = loops * sizeof(int64_t);
  CUdeviceptr timers = 0;
  driver.call(KILN_CU(cuMemAlloc), &timers, bytes);
  driver.call(KILN_CU(cuMemsetD8), timers, uint8_t{0}, bytes);
  invoke(library, "KILN_time_phases", library.context, timers);
  Turn exclusive;
  for (int64_t call = 0; call < calls; ++call)
    enqueue(library, call % copies);
  invoke(library, "KILN_time_phases", library.context, CUdeviceptr{0});
  driver.call(KILN_CU(cuStreamSynchronize), stream);
  driver.call(KILN_CU(cuMemcpyDtoH), totals.data(), timers, bytes);
  if (driver.failure)
    return *driver.failure;
  std::vector<double> seconds;
  for (int64_t total : totals)
    seconds.push_back(static_cast<double>(total) / 1e9 /
                      static_cast<double>(calls));
  return seconds;
}

Result<std::vector<std::pair<std::string, double>>>
Rig::timeLaunches(const std::string &path) {
  const Library &library = load(path);
  std::vector<std::pair<std::string, double>> launches;
  std::vector<CUevent> events;
  auto mark = [&] {
    driver.call(KILN_CU(cuEventCreate), &events.emplace_back(),
                CU_EVENT_DEFAULT);
    driver.call(KILN_CU(cuEventRecord), events.back(), stream);
  };
  Turn exclusive;
  // The graph keeps the device busy while the launches are queued.
  driver.call(KILN_CU(cuGraphLaunch), library.graph, stream);
  mark();
  enqueue(library, [&](llvm::StringRef kernel) {
    launches.emplace_back(kernel, 0);
    mark();
  });
  driver.call(KILN_CU(cuStreamSynchronize), stream);
  for (auto [number, launch] : llvm::enumerate(launches)) {
    float milliseconds = 0;
    driver.call(KILN_CU(cuEventElapsedTime), &milliseconds, events[number],
                events[number + 1]);
    launch.second = milliseconds / 1e3;
  }
  if (driver.failure)
    return *driver.failure;
  return launches;
}

} // namespace kiln::tuning
