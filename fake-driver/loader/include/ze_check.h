/*
 * Checkpoints for programs that run on the fake Level Zero driver.
 *
 *     warm_up();
 *     uint64_t before = ze_check_checkpoint();
 *     work();
 *     assert(ze_check_count_alive(before, NULL) <= 0);
 *
 * The fake is looked up at run time, so the same binary also runs on a GPU. Before glibc 2.34,
 * link with -ldl. Other languages call the three zeCheck functions of libze_loader.so.1, which
 * take the same arguments.
 */
#ifndef ZE_CHECK_H
#define ZE_CHECK_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Stores the address of one of the fake's functions in *function. Returns 0 without the fake. */
static inline int ze_check_find_(const char *name, void *function) {
  const char *libraries[2] = {"libze_loader.so.1", getenv("ZE_ENABLE_ALT_DRIVERS")};
  for (int i = 0; i < 2; i++) {
    void *library = libraries[i] ? dlopen(libraries[i], RTLD_LAZY) : NULL;
    void *address = library ? dlsym(library, name) : NULL;
    if (address) {
      memcpy(function, &address, sizeof address);
      return 1;
    }
  }
  return 0;
}

/* Marks the present moment. Checkpoint 0 is the start of the process. */
static inline uint64_t ze_check_checkpoint(void) {
  uint64_t (*call)(void);
  return ze_check_find_("zeCheckCheckpoint", &call) ? call() : 0;
}

/*
 * Counts the objects that were created since the checkpoint and are still alive: those of one
 * kind, such as "event" or "memory", or all of them if kind is NULL.
 * Returns -1 without the fake, and -2 for an unknown kind.
 */
static inline int64_t ze_check_count_alive(uint64_t checkpoint, const char *kind) {
  int64_t (*call)(uint64_t, const char *);
  return ze_check_find_("zeCheckCountAlive", &call) ? call(checkpoint, kind) : -1;
}

/*
 * Describes those objects and where they were created. Like snprintf, it writes at most size
 * bytes, the NUL included, and returns the length of the whole text.
 */
static inline size_t ze_check_describe_alive(uint64_t checkpoint, char *text, size_t size) {
  size_t (*call)(uint64_t, char *, size_t);
  if (ze_check_find_("zeCheckDescribeAlive", &call)) return call(checkpoint, text, size);
  if (size) *text = '\0';
  return 0;
}

#endif
