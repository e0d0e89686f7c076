// Correct SYCL, one feature per function. `features NAME` runs one of them.
#include "expect.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

namespace {

constexpr int count = 1024;
constexpr int group = 64;

void usm(sycl::queue &queue) {
  std::vector<float> input(count);
  std::iota(input.begin(), input.end(), 0.0f);
  float *x = sycl::malloc_device<float>(count, queue);
  float *y = sycl::malloc_shared<float>(count, queue);
  float *out = sycl::malloc_host<float>(count, queue);
  sycl::event copied = queue.copy(input.data(), x, count);
  sycl::event filled = queue.fill(y, 3.0f, count);
  sycl::event computed = queue.parallel_for(sycl::range<1>(count), {copied, filled},
                                            [=](sycl::id<1> i) { y[i] += 2.0f * x[i]; });
  queue.memcpy(out, y, count * sizeof(float), computed).wait();
  for (int i = 0; i < count; i++) EXPECT(out[i] == 2.0f * i + 3.0f);
  queue.memset(y, 0, count * sizeof(float)).wait();
  EXPECT(y[count - 1] == 0.0f);
  for (float *memory : {x, y, out}) sycl::free(memory, queue);
}

void in_order(sycl::queue &other) {
  sycl::queue queue(other.get_context(), other.get_device(), sycl::property::queue::in_order{});
  int *value = sycl::malloc_shared<int>(1, queue);
  *value = 0;
  // More submissions than one event pool holds, so that events are recycled.
  for (int i = 0; i < 600; i++) queue.single_task([=] { *value += i; });
  sycl::event last = queue.single_task([=] { *value *= 2; });
  other.single_task(last, [=] { *value += 1; }).wait();
  EXPECT(*value == 599 * 600 + 1);
  queue.wait();
  sycl::free(value, queue);
}

void buffers(sycl::queue &queue) {
  constexpr int side = 32;
  std::vector<int> matrix(side * side), transposed(side * side);
  std::iota(matrix.begin(), matrix.end(), 0);
  {
    sycl::buffer<int, 2> from(matrix.data(), {side, side}), to(transposed.data(), {side, side});
    queue.submit([&](sycl::handler &handler) {
      sycl::accessor in(from, handler, sycl::read_only);
      sycl::accessor out(to, handler, sycl::write_only, sycl::no_init);
      handler.parallel_for(sycl::range<2>(side, side), [=](sycl::id<2> at) { out[at[1]][at[0]] = in[at]; });
    });
    EXPECT(sycl::host_accessor(to, sycl::read_only)[0][1] == side);
    queue.submit([&](sycl::handler &handler) {
      sycl::accessor out(to, handler, sycl::read_write);
      handler.parallel_for(sycl::range<2>(side, side), [=](sycl::id<2> at) { out[at] += 1; });
    });
  }
  for (int i = 0; i < side * side; i++) EXPECT(transposed[i] == i % side * side + i / side + 1);
}

void barriers(sycl::queue &queue) {
  int *sums = sycl::malloc_shared<int>(count / group, queue);
  queue.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> partial(group, handler);
    handler.parallel_for(sycl::nd_range<1>(count, group), [=](sycl::nd_item<1> item) {
      size_t local = item.get_local_id(0);
      partial[local] = item.get_global_id(0);
      for (size_t half = group / 2; half > 0; half /= 2) {
        sycl::group_barrier(item.get_group());
        if (local < half) partial[local] += partial[local + half];
      }
      if (local == 0) sums[item.get_group(0)] = partial[0];
    });
  });
  queue.wait();
  for (int g = 0; g < count / group; g++) EXPECT(sums[g] == g * group * group + group * (group - 1) / 2);
  sycl::free(sums, queue);
}

void sub_groups(sycl::queue &queue) {
  struct Lane {
    int size, sum, before, neighbour, first, group_max;
  };
  Lane *lanes = sycl::malloc_shared<Lane>(count, queue);
  queue.parallel_for(sycl::nd_range<1>(count, group), [=](sycl::nd_item<1> item) {
    sycl::sub_group sub = item.get_sub_group();
    int id = item.get_global_id(0);
    lanes[id] = {static_cast<int>(sub.get_local_range()[0]),
                 sycl::reduce_over_group(sub, id, sycl::plus<>()),
                 sycl::exclusive_scan_over_group(sub, 1, sycl::plus<>()),
                 sycl::permute_group_by_xor(sub, id, 1),
                 sycl::group_broadcast(sub, id),
                 sycl::reduce_over_group(item.get_group(), id, sycl::maximum<>())};
  });
  queue.wait();
  for (int id = 0; id < count; id++) {
    Lane lane = lanes[id];
    int first = id - id % lane.size;
    EXPECT(lane.sum == first * lane.size + lane.size * (lane.size - 1) / 2);
    EXPECT(lane.before == id - first && lane.neighbour == (id ^ 1) && lane.first == first);
    EXPECT(lane.group_max == (id | (group - 1)));
  }
  sycl::free(lanes, queue);
}

template <typename T> using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device>;

void atomics(sycl::queue &queue) {
  struct Totals {
    int bins[8];
    long largest;
    float halves;
  };
  Totals *totals = sycl::malloc_shared<Totals>(1, queue);
  *totals = {};
  queue.parallel_for(sycl::range<1>(count), [=](sycl::id<1> i) {
    Atomic<int>(totals->bins[i % 8]).fetch_add(1);
    Atomic<long>(totals->largest).fetch_max(i);
    Atomic<float>(totals->halves).fetch_add(0.5f);
  });
  queue.wait();
  for (int bin : totals->bins) EXPECT(bin == count / 8);
  EXPECT(totals->largest == count - 1 && totals->halves == count / 2);
  sycl::free(totals, queue);
}

void reductions(sycl::queue &queue) {
  int *sum = sycl::malloc_shared<int>(1, queue);
  *sum = 0;
  queue.parallel_for(sycl::range<1>(count), sycl::reduction(sum, sycl::plus<>()),
                     [=](sycl::id<1> i, auto &total) { total += i; });
  float largest = 0;
  {
    sycl::buffer<float> result(&largest, 1);
    queue.submit([&](sycl::handler &handler) {
      handler.parallel_for(
          sycl::nd_range<1>(count, group), sycl::reduction(result, handler, sycl::maximum<>()),
          [=](sycl::nd_item<1> item, auto &most) { most.combine(sycl::sqrt(float(item.get_global_id(0) + 1))); });
    });
  }
  queue.wait();
  EXPECT(*sum == count * (count - 1) / 2 && std::fabs(largest - 32.0f) < 1e-4f);
  sycl::free(sum, queue);
}

// Frees memory that one kernel is done with while another still runs.
void early_free(sycl::queue &queue) {
  int *first = sycl::malloc_shared<int>(count, queue), *second = sycl::malloc_shared<int>(count, queue);
  sycl::event done = queue.fill(first, 1, count);
  queue.parallel_for(sycl::range<1>(count), [=](sycl::id<1> i) { second[i] = i; });
  done.wait();
  sycl::free(first, queue);
  queue.wait();
  EXPECT(second[count - 1] == count - 1);
  sycl::free(second, queue);
}

void host_tasks(sycl::queue &queue) {
  int *value = sycl::malloc_shared<int>(1, queue);
  sycl::event last = queue.single_task([=] { *value = 1; });
  for (int round = 0; round < 4; round++) {
    sycl::event on_host = queue.submit([&](sycl::handler &handler) {
      handler.depends_on(last);
      handler.host_task([=] { *value *= 10; });
    });
    last = queue.single_task(on_host, [=] { *value += 2; });
  }
  queue.wait();
  EXPECT(*value == 12222);
  sycl::free(value, queue);
}

void profiling(sycl::queue &other) {
  namespace when = sycl::info::event_profiling;
  sycl::queue queue(other.get_context(), other.get_device(), sycl::property::queue::enable_profiling{});
  int *values = sycl::malloc_device<int>(count, queue);
  sycl::event first = queue.parallel_for(sycl::range<1>(count), [=](sycl::id<1> i) { values[i] = i; });
  sycl::event second = queue.memset(values, 0, count * sizeof(int), first);
  queue.wait();
  EXPECT(first.get_profiling_info<when::command_submit>() <= first.get_profiling_info<when::command_start>());
  EXPECT(first.get_profiling_info<when::command_start>() < first.get_profiling_info<when::command_end>());
  EXPECT(first.get_profiling_info<when::command_end>() <= second.get_profiling_info<when::command_start>());
  sycl::free(values, queue);
}

} // namespace

int main(int argc, char **argv) {
  const std::map<std::string, void (*)(sycl::queue &)> features = {
      {"usm", usm},           {"in-order", in_order},     {"buffers", buffers},
      {"barriers", barriers}, {"sub-groups", sub_groups}, {"atomics", atomics},
      {"reductions", reductions}, {"host-tasks", host_tasks}, {"profiling", profiling},
      {"early-free", early_free}};
  EXPECT(argc == 2 && features.count(argv[1]));
  sycl::queue queue(sycl::gpu_selector_v);
  features.at(argv[1])(queue);
}
