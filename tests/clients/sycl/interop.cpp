// Level Zero objects handed to SYCL. `interop keep` destroys them itself, and `interop transfer` leaves
// the list and the memory to SYCL. SYCL 2025.3 never destroys a context that it is given, nor on its second adapter an event.
#include "expect.hpp"

#include <level_zero/ze_api.h>
#include <string>
#include <sycl/ext/oneapi/backend/level_zero.hpp>
#include <sycl/sycl.hpp>

#define MUST(call) EXPECT((call) == ZE_RESULT_SUCCESS)

namespace {

using sycl::ext::oneapi::level_zero::ownership;
constexpr auto backend = sycl::backend::ext_oneapi_level_zero;
constexpr int count = 256;

template <typename Desc> Desc describe(ze_structure_type_t type) {
  Desc desc{};
  desc.stype = type;
  return desc;
}

struct Native {
  ze_context_handle_t context;
  ze_command_list_handle_t list;
  ze_event_pool_handle_t pool;
  ze_event_handle_t event;
  void *memory;
};

Native create(const sycl::device &gpu) {
  Native native{};
  ze_device_handle_t device = sycl::get_native<backend>(gpu);
  auto context = describe<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  MUST(zeContextCreate(sycl::get_native<backend>(gpu.get_platform()), &context, &native.context));

  auto queue = describe<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  queue.flags = 2; // ZE_COMMAND_QUEUE_FLAG_IN_ORDER, which old headers lack
  queue.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
  MUST(zeCommandListCreateImmediate(native.context, device, &queue, &native.list));

  auto pool = describe<ze_event_pool_desc_t>(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
  pool.flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
  pool.count = 1;
  MUST(zeEventPoolCreate(native.context, &pool, 1, &device, &native.pool));
  auto event = describe<ze_event_desc_t>(ZE_STRUCTURE_TYPE_EVENT_DESC);
  MUST(zeEventCreate(native.pool, &event, &native.event));

  auto memory = describe<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  MUST(zeMemAllocDevice(native.context, &memory, count * sizeof(int), 64, device, &native.memory));
  return native;
}

void compute(const sycl::context &context, const sycl::device &gpu, const Native &native, ownership owner) {
  const int seven = 7;
  MUST(zeCommandListAppendMemoryFill(native.list, native.memory, &seven, sizeof seven, count * sizeof(int),
                                     native.event, 0, nullptr));
  sycl::queue queue =
      sycl::make_queue<backend>({native.list, gpu, owner, {sycl::property::queue::in_order{}}}, context);
  sycl::event filled = sycl::make_event<backend>({native.event, ownership::keep}, context);
  sycl::buffer<int> buffer = sycl::make_buffer<backend, int, 1>({native.memory, owner}, context, filled);
  queue.submit([&](sycl::handler &handler) {
    sycl::accessor values(buffer, handler, sycl::read_write);
    handler.parallel_for(sycl::range<1>(count), [=](sycl::id<1> i) { values[i] += i; });
  });
  queue.wait();
  sycl::host_accessor values(buffer, sycl::read_only);
  for (int i = 0; i < count; i++) EXPECT(values[i] == 7 + i);
}

} // namespace

int main(int argc, char **argv) {
  EXPECT(argc == 2);
  const ownership owner = std::string(argv[1]) == "keep" ? ownership::keep : ownership::transfer;
  sycl::device gpu(sycl::gpu_selector_v);
  const Native native = create(gpu);
  {
    sycl::context context = sycl::make_context<backend>({native.context, {gpu}, ownership::keep});
    compute(context, gpu, native, owner);
    if (owner == ownership::keep) {
      MUST(zeCommandListDestroy(native.list));
      MUST(zeMemFree(native.context, native.memory));
    }
    MUST(zeEventDestroy(native.event));
    MUST(zeEventPoolDestroy(native.pool));
  }
  MUST(zeContextDestroy(native.context));
}
