// expect: free-in-flight
// A thread that has been cancelled makes its calls, and ends only at a cancellation point of its own.
#include "case.h"
#include <pthread.h>
#include <semaphore.h>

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

static void *call_until_cancelled(void *started) {
  for (;;) {
    MUST(zeCommandListReset(list));
    sem_post(started);
    pthread_testcancel();
  }
  return NULL;
}

static void run(void) {
  pthread_t thread;
  void *result;
  // The program's first cancellation most likely comes in the middle of a call.
  sem_t started;
  EXPECT(!sem_init(&started, 0, 0) && !pthread_create(&thread, NULL, call_until_cancelled, &started));
  EXPECT(!sem_wait(&started) && !pthread_cancel(thread) && !pthread_join(thread, &result));
  EXPECT(result == PTHREAD_CANCELED);

  EXPECT(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, &result));
  EXPECT(has_returned && result == PTHREAD_CANCELED);
}
