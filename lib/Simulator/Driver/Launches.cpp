// The driver's calls that launch kernels, and what they refuse.

#include "Driver/Driver.h"
#include "Driver/Occupancy.h"
#include "Machine/Chain.h"

#include <cstring>
#include <span>

using namespace kiln;
using namespace kiln::sim;

namespace {

/// The launch that a configuration asks for, without its arguments.
struct Request {
  Launch launch;
  bool overlapsPrevious = false;
  bool cooperative = false;
  /// In place of the stream's.
  std::optional<int> priority;
};

void applyAttributes(const CUlaunchConfig &config, Request &request) {
  require(config.attrs || !config.numAttrs, CUDA_ERROR_INVALID_VALUE,
          "the attributes are null");
  for (const CUlaunchAttribute &attribute :
       std::span(config.attrs, config.numAttrs)) {
    const CUlaunchAttributeValue &value = attribute.value;
    switch (attribute.id) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      request.launch.cluster = {value.clusterDim.x, value.clusterDim.y,
                                value.clusterDim.z};
      request.launch.explicitCluster = true;
      break;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
      request.overlapsPrevious = value.programmaticStreamSerializationAllowed;
      break;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
      request.cooperative = value.cooperative;
      break;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
      request.priority = value.priority;
      break;
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      break;
    default:
      throw Refusal{CUDA_ERROR_NOT_SUPPORTED,
                    "a launch attribute is not simulated"};
    }
  }
}

void settleCluster(const Function &function, Launch &launch) {
  const target::Architecture &architecture = function.code->architecture;
  const LaunchBounds &bounds = function.kernel->bounds;
  if (bounds.requiredCluster) {
    require(!launch.explicitCluster ||
                launch.cluster == *bounds.requiredCluster,
            CUDA_ERROR_INVALID_CLUSTER_SIZE,
            "the kernel requires another cluster size");
    launch.cluster = *bounds.requiredCluster;
    launch.explicitCluster = true;
  }
  require(launch.explicitCluster || !bounds.explicitCluster,
          CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "the kernel requires a cluster size");
  auto most = uint64_t(architecture.limits.clusterSize);
  if (function.allowsLargeClusters &&
      architecture.has(target::Capability::Clusters))
    most *= 2;
  Dim3 size = launch.cluster;
  require(std::max({size.x, size.y, size.z}) <= most && size.volume() > 0 &&
              size.volume() <= most,
          CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "the device has no cluster of that size");
}

Request readConfig(const Function &function, const CUlaunchConfig *config) {
  require(config, CUDA_ERROR_INVALID_VALUE, "the configuration is null");
  Request request;
  Launch &launch = request.launch;
  launch.kernel = function.kernel;
  launch.grid = {config->gridDimX, config->gridDimY, config->gridDimZ};
  launch.block = {config->blockDimX, config->blockDimY, config->blockDimZ};
  launch.dynamicShared = config->sharedMemBytes;
  launch.registersPerThread = alignUp(function.registers, 8);
  applyAttributes(*config, request);
  settleCluster(function, launch);
  auto most = uint64_t(function.code->architecture.limits.threadsPerBlock);
  require(launch.block.x <= most && launch.block.y <= most &&
              launch.block.z <= maxBlockDepth && launch.block.volume() > 0 &&
              launch.block.volume() <= most,
          CUDA_ERROR_INVALID_VALUE, "the block is empty or too large");
  launch.residentClusters = residentClusters(function, launch);
  return request;
}

void checkFits(const Function &function, const Request &request) {
  const Launch &launch = request.launch;
  const target::Limits &limits = function.code->architecture.limits;
  const LaunchBounds &bounds = function.kernel->bounds;
  require(launch.grid.x && launch.grid.y && launch.grid.z &&
              launch.grid.x <= limits.gridX && launch.grid.y <= limits.gridY &&
              launch.grid.z <= limits.gridZ,
          CUDA_ERROR_INVALID_VALUE, "the grid is empty or too large");
  for (unsigned axis = 0; axis < 3; ++axis)
    require(launch.grid[axis] % launch.cluster[axis] == 0,
            CUDA_ERROR_INVALID_CLUSTER_SIZE,
            "the cluster does not divide the grid");
  require(launch.block == bounds.requiredThreads.value_or(launch.block) &&
              launch.block.volume() <=
                  bounds.maxThreads.value_or(launch.block).volume(),
          CUDA_ERROR_INVALID_VALUE, "the block breaks the kernel's bounds");
  require(launch.dynamicShared <= function.maxDynamicShared,
          CUDA_ERROR_INVALID_VALUE,
          "the launch asks for more dynamic shared memory than the function "
          "allows");
  require(
      launch.residentClusters > 0, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
      "an SM has too few registers or too little shared memory for the block");
  require(!request.cooperative ||
              launch.clusters().volume() <= launch.residentClusters,
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
          "the blocks cannot all be resident");
}

std::vector<uint8_t> copyArguments(const Kernel &kernel, void **arguments,
                                   void **extra) {
  require(!arguments || !extra, CUDA_ERROR_INVALID_VALUE,
          "the arguments are given twice");
  std::vector<uint8_t> bytes(kernel.parameterBytes);
  if (arguments) {
    for (const Parameter &parameter : kernel.parameters) {
      require(*arguments, CUDA_ERROR_INVALID_VALUE, "an argument is null");
      std::memcpy(&bytes[parameter.offset], *arguments++, parameter.size);
    }
    return bytes;
  }
  const uint8_t *buffer = nullptr;
  size_t size = 0;
  for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
      buffer = static_cast<const uint8_t *>(extra[1]);
    else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
      size = *static_cast<const size_t *>(extra[1]);
  }
  require(bytes.empty() || (buffer && size >= bytes.size()),
          CUDA_ERROR_INVALID_VALUE, "the arguments are missing");
  std::copy_n(buffer, bytes.size(), bytes.begin());
  return bytes;
}

void runKernels(Driver &driver, const Task &task) {
  std::vector<const Launch *> launches = {task.work.launch.get()};
  for (const TaskPtr &dependent : task.dependents)
    launches.push_back(dependent->work.launch.get());
  const Device &device = *task.context->device;
  Chain(std::move(launches),
        {device.architecture->limits, device.sms, driver.checksHazards,
         driver.memory, driver.random, driver.time})
      .run();
}

void launchKernel(Driver &driver, const CUlaunchConfig *config,
                  CUfunction handle, void **arguments, void **extra) {
  const Function &function = *driver.functions[handle];
  driver.log.noteText("kernel", function.kernel->name);
  Request request = readConfig(function, config);
  driver.log.note("blocks", request.launch.grid.volume());
  driver.log.note("threads", request.launch.block.volume());
  driver.log.note("cluster", request.launch.cluster.volume());
  driver.log.note("shared", request.launch.dynamicShared);
  driver.log.note("dependent", uint64_t{request.overlapsPrevious});
  driver.log.note("cooperative", uint64_t{request.cooperative});
  Stream &stream = driver.stream(config->hStream);
  driver.log.noteSigned("priority", request.priority.value_or(stream.priority));
  require(function.context == driver.context() &&
              function.context == stream.context,
          CUDA_ERROR_INVALID_HANDLE,
          "the function or the stream is not of the current context");
  checkFits(function, request);
  request.overlapsPrevious &=
      function.code->architecture.has(target::Capability::DependentLaunch);
  request.launch.parameters = copyArguments(*function.kernel, arguments, extra);
  auto run = [&driver, code = function.code](Task &task) {
    runKernels(driver, task);
  };
  driver.submit(stream,
                {CU_GRAPH_NODE_TYPE_KERNEL, std::move(run),
                 std::make_shared<const Launch>(std::move(request.launch)),
                 request.overlapsPrevious});
  if (driver.launchesBlock && !stream.capture)
    driver.synchronize(stream);
}

} // namespace

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                          void **arguments, void **extra) {
  return call({__func__, config ? config->hStream : nullptr},
              [&](Driver &driver) {
                launchKernel(driver, config, function, arguments, extra);
              });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned shared, CUstream stream,
                        void **arguments, void **extra) {
  CUlaunchConfig config{gridX,  gridY,  gridZ,  blockX,  blockY,
                        blockZ, shared, stream, nullptr, 0};
  return call({__func__, stream}, [&](Driver &driver) {
    launchKernel(driver, &config, function, arguments, extra);
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks,
                                                     CUfunction function,
                                                     int threads,
                                                     size_t shared) {
  return call({__func__}, [&](Driver &driver) {
    require(threads > 0, CUDA_ERROR_INVALID_VALUE, "the block is empty");
    driver.context();
    output(blocks) =
        int(blocksPerSm(*driver.functions[function], threads, shared));
  });
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config) {
  return call({__func__}, [&](Driver &driver) {
    require(driver.context()->device->architecture->has(
                target::Capability::Clusters),
            CUDA_ERROR_NOT_SUPPORTED, "the device has no clusters");
    Launch launch = readConfig(*driver.functions[function], config).launch;
    require(launch.explicitCluster, CUDA_ERROR_INVALID_CLUSTER_SIZE,
            "no cluster size is given");
    output(clusters) = int(launch.residentClusters);
  });
}
