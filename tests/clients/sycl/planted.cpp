// Three bugs. `planted RULE` makes one, and the finding must name the line that is marked with RULE.
#include "expect.hpp"

#include <string>
#include <sycl/sycl.hpp>

namespace {

constexpr int count = 256;

void number(sycl::queue &queue, int *values) {
  queue.parallel_for(sycl::range<1>(count), [=](sycl::id<1> i) { values[i] = i; });
}

void leak(sycl::queue &queue) {
  int *values = sycl::malloc_device<int>(count, queue); // planted: leak
  number(queue, values);
  queue.wait();
}

void use_after_free(sycl::queue &queue) {
  int *values = sycl::malloc_device<int>(count, queue);
  sycl::free(values, queue); // planted: use-after-destroy
  number(queue, values);
  queue.wait();
}

void free_under_kernel(sycl::queue &queue) {
  int *values = sycl::malloc_device<int>(count, queue);
  number(queue, values);
  sycl::free(values, queue); // planted: free-in-flight
  queue.wait();
}

} // namespace

int main(int argc, char **argv) {
  EXPECT(argc == 2);
  const std::string rule = argv[1];
  sycl::queue queue(sycl::gpu_selector_v);
  if (rule == "leak") leak(queue);
  if (rule == "use-after-destroy") use_after_free(queue);
  if (rule == "free-in-flight") free_under_kernel(queue);
}
