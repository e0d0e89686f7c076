// expect: clean
// not with: --as-driver
// A program makes a source read-only while it is uploaded, and it stays so afterwards.
#include "case.h"
#include <sys/mman.h>

static void run(void) {
  enum { SIZE = 1 << 16 };
  uint32_t *to = new_device_memory(SIZE);
  char *source = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int ends[2];
  copy_bytes(list, to, source, SIZE, NULL), submit(queue, list);
  EXPECT(!mprotect(source, SIZE, PROT_READ));
  drain(queue);
  EXPECT(!pipe(ends) && write(ends[1], "x", 1) == 1 && read(ends[0], source, 1) == -1);
  munmap(source, SIZE), DROP(to);
}
