/* The tables through which generated host code describes itself to the runtime.
 * The compiler writes each row as a sequence of 64-bit words, in this order.
 * Every library holds its own copy of the runtime, so nothing here is public.
 */

#ifndef KILN_RUNTIME_ABI_H
#define KILN_RUNTIME_ABI_H

#include <stdint.h>

/* Exported functions carry this prefix until the library has a name. */
#define KILN_EXPORT_PREFIX "kiln_export_"

/* Room for the state of one call, in words. */
#define KILN_CALL_WORDS 128

/* The size of a CUtensorMap, which a launch passes by value. */
#define KILN_TENSOR_MAP_BYTES 128

/* Stands for a dimension whose formula overflowed. */
#define KILN_OVERFLOWED INT64_MIN

/* As the bytes of a null workspace, this has a call refused if it could use
 * one, so that the caller can allocate it and call again. */
#define KILN_WORKSPACE_ON_DEMAND SIZE_MAX

enum {
  KILN_READ_TENSOR,
  KILN_WRITTEN_TENSOR,
  KILN_SCRATCH_TENSOR,
  KILN_SCALAR,
  KILN_SIZE
};

typedef struct {
  const char *name;
  int64_t kind;
  /* As in the source, such as "bf16[M, K]". */
  const char *type;
  /* The element type, in DLPack's terms. */
  int64_t type_code;
  int64_t bits;
  int64_t rank;
  /* The value that -D gave a size, or -1. It is 0 for optional scratch, whose
   * first dimension becomes 0 if the workspace has no room for it. */
  int64_t fixed;
  /* The parameter whose dimension a size is, or -1, and that dimension. */
  int64_t source;
  int64_t source_dimension;
} kiln_parameter;

/* The functions take one word for each parameter. A tensor's word points
 * at its record: the address, the dimensions, then as many strides. */
typedef struct {
  const char *name;
  /* The parameters, then the sizes, then the scratch tensors. */
  const kiln_parameter *parameters;
  int64_t count;
  int64_t record_words;
  /* How deep concurrent blocks nest. */
  int64_t fork_depth;
  /* For each scratch tensor, the earlier ones that are live at the same time,
   * as numbers of `parameters`, and then -1. It is placed above them. */
  const int64_t *scratch_below;
  /* Fills in the dimensions of every record from the sizes. */
  void (*measure)(const void *values);
  /* Runs the asserts and nothing else. */
  void (*check)(const void *values);
  /* Refuses the reshapes that the records' strides rule out. It may be null. */
  void (*check_strides)(const void *values);
  void (*run)(const void *values);
} kiln_entry;

enum {
  /* `prepare` finds out how many blocks fit on the device. */
  KILN_KERNEL_COUNTED = 1,
  /* It may start before the kernel ahead of it has ended. */
  KILN_KERNEL_DEPENDENT = 2,
  /* Its dynamic shared memory is known only at the launch. */
  KILN_KERNEL_ANY_SHARED = 4,
  /* Its blocks wait for one another, at the counters of Counters.h. */
  KILN_KERNEL_FUSED = 8,
  /* As a dependent launch, it makes some loads before it waits. */
  KILN_KERNEL_EARLY = 16,
  /* Later kernels may load its results in that way. */
  KILN_KERNEL_AWAITED = 32
};

typedef struct {
  const char *name;
  /* The image that holds it, or -1 for all of them. */
  int64_t image;
  int64_t threads;
  int64_t shared;
  int64_t cluster;
  int64_t flags;
} kiln_kernel;

/* The symbol `kiln_the_program`. */
typedef struct {
  const kiln_kernel *kernels;
  int64_t kernel_count;
  /* How many branches of concurrent blocks can be open at once. */
  int64_t side_streams;
} kiln_program;

enum {
  /* The cubin runs on later minor versions. */
  KILN_IMAGE_FAMILY = 1,
  /* The image has PTX that runs on every later GPU. */
  KILN_IMAGE_FORWARD = 2
};

typedef struct {
  const char *name;
  int64_t major;
  int64_t minor;
  int64_t flags;
  /* The most shared memory that one of its kernels takes. */
  int64_t shared;
  /* A fatbin of this target alone. */
  const void *fatbin;
} kiln_image;

/* The symbol `kiln_the_library`. */
typedef struct {
  const char *name;
  const kiln_image *images;
  int64_t image_count;
  /* The CUDA of the ptxas that made the images, and in words which driver that
   * takes. */
  int64_t cuda_major;
  const char *driver_need;
} kiln_library;

/* A token of the gpu dialect. A positive mark is the serial number of an event
 * that was recorded on the stream right after the op. */
typedef struct {
  void *handle;
  int64_t mark;
} kiln_token;

enum { KILN_TOKEN_EVENT = -1, KILN_TOKEN_STREAM = 0 };

/* Words in the shape of a launch: the grid, the block, the cluster (zeros for
 * none) and the bytes of dynamic shared memory. */
enum {
  KILN_SHAPE_GRID = 0,
  KILN_SHAPE_BLOCK = 3,
  KILN_SHAPE_CLUSTER = 6,
  KILN_SHAPE_SHARED = 9
};

#endif /* KILN_RUNTIME_ABI_H */
