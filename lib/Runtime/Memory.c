/* The memory ops of hand-written host code. A call remembers what it allocates,
 * since a failure skips the code that would have freed it. */

#include "Runtime.h"

#include <stdlib.h>

typedef enum { DEVICE, HOST, REGISTERED } memory_kind;

struct kiln_allocation {
  kiln_allocation *older;
  void *address;
  memory_kind kind;
};

static void release(kiln_call *call, void *address, memory_kind kind) {
  if (kind == DEVICE)
    KILN_INSIST(call, cuMemFree, (CUdeviceptr)address);
  else if (kind == REGISTERED)
    KILN_INSIST(call, cuMemHostUnregister, address);
  else
    free(address);
}

static int32_t remember(kiln_call *call, void *address, memory_kind kind) {
  kiln_allocation *allocation = malloc(sizeof *allocation);
  if (!allocation) {
    release(call, address, kind);
    return kiln_fail(call, KILN_OUT_OF_MEMORY, "out of host memory");
  }
  *allocation = (kiln_allocation){call->allocations, address, kind};
  call->allocations = allocation;
  return KILN_SUCCESS;
}

static int32_t release_now(void *address, memory_kind kind) {
  kiln_call *call = kiln_current;
  for (kiln_allocation **link = &call->allocations; *link;
       link = &(*link)->older) {
    kiln_allocation *allocation = *link;
    if (allocation->address == address && allocation->kind == kind) {
      *link = allocation->older;
      free(allocation);
      break;
    }
  }
  if (address)
    release(call, address, kind);
  return call->code;
}

/* What a successful call leaves allocated has been handed to its caller. */
void kiln_release_allocations(kiln_call *call) {
  while (call->allocations) {
    kiln_allocation *allocation = call->allocations;
    call->allocations = allocation->older;
    if (call->code)
      release(call, allocation->address, allocation->kind);
    free(allocation);
  }
}

int32_t kiln_allocate(void **address, int64_t bytes, int64_t host_shared) {
  kiln_call *call = kiln_current;
  CUdeviceptr pointer = 0;
  *address = NULL;
  if (bytes == 0)
    return KILN_SUCCESS;
  if (host_shared ? KILN_CU(call, cuMemAllocManaged, &pointer, bytes,
                            CU_MEM_ATTACH_GLOBAL)
                  : KILN_CU(call, cuMemAlloc, &pointer, bytes))
    return call->code;
  *address = (void *)pointer;
  return remember(call, *address, DEVICE);
}

int32_t kiln_free(void *address) { return release_now(address, DEVICE); }

/* These two stand in for malloc and free. */
void *kiln_allocate_host(size_t bytes) {
  void *address = malloc(bytes ? bytes : 1);
  if (!address)
    kiln_fail(kiln_current, KILN_OUT_OF_MEMORY, "out of host memory");
  return address && !remember(kiln_current, address, HOST) ? address : NULL;
}

void kiln_free_host(void *address) { release_now(address, HOST); }

/* MLIR's descriptor of a ranked memref. */
typedef struct {
  char *allocated, *aligned;
  int64_t offset;
  /* The sizes, then the strides. */
  int64_t shape[];
} memref;

/* The driver refuses to register no bytes. */
static bool is_empty(int64_t rank, const memref *memory) {
  for (int64_t i = 0; i < rank; ++i)
    if (memory->shape[i] == 0)
      return true;
  return false;
}

int32_t kiln_register(int64_t rank, const memref *memory, int64_t element) {
  kiln_call *call = kiln_current;
  if (is_empty(rank, memory))
    return KILN_SUCCESS;
  char *address = memory->aligned + memory->offset * element;
  int64_t reach = 1;
  for (int64_t i = 0; i < rank; ++i)
    reach += (memory->shape[i] - 1) * memory->shape[rank + i];
  if (KILN_CU(call, cuMemHostRegister, address, reach * element, 0))
    return call->code;
  return remember(call, address, REGISTERED);
}

int32_t kiln_unregister(int64_t rank, const memref *memory, int64_t element) {
  if (is_empty(rank, memory))
    return KILN_SUCCESS;
  return release_now(memory->aligned + memory->offset * element, REGISTERED);
}

int32_t kiln_copy(CUstream stream, void *to, const void *from, int64_t bytes) {
  kiln_call *call = kiln_current;
  if (bytes == 0)
    return KILN_SUCCESS;
  return KILN_CU(call, cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes,
                 stream);
}

int32_t kiln_fill(CUstream stream, void *to, int64_t value, int64_t bits,
                  int64_t count) {
  kiln_call *call = kiln_current;
  CUdeviceptr address = (CUdeviceptr)to;
  if (count == 0)
    return KILN_SUCCESS;
  if (bits == 32)
    return KILN_CU(call, cuMemsetD32Async, address, (uint32_t)value, count,
                   stream);
  if (bits == 16)
    return KILN_CU(call, cuMemsetD16Async, address, (uint16_t)value, count,
                   stream);
  return KILN_CU(call, cuMemsetD8Async, address, (uint8_t)value, count, stream);
}
