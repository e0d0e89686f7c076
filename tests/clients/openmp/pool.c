// Writes past a small mapping and never unmaps another. Both would stay inside a block of OpenMP's pool.
int main(int argc, char **argv) {
  (void)argv;
  int overrun[10] = {0}, kept[100] = {0}, index = 16 + argc;
#pragma omp target enter data map(to : kept[0 : 100])
#pragma omp target map(tofrom : overrun[0 : 10])
  ((volatile int *)overrun)[index] = 1;
  return overrun[0] + kept[0];
}
