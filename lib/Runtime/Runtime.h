/* The state that the files of the runtime share.
 *
 * Each exported function opens a *call*, which makes the borrowed CUDA context
 * current and records the first failure. Generated code returns as soon as a
 * runtime function gives a code other than zero, and closing the call joins and
 * releases whatever is still open. The open call is found through a
 * thread-local pointer, so hand-written host functions keep their signatures.
 */

#ifndef KILN_RUNTIME_RUNTIME_H
#define KILN_RUNTIME_RUNTIME_H

#include "Driver.h"
#include "Status.h"
#include "kiln/Runtime/Abi.h"

#include <pthread.h>
#include <stdatomic.h>

/* The compiler defines these. */
extern const kiln_program kiln_the_program;
extern const kiln_library kiln_the_library;

enum { KILN_STREAM_SETS = 8, KILN_CALL_STREAMS = 32, KILN_CALL_EVENTS = 64 };

/* The side streams for one of the caller's streams. With one set for all, work
 * that waits on one stream would hold up the forks of every other. */
typedef struct {
  /* Held from recording the event until the wait for it has been queued. */
  pthread_mutex_t lock;
  CUevent event;
  CUstream *streams;
  CUstream owner;
  /* When it was last picked, or 0. */
  uint64_t picked;
} kiln_stream_set;

typedef struct {
  CUfunction function;
  /* What can be resident at once, for a kernel that is KILN_KERNEL_COUNTED. */
  int64_t blocks_per_multiprocessor;
  int64_t clusters;
} kiln_loaded_kernel;

typedef struct {
  kiln_driver driver;
  CUcontext cuda;
  CUdevice device;
  /* Guards preparing, and the choice of a stream set. */
  pthread_mutex_t lock;
  atomic_bool prepared;
  int64_t image;
  CUmodule module;
  /* The device's SMs, or as many as MPS leaves to the context. */
  int64_t multiprocessors;
  kiln_loaded_kernel *kernels;
  kiln_stream_set stream_sets[KILN_STREAM_SETS];
  uint64_t picks;
  /* The green context that the side streams are in, or null. */
  CUgreenCtx side_green;
  /* Told of each launch, if it is set. */
  void (*watcher)(void *data, const char *kernel);
  /* Told where each scratch tensor of a call lies, if it is set. */
  void (*scratch_watcher)(void *data, const char *name, CUdeviceptr address);
  void *watcher_data;
  /* The tiling that a test has asked for, from 1, or 0. */
  int64_t preferred_tiling;
  /* Where fused kernels add the nanoseconds of each loop of their entry. */
  CUdeviceptr phase_timers;
} kiln_context;

typedef struct {
  CUgraphNode *nodes;
  size_t count;
} kiln_nodes;

/* An open concurrent block. */
typedef struct {
  CUstream parent;
  enum { KILN_ON_SIDE_STREAMS, KILN_IN_CAPTURE, KILN_IN_SEQUENCE } mode;
  /* Its branches so far have the side streams from `first` on. */
  int64_t first;
  int64_t branches;
  /* Under capture: the nodes that each branch follows, and those it ends in. */
  kiln_nodes start;
  kiln_nodes ends;
} kiln_fork;

typedef struct kiln_allocation kiln_allocation;

typedef struct kiln_call {
  kiln_context *context;
  /* The exported function, without the library's name. */
  const char *name;
  int32_t code;
  bool pushed;
  struct kiln_call *outer;

  CUstream stream;
  /* Whether an early kernel may overlap the last launch, and its stream. */
  bool may_overlap;
  CUstream last_stream;
  /* The SMs that the stream may use, or 0 until that is needed. */
  int64_t multiprocessors;
  /* The side streams and the caller's priority, from the first fork on. */
  kiln_stream_set *stream_set;
  int priority;
  kiln_fork *forks;
  int64_t open_forks;

  /* What hand-written host code has made. The arrays are rings. */
  kiln_allocation *allocations;
  int64_t streams_used;
  int64_t events_used;
  CUstream streams[KILN_CALL_STREAMS];
  CUevent events[KILN_CALL_EVENTS];
} kiln_call;

extern _Thread_local kiln_call *kiln_current;

/* Call.c */

/* Starts a call that has no context yet. Every call ends in kiln_leave. */
void kiln_open(kiln_call *call, const char *name);
/* Opens a call on a prepared context, and makes that context current. */
int32_t kiln_enter(kiln_call *call, const void *handle, const char *name);
/* The same, for an entry that is to run on `stream`. */
int32_t kiln_enter_on(kiln_call *call, const void *handle, const char *name,
                      CUstream stream);
int32_t kiln_make_current(kiln_call *call);
void kiln_restore_current(kiln_call *call);
kiln_status kiln_leave(kiln_call *call);

/* Errors.c. These keep the first failure of a call, and return its code. */

int32_t kiln_fail(kiln_call *call, int32_t code, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
/* Adds to the message of the failure that was just recorded. */
void kiln_explain(const char *format, ...)
    __attribute__((format(printf, 1, 2), cold));
int32_t kiln_fail_in_driver(kiln_call *call, int32_t code, CUresult result,
                            const char *function, const char *subject)
    __attribute__((cold));
const char *kiln_message(void);

static inline int32_t kiln_check(kiln_call *call, CUresult result,
                                 const char *function) {
  if (result == CUDA_SUCCESS)
    return KILN_SUCCESS;
  return kiln_fail_in_driver(call, KILN_DRIVER_ERROR, result, function, NULL);
}

/* Calls the driver. An old driver may lack the function. */
#define KILN_RAW(call, function, ...)                                          \
  ((call)->context->driver.function                                            \
       ? (call)->context->driver.function(__VA_ARGS__)                         \
       : CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER)
/* The same, recording a failure and giving the call's code for it. */
#define KILN_CU(call, function, ...)                                           \
  kiln_check(call, KILN_RAW(call, function, __VA_ARGS__), #function)
/* For joining and releasing, which get no later chance: tries once more. */
#define KILN_INSIST(call, function, ...)                                       \
  (void)(kiln_check(call, KILN_RAW(call, function, __VA_ARGS__), #function) && \
         KILN_RAW(call, function, __VA_ARGS__))

/* Handles.c */

/* Null when there is no room for another context. */
void *kiln_add_handle(kiln_context *context);
/* Sets the call's context, or fails. */
int32_t kiln_find_handle(kiln_call *call, const void *handle);
/* After a finalize that failed, one more of that handle is let through. */
void kiln_remove_handle(const void *handle, bool may_retry);
bool kiln_take_retry(const void *handle);

/* Images.c */

int32_t kiln_load_image(kiln_call *call);
void kiln_unload_image(kiln_call *call);

/* Partitions.c */

/* Lowers the context's count of SMs to what MPS leaves it. */
int32_t kiln_apply_mps_limit(kiln_call *call);
/* Gives null for a stream that is in no green context. */
int32_t kiln_find_green_context(kiln_call *call, CUstream stream,
                                CUgreenCtx *green);
/* Whether the current context is a green one made from the borrowed context. */
bool kiln_is_in_green_child(kiln_call *call);

/* Forks.c */

int32_t kiln_make_stream_sets(kiln_call *call);
void kiln_release_stream_sets(kiln_call *call);
int32_t kiln_join(void);

/* Tokens.c and Memory.c */

void kiln_release_streams(kiln_call *call);
void kiln_release_allocations(kiln_call *call);

/* Tensors. A record is the address, the dimensions and the strides. */

typedef struct {
  const kiln_parameter *parameter;
  int64_t *dimensions;
  int64_t *strides;
  int64_t *address;
  /* The first byte and the one past the last; equal if there is no element. */
  uintptr_t begin, end;
} kiln_tensor;

/* No tensor reaches this far, so a sum of a few reaches cannot overflow. */
#define KILN_MOST_BYTES (INT64_C(1) << 58)

/* Tensors.c */

/* Gives dense strides, and the bytes taken or -1 for too many. */
int64_t kiln_make_dense(kiln_tensor *tensor);
/* Finds the bytes between which the elements lie. A stride that is never used
 * gets a value that passes the alignment tests of fast kernels. */
bool kiln_find_reach(kiln_tensor *tensor);

/* DLPack.c */

struct DLTensor;

/* Checks what can be checked before the sizes are known. */
int32_t kiln_check_dlpack(kiln_call *call, const kiln_parameter *parameter,
                          const struct DLTensor *given);
int64_t kiln_dlpack_dimension(const struct DLTensor *given, int64_t dimension);
/* Compares the shape, and takes the address and the strides. */
int32_t kiln_adopt_dlpack(kiln_call *call, kiln_tensor *tensor,
                          const struct DLTensor *given);

/* Overlap.c. A search that takes too long gives false. */

bool kiln_tensors_overlap(const kiln_tensor *a, const kiln_tensor *b);
bool kiln_overlaps_itself(const kiln_tensor *tensor);

/* The bytes that `elements` take, which must be known not to overflow. */
static inline int64_t kiln_bytes(const kiln_tensor *tensor, int64_t elements) {
  int64_t bits = tensor->parameter->bits;
  return bits == 4 ? (elements + 1) >> 1 : elements * (bits / 8);
}

static inline int64_t kiln_row_elements(const kiln_tensor *tensor) {
  int64_t rank = tensor->parameter->rank;
  return rank > 0 ? tensor->dimensions[rank - 1] : 1;
}

#endif /* KILN_RUNTIME_RUNTIME_H */
