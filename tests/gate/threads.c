// Threads that share a context, and hand a value over through an event.
// With `bug` they also race on a counter, and leak heap memory.
#include "case.h"
#include <pthread.h>

enum { THREADS = 3 };

static Event ready;
static int message;
static volatile int rounds;

static void *work(void *unused) {
  List own = new_immediate();
  for (int round = 0; round < 20; round++) {
    uint32_t *memory = new_memory(), back[COUNT];
    fill(own, memory, NULL, NULL), barrier(own, NULL), copy_bytes(own, back, memory, BYTES, NULL), finish(own);
    EXPECT(back[0] == 7 && memory[0] == 7);
    DROP(memory);
  }
  DROP(own);
  await(ready);
  EXPECT(message == 1);
  if (bug) rounds++;
  return bug ? malloc(8) : unused;
}

static void run(void) {
  pthread_t threads[THREADS];
  Pool pool = new_pool(1);
  ready = new_event(pool, 0);
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
  message = 1;
  MUST(zeEventHostSignal(ready));
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  DROP(ready), DROP(pool);
}
