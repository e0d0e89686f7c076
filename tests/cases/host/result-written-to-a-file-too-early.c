// expect: host-race
// not with: --as-driver
// A small download is handed to write(2) before the wait.
#include "case.h"
#include <fcntl.h>

static void run(void) {
  uint32_t *on_device = new_device_memory(BYTES), *result = calloc(COUNT, sizeof *result);
  int file = open("/dev/null", O_WRONLY);
  fill(list, on_device, NULL, NULL), barrier(list, NULL), copy(list, result, on_device, NULL);
  submit(queue, list);
  if (!bug) drain(queue);
  EXPECT(write(file, result, BYTES) == BYTES);
  drain(queue);
  close(file), free(result), DROP(on_device);
}
