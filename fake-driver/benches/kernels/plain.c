// Built without vector instructions, as the yardstick for every kernel.
#include "plain.h"

#include <stddef.h>
#include <time.h>

void saxpy(const float *x, float *y, uint32_t n) {
  for (size_t i = 0; i < n; i++) y[i] = 0.5f * x[i] + y[i];
}

void stencil(const float *in, float *out, uint32_t n) {
  for (uint32_t y = 1; y < n - 1; y++)
    for (size_t i = y * n + 1; i < y * n + n - 1; i++)
      out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]) - in[i];
}

void product(const float *in, float *out, uint32_t n) {
  for (size_t row = 0; row < n; row++)
    for (size_t column = 0; column < n; column++) {
      float sum = 0;
      for (size_t k = 0; k < n; k++) sum += in[row * n + k] * in[(n + k) * n + column];
      out[row * n + column] = sum;
    }
}

void divergent(const float *in, float *out, uint32_t n) {
  for (uint32_t i = 0; i < 1 << 17; i++) {
    uint32_t steps = 0;
    for (uint32_t value = i + 1; value != 1 && steps < n; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
    out[i] = in[i] + steps;
  }
}

void reduction(const float *in, float *out, uint32_t n) {
  for (size_t group = 0; group < n / 256; group++) {
    float sums[256];
    for (size_t i = 0; i < 256; i++) sums[i] = in[group * 256 + i];
    for (size_t width = 128; width > 0; width /= 2)
      for (size_t i = 0; i < width; i++) sums[i] += sums[i + width];
    out[group] = sums[0];
  }
}

void scatter(const float *in, float *out, uint32_t n) {
  for (uint32_t i = 0; i < n; i++) out[i * 2654435761u & (n - 1)] = in[i];
}

// The two vectors follow each other in `in`.
void dot(const float *in, float *out, uint32_t n) {
  float sum = 0;
  for (size_t i = 0; i < n; i++) sum += in[i] * in[n + i];
  *out = sum;
}

// One pass for each operation, as an array library makes.
void polynomial(const float *in, float *out, uint32_t n) {
  for (size_t i = 0; i < n; i++) out[i] = in[i] * in[i];
  for (size_t i = 0; i < n; i++) out[i] += in[i];
}

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

double time_plain(Plain *plain, const float *in, float *out, uint32_t n) {
  double start = now();
  plain(in, out, n);
  return now() - start;
}
