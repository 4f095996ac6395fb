// A call keeps to the SMs and the priority of the caller's stream.
//
// RUN: kiln build %S/Inputs/count.kiln %examples/fork_join.kiln \
// RUN:   %examples/matmul.kiln -o %t.d --name ops --target sm_90a
// RUN: %program -lops && rm -f %t.trace
// RUN: KILN_SIM_SMS=10 KILN_SIM_MPS=1 KILN_SIM_TRACE=%t.trace %t
// RUN: grep cuLaunchKernelEx %t.trace | grep -v '"count' | FileCheck %s

#include "ops.h"

#include "harness.h"

// The matmul has twelve tiles, which its persistent blocks share.
enum { N = 300, ROWS = 12 * 128, SIDE = 8, PART = 8 };

static float *x, *y, *workspace;
static uint16_t *a, *b, *c;
static int32_t *place;

static ops_context *prepare_here(void) {
  ops_context *context;
  OK(ops_init(&context));
  OK(ops_prepare(context));
  x = allocate(4 * N), y = allocate(4 * N);
  workspace = allocate(ops_fork_join_workspace(N));
  a = allocate(2 * ROWS * SIDE), c = allocate(2 * ROWS * SIDE);
  b = allocate(2 * SIDE * SIDE);
  place = allocate(4);
  return context;
}

static int counted(CUstream stream) {
  int32_t count;
  download(stream, &count, place, 4);
  return count;
}

static void run_matmul(ops_context *context, CUstream stream, int sms) {
  enum { BF16_ONE = 0x3f80, BF16_EIGHT = 0x4100 };
  OK(ops_count(context, stream, place, NULL, 0));
  REQUIRE(counted(stream) == sms);
  CU(cuMemsetD16Async((CUdeviceptr)a, BF16_ONE, ROWS * SIDE, stream));
  CU(cuMemsetD16Async((CUdeviceptr)b, BF16_ONE, SIDE * SIDE, stream));
  CU(cuMemsetD16Async((CUdeviceptr)c, 0, ROWS * SIDE, stream));
  OK(ops_matmul(context, stream, a, b, c, ROWS, SIDE, SIDE, NULL, 0));
  uint16_t found[ROWS * SIDE];
  download(stream, found, c, sizeof found);
  for (int i = 0; i < ROWS * SIDE; ++i)
    REQUIRE(found[i] == BF16_EIGHT);
}

static void run_branches(ops_context *context, CUstream stream) {
  float values[N];
  for (int i = 0; i < N; ++i)
    values[i] = (float)i;
  upload(stream, x, values, sizeof values);
  upload(stream, y, values, sizeof values);
  OK(ops_fork_join(context, stream, x, y, 2, N, workspace,
                   ops_fork_join_workspace(N)));
  download(stream, values, y, sizeof values);
  for (int i = 0; i < N; ++i)
    REQUIRE(values[i] == (float)(i * i - 4));
}

static void capture_count(ops_context *context, CUstream stream, int sms) {
  CUgraph graph;
  CUgraphExec executable;
  CU(cuMemsetD32Async((CUdeviceptr)place, 0, 1, stream));
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(ops_count(context, stream, place, NULL, 0));
  CU(cuStreamEndCapture(stream, &graph));
  CU(cuGraphInstantiate(&executable, graph, 0));
  CU(cuGraphLaunch(executable, stream));
  REQUIRE(counted(stream) == sms);
}

// CHECK: "kernel": "matmul{{.*}}"blocks": 10,
// CHECK-NEXT: "stream": [[A:[0-9]+]], "kernel": "fork_join{{.*}}"priority": -2
// CHECK-NOT: "stream": [[A]],
// CHECK-COUNT-2: "kernel": "fork_join{{.*}}"priority": -2
// CHECK-COUNT-3: "kernel": "fork_join{{.*}}"priority": 0
static void whole_device(ops_context *context, int sms) {
  CUstream urgent, plain = new_stream();
  CU(cuStreamCreateWithPriority(&urgent, CU_STREAM_NON_BLOCKING, -2));
  run_matmul(context, plain, sms);
  capture_count(context, plain, sms);
  run_branches(context, urgent);
  run_branches(context, plain);
}

// The side streams have other SMs, so the branches stay on the caller's stream.
// CHECK-NEXT: "stream": [[G:[0-9]+]], "kernel": "matmul{{.*}}"blocks": 8,
// CHECK-COUNT-3: "stream": [[G]], "kernel": "fork_join{{.*}}"priority": -1
static void green_stream(ops_context *context, CUgreenCtx green) {
  CUstream stream;
  CU(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, -1));
  run_matmul(context, stream, PART);
  capture_count(context, stream, PART);
  run_branches(context, stream);
}

// Stream 0 is that of the green context which is current. A library that
// borrows the green context has its side streams there.
// CHECK-NEXT: "kernel": "matmul{{.*}}"blocks": 8,
// CHECK-NEXT: "stream": [[H:[0-9]+]], "kernel": "matmul{{.*}}"blocks": 8,
// CHECK-NOT: "stream": [[H]],
// CHECK-COUNT-2: "kernel": "fork_join
// CHECK-NEXT: "stream": [[H]], "kernel": "fork_join
static void green_current(ops_context *context, CUgreenCtx green) {
  CUcontext current;
  CU(cuCtxFromGreenCtx(&current, green));
  CU(cuCtxPushCurrent(current));
  run_matmul(context, NULL, PART);
  REQUIRE(current_context() == current);
  ops_context *inner = prepare_here();
  CUstream stream = new_stream();
  run_matmul(inner, stream, PART);
  run_branches(inner, stream);
  OK(ops_finalize(inner));
  CU(cuCtxPopCurrent(&current));
}

// CHECK-NEXT: "kernel": "matmul{{.*}}"blocks": 6,
static void under_mps(void) {
  CUexecAffinityParam limit = {CU_EXEC_AFFINITY_TYPE_SM_COUNT, {{6}}};
  int is_running;
  CU(cuDeviceGetExecAffinitySupport(&is_running, limit.type, 0));
  if (!is_running)
    return;
  CUcontext cuda;
  CU(cuCtxCreate(&cuda, &(CUctxCreateParams){&limit, 1}, 0, 0));
  CU(cuCtxGetExecAffinity(&limit, limit.type));
  ops_context *context = prepare_here();
  run_matmul(context, new_stream(), (int)limit.param.smCount.val);
  OK(ops_finalize(context));
}

int main(void) {
  CUcontext primary;
  int sms;
  CU(cuInit(0));
  CU(cuDeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  CU(cuDevicePrimaryCtxRetain(&primary, 0));
  CU(cuCtxSetCurrent(primary));
  ops_context *context = prepare_here();
  whole_device(context, sms);
  CUgreenCtx green = new_green_context(PART);
  green_stream(context, green);
  green_current(context, green);
  OK(ops_finalize(context));
  under_mps();
  puts("passed");
}
