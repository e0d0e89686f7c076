// Times a dot product with a SYCL reduction, and its plain loop. Prints `sycl-dot PLAIN_SECONDS KERNEL_SECONDS`.
#include <algorithm>
#include <cstdio>
#include <sycl/sycl.hpp>
#include <vector>

#include "plain.h"

int main() {
  constexpr uint32_t n = FLOATS / 2;
  // Zeros and ones, so that the sum is exact in any order.
  std::vector<float> host(FLOATS);
  for (size_t i = 0; i < FLOATS; i++) host[i] = i % 3 != 0;
  sycl::queue queue{sycl::gpu_selector_v};
  float *in = sycl::malloc_device<float>(FLOATS, queue), *out = sycl::malloc_shared<float>(1, queue);
  queue.copy(host.data(), in, FLOATS).wait();

  double plain = 1e9, kernel = 1e9;
  float expected;
  for (int round = 0; round < ROUNDS; round++) {
    plain = std::min(plain, time_plain(dot, host.data(), &expected, n));
    *out = 0;
    double start = now();
    queue.parallel_for(sycl::range{n}, sycl::reduction(out, sycl::plus<>()), [=](sycl::id<1> i, auto &sum) { sum += in[i] * in[n + i]; }).wait();
    kernel = std::min(kernel, now() - start);
  }
  bool agrees = *out == expected;
  std::printf("sycl-dot %g %g\n", plain, kernel);
  sycl::free(in, queue);
  sycl::free(out, queue);
  return !agrees;
}
