// Correct SYCL whose work is in its kernels. `kernels NAME` runs one part, and checks it against the host.
#include "expect.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <map>
#include <numeric>
#include <string>
#include <sycl/ext/oneapi/bfloat16.hpp>
#include <sycl/sycl.hpp>
#include <vector>

namespace oneapi = sycl::ext::oneapi;
namespace experimental = oneapi::experimental;

experimental::device_global<int[4]> totals;
constexpr sycl::specialization_id<int> factor{1};

namespace {

constexpr int count = 256;
constexpr int group = 64;

template <typename T> using Shared = std::vector<T, sycl::usm_allocator<T, sycl::usm::alloc::shared>>;

// Runs `function` for each index, on the device and on the host.
template <typename Function> void compare(sycl::queue &queue, double tolerance, Function function) {
  Shared<double> results(count, queue);
  queue.parallel_for(count, [=, out = results.data()](sycl::id<1> i) { out[i] = function(int(i)); }).wait();
  for (int i = 0; i < count; i++) EXPECT(std::fabs(results[i] - function(i)) <= tolerance * (1 + std::fabs(function(i))));
}

void maths(sycl::queue &queue) {
  compare(queue, 1e-12, [](int i) { return std::erf(i / 99.0) + std::tgamma(i / 40.0 + 1) + std::atan2(i, 7.0); });
  compare(queue, 1e-5, [](int i) { return sycl::sinpi(i / 9.0f) + sycl::rootn(i + 1.0f, 3) + sycl::native::exp(i / 99.0f); });
  compare(queue, 1e-12, [](int i) {
    std::complex<double> z(i / 50.0, 1.5);
    return std::abs(std::exp(z) / (z * z + 1.0)) + std::arg(std::sqrt(z));
  });
  compare(queue, 0, [](int i) {
    int power;
    return std::frexp(i * 3.0, &power) + power + std::round(i / 4.0) + std::fmod(i, 7.5);
  });
  compare(queue, 0, [](int i) { return sycl::popcount(i) + sycl::clz(i) + sycl::mul_hi(i << 20, -i * 99999) + sycl::rotate(i, 29); });
}

void types(sycl::queue &queue) {
  compare(queue, 0, [](int i) { return float(sycl::half(i / 7.0f) * sycl::half(3)) + float(oneapi::bfloat16(i * 1.01f)); });
  compare(queue, 1e-6, [](int i) {
    sycl::float4 v(i, 1, -2, i / 3.0f);
    sycl::int4 rounded = v.convert<int, sycl::rounding_mode::rtp>();
    return sycl::dot(v, sycl::float4(v.swizzle<3, 2, 1, 0>())) + sycl::length(v) + rounded.w() + (v > 0.0f)[i % 4];
  });
  compare(queue, 0, [](int i) {
    char text[24] = "a string that is copied", copy[24];
    std::memset(text + i % 9, '-', i % 5);
    std::memcpy(copy, text, 10 + i % 14);
    return std::count(copy, copy + 10, '-') + copy[i % 10];
  });
}

void algorithms(sycl::queue &queue) {
  struct Results {
    long scan, joint;
    int shifted, chosen, among_odd, any;
  };
  Shared<Results> results(count, queue);
  Shared<long> values(count, queue);
  std::iota(values.begin(), values.end(), 0);
  queue.parallel_for(sycl::nd_range<1>(count, group), [out = results.data(), in = values.data()](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(32)]] {
    int id = item.get_global_id(0);
    sycl::sub_group sub = item.get_sub_group();
    out[id] = {sycl::inclusive_scan_over_group(item.get_group(), in[id], sycl::plus<>()),
               sycl::joint_reduce(item.get_group(), in, in + count, sycl::plus<>()),
               sycl::shift_group_left(sub, id, 1),
               sycl::select_from_group(sub, id, 5),
               int(oneapi::group_ballot(sub, id % 2 == 1).count()),
               sycl::any_of_group(item.get_group(), id == 70)};
  });
  queue.wait();
  for (int id = 0; id < count; id++) {
    Results got = results[id];
    EXPECT(got.scan == std::accumulate(&values[id - id % group], &values[id] + 1, 0L) && got.joint == count * (count - 1) / 2);
    EXPECT((id % 32 == 31 || got.shifted == id + 1) && got.chosen == id - id % 32 + 5);
    EXPECT(got.among_odd == 16 && got.any == (id / group == 1));
  }
}

void hierarchy(sycl::queue &queue) {
  Shared<int> results(count, queue);
  queue.submit([&](sycl::handler &handler) {
    handler.parallel_for_work_group(sycl::range<1>(count / group), sycl::range<1>(group), [out = results.data()](sycl::group<1> team) {
      int staged[group];
      team.parallel_for_work_item([&](sycl::h_item<1> item) { staged[item.get_local_id(0)] = item.get_global_id(0); });
      team.parallel_for_work_item([&](sycl::h_item<1> item) { out[item.get_global_id(0)] = staged[group - 1 - item.get_local_id(0)]; });
    });
  });
  queue.wait();
  for (int id = 0; id < count; id++) EXPECT(results[id] == (id ^ (group - 1)));
}

void constants(sycl::queue &queue) {
  int values[4] = {1, 2, 3, 4};
  queue.copy(values, totals).wait();
  for (int wanted : {10, 7}) {
    queue.submit([&](sycl::handler &handler) {
      handler.set_specialization_constant<factor>(wanted);
      handler.parallel_for(4, [](sycl::item<1> i, sycl::kernel_handler kernel) { totals[i] *= kernel.get_specialization_constant<factor>(); });
    });
    queue.wait();
  }
  queue.copy(totals, values).wait();
  for (int i = 0; i < 4; i++) EXPECT(values[i] == 70 * (i + 1));
}

void large_reductions(sycl::queue &queue) {
  constexpr int items = 100003;
  Shared<double> sum(1, 0.0, queue);
  Shared<int> bins(5, 0, queue);
  queue.parallel_for(sycl::range<1>(items), sycl::reduction(sum.data(), sycl::plus<>()), [](sycl::id<1> i, auto &total) { total += 0.5 * i[0]; });
  queue.parallel_for(sycl::range<1>(items), sycl::reduction(sycl::span<int, 5>(bins.data(), 5), sycl::plus<>()), [](sycl::id<1> i, auto &bin) { bin[i % 5] += 1; });
  queue.wait();
  EXPECT(sum[0] == 0.25 * items * (items - 1.0) && bins[2] == 20001 && bins[3] == 20000);
}

void streams(sycl::queue &queue) {
  queue.submit([&](sycl::handler &handler) {
    sycl::stream out(1024, 128, handler);
    handler.parallel_for(2, [=](sycl::id<1> i) {
      out << "stream " << i[0] << ' ' << 1.5f << sycl::endl;
      experimental::printf("printf %d %.2f\n", int(i), 2.5);
    });
  });
  queue.wait();
}

} // namespace

int main(int argc, char **argv) {
  const std::map<std::string, void (*)(sycl::queue &)> parts = {
      {"maths", maths},         {"types", types},         {"algorithms", algorithms}, {"hierarchy", hierarchy},
      {"constants", constants}, {"large-reductions", large_reductions}, {"streams", streams}};
  EXPECT(argc == 2 && parts.count(argv[1]));
  sycl::queue queue(sycl::gpu_selector_v);
  parts.at(argv[1])(queue);
}
