// expect: clean
// A child of vfork resets its handlers, as Python's subprocess does. The parent's own handler must stay,
// also for a page of a host allocation that the program has protected itself.
#include "case.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

static sigjmp_buf rescue;

static void jump_out(int signal) { siglongjmp(rescue, signal); }

static void run(void) {
  uint32_t *memory = new_host_memory(BYTES);
  signal(SIGSEGV, jump_out);
  if (!vfork()) signal(SIGSEGV, SIG_DFL), _exit(0);
  EXPECT(wait(NULL) > 0 && !mprotect(memory, BYTES, PROT_READ));
  if (!sigsetjmp(rescue, 1)) {
    *(volatile uint32_t *)memory = 1;
    EXPECT(!"the store faults");
  }
  EXPECT(!mprotect(memory, BYTES, PROT_READ | PROT_WRITE));
  DROP(memory);
}
