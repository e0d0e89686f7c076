// expect: clean
// One thread downloads into another's stack, and sees that through an event with no scope. Nobody reads it, and the stack is used again.
#include "case.h"
#include <pthread.h>

enum { SIZE = 1 << 15 };

static void *download(void *to) {
  Pool pool = new_pool(1);
  Event done;
  MUST(zeEventCreate(pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC}, &done));
  uint32_t *on_device = new_device_memory(SIZE);
  List now = new_immediate();
  copy_bytes(now, to, on_device, SIZE, done), await(done);
  DROP(now), DROP(on_device), DROP(done), DROP(pool);
  return NULL;
}

static void __attribute__((noinline)) lend_the_stack(void) {
  char bytes[SIZE];
  pthread_t thread;
  EXPECT(!pthread_create(&thread, NULL, download, bytes) && !pthread_join(thread, NULL));
}

static int descend(int depth) { return depth ? descend(depth - 1) + 1 : 0; }

static void *lend_and_go_on(void *unused) {
  lend_the_stack();
  EXPECT(descend(SIZE / 8) == SIZE / 8);
  return unused;
}

static void run(void) {
  pthread_t thread;
  EXPECT(!pthread_create(&thread, NULL, lend_and_go_on, NULL) && !pthread_join(thread, NULL));
}
