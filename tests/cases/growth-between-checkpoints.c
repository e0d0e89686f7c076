// expect: leak
// A loop keeps an event from each round. The checkpoints of ze_check.h show it before the exit does.
#include "case.h"

#include <ze_check.h>

static void run(void) {
  Pool pool = new_pool(4);
  uint64_t before = ze_check_checkpoint();
  for (uint32_t round = 0; round < 4; round++) {
    Event event = new_event(pool, round);
    if (!bug) DROP(event);
  }
  char text[1024];
  ze_check_describe_alive(before, text, sizeof text);
  EXPECT(ze_check_count_alive(before, "event") == (bug ? 4 : 0));
  EXPECT(ze_check_count_alive(before, "event-pool") == 0);
  EXPECT(bug ? strstr(text, "growth-between-checkpoints.c:11") != NULL : !*text);
  if (!bug) DROP(pool);
}
