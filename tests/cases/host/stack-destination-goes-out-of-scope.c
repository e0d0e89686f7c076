// expect: host-race
// A download lands in the frame of a function that has returned, where the wait's own frames are by then.
#include "case.h"

static void __attribute__((noinline)) peek(uint32_t *on_device) {
  uint32_t values[4 * COUNT];
  fill(list, on_device, NULL, NULL), barrier(list, NULL), copy(list, values + 3 * COUNT, on_device, NULL);
  submit(queue, list);
  if (bug) return;
  drain(queue);
  EXPECT(values[3 * COUNT] == 7);
}

static void run(void) {
  uint32_t *on_device = new_device_memory(BYTES);
  peek(on_device), drain(queue);
  DROP(on_device);
}
