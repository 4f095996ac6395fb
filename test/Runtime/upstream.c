// Ordinary upstream host code keeps its meaning.
//
// RUN: kiln build %S/Inputs/upstream.mlir -o %t.d --target sm_90a
// RUN: %program -lupstream && %t

#include "upstream.h"

#include "harness.h"

int main(void) {
  new_context(0);
  CUstream stream = new_stream();
  float values[] = {1, 2, 3, 4, 5, 6, 7, 8}, *rows = allocate(sizeof values);
  upstream_context *context;
  OK(upstream_init(&context));
  OK(upstream_prepare(context));
  long live = live_objects();

  // These launches block, so no stream needs to wait for them.
  upload(stream, rows, values, sizeof values);
  OK(upstream_reverse_row(context, rows, 2, 0, false));
  OK(upstream_reverse_row(context, rows, 2, 1, true));
  download(stream, values, rows, sizeof values);
  for (int i = 0; i < 8; ++i)
    REQUIRE(values[i] == (i < 4 ? 4 - i : 2 * (12 - i)));

  OK(upstream_reverse_at(context, rows, 1));
  download(stream, values, rows, sizeof values);
  REQUIRE(values[0] == 4 && values[1] == 16 && values[4] == 3);

  float sum = 0;
  int64_t count = 0;
  OK(upstream_sum_of_powers(context, &sum, &count));
  REQUIRE(sum > 29.999f && sum < 30.001f && count == 4);
  OK(upstream_register(context, values, 8));
  OK(upstream_register(context, values, 0));

  int16_t filled[2];
  stall(stream);
  OK(upstream_lowered(context, stream, rows, (int16_t *)rows + 1, -5));
  REQUIRE(is_busy(stream));
  download(stream, filled, rows, sizeof filled);
  REQUIRE(filled[0] == -5 && filled[1] == -5);
  REQUIRE(live_objects() == live);
  OK(upstream_finalize(context));
  puts("passed");
}
