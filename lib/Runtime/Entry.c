/* Checks the arguments of an entry, lays out its scratch, and runs it. Nothing
 * is queued until every check has passed. */

#include "Runtime.h"

#include <inttypes.h>

enum { WORKSPACE_ALIGNMENT = 256 };

/* An entry's arguments as its generated functions take them. */
typedef struct {
  const kiln_entry *entry;
  kiln_value *values;
  /* By parameter; only those of tensors are used. */
  kiln_tensor *tensors;
} frame;

#define DECLARE_FRAME(name, entry)                                             \
  kiln_value values[(entry)->count + 1];                                       \
  kiln_tensor tensors[(entry)->count + 1];                                     \
  int64_t records[(entry)->record_words + 1];                                  \
  const frame name = {entry, values, tensors};                                 \
  place_records(&(name), records)

static bool is_tensor(const kiln_parameter *parameter) {
  return parameter->kind <= KILN_SCRATCH_TENSOR;
}

static void place_records(const frame *arguments, int64_t *record) {
  for (int64_t i = 0; i < arguments->entry->count; ++i) {
    const kiln_parameter *parameter = &arguments->entry->parameters[i];
    arguments->tensors[i] = (kiln_tensor){.parameter = parameter};
    arguments->values[i].i64 = 0;
    if (!is_tensor(parameter))
      continue;
    *record = 0;
    arguments->values[i].pointer = arguments->tensors[i].address = record;
    arguments->tensors[i].dimensions = record + 1;
    arguments->tensors[i].strides = record + 1 + parameter->rank;
    record += 1 + 2 * parameter->rank;
  }
}

/* Gives each scratch tensor its place from `base` on. Returns the bytes taken,
 * or -1 and the tensor that is too large. */
static int64_t lay_out_scratch(const frame *arguments, uintptr_t base,
                               const kiln_tensor **culprit) {
  const int64_t *below = arguments->entry->scratch_below;
  int64_t ends[arguments->entry->count + 1];
  int64_t total = 0;
  for (int64_t i = 0; i < arguments->entry->count; ++i) {
    kiln_tensor *tensor = &arguments->tensors[i];
    *culprit = tensor;
    if (tensor->parameter->kind != KILN_SCRATCH_TENSOR)
      continue;
    int64_t start = 0;
    for (int64_t other = *below++; other >= 0; other = *below++)
      start = ends[other] > start ? ends[other] : start;
    int64_t bytes = kiln_make_dense(tensor);
    *tensor->address = (int64_t)(base + start);
    if (bytes < 0 || start >= KILN_MOST_BYTES || !kiln_find_reach(tensor))
      return -1;
    ends[i] =
        start + ((bytes + WORKSPACE_ALIGNMENT - 1) & -WORKSPACE_ALIGNMENT);
    total = ends[i] > total ? ends[i] : total;
  }
  return total;
}

static int32_t add_sizes(kiln_call *call, const frame *arguments) {
  const char *separator = " (";
  for (int64_t i = 0; i < arguments->entry->count; ++i) {
    if (arguments->entry->parameters[i].kind != KILN_SIZE)
      continue;
    kiln_explain("%s%s = %" PRId64, separator,
                 arguments->entry->parameters[i].name,
                 arguments->values[i].i64);
    separator = ", ";
  }
  kiln_explain("%s", *separator == ',' ? ")" : "");
  return call->code;
}

#define REFUSE(...) kiln_fail(call, KILN_INVALID_ARGUMENT, __VA_ARGS__)

static int32_t refuse_size(kiln_call *call, const frame *arguments,
                           const kiln_tensor *tensor) {
  REFUSE("the size of '%s', %s, overflows", tensor->parameter->name,
         tensor->parameter->type);
  return add_sizes(call, arguments);
}

/* Takes the scalars and sizes, and points `sources` at each tensor as given. */
static int32_t take_arguments(kiln_call *call, const frame *arguments,
                              const kiln_value *given, bool dlpack,
                              const void **sources) {
  for (int64_t i = 0; i < arguments->entry->count; ++i) {
    const kiln_parameter *parameter = &arguments->entry->parameters[i];
    kiln_value *value = &arguments->values[i];
    if (parameter->kind == KILN_SCRATCH_TENSOR)
      break;
    if (is_tensor(parameter)) {
      sources[i] = (given++)->pointer;
      if (dlpack && kiln_check_dlpack(call, parameter, sources[i]))
        return call->code;
    } else if (dlpack && parameter->source >= 0) {
      value->i64 = kiln_dlpack_dimension(sources[parameter->source],
                                         parameter->source_dimension);
    } else {
      *value = *given++;
    }
    if (parameter->kind != KILN_SIZE)
      continue;
    if (value->i64 < 0)
      return REFUSE("the size '%s' is negative: %" PRId64, parameter->name,
                    value->i64);
    if (parameter->fixed >= 0 && value->i64 != parameter->fixed) {
      REFUSE("the size '%s' is %" PRId64 ", but the library was built with -D "
             "%s=%" PRId64,
             parameter->name, value->i64, parameter->name, parameter->fixed);
      if (dlpack && parameter->source >= 0)
        kiln_explain("; it comes from the shape of '%s'",
                     arguments->entry->parameters[parameter->source].name);
      return call->code;
    }
  }
  return KILN_SUCCESS;
}

static int32_t take_tensor(kiln_call *call, const frame *arguments,
                           kiln_tensor *tensor, const void *source,
                           bool dlpack) {
  const kiln_parameter *parameter = tensor->parameter;
  for (int64_t i = 0; i < parameter->rank; ++i) {
    if (tensor->dimensions[i] >= 0 || tensor->dimensions[i] == KILN_OVERFLOWED)
      continue;
    REFUSE("dimension %d of '%s', %s, is negative", (int)i, parameter->name,
           parameter->type);
    return add_sizes(call, arguments);
  }
  int64_t bytes = kiln_make_dense(tensor);
  if (bytes < 0)
    return refuse_size(call, arguments, tensor);
  if (dlpack && kiln_adopt_dlpack(call, tensor, source))
    return call->code;
  if (!dlpack && bytes > 0) {
    if (!source)
      return REFUSE("'%s' is null", parameter->name);
    *tensor->address = (int64_t)source;
  }
  if (*tensor->address & (kiln_bytes(tensor, 1) - 1))
    return REFUSE("'%s' is not aligned to its elements of %d bytes",
                  parameter->name, (int)kiln_bytes(tensor, 1));
  if (!kiln_find_reach(tensor))
    return dlpack ? REFUSE("the strides of '%s' overflow", parameter->name)
                  : refuse_size(call, arguments, tensor);
  if (dlpack && parameter->kind == KILN_WRITTEN_TENSOR &&
      kiln_overlaps_itself(tensor))
    return REFUSE("'%s' is written, but its strides make it overlap itself",
                  parameter->name);
  return KILN_SUCCESS;
}

static void drop_optional_scratch(const frame *arguments) {
  for (int64_t i = 0; i < arguments->entry->count; ++i) {
    const kiln_parameter *parameter = &arguments->entry->parameters[i];
    if (parameter->kind == KILN_SCRATCH_TENSOR && parameter->fixed == 0)
      arguments->tensors[i].dimensions[0] = 0;
  }
}

static int32_t take_workspace(kiln_call *call, const frame *arguments,
                              void *workspace, size_t bytes) {
  const kiln_tensor *culprit = NULL;
  int64_t needed = lay_out_scratch(arguments, (uintptr_t)workspace, &culprit);
  bool suffices = workspace && bytes >= (size_t)needed &&
                  (uintptr_t)workspace % WORKSPACE_ALIGNMENT == 0;
  if (needed != 0 && !suffices && bytes != KILN_WORKSPACE_ON_DEMAND) {
    drop_optional_scratch(arguments);
    needed = lay_out_scratch(arguments, (uintptr_t)workspace, &culprit);
  }
  if (needed < 0)
    return refuse_size(call, arguments, culprit);
  if (needed == 0)
    return KILN_SUCCESS;
  if (bytes < (size_t)needed)
    return REFUSE("'workspace' is too small: 'workspace_bytes' is %zu, but "
                  "these sizes need %" PRId64,
                  bytes, needed);
  if (!workspace)
    return REFUSE("'workspace' is null, but these sizes need %" PRId64 " bytes",
                  needed);
  if ((uintptr_t)workspace % WORKSPACE_ALIGNMENT != 0)
    return REFUSE("'workspace' is not aligned to %d bytes",
                  WORKSPACE_ALIGNMENT);
  return KILN_SUCCESS;
}

static int32_t check_overlaps(kiln_call *call, const frame *arguments) {
  const kiln_tensor *end = arguments->tensors + arguments->entry->count;
  for (const kiln_tensor *a = arguments->tensors; a < end; ++a) {
    if (a->parameter->kind > KILN_WRITTEN_TENSOR)
      continue;
    for (const kiln_tensor *b = a + 1; b < end; ++b) {
      int64_t kind = b->parameter->kind;
      if (!is_tensor(b->parameter) ||
          (kind == KILN_READ_TENSOR && a->parameter->kind == kind) ||
          !kiln_tensors_overlap(a, b))
        continue;
      if (kind == KILN_SCRATCH_TENSOR)
        return REFUSE("'workspace' overlaps '%s'", a->parameter->name);
      return REFUSE("'%s' is written and overlaps '%s'",
                    (kind == KILN_WRITTEN_TENSOR ? b : a)->parameter->name,
                    (kind == KILN_WRITTEN_TENSOR ? a : b)->parameter->name);
    }
  }
  return KILN_SUCCESS;
}

static void check_and_run(kiln_call *call, const kiln_entry *entry,
                          const kiln_value *given, bool dlpack, void *workspace,
                          size_t workspace_bytes) {
  if (!given && entry->count > 0 &&
      entry->parameters->kind != KILN_SCRATCH_TENSOR) {
    REFUSE("'arguments' is null");
    return;
  }
  DECLARE_FRAME(arguments, entry);
  const void *sources[entry->count + 1];
  if (take_arguments(call, &arguments, given, dlpack, sources))
    return;
  /* An assert may be what explains a wrong shape, so the asserts come first. */
  entry->check(values);
  if (call->code) {
    add_sizes(call, &arguments);
    return;
  }
  entry->measure(values);
  for (int64_t i = 0; i < entry->count; ++i)
    if (entry->parameters[i].kind <= KILN_WRITTEN_TENSOR &&
        take_tensor(call, &arguments, &tensors[i], sources[i], dlpack))
      return;
  if (take_workspace(call, &arguments, workspace, workspace_bytes) ||
      check_overlaps(call, &arguments))
    return;
  const kiln_context *context = call->context;
  for (int64_t i = 0; context->scratch_watcher && i < entry->count; ++i)
    if (entry->parameters[i].kind == KILN_SCRATCH_TENSOR)
      context->scratch_watcher(context->watcher_data, entry->parameters[i].name,
                               (CUdeviceptr)*tensors[i].address);
  if (entry->check_strides)
    entry->check_strides(values);
  if (call->code)
    add_sizes(call, &arguments);
  else
    entry->run(values);
}

kiln_status kiln_invoke(const kiln_entry *entry, int64_t dlpack,
                        const void *handle, CUstream stream,
                        const kiln_value *given, void *workspace,
                        size_t workspace_bytes) {
  kiln_call call;
  kiln_fork forks[entry->fork_depth + 1];
  call.forks = forks;
  if (!kiln_enter_on(&call, handle, entry->name, stream))
    check_and_run(&call, entry, given, dlpack, workspace, workspace_bytes);
  return kiln_leave(&call);
}

size_t kiln_workspace(const kiln_entry *entry, const int64_t *sizes) {
  DECLARE_FRAME(arguments, entry);
  for (int64_t i = 0; i < entry->count; ++i) {
    if (entry->parameters[i].kind != KILN_SIZE)
      continue;
    if (!sizes || *sizes < 0)
      return 0;
    values[i].i64 = *sizes++;
  }
  entry->measure(values);
  const kiln_tensor *culprit = NULL;
  int64_t bytes = lay_out_scratch(&arguments, 0, &culprit);
  return bytes < 0 ? SIZE_MAX : (size_t)bytes;
}
