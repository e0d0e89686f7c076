// expect: free-in-flight
// A thread that has been cancelled makes its calls, and ends only at a cancellation point of its own.
#include "case.h"
#include <pthread.h>

static int has_returned;

static void *work(void *unused) {
  (void)unused;
  pthread_cancel(pthread_self());
  uint32_t *memory = new_memory();
  fill(list, memory, NULL, NULL), submit(queue, list);
  if (!bug) drain(queue);
  DROP(memory);
  drain(queue);
  has_returned = 1;
  pthread_testcancel();
  return NULL;
}

static void run(void) {
  pthread_t thread;
  void *result;
  EXPECT(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, &result));
  EXPECT(has_returned && result == PTHREAD_CANCELED);
}
