// expect: warning incomplete
// Past the system's limit on mappings the program goes on, and the report says what is not guarded.
#include "case.h"

static void run(void) {
  static uint32_t *all[70000];
  int count = bug ? 70000 : 1000;
  for (int i = 0; i < count; i++) all[i] = i % 2 ? new_device_memory(64) : new_host_memory(64);
  for (int i = 0; i < count; i++) DROP(all[i]);
}
