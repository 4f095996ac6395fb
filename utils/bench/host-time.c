/* Times the host side of a call against a bare launch of the same kernel.
 * utils/bench/host-time builds and runs this. */

#include "timed.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A batch is short enough never to fill the driver's queue. */
enum { BATCH = 200, ROUNDS = 501, ELEMENTS = 16384, SIDE = 256 };

static timed_context *context;
static CUstream stream;
static void *a, *b, *c;

static void check(CUresult result) {
  const char *name = "";
  if (result == CUDA_SUCCESS)
    return;
  cuGetErrorName(result, &name);
  fprintf(stderr, "%s\n", name);
  exit(1);
}

static void check_status(kiln_status status) {
  if (status.code == 0)
    return;
  fprintf(stderr, "%s\n", status.message);
  exit(1);
}

static void call_add_scalar(void) {
  check_status(timed_add_scalar(context, stream, a, c, 1, ELEMENTS, NULL, 0));
}

static void call_matmul(void) {
  check_status(
      timed_matmul(context, stream, a, b, c, SIDE, SIDE, SIDE, NULL, 0));
}

static void call_open_matmul(void) {
  check_status(
      timed_open_matmul(context, stream, a, b, c, SIDE, SIDE, SIDE, NULL, 0));
}

/* A launch as a call made it, with its arguments ready. */
typedef struct {
  CUDA_KERNEL_NODE_PARAMS kernel;
  CUlaunchAttribute cluster;
} launch;

static launch add_scalar, matmul, open_matmul;

/* The graph owns the arguments, so it is kept. */
static launch record(void (*call)(void)) {
  CUgraph graph = NULL;
  CUgraphNode node = NULL;
  size_t count = 1;
  launch recorded = {.cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  call();
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphGetNodes(graph, &node, &count));
  check(cuGraphKernelNodeGetParams(node, &recorded.kernel));
  check(cuGraphKernelNodeGetAttribute(node, recorded.cluster.id,
                                      &recorded.cluster.value));
  return recorded;
}

static void replay(launch *recorded) {
  const CUDA_KERNEL_NODE_PARAMS *k = &recorded->kernel;
  if (recorded->cluster.value.clusterDim.x <= 1) {
    check(cuLaunchKernel(k->func, k->gridDimX, 1, 1, k->blockDimX, 1, 1,
                         k->sharedMemBytes, stream, k->kernelParams, NULL));
    return;
  }
  /* cuLaunchKernel has no way to ask for a cluster. */
  CUlaunchConfig config = {
      k->gridDimX,        1, 1, k->blockDimX, 1, 1, k->sharedMemBytes, stream,
      &recorded->cluster, 1};
  check(cuLaunchKernelEx(&config, k->func, k->kernelParams, NULL));
}

static void launch_add_scalar(void) { replay(&add_scalar); }
static void launch_matmul(void) { replay(&matmul); }
static void launch_open_matmul(void) { replay(&open_matmul); }

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

static double time_batch(void (*step)(void)) {
  check(cuStreamSynchronize(stream));
  double start = nanoseconds();
  for (int i = 0; i < BATCH; ++i)
    step();
  return (nanoseconds() - start) / BATCH;
}

static int ascending(const void *left, const void *right) {
  double difference = *(const double *)left - *(const double *)right;
  return (difference > 0) - (difference < 0);
}

static void *allocate(size_t bytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, bytes));
  check(cuMemsetD8(address, 0, bytes));
  return (void *)address;
}

int main(void) {
  CUdevice device = 0;
  CUcontext cuda = NULL;
  char name[128];
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDeviceGetName(name, sizeof name, device));
  check(cuDevicePrimaryCtxRetain(&cuda, device));
  check(cuCtxSetCurrent(cuda));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  a = allocate(1 << 20);
  b = allocate(1 << 20);
  c = allocate(1 << 20);
  check(cuCtxSynchronize());
  check_status(timed_init(&context));
  check_status(timed_prepare(context));
  add_scalar = record(call_add_scalar);
  matmul = record(call_matmul);
  open_matmul = record(call_open_matmul);

  /* They take turns, so that a slow spell touches them all. */
  void (*steps[])(void) = {launch_add_scalar,  call_add_scalar,
                           launch_matmul,      call_matmul,
                           launch_open_matmul, call_open_matmul};
  enum { STEPS = sizeof steps / sizeof *steps };
  static double times[STEPS][ROUNDS];
  double median[STEPS];
  for (int round = 0; round < ROUNDS; ++round)
    for (int step = 0; step < STEPS; ++step)
      times[step][round] = time_batch(steps[step]);
  for (int step = 0; step < STEPS; ++step) {
    qsort(times[step], ROUNDS, sizeof(double), ascending);
    median[step] = times[step][ROUNDS / 2];
  }
  printf("%s, median of %d batches of %d\n", name, ROUNDS, BATCH);
  printf("add_scalar: call %.0f ns, bare launch %.0f ns, ratio %.3f\n",
         median[1], median[0], median[1] / median[0]);
  printf("matmul: call %.0f ns, bare launch %.0f ns, ratio %.3f (%.3f to "
         "add_scalar's bare launch)\n",
         median[3], median[2], median[3] / median[2], median[3] / median[0]);
  printf("open_matmul: call %.0f ns, bare launch %.0f ns; its dispatch adds "
         "%.0f ns\n",
         median[5], median[4], median[5] - median[4] - (median[3] - median[2]));
  check(cuStreamSynchronize(stream));
  check_status(timed_finalize(context));
  return 0;
}
