// expect: out-of-bounds
// A string fills its allocation to the last byte of a page, and its terminator is one too many.
#include "case.h"

static void run(void) {
  enum { SIZE = 8192 };
  char *text = (char *)new_host_memory(SIZE);
  memset(text, 'x', SIZE);
  text[bug ? SIZE : SIZE - 1] = 0;
  EXPECT(strlen(text) >= SIZE - 1);
  DROP((uint32_t *)text);
}
