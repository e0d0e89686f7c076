// expect: clean
// A child has its own copy of the host's memory, and no device uses that.
#include "case.h"
#include <sys/wait.h>

static void run(void) {
  enum { SIZE = 1 << 16 };
  uint32_t *source = calloc(SIZE, 1), *to = new_host_memory(SIZE);
  int status;
  copy_bytes(list, to, source, SIZE, NULL), submit(queue, list);
  if (!fork()) memset(source, 1, SIZE), memset(to, 1, SIZE), free(source), _exit(0);
  EXPECT(wait(&status) > 0 && status == 0);
  drain(queue);
  EXPECT(to[SIZE / 8] == 0);
  free(source), DROP(to);
}
