// expect: host-race
// An upload's source is a variable of a function that has returned. The wait comes from deeper down, and overwrites nothing.
#include "case.h"

static void __attribute__((noinline)) upload(List now, uint32_t *to) {
  uint32_t values[COUNT];
  values[COUNT / 2] = 1;
  copy_bytes(now, to, values + COUNT / 2, 4, NULL);
  if (!bug) finish(now);
}

static void __attribute__((noinline)) finish_below_a_large_frame(List now) {
  volatile char large[4 * BYTES];
  large[0] = 0;
  finish(now);
  EXPECT(!large[0]);
}

static void run(void) {
  List now = new_immediate();
  uint32_t *to = new_device_memory(BYTES);
  upload(now, to), finish_below_a_large_frame(now);
  DROP(to), DROP(now);
}
