// expect: host-race
// not with: --schedule=eager --seed=1
// An event is queried once, and the answer is ignored.
#include "case.h"

static void run(void) {
  Module module = new_module();
  Kernel kernel = new_kernel(module, "number");
  Pool pool = new_pool(1);
  Event done = new_event(pool, 0);
  uint32_t *out = new_memory();
  pass(kernel, 0, out), launch(list, kernel, COUNT, done), submit(queue, list);
  while (zeEventQueryStatus(done) == ZE_RESULT_NOT_READY && !bug) continue;
  volatile uint32_t seen = out[9];
  drain(queue);
  EXPECT(bug || seen == 9);
  DROP(out), DROP(done), DROP(pool), DROP(kernel), DROP(module);
}
