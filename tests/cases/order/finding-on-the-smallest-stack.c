// expect: free-in-flight
// A thread with a stack of 16 KiB builds a module, runs a kernel and frees its memory.
#include "case.h"
#include <pthread.h>

static void *work(void *unused) {
  (void)unused;
  Module module = new_module();
  Kernel kernel = new_kernel(module, "number");
  uint32_t *memory = new_memory();
  pass(kernel, 0, memory);
  launch(list, kernel, 64, NULL);
  submit(queue, list);
  if (!bug) drain(queue);
  DROP(memory);
  drain(queue);
  DROP(kernel), DROP(module);
  return NULL;
}

static void run(void) {
  pthread_t thread;
  pthread_attr_t small;
  EXPECT(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 16 << 10));
  EXPECT(!pthread_create(&thread, &small, work, NULL) && !pthread_join(thread, NULL));
}
