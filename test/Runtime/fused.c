// A fused kernel ends, and is right, wherever its blocks might have to wait for
// room: beside another, beside a long foreign kernel, and on a part of the GPU.
// The program runs on a real driver too.
//
// RUN: kiln build %S/Inputs/rounds.kiln -o %t.d --name ops --target sm_90a
// RUN: %program -lops && rm -f %t.trace
// RUN: KILN_SIM_SMS=10 KILN_SIM_TRACE=%t.trace %t
// RUN: grep cuLaunchKernelEx %t.trace | FileCheck %s

#include "ops.h"

#include "harness.h"

enum { TILE = 256, PART = 8 };

typedef struct {
  CUstream stream;
  int64_t size;
  float *x;
  void *workspace;
} job;

static ops_context *context;
static int rounds;

static job new_job(CUstream stream, int64_t tiles) {
  int64_t size = tiles * TILE;
  size_t bytes = ops_rounds_workspace(size);
  job made = {stream, size, allocate(4 * size), allocate(bytes)};
  CU(cuMemsetD32Async((CUdeviceptr)made.x, 0, size, stream));
  CU(cuMemsetD8Async((CUdeviceptr)made.workspace, 0x7f, bytes, stream));
  return made;
}

static void launch(job own) {
  OK(ops_rounds(context, own.stream, own.x, rounds, own.size, own.workspace,
                ops_rounds_workspace(own.size)));
}

static void check(job own, int calls) {
  float *values = malloc(4 * own.size);
  download(own.stream, values, own.x, 4 * own.size);
  for (int64_t i = 0; i < own.size; ++i)
    REQUIRE(values[i] == (float)(2 * rounds * calls));
  free(values);
}

// CHECK-COUNT-4: "kernel": "rounds_fused"{{.*}}"cooperative": 1
static void on_two_streams(int64_t tiles) {
  job a = new_job(new_stream(), tiles), b = new_job(new_stream(), tiles);
  launch(a), launch(b), launch(a), launch(b);
  check(a, 2), check(b, 2);
}

// CHECK-NEXT: "kernel": "linger_kernel"
// CHECK-NEXT: "kernel": "rounds_fused"
static void beside_a_foreign_kernel(int64_t tiles, int sms) {
  CUstream other = new_stream();
  job own = new_job(new_stream(), tiles);
  OK(ops_linger(context, other, allocate(4 * sms), rounds * rounds, sms, NULL,
                0));
  launch(own);
  check(own, 1);
  CU(cuStreamSynchronize(other));
}

// Each replay finds the counters as the one before has left them.
// CHECK-NEXT: "kernel": "rounds_fused"
static void in_a_graph(int64_t tiles) {
  job own = new_job(new_stream(), tiles);
  CUgraph graph;
  CUgraphExec executable;
  CU(cuStreamBeginCapture(own.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(own);
  CU(cuStreamEndCapture(own.stream, &graph));
  CU(cuGraphInstantiate(&executable, graph, 0));
  for (int replay = 0; replay < 3; ++replay)
    CU(cuGraphLaunch(executable, own.stream));
  check(own, 3);
}

// An SM holds at most 32 blocks, so these tiles are more than the part does.
// CHECK-NEXT: "kernel": "rounds_fused"
static void on_a_part(void) {
  CUstream stream;
  CU(cuGreenCtxStreamCreate(&stream, new_green_context(PART),
                            CU_STREAM_NON_BLOCKING, 0));
  job own = new_job(stream, 33 * PART);
  launch(own);
  check(own, 1);
}

int main(void) {
  int sms, is_simulated = simulator("kilnSimLiveCount") != NULL;
  rounds = is_simulated ? 2 : 5000;
  CUcontext primary;
  CU(cuInit(0));
  CU(cuDevicePrimaryCtxRetain(&primary, 0));
  CU(cuCtxSetCurrent(primary));
  CU(cuDeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  OK(ops_init(&context));
  OK(ops_prepare(context));
  // On a GPU, one launch then needs every place for a block.
  int64_t tiles = is_simulated ? sms : 32 * sms;
  on_two_streams(tiles);
  beside_a_foreign_kernel(tiles, sms);
  in_a_graph(tiles);
  on_a_part();
  puts("passed");
}
