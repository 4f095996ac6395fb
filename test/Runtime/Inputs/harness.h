/* What the runtime's test programs share. They run unchanged on the simulated
 * device and on a GPU. Include a library's header first. */

#ifndef KILN_TEST_HARNESS_H
#define KILN_TEST_HARNESS_H

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                     \
  ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition, ""))
#define CU(call) require_cuda(call, __FILE__, __LINE__, #call)
#define OK(call) require_status(call, 0, "", __FILE__, __LINE__, #call)
/* The call must fail with this code, and a message that holds `text`. */
#define FAILS(call, code, text)                                                \
  require_status(call, code, text, __FILE__, __LINE__, #call)
#define REFUSED(call, text) FAILS(call, KILN_INVALID_ARGUMENT, text)

static inline void give_up(const char *file, int line, const char *what,
                           const char *why) {
  printf("%s:%d: failed: %s\n  %s\n", file, line, what, why);
  exit(1);
}

static inline void require_cuda(CUresult result, const char *file, int line,
                                const char *what) {
  const char *name = "";
  if (result == CUDA_SUCCESS)
    return;
  cuGetErrorName(result, &name);
  give_up(file, line, what, name);
}

static inline void require_status(kiln_status status, int code,
                                  const char *text, const char *file, int line,
                                  const char *what) {
  if (status.code != code || (code == 0) != (status.message == NULL) ||
      (code != 0 && !strstr(status.message, text)))
    give_up(file, line, what, status.message ? status.message : "it succeeded");
}

/* Makes a context on the device, and leaves it current. */
static inline CUcontext new_context(int ordinal) {
  CUdevice device;
  CUcontext context;
  CU(cuInit(0));
  CU(cuDeviceGet(&device, ordinal));
  CU(cuCtxCreate(&context, NULL, 0, device));
  return context;
}

static inline CUcontext current_context(void) {
  CUcontext context;
  CU(cuCtxGetCurrent(&context));
  return context;
}

static inline CUstream new_stream(void) {
  CUstream stream;
  CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

static inline CUgreenCtx new_green_context(unsigned sms) {
  CUdevResource whole, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  unsigned parts = 1;
  CU(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  CU(cuDevSmResourceSplitByCount(&part, &parts, &whole, NULL, 0, sms));
  REQUIRE(part.sm.smCount == sms);
  CU(cuDevResourceGenerateDesc(&description, &part, 1));
  CU(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  return green;
}

/* These wait for their own stream and for no other. */
static inline void upload(CUstream stream, void *to, const void *from,
                          size_t bytes) {
  CU(cuMemcpyHtoDAsync((CUdeviceptr)to, from, bytes, stream));
  CU(cuStreamSynchronize(stream));
}

static inline void download(CUstream stream, void *to, const void *from,
                            size_t bytes) {
  CU(cuMemcpyDtoHAsync(to, (CUdeviceptr)from, bytes, stream));
  CU(cuStreamSynchronize(stream));
}

static inline void *allocate(size_t bytes) {
  CUdeviceptr address;
  CU(cuMemAlloc(&address, bytes));
  return (void *)address;
}

/* A function of the simulator's, or null on a GPU. */
static inline void *simulator(const char *name) {
  return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

/* How many driver objects are alive, where that can be known. */
static inline long live_objects(void) {
  long (*count)(const char *) = simulator("kilnSimLiveCount");
  return count ? count("all") : 0;
}

/* Queues a kernel that takes a fifth of a second, or the simulator's like. */
static inline void stall(CUstream stream) {
  static const char ptx[] =
      ".version 8.0\n.target sm_80\n.address_size 64\n.entry spin() {\n"
      ".reg .u64 end, now; .reg .pred early;\n"
      "mov.u64 end, %globaltimer; add.u64 end, end, 200000000;\n"
      "again: mov.u64 now, %globaltimer; setp.lt.u64 early, now, end;\n"
      "@early bra again; ret; }";
  static CUfunction spin;
  int (*hold)(void *) = simulator("kilnSimHoldStream");
  if (hold) {
    CU(hold(stream));
    return;
  }
  if (!spin) {
    CUmodule module;
    CU(cuModuleLoadData(&module, ptx));
    CU(cuModuleGetFunction(&spin, module, "spin"));
  }
  CU(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

static inline int is_busy(CUstream stream) {
  return cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
}

/* DLPack's tensor, as its specification lays it out. */
struct DLTensor {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

static inline struct DLTensor floats_at(void *data, int rank, int64_t *shape,
                                        int64_t *strides) {
  return (struct DLTensor){data, 2, 0, rank, 2, 32, 1, shape, strides, 0};
}

#endif
