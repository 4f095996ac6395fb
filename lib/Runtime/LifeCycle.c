/* The exported `init`, `prepare` and `finalize`. */

#include "Runtime.h"

#include <stdlib.h>

static kiln_context *new_context(void) {
  kiln_context *context = calloc(1, sizeof *context);
  if (!context)
    return NULL;
  pthread_mutex_init(&context->lock, NULL);
  for (int set = 0; set < KILN_STREAM_SETS; ++set)
    pthread_mutex_init(&context->stream_sets[set].lock, NULL);
  return context;
}

static void delete_context(kiln_context *context) {
  kiln_close_driver(&context->driver);
  pthread_mutex_destroy(&context->lock);
  for (int set = 0; set < KILN_STREAM_SETS; ++set)
    pthread_mutex_destroy(&context->stream_sets[set].lock);
  free(context);
}

static int32_t borrow_current(kiln_call *call) {
  kiln_context *context = call->context;
  const char *reason = kiln_open_driver(&context->driver);
  if (reason)
    return kiln_fail(call, KILN_NO_DRIVER,
                     "cannot load the NVIDIA driver, libcuda.so.1 (%s)",
                     reason);
  CUresult result = KILN_RAW(call, cuCtxGetCurrent, &context->cuda);
  if (result == CUDA_ERROR_STUB_LIBRARY)
    return kiln_fail(
        call, KILN_NO_DRIVER,
        "libcuda.so.1 is the toolkit's stub, not the NVIDIA driver");
  if (result == CUDA_ERROR_NOT_INITIALIZED || (!result && !context->cuda))
    return kiln_fail(call, KILN_NO_CUDA_CONTEXT,
                     "this thread has no current CUDA context; call "
                     "cudaSetDevice or cuCtxSetCurrent first");
  if (kiln_check(call, result, "cuCtxGetCurrent"))
    return call->code;
  return KILN_CU(call, cuCtxGetDevice, &context->device);
}

kiln_status kiln_export_init(void **handle) {
  kiln_call call;
  kiln_open(&call, "init");
  if (!handle) {
    kiln_fail(&call, KILN_INVALID_ARGUMENT, "'context' is null");
    return kiln_leave(&call);
  }
  *handle = NULL;
  call.context = new_context();
  if (!call.context) {
    kiln_fail(&call, KILN_OUT_OF_MEMORY, "out of host memory");
    return kiln_leave(&call);
  }
  if (!borrow_current(&call)) {
    *handle = kiln_add_handle(call.context);
    if (!*handle)
      kiln_fail(&call, KILN_OUT_OF_MEMORY, "too many contexts are alive");
  }
  if (call.code)
    delete_context(call.context);
  return kiln_leave(&call);
}

static void release(kiln_call *call) {
  kiln_release_stream_sets(call);
  kiln_unload_image(call);
}

kiln_status kiln_export_prepare(const void *handle) {
  kiln_call call;
  kiln_open(&call, "prepare");
  if (kiln_find_handle(&call, handle))
    return kiln_leave(&call);
  kiln_context *context = call.context;
  pthread_mutex_lock(&context->lock);
  if (!context->prepared && !kiln_make_current(&call)) {
    if (kiln_load_image(&call) || kiln_make_stream_sets(&call))
      release(&call);
    else
      context->prepared = true;
  }
  pthread_mutex_unlock(&context->lock);
  return kiln_leave(&call);
}

kiln_status kiln_export_finalize(const void *handle) {
  kiln_call call;
  kiln_open(&call, "finalize");
  if (!handle || kiln_take_retry(handle) || kiln_find_handle(&call, handle))
    return kiln_leave(&call);
  if (call.context->prepared) {
    if (kiln_make_current(&call))
      kiln_make_current(&call);
    release(&call);
    kiln_restore_current(&call);
  }
  kiln_remove_handle(handle, call.code != KILN_SUCCESS);
  delete_context(call.context);
  return kiln_leave(&call);
}
