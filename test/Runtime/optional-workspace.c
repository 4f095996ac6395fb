// The workspace that only split-K asks for is optional.
//
// RUN: kiln build %S/Inputs/total.kiln -o %t.d --target sm_80 --max-tilings 1
// RUN: %program -ltotal && %t

#include "total.h"

#include "harness.h"

enum { N = 1 << 19 };

static void count(void *launches, const char *kernel) { ++*(int *)launches; }

int main(void) {
  new_context(0);
  CUstream stream = new_stream();
  total_context *context;
  int launches = 0;
  OK(total_init(&context));
  OK(total_prepare(context));
  OK(total_watch_launches(context, count, &launches));

  size_t needed = total_total_workspace(N);
  REQUIRE(needed > 0 && total_total_workspace(1000) == 0);
  static float ones[N];
  for (int i = 0; i < N; ++i)
    ones[i] = 1;
  float *x = allocate(sizeof ones), *y = allocate(sizeof *y);
  char *room = allocate(needed + 256);
  upload(stream, x, ones, sizeof ones);

  struct {
    void *workspace;
    size_t bytes;
    int launches;
  } cases[] = {{room, needed, 2},
               {NULL, 0, 1},
               {NULL, needed, 1},
               {room, needed - 1, 1},
               {room + 4, needed, 1}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    float sum = 0;
    launches = 0;
    upload(stream, y, &sum, sizeof sum);
    OK(total_total(context, stream, x, y, N, cases[i].workspace,
                   cases[i].bytes));
    download(stream, &sum, y, sizeof sum);
    REQUIRE(sum == N && launches == cases[i].launches);
  }
  REFUSED(total_total(context, stream, x, y, N, NULL, SIZE_MAX),
          "'workspace' is null");
  OK(total_total(context, stream, x, y, 1000, NULL, SIZE_MAX));
  CU(cuStreamSynchronize(stream));
  OK(total_finalize(context));
}
