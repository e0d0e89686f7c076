// expect: host-access
// not with: --as-driver
// A result is saved straight from device memory. The system takes no fault, so only the call shows it.
#include "case.h"
#include <sys/uio.h>

static void run(void) {
  uint32_t *on_device = new_device_memory(BYTES), *result = new_host_memory(BYTES);
  FILE *file = tmpfile();
  fill(list, on_device, NULL, NULL), barrier(list, NULL), copy(list, result, on_device, NULL);
  submit(queue, list), drain(queue);
  struct iovec parts[] = {{"head", 4}, {bug ? on_device : result, BYTES}};
  EXPECT(writev(fileno(file), parts, 2) == 4 + BYTES);
  fclose(file), DROP(result), DROP(on_device);
}
