// expect: host-race
// options: --with shared-system-memory
// A copy and then a kernel write one large block from malloc, which is freed before the one wait for both.
#include "case.h"

enum { SIZE = 1 << 20, LAST = SIZE / sizeof(uint32_t) - 1 };

static void run(void) {
  uint32_t *from = new_host_memory(SIZE), *heap = malloc(SIZE);
  from[LAST] = 7;
  Module module = new_module();
  Kernel kernel = new_kernel(module, "number");
  pass(kernel, 0, heap + LAST / 2);
  copy_bytes(list, heap, from, SIZE, NULL), barrier(list, NULL), launch(list, kernel, COUNT, NULL);
  submit(queue, list);
  if (bug) free(heap);
  drain(queue);
  if (!bug) {
    EXPECT(heap[LAST / 2 + COUNT - 1] == COUNT - 1 && heap[LAST] == 7);
    free(heap);
  }
  DROP(kernel), DROP(module), DROP(from);
}
