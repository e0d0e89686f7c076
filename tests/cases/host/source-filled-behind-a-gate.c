// expect: host-race
// An upload waits for the host, which may fill the source until it signals, but not after.
#include "case.h"

static void run(void) {
  Pool pool = new_pool(1);
  Event gate = new_event(pool, 0);
  uint32_t *source = new_host_memory(BYTES), *to = new_memory();
  copy(list, to, source, gate), submit(queue, list);
  to[0] = 0;
  if (bug) MUST(zeEventHostSignal(gate));
  for (int i = 0; i < COUNT; i++) source[i] = i;
  if (!bug) MUST(zeEventHostSignal(gate));
  EXPECT(source[9] == 9);
  drain(queue);
  EXPECT(bug || to[9] == 9);
  DROP(source), DROP(to), DROP(gate), DROP(pool);
}
