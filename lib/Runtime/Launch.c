/* Launches a kernel. */

#include "Runtime.h"
#include "kiln/Runtime/Counters.h"

#include <inttypes.h>

static void describe_shape(const int64_t *shape) {
  const int64_t *grid = shape + KILN_SHAPE_GRID;
  const int64_t *block = shape + KILN_SHAPE_BLOCK;
  kiln_explain(" The launch had a grid of %" PRId64 "x%" PRId64 "x%" PRId64
               ", blocks of %" PRId64 "x%" PRId64 "x%" PRId64 " and %" PRId64
               " bytes of dynamic shared memory.",
               grid[0], grid[1], grid[2], block[0], block[1], block[2],
               shape[KILN_SHAPE_SHARED]);
}

/* The compiler knows what the call's own kernels write, so an early kernel may
 * overlap only those. */
static bool launches_dependently(kiln_call *call, const kiln_kernel *kernel,
                                 CUstream stream) {
  bool is_dependent = kernel->flags & KILN_KERNEL_DEPENDENT;
  bool is_safe = !(kernel->flags & KILN_KERNEL_EARLY) ||
                 (call->may_overlap && call->last_stream == stream);
  call->may_overlap = is_dependent && !(kernel->flags & KILN_KERNEL_AWAITED);
  call->last_stream = stream;
  return is_dependent && is_safe;
}

int32_t kiln_launch(int64_t index, CUstream stream, const int64_t *shape,
                    void **arguments) {
  kiln_call *call = kiln_current;
  const kiln_kernel *kernel = &kiln_the_program.kernels[index];
  /* Sizing the grid may have failed. */
  if (call->code)
    return call->code;
  uint64_t bits = 0;
  for (int i = 0; i <= KILN_SHAPE_SHARED; ++i)
    bits |= (uint64_t)shape[i];
  if (bits > UINT32_MAX) {
    kiln_fail(call, KILN_LAUNCH_FAILED,
              "the shape of the launch of %s is negative or too large.",
              kernel->name);
    describe_shape(shape);
    return call->code;
  }

  const int64_t *grid = shape + KILN_SHAPE_GRID;
  const int64_t *block = shape + KILN_SHAPE_BLOCK;
  const int64_t *cluster = shape + KILN_SHAPE_CLUSTER;
  CUlaunchAttribute attributes[4];
  unsigned count = 0;
  bool is_single = cluster[0] == 1 && cluster[1] == 1 && cluster[2] == 1;
  if ((cluster[0] || cluster[1] || cluster[2]) && !is_single)
    attributes[count++] = (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .value.clusterDim = {(unsigned)cluster[0], (unsigned)cluster[1],
                             (unsigned)cluster[2]}};
  if (launches_dependently(call, kernel, stream))
    attributes[count++] = (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        .value.programmaticStreamSerializationAllowed = 1};
  if (kernel->flags & KILN_KERNEL_FUSED) {
    if (KILN_CU(call, cuMemsetD8Async, *(const CUdeviceptr *)arguments[0], 0,
                (size_t)KILN_COUNTERS * KILN_COUNTER_BYTES, stream))
      return call->code;
    arguments[1] = &call->context->phase_timers;
    /* The driver then starts all blocks together, or none. So no block waits
     * for one whose place another kernel has taken. */
    attributes[count++] = (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  }
  /* The side streams serve callers of every priority. */
  if (call->priority != 0)
    attributes[count++] = (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_PRIORITY, .value.priority = call->priority};
  CUlaunchConfig config = {.gridDimX = (unsigned)grid[0],
                           .gridDimY = (unsigned)grid[1],
                           .gridDimZ = (unsigned)grid[2],
                           .blockDimX = (unsigned)block[0],
                           .blockDimY = (unsigned)block[1],
                           .blockDimZ = (unsigned)block[2],
                           .sharedMemBytes = (unsigned)shape[KILN_SHAPE_SHARED],
                           .hStream = stream,
                           .attrs = count ? attributes : NULL,
                           .numAttrs = count};
  CUresult result =
      KILN_RAW(call, cuLaunchKernelEx, &config,
               call->context->kernels[index].function, arguments, NULL);
  if (result == CUDA_SUCCESS) {
    if (call->context->watcher)
      call->context->watcher(call->context->watcher_data, kernel->name);
    return KILN_SUCCESS;
  }
  kiln_fail_in_driver(call, KILN_LAUNCH_FAILED, result, "cuLaunchKernelEx",
                      kernel->name);
  describe_shape(shape);
  return call->code;
}

/* Tells which variants the host picks. No entry may be running meanwhile. */
kiln_status kiln_export_watch_launches(const void *handle,
                                       void (*watcher)(void *, const char *),
                                       void *data) {
  kiln_call call;
  kiln_open(&call, "watch_launches");
  if (!kiln_find_handle(&call, handle)) {
    call.context->watcher = watcher;
    call.context->watcher_data = data;
  }
  return kiln_leave(&call);
}

int64_t kiln_preferred_tiling(void) {
  return kiln_current->context->preferred_tiling;
}

/* For Kiln's own tools, so the header does not declare it. No entry may be
 * running meanwhile. */
kiln_status kiln_export_KILN_prefer_tiling(const void *handle, int64_t number) {
  kiln_call call;
  kiln_open(&call, "KILN_prefer_tiling");
  if (!kiln_find_handle(&call, handle))
    call.context->preferred_tiling = number;
  return kiln_leave(&call);
}

/* Likewise. The watcher gets the data of `watch_launches`. */
kiln_status kiln_export_KILN_watch_scratch(const void *handle,
                                           void (*watcher)(void *, const char *,
                                                           CUdeviceptr)) {
  kiln_call call;
  kiln_open(&call, "KILN_watch_scratch");
  if (!kiln_find_handle(&call, handle))
    call.context->scratch_watcher = watcher;
  return kiln_leave(&call);
}

/* Likewise. `timers` has 8 bytes for each loop of an entry, or is 0. */
kiln_status kiln_export_KILN_time_phases(const void *handle,
                                         CUdeviceptr timers) {
  kiln_call call;
  kiln_open(&call, "KILN_time_phases");
  if (!kiln_find_handle(&call, handle))
    call.context->phase_timers = timers;
  return kiln_leave(&call);
}
