// expect: deadlock
// options: --timeout 2
// The thread that was to open the gate waits for the main thread, which waits for the device.
#include "case.h"
#include <pthread.h>

static void *open_gate(void *gate) {
  if (bug) pause();
  usleep(400000);
  MUST(zeEventHostSignal(gate));
  return NULL;
}

static void run(void) {
  Pool pool = new_pool(1);
  Event gate = new_event(pool, 0);
  uint32_t *memory = new_memory();
  pthread_t thread;
  fill(list, memory, NULL, gate), submit(queue, list);
  EXPECT(!pthread_create(&thread, NULL, open_gate, gate));
  drain(queue);
  pthread_join(thread, NULL);
  DROP(memory), DROP(gate), DROP(pool);
}
