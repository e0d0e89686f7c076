// Downloads a few bytes and many pages to the heap. With HASTE=small or HASTE=large it reads that one before the wait.
#include "case.h"

static void run(void) {
  enum { SIZE = 1 << 16 };
  const char *haste = getenv("HASTE");
  uint32_t *on_device = new_device_memory(SIZE), *small = calloc(2, 64), *large = calloc(1, SIZE);
  copy_bytes(list, small, on_device, 64, NULL), copy_bytes(list, large, on_device, SIZE, NULL);
  submit(queue, list);
  small[16] = 1;
  if (bug && haste) printf("%u\n", strcmp(haste, "small") ? large[SIZE / 8] : small[0]);
  drain(queue);
  EXPECT(small[0] == large[0] && small[16] == 1);
  free(small), free(large), DROP(on_device);
}
