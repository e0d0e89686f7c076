// expect: missing-scope
// In an in-order list, an event with host scope flushes what comes before it, whichever event the host waits for.
#include "case.h"

static void run(void) {
  Module module = new_module();
  Kernel kernel = new_kernel(module, "number");
  Pool pool = new_pool(2);
  Event flush = new_event(pool, 0), done;
  MUST(zeEventCreate(pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = 1}, &done));
  List now = new_in_order();
  uint32_t *out = new_memory();
  if (bug) barrier(now, flush);
  pass(kernel, 0, out), launch(now, kernel, COUNT, NULL);
  if (!bug) barrier(now, flush);
  barrier(now, done), await(done);
  EXPECT(out[9] == 9);
  DROP(now), DROP(out), DROP(flush), DROP(done), DROP(pool), DROP(kernel), DROP(module);
}
