/* Opens and closes a call of an exported function. */

#include "Runtime.h"

#include <string.h>

_Static_assert(sizeof(kiln_call) <= KILN_CALL_WORDS * sizeof(int64_t),
               "generated code leaves too little room for a call");

_Thread_local kiln_call *kiln_current;

void kiln_open(kiln_call *call, const char *name) {
  /* Member by member, since clearing the rings would cost every call. */
  call->context = NULL;
  call->name = name;
  call->code = KILN_SUCCESS;
  call->pushed = false;
  call->stream = NULL;
  call->may_overlap = false;
  call->multiprocessors = 0;
  call->stream_set = NULL;
  call->priority = 0;
  call->open_forks = 0;
  call->allocations = NULL;
  call->streams_used = 0;
  call->events_used = 0;
  call->outer = kiln_current;
  kiln_current = call;
}

/* A default stream means that of the current context. So a green context that
 * is current stays so, or the work would leave its order and its SMs. */
static int32_t make_current(kiln_call *call, bool on_default_stream) {
  CUcontext current = NULL;
  if (KILN_CU(call, cuCtxGetCurrent, &current))
    return call->code;
  if (current == call->context->cuda ||
      (current && on_default_stream && kiln_is_in_green_child(call)))
    return KILN_SUCCESS;
  if (KILN_CU(call, cuCtxPushCurrent, call->context->cuda))
    return call->code;
  call->pushed = true;
  return KILN_SUCCESS;
}

int32_t kiln_make_current(kiln_call *call) { return make_current(call, false); }

void kiln_restore_current(kiln_call *call) {
  CUcontext popped = NULL;
  if (call->pushed)
    KILN_INSIST(call, cuCtxPopCurrent, &popped);
  call->pushed = false;
}

static int32_t open_prepared(kiln_call *call, const void *handle,
                             const char *name) {
  kiln_open(call, name);
  if (kiln_find_handle(call, handle))
    return call->code;
  if (!atomic_load_explicit(&call->context->prepared, memory_order_acquire))
    return kiln_fail(call, KILN_NOT_PREPARED, "call %s_prepare first",
                     kiln_the_library.name);
  return KILN_SUCCESS;
}

int32_t kiln_enter(kiln_call *call, const void *handle, const char *name) {
  return open_prepared(call, handle, name) ? call->code
                                           : kiln_make_current(call);
}

int32_t kiln_enter_on(kiln_call *call, const void *handle, const char *name,
                      CUstream stream) {
  if (open_prepared(call, handle, name))
    return call->code;
  call->stream = stream;
  return make_current(call, !stream || stream == CU_STREAM_LEGACY);
}

/* Stores a result of a hand-written function, if it has one and it is wanted.
 */
void kiln_give(void *place, const void *value, int64_t bytes) {
  if (place && kiln_current->code == KILN_SUCCESS)
    memcpy(place, value, bytes);
}

kiln_status kiln_leave(kiln_call *call) {
  while (call->open_forks > 0)
    kiln_join();
  if (call->allocations || call->streams_used > 0 || call->events_used > 0) {
    kiln_release_streams(call);
    kiln_release_allocations(call);
  }
  kiln_restore_current(call);
  kiln_current = call->outer;
  return (kiln_status){call->code, call->code ? kiln_message() : NULL};
}
