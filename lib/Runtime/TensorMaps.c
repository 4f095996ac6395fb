/* Encodes the tensor maps through which TMA reaches a tensor. */

#include "Runtime.h"

/* A copy moves bits, but a reduction must know the type, and a load may round
 * to tf32. `precision` counts a float's significant bits, and is 0 for an
 * integer. */
static CUtensorMapDataType type_of(int64_t bits, int64_t precision) {
  switch (bits) {
  case 16:
    if (precision == 0)
      return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    return precision == 11 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                           : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  case 32:
    if (precision == 0)
      return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    return precision == 11 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                           : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  case 64:
    return CU_TENSOR_MAP_DATA_TYPE_UINT64;
  default:
    return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  }
}

static CUtensorMapSwizzle swizzle_of_width(int64_t bytes) {
  switch (bytes) {
  case 32:
    return CU_TENSOR_MAP_SWIZZLE_32B;
  case 64:
    return CU_TENSOR_MAP_SWIZZLE_64B;
  case 128:
    return CU_TENSOR_MAP_SWIZZLE_128B;
  default:
    return CU_TENSOR_MAP_SWIZZLE_NONE;
  }
}

/* On Blackwell, the driver's map of a tensor that is not dense and lies in
 * under 128 KiB can cause illegal accesses, and NVIDIA's release notes say to
 * clear this bit. Like CUTLASS and Triton, Kiln does so for every tensor that
 * spans so little, on any architecture. Those two and CCCL stop after
 * CUDA 13.1, but the notes of driver 595, which is for 13.2, still list the
 * fault and 13.3 is reported to have it too. So the driver's version is not
 * asked. */
static void work_around_small_tensor(CUtensorMap *map, int64_t rank,
                                     uint64_t element_bytes,
                                     const cuuint64_t *dimensions,
                                     const cuuint64_t *strides) {
  uint64_t last_element = (dimensions[0] - 1) * element_bytes;
  for (int64_t i = 1; i < rank; ++i)
    last_element += (dimensions[i] - 1) * strides[i - 1];
  if (last_element + element_bytes < UINT64_C(128) * 1024)
    map->opaque[1] &= ~(UINT64_C(1) << 21);
}

/* `extents` holds the box, the dimensions and the strides, outermost first. */
int32_t kiln_tensor_map(CUtensorMap *map, void *address, int64_t rank,
                        int64_t bits, int64_t precision, int64_t swizzle,
                        const int64_t *extents) {
  cuuint32_t box[5] = {0};
  cuuint64_t dimensions[5] = {0};
  cuuint64_t strides[5] = {0};
  const cuuint32_t steps[5] = {1, 1, 1, 1, 1};
  for (int64_t i = 0; i < rank; ++i) {
    int64_t outer = rank - 1 - i;
    box[i] = (cuuint32_t)extents[outer];
    dimensions[i] = (cuuint64_t)extents[rank + outer];
    if (i > 0)
      strides[i - 1] = (cuuint64_t)extents[2 * rank + outer] * bits / 8;
  }
  if (bits == 4) {
    box[0] /= 2;
    dimensions[0] = (dimensions[0] + 1) / 2;
  }
  kiln_call *call = kiln_current;
  if (KILN_CU(call, cuTensorMapEncodeTiled, map, type_of(bits, precision),
              (cuuint32_t)rank, address, dimensions, strides, box, steps,
              CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_of_width(swizzle),
              CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
              CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
    return call->code;
  work_around_small_tensor(map, rank, (bits + 7) / 8, dimensions, strides);
  return KILN_SUCCESS;
}
