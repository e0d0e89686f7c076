/*
 * Checkpoints and the bounds of tests, for programs that run under ze-check.
 *
 *     warm_up();
 *     uint64_t before = ze_check_checkpoint();
 *     work();
 *     assert(ze_check_count_alive(before, NULL) <= 0);
 *
 * With GoogleTest, include its header first, and write ZE_CHECK_GTEST(); once outside any function.
 * Each error then fails the test that made it.
 *
 * The fake is looked up at run time, so the same binary also runs on a GPU. Before glibc 2.34,
 * link with -ldl. Other languages call the zeCheck functions of libze_loader.so.1, which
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

/* Findings and the objects that are created from now on belong to this test. */
static inline void ze_check_begin_test(const char *name) {
  void (*call)(const char *);
  if (ze_check_find_("zeCheckBeginTest", &call)) call(name);
}

/*
 * Ends the test that this thread began, and runs the commands that it left pending. Returns the
 * text of its errors, which is valid until the next call, or NULL if it has none. If counts_leaks is
 * not 0, whatever the test has created and left alive is an error too.
 */
static inline const char *ze_check_end_test(int counts_leaks) {
  const char *(*call)(int);
  return ze_check_find_("zeCheckEndTest", &call) ? call(counts_leaks) : NULL;
}

#if defined(__cplusplus) && defined(GTEST_TEST)
namespace ze_check {

/* Fails a test for its errors and, if counts_leaks is set, for what it leaves alive. */
class GTestListener : public testing::EmptyTestEventListener {
public:
  explicit GTestListener(bool counts_leaks = false) : counts_leaks_(counts_leaks) {}

  void OnTestStart(const testing::TestInfo &test) override {
    ze_check_begin_test((std::string(test.test_suite_name()) + "." + test.name()).c_str());
  }

  /* Listeners end in reverse order, so the printer sees this failure. */
  void OnTestEnd(const testing::TestInfo &test) override {
    if (const char *errors = ze_check_end_test(counts_leaks_)) {
      ADD_FAILURE_AT(test.file(), test.line()) << errors;
    }
  }

private:
  bool counts_leaks_;
};

} // namespace ze_check

/* Installs the listener before main starts. The arguments are those of its constructor. */
#define ZE_CHECK_GTEST(...)                                                                       \
  static const bool ze_check_is_listening_ =                                                      \
      (testing::UnitTest::GetInstance()->listeners().Append(                                      \
           new ze_check::GTestListener(__VA_ARGS__)),                                             \
       true)
#endif

#endif
