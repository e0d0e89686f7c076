// expect: host-race
// A read-only mapping is the source of an upload, and is unmapped before the wait.
#include "case.h"
#include <sys/mman.h>

static void run(void) {
  enum { SIZE = 1 << 16 };
  uint32_t *to = new_device_memory(SIZE);
  char *weights = mmap(NULL, SIZE + 4096, bug ? PROT_READ | PROT_WRITE : PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  copy_bytes(list, to, weights + 64, SIZE, NULL), submit(queue, list);
  if (!bug) drain(queue);
  munmap(weights, SIZE + 4096);
  drain(queue);
  DROP(to);
}
