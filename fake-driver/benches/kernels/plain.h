// What the kernels of the benchmark compute, as plain loops. Each reads `in` and writes `out`.
#pragma once
#include <stdint.h>

// Every buffer has this many floats.
#define FLOATS (1 << 22)
// Each time is the best of so many.
#define ROUNDS 5

#ifdef __cplusplus
extern "C" {
#endif

typedef void Plain(const float *in, float *out, uint32_t n);

Plain saxpy, stencil, product, divergent, reduction, scatter, dot, polynomial;

// The seconds that one call takes.
double time_plain(Plain *plain, const float *in, float *out, uint32_t n);

double now(void);

#ifdef __cplusplus
}
#endif
