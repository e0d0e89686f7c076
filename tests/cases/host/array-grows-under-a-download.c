// expect: host-race
// not with: --as-driver
// An array is reallocated while a download into its middle still waits for an event.
#include "case.h"

static void run(void) {
  Pool pool = new_pool(1);
  Event gate = new_event(pool, 0);
  uint32_t *on_device = new_device_memory(BYTES), *array = calloc(3, BYTES);
  fill(list, on_device, NULL, NULL), barrier(list, NULL), copy(list, array + COUNT, on_device, gate);
  submit(queue, list);
  if (bug) array = realloc(array, 1 << 20);
  MUST(zeEventHostSignal(gate));
  drain(queue);
  if (!bug) array = realloc(array, 1 << 20);
  EXPECT(bug || array[COUNT] == 7);
  free(array), DROP(on_device), DROP(gate), DROP(pool);
}
