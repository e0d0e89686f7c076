// Correct programs under which the runtime itself bends the rules. `habits NAME` runs one.
#include "expect.hpp"

#include <map>
#include <string>
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/sycl.hpp>

namespace experimental = sycl::ext::oneapi::experimental;

experimental::device_global<int> total;

namespace {

void async_malloc() {
  sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order{});
  int results[3] = {};
  for (int round = 0; round < 3; round++) {
    auto *value = static_cast<int *>(experimental::async_malloc(queue, sycl::usm::alloc::device, 1024));
    queue.single_task([=] { *value = round + 1; });
    queue.memcpy(&results[round], value, sizeof(int));
    experimental::async_free(queue, value);
  }
  queue.wait();
  EXPECT(results[0] == 1 && results[1] == 2 && results[2] == 3);
}

void graph_replay() {
  sycl::queue queue(sycl::gpu_selector_v);
  int *value = sycl::malloc_shared<int>(1, queue);
  *value = 0;
  {
    experimental::command_graph graph(queue);
    auto first = graph.add([&](sycl::handler &handler) { handler.single_task([=] { *value += 1; }); });
    graph.add([&](sycl::handler &handler) { handler.single_task([=] { *value *= 3; }); },
              {experimental::property::node::depends_on(first)});
    auto executable = graph.finalize();
    for (int round = 0; round < 3; round++) queue.ext_oneapi_graph(executable);
    queue.wait();
  }
  EXPECT(*value == 39);
  sycl::free(value, queue);
}

void read_only_buffer() {
  sycl::queue queue(sycl::gpu_selector_v);
  int source = 5;
  sycl::buffer<int> input(&source, 1), outputs[2] = {sycl::buffer<int>(1), sycl::buffer<int>(1)};
  for (auto &output : outputs) {
    queue.submit([&](sycl::handler &handler) {
      sycl::accessor from(input, handler, sycl::read_only);
      sycl::accessor to(output, handler, sycl::write_only, sycl::no_init);
      handler.single_task([=] { to[0] = from[0]; });
    });
    EXPECT(sycl::host_accessor(input, sycl::read_only)[0] == 5);
  }
  for (auto &output : outputs) EXPECT(sycl::host_accessor(output, sycl::read_only)[0] == 5);
}

void device_global() {
  sycl::queue queue(sycl::gpu_selector_v);
  for (int round = 0; round < 3; round++) queue.single_task([] { total += 5; }).wait();
  int result = 0;
  queue.copy(total, &result).wait();
  EXPECT(result == 15);
}

} // namespace

int main(int argc, char **argv) {
  EXPECT(argc == 2);
  const std::map<std::string, void (*)()> habits = {{"async-malloc", async_malloc},
                                                    {"graph-replay", graph_replay},
                                                    {"read-only-buffer", read_only_buffer},
                                                    {"device-global", device_global}};
  habits.at(argv[1])();
}
