// expect: host-access
// cflags: -fsanitize=thread
// not with: --as-driver
// Under ThreadSanitizer, one thread submits and another waits and reads. The mistake is to read the wrong buffer.
#include "case.h"
#include <pthread.h>

enum { SIZE = 1 << 16 };
static uint32_t *on_device, *result;

static void *collect(void *unused) {
  drain(queue);
  EXPECT((bug ? on_device : result)[9] == 7);
  return unused;
}

static void run(void) {
  pthread_t thread;
  on_device = new_device_memory(SIZE), result = malloc(SIZE);
  fill(list, on_device, NULL, NULL), barrier(list, NULL), copy_bytes(list, result, on_device, SIZE, NULL);
  submit(queue, list);
  EXPECT(!pthread_create(&thread, NULL, collect, NULL));
  pthread_join(thread, NULL);
  free(result), DROP(on_device);
}
