// expect: host-race
// Several threads read a kernel's result at once, before the wait.
#include "case.h"
#include <pthread.h>

enum { ITEMS = 1 << 14, THREADS = 8 };
static uint32_t *out;
static pthread_barrier_t start;

static void *check(void *unused) {
  pthread_barrier_wait(&start);
  for (uint32_t i = 0; i < ITEMS; i++) EXPECT(((volatile uint32_t *)out)[i] == i || bug);
  return unused;
}

static void run(void) {
  Module module = new_module();
  Kernel kernel = new_kernel(module, "number");
  pthread_t threads[THREADS];
  out = new_host_memory(ITEMS * sizeof *out);
  pthread_barrier_init(&start, NULL, THREADS);
  pass(kernel, 0, out), launch(list, kernel, ITEMS, NULL), submit(queue, list);
  if (!bug) drain(queue);
  for (int i = 0; i < THREADS; i++) EXPECT(!pthread_create(&threads[i], NULL, check, NULL));
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  drain(queue);
  DROP(out), DROP(kernel), DROP(module);
}
