// A remembered choice of tiling is the one that the cost model made for just
// those sizes, also once others have taken its place in the table.
//
// RUN: kiln build %S/Inputs/widths.kiln -o %t.d --target sm_80 --max-tilings 6
// RUN: %program -lwidths && %t

#include "widths.h"

#include "harness.h"

enum { WIDTHS = 200, STEP = 36 };

static void note(void *name, const char *kernel) {
  *(const char **)name = kernel;
}

int main(void) {
  new_context(0);
  CUstream stream = new_stream();
  widths_context *context;
  const char *launched = NULL;
  OK(widths_init(&context));
  OK(widths_prepare(context));
  OK(widths_watch_launches(context, note, (void *)&launched));

  static float ones[WIDTHS * STEP];
  for (int i = 0; i < WIDTHS * STEP; ++i)
    ones[i] = 1;
  float *x = allocate(sizeof ones), *y = allocate(sizeof *y);
  upload(stream, x, ones, sizeof ones);

  // Up, and then down, which finds the later widths and misses the earlier.
  const char *kernels[WIDTHS] = {NULL};
  for (int call = 0; call < 2 * WIDTHS; ++call) {
    int i = call < WIDTHS ? call : 2 * WIDTHS - 1 - call;
    int width = (i + 1) * STEP;
    float sum = 0;
    OK(widths_row_sums(context, stream, x, y, 1, width, NULL, 0));
    download(stream, &sum, y, sizeof sum);
    REQUIRE(sum == width && (!kernels[i] || kernels[i] == launched));
    kernels[i] = launched;
  }
  REQUIRE(kernels[0] != kernels[WIDTHS - 1]);
  OK(widths_finalize(context));
}
