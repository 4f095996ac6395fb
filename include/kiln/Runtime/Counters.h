/* The counters at which the blocks of a fused kernel meet. They lie in the
 * workspace, the kernel's first argument points at them, and the runtime zeroes
 * them before each launch. The phases that run use them in turn. */

#ifndef KILN_RUNTIME_COUNTERS_H
#define KILN_RUNTIME_COUNTERS_H

enum {
  KILN_COUNTERS = 8,
  /* Each has a cache line to itself, of which it uses 8 bytes. */
  KILN_COUNTER_BYTES = 128
};

#endif /* KILN_RUNTIME_COUNTERS_H */
