// Maps an array through a global pointer, which makes OpenMP map the pointer too.
#include <stdlib.h>

enum { COUNT = 64 };
int *numbers;

int main(void) {
  numbers = malloc(COUNT * sizeof *numbers);
#pragma omp target teams distribute parallel for map(from : numbers[0 : COUNT])
  for (int i = 0; i < COUNT; i++) numbers[i] = i;
  int is_wrong = numbers[COUNT - 1] != COUNT - 1;
  free(numbers);
  return is_wrong;
}
