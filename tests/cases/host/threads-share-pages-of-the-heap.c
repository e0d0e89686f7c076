// expect: clean
// Each thread moves its own blocks to the device and back, and those share pages with the others' blocks.
#include "case.h"
#include <pthread.h>

enum { THREADS = 6, LARGE = 20000 };

static void *round_trips(void *unused) {
  List now = new_in_order();
  uint32_t *on_device = new_device_memory(LARGE);
  for (int round = 0; round < 60; round++) {
    size_t size = round % 3 ? LARGE : 200;
    char *there = memset(malloc(size), round, size), *back = malloc(size);
    copy_bytes(now, on_device, there, size, NULL), copy_bytes(now, back, on_device, size, NULL), finish(now);
    EXPECT(!memcmp(there, back, size));
    free(there), free(back);
  }
  DROP(on_device), DROP(now);
  return unused;
}

static void run(void) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) EXPECT(!pthread_create(&threads[i], NULL, round_trips, NULL));
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
