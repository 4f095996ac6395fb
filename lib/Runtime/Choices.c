/* Remembers the tilings that the cost model chose. An engine calls with the
 * same few sizes again and again, and the model takes longer than the rest of
 * Kiln's share of a call. Each thread has a table of its own, so that no call
 * waits for another. */

#include "Runtime.h"

enum { SLOT_BITS = 7, MOST_WORDS = 14 };

typedef struct {
  int64_t count;
  int64_t words[MOST_WORDS];
  int64_t choice;
} slot;

static _Thread_local slot slots[1 << SLOT_BITS];

/* Fibonacci hashing, whose high bits are the well mixed ones. */
static slot *slot_of(int64_t count, const int64_t *words) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < count; ++i)
    hash = ((hash ^ hash >> 32) + (uint64_t)words[i]) *
           UINT64_C(0x9e3779b97f4a7c15);
  return &slots[hash >> (64 - SLOT_BITS)];
}

int64_t kiln_recall(int64_t count, const int64_t *words) {
  const slot *found = slot_of(count, words);
  if (found->count != count)
    return 0;
  for (int64_t i = 0; i < count; ++i)
    if (found->words[i] != words[i])
      return 0;
  return found->choice;
}

/* A longer key is never found, so its model runs at every call. */
void kiln_remember(int64_t count, const int64_t *words, int64_t choice) {
  if (count > MOST_WORDS)
    return;
  slot *own = slot_of(count, words);
  own->count = count;
  for (int64_t i = 0; i < count; ++i)
    own->words[i] = words[i];
  own->choice = choice;
}
