/* Works out where the elements of a tensor lie. */

#include "Runtime.h"

enum { IDLE_STRIDE = 128 };

static bool is_empty(const kiln_tensor *tensor) {
  for (int64_t i = 0; i < tensor->parameter->rank; ++i)
    if (tensor->dimensions[i] == 0)
      return true;
  return false;
}

int64_t kiln_make_dense(kiln_tensor *tensor) {
  int64_t elements = 1;
  bool overflowed = false;
  for (int64_t i = tensor->parameter->rank - 1; i >= 0; --i) {
    /* Scratch in a branch that is not taken may come out negative. */
    if (tensor->dimensions[i] == KILN_OVERFLOWED)
      return -1;
    if (tensor->dimensions[i] < 0)
      tensor->dimensions[i] = 0;
    tensor->strides[i] = elements;
    overflowed |=
        __builtin_mul_overflow(elements, tensor->dimensions[i], &elements);
    if (tensor->parameter->bits == 4 && elements < KILN_MOST_BYTES)
      elements += elements % 2;
  }
  if (is_empty(tensor))
    return 0;
  return overflowed || elements >= KILN_MOST_BYTES
             ? -1
             : kiln_bytes(tensor, elements);
}

bool kiln_find_reach(kiln_tensor *tensor) {
  bool empty = is_empty(tensor);
  int64_t row = empty ? 1 : kiln_row_elements(tensor);
  int64_t below = 0;
  int64_t above = row;
  for (int64_t i = 0; i < tensor->parameter->rank - 1; ++i) {
    int64_t reach = 0;
    if (empty || tensor->dimensions[i] == 1)
      tensor->strides[i] = (row + IDLE_STRIDE - 1) / IDLE_STRIDE * IDLE_STRIDE;
    else if (__builtin_mul_overflow(tensor->strides[i],
                                    tensor->dimensions[i] - 1, &reach) ||
             reach >= KILN_MOST_BYTES || reach <= -KILN_MOST_BYTES)
      return false;
    *(reach < 0 ? &below : &above) += reach;
    if (above - below >= KILN_MOST_BYTES / kiln_bytes(tensor, 1))
      return false;
  }
  uintptr_t address = (uintptr_t)*tensor->address;
  tensor->begin = address + (uintptr_t)kiln_bytes(tensor, below);
  tensor->end =
      empty ? address : address + (uintptr_t)kiln_bytes(tensor, above);
  return tensor->begin <= address && address <= tensor->end;
}
