// expect: missing-scope
// not with: --as-driver
// The host polls an event whose scope is only the device, and reads a download in the heap.
#include "case.h"

static void run(void) {
  enum { SIZE = 1 << 16 };
  Pool pool = new_pool(1);
  Event done;
  ze_event_scope_flags_t scope = bug ? ZE_EVENT_SCOPE_FLAG_DEVICE : ZE_EVENT_SCOPE_FLAG_HOST;
  MUST(zeEventCreate(pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = scope}, &done));
  uint32_t *on_device = new_device_memory(SIZE), *result = malloc(SIZE);
  List now = new_in_order();
  fill(now, on_device + SIZE / 8, NULL, NULL), copy_bytes(now, result, on_device, SIZE, done);
  while (zeEventQueryStatus(done) == ZE_RESULT_NOT_READY) continue;
  EXPECT(result[SIZE / 8] == 7);
  free(result), DROP(now), DROP(on_device), DROP(done), DROP(pool);
}
