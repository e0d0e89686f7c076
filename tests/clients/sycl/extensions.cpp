// Correct SYCL that needs an extension of the driver. `extensions NAME` runs one part, and checks its result.
#include "expect.hpp"

#include <map>
#include <string>
#include <sycl/sycl.hpp>

namespace experimental = sycl::ext::oneapi::experimental;
namespace matrix = experimental::matrix;

namespace {

template <typename T> auto global(T *pointer) {
  return sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(pointer);
}

// One sub-group computes twice the product of an m by k and a k by n matrix, plus 1.
template <typename Factor, typename Sum, int m, int n, int k> void multiply(sycl::queue &queue) {
  Factor *a = sycl::malloc_shared<Factor>(m * k, queue), *b = sycl::malloc_shared<Factor>(k * n, queue);
  Sum *c = sycl::malloc_shared<Sum>(m * n, queue);
  for (int i = 0; i < m * k; i++) a[i] = i % 7 - 3;
  for (int i = 0; i < k * n; i++) b[i] = i % 5 - 2;
  queue.parallel_for(sycl::nd_range<1>(16, 16), [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(16)]] {
    sycl::sub_group group = item.get_sub_group();
    matrix::joint_matrix<sycl::sub_group, Factor, matrix::use::a, m, k, matrix::layout::row_major> left;
    matrix::joint_matrix<sycl::sub_group, Factor, matrix::use::b, k, n, matrix::layout::row_major> right;
    matrix::joint_matrix<sycl::sub_group, Sum, matrix::use::accumulator, m, n> total;
    matrix::joint_matrix_fill(group, total, 1);
    matrix::joint_matrix_load(group, left, global(a), k);
    matrix::joint_matrix_load(group, right, global(b), n);
    matrix::joint_matrix_apply(group, left, [](Factor &element) { element = element * 2; });
    matrix::joint_matrix_mad(group, total, left, right, total);
    matrix::joint_matrix_store(group, total, global(c), n, matrix::layout::row_major);
  });
  queue.wait();
  for (int i = 0; i < m * n; i++) {
    Sum expected = 1;
    for (int step = 0; step < k; step++) expected += 2 * Sum(a[i / n * k + step]) * Sum(b[step * n + i % n]);
    EXPECT(c[i] == expected);
  }
  for (void *memory : {(void *)a, (void *)b, (void *)c}) sycl::free(memory, queue);
}

void matrices(sycl::queue &queue) {
  multiply<int8_t, int32_t, 8, 16, 32>(queue);
  multiply<sycl::half, float, 8, 16, 16>(queue);
  multiply<sycl::ext::oneapi::bfloat16, float, 8, 16, 16>(queue);
}

// SYCL updates a graph through a mutable list.
void graph_update(sycl::queue &queue) {
  int *values = sycl::malloc_shared<int>(2, queue);
  values[0] = values[1] = 0;
  auto adding = [&](int *to, int amount) {
    experimental::command_graph graph(queue);
    graph.add([=](sycl::handler &handler) { handler.single_task([=] { *to += amount; }); });
    return graph;
  };
  {
    auto executable = adding(values, 3).finalize(experimental::property::graph::updatable{});
    queue.ext_oneapi_graph(executable).wait();
    executable.update(adding(values + 1, 4));
    queue.ext_oneapi_graph(executable).wait();
  }
  EXPECT(values[0] == 3 && values[1] == 4);
  sycl::free(values, queue);
}

} // namespace

int main(int argc, char **argv) {
  const std::map<std::string, void (*)(sycl::queue &)> parts = {{"matrices", matrices}, {"graph-update", graph_update}};
  EXPECT(argc == 2 && parts.count(argv[1]));
  sycl::queue queue(sycl::gpu_selector_v);
  parts.at(argv[1])(queue);
}
