// expect: use-after-destroy
// One library's fault handler jumps out, and a later one passes on what is not its own.
#include "case.h"
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf rescue;
static struct sigaction earlier;
static volatile int passed_on, *volatile nowhere;

static void jump_out(int signal) { siglongjmp(rescue, signal); }

static void pass_on(int signal, siginfo_t *info, void *state) {
  passed_on++;
  if (earlier.sa_flags & SA_SIGINFO) earlier.sa_sigaction(signal, info, state);
  else earlier.sa_handler(signal);
}

static void run(void) {
  signal(SIGSEGV, jump_out);
  DROP(new_memory());
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO}, &earlier);
  uint32_t *memory = new_memory();
  for (volatile int round = 0; round < 3; round++) {
    if (!sigsetjmp(rescue, 1)) *nowhere = 1;
  }
  EXPECT(passed_on == 3);
  if (bug) DROP(memory);
  memory[9] = 1;
  if (!bug) DROP(memory);
}
