// Bugs that no default suppression may hide. `planted BUG` makes one, and the finding must name the
// line that is marked with BUG.
#include "expect.hpp"

#include <string>
#include <sycl/sycl.hpp>
#include <vector>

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

// No argument names the memory, so only running the kernel shows that it is in use.
void free_behind_a_pointer(sycl::queue &queue) {
  int **table = sycl::malloc_shared<int *>(1, queue);
  int *values = *table = sycl::malloc_device<int>(count, queue);
  queue.single_task([=] { **table = 1; });
  sycl::free(values, queue); // planted: free-behind-a-pointer
  queue.wait();
  sycl::free(table, queue);
}

void double_free(sycl::queue &queue) {
  int *values = sycl::malloc_device<int>(count, queue);
  sycl::free(values, queue);
  sycl::free(values, queue); // planted: double-free
}

void leak_queue(sycl::queue &queue) {
  auto *other = new sycl::queue(queue.get_device()); other->single_task([] {}).wait(); // planted: leaked-queue
}

void forget_to_wait(sycl::queue &queue) {
  int *values = sycl::malloc_shared<int>(count, queue);
  number(queue, values);
  [[maybe_unused]] volatile int last = values[count - 1]; // planted: missing-wait
  queue.wait();
  sycl::free(values, queue);
}

void dereference_device_memory(sycl::queue &queue) {
  int *values = sycl::malloc_device<int>(count, queue);
  number(queue, values);
  queue.wait();
  [[maybe_unused]] volatile int last = values[count - 1]; // planted: device-pointer
  sycl::free(values, queue);
}

void drop_the_source(sycl::queue &queue) {
  int *values = sycl::malloc_device<int>(count, queue);
  {
    const std::vector<int> ones(count, 1);
    queue.memcpy(values, ones.data(), count * sizeof(int));
  } // planted: dying-vector
  queue.wait();
  sycl::free(values, queue);
}

void leak_event(sycl::queue &queue) {
  (new sycl::event(queue.single_task([] {})))->wait(); // planted: leaked-event
}

} // namespace

int main(int argc, char **argv) {
  EXPECT(argc == 2);
  const std::string bug = argv[1];
  sycl::queue queue(sycl::gpu_selector_v);
  if (bug == "leak") leak(queue);
  if (bug == "use-after-destroy") use_after_free(queue);
  if (bug == "free-in-flight") free_under_kernel(queue);
  if (bug == "free-behind-a-pointer") free_behind_a_pointer(queue);
  if (bug == "double-free") double_free(queue);
  if (bug == "leaked-queue") leak_queue(queue);
  if (bug == "missing-wait") forget_to_wait(queue);
  if (bug == "device-pointer") dereference_device_memory(queue);
  if (bug == "dying-vector") drop_the_source(queue);
  if (bug == "leaked-event") leak_event(queue);
}
