// OpenMP target loops: a saxpy, then a reduction over data that stays on the device.
#include <stdio.h>

enum { COUNT = 1024 };

int main(void) {
  static float x[COUNT], y[COUNT];
  for (int i = 0; i < COUNT; i++) {
    x[i] = (float)i;
    y[i] = 3;
  }

  long sum = 0;
#pragma omp target data map(to : x) map(tofrom : y)
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < COUNT; i++) y[i] += 2 * x[i];

#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < COUNT; i++) sum += (long)y[i];
  }

  int wrong = sum != COUNT * (COUNT + 2);
  for (int i = 0; i < COUNT; i++) wrong += y[i] != (float)(2 * i + 3);
  if (wrong) fprintf(stderr, "%d wrong values\n", wrong);
  return wrong ? 3 : 0;
}
