// expect: host-access
// not with: --as-driver
// A managed runtime installs a fault handler after Level Zero is up, and needs its own faults. Then it reads device memory.
#include "case.h"
#include <signal.h>
#include <sys/mman.h>

static char *page;
static volatile int faults;

static void on_fault(int signal, siginfo_t *info, void *state) {
  (void)signal, (void)state;
  if (info->si_addr != page) _exit(4);
  faults++, mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void run(void) {
  volatile uint32_t *on_device = new_device_memory(BYTES);
  page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
  *(volatile char *)page = 1;
  EXPECT(faults == 1);
  if (bug) (void)on_device[9];
  DROP((uint32_t *)on_device);
}
