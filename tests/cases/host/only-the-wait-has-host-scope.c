// expect: warning missing-scope
// options: --profile dg2
// The event has host scope only for its waits, and this GPU flushes only at a signal.
#include "case.h"

static void run(void) {
  Pool pool = new_pool(1);
  Event done;
  ze_event_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = bug ? 0 : ZE_EVENT_SCOPE_FLAG_HOST, .wait = ZE_EVENT_SCOPE_FLAG_HOST};
  MUST(zeEventCreate(pool, &desc, &done));
  uint32_t *out = new_memory();
  fill(list, out, done, NULL), submit(queue, list), await(done);
  EXPECT(out[9] == 7);
  DROP(out), DROP(done), DROP(pool);
}
