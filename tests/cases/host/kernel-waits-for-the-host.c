// expect: clean
// A kernel holds back an upload until the host has filled its source and set a flag.
#include "case.h"

static void run(void) {
  Module module = new_module();
  Kernel kernel = new_kernel(module, "hold");
  uint32_t *flag = new_host_memory(4), *source = new_host_memory(BYTES), *to = new_memory();
  *flag = 0;
  pass(kernel, 0, flag), launch(list, kernel, 64, NULL), barrier(list, NULL), copy(list, to, source, NULL);
  submit(queue, list);
  for (int i = 0; i < COUNT; i++) source[i] = i;
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  drain(queue);
  EXPECT(to[9] == 9);
  DROP(flag), DROP(source), DROP(to), DROP(kernel), DROP(module);
}
