// expect: warning missing-scope
// The host waits for an event of a pool that was made for the device alone.
#include "case.h"

static void run(void) {
  Pool pool;
  ze_event_pool_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = bug ? 0 : ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = 1};
  MUST(zeEventPoolCreate(context, &desc, 1, &device, &pool));
  Event done = new_event(pool, 0);
  barrier(list, done), submit(queue, list), await(done), drain(queue);
  DROP(done), DROP(pool);
}
