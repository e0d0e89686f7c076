// OpenMP constructs that lean on the device's runtime: sections, teams, locks and atomics.
#include <math.h>
#include <omp.h>
#include <stdio.h>

enum { COUNT = 4096, TEAMS = 4 };

static int wrong;

#define EXPECT(holds) (void)((holds) || (wrong++, fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #holds)))

#pragma omp declare target
static double scale = 1;
static double scaled(int i) { return scale * sqrt(i); }
#pragma omp end declare target

// The kernel gets each section's address less its first index.
static void sections(void) {
  static double in[COUNT], out[COUNT];
  for (int i = 0; i < COUNT; i++) in[i] = i;
  scale = 3;
#pragma omp target update to(scale)
  for (int first = 0; first < COUNT; first += COUNT / 4) {
#pragma omp target teams distribute parallel for map(to : in[first : COUNT / 4]) map(from : out[first : COUNT / 4])
    for (int i = first; i < first + COUNT / 4; i++) out[i] = in[i] + scaled(i);
  }
  for (int i = 0; i < COUNT; i++) EXPECT(fabs(out[i] - i - 3 * sqrt(i)) < 1e-9);
}

static void teams(void) {
  int sums[TEAMS] = {0};
#pragma omp target teams distribute num_teams(TEAMS) map(tofrom : sums)
  for (int team = 0; team < TEAMS; team++) {
    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 100; i++) sum += i * team;
    sums[team] = sum;
  }
  for (int team = 0; team < TEAMS; team++) EXPECT(sums[team] == 4950 * team);
}

static void exclusion(void) {
  int locked = 0, on_host = 1;
  double halves = 0, most = 0;
#pragma omp target map(tofrom : locked, halves, on_host)
  {
    on_host = omp_is_initial_device();
#pragma omp parallel for
    for (int i = 0; i < 200; i++) {
#pragma omp critical
      locked += i;
#pragma omp atomic
      halves += 0.5;
    }
  }
#pragma omp target teams distribute parallel for collapse(2) reduction(max : most)
  for (int i = 0; i < 50; i++)
    for (int j = 0; j < 70; j++) most = fmax(most, i - j / 2.0);
  EXPECT(!on_host && locked == 19900 && halves == 100 && most == 49);
}

// Unoptimised, the compiler's own code for a reduction loads values that it then discards.
#pragma clang optimize off
static void unoptimised_reductions(void) {
  int sum = 0, bins[8] = {0};
#pragma omp target teams distribute parallel for num_teams(TEAMS) reduction(+ : sum)
  for (int i = 0; i < 1000; i++) sum += i;
#pragma omp target teams distribute parallel for reduction(+ : bins[0 : 8])
  for (int i = 0; i < 1000; i++) bins[i % 8]++;
  EXPECT(sum == 499500 && bins[7] == 125);
}
#pragma clang optimize on

// Each thread ends its mappings while the regions of the others run.
static void host_threads(void) {
  int rows[4][8] = {{0}};
#pragma omp parallel for num_threads(4)
  for (int row = 0; row < 4; row++)
    for (int round = 0; round < 20; round++) {
#pragma omp target map(tofrom : rows[row][0 : 8])
      for (int i = 0; i < 8; i++) rows[row][i] += row;
    }
  for (int row = 0; row < 4; row++) EXPECT(rows[row][7] == 20 * row);
}

int main(void) {
  sections();
  teams();
  exclusion();
  unoptimised_reductions();
  host_threads();
  return wrong ? 3 : 0;
}
