// What the SYCL programs share: a check that ends the program when a value is wrong.
#pragma once
#include <cstdio>
#include <cstdlib>

#define EXPECT(holds)                                                          \
  do {                                                                         \
    if (!(holds)) {                                                            \
      std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #holds); \
      std::_Exit(3);                                                           \
    }                                                                          \
  } while (0)
