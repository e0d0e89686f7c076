// Times each kernel of mix.cl through Level Zero, and its plain loop.
//
// usage: mix KERNELS.spv time     prints `NAME PLAIN_SECONDS KERNEL_SECONDS` for each kernel
//        mix KERNELS.spv shapes   prints `NAME FLOATS N ITEMS_X ITEMS_Y GROUP_X GROUP_Y` for each
//        mix KERNELS.spv memory   prints `memory DATA_KIB GROWTH_KIB` for a dense kernel over 1 GiB
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "plain.h"

#define MUST(call) \
  if ((call) != 0) fprintf(stderr, "mix.c:%d failed\n", __LINE__), exit(1)

typedef struct {
  const char *name;
  Plain *plain;
  uint32_t n, items[2], group[2];
} Case;

static const Case CASES[] = {
    {"saxpy", saxpy, FLOATS, {FLOATS, 1}, {256, 1}},
    {"stencil", stencil, 2048, {2048, 2048}, {16, 16}},
    {"product", product, 256, {256, 256}, {16, 16}},
    {"tiled", product, 256, {256, 256}, {16, 16}},
    {"divergent", divergent, 1000, {1 << 17, 1}, {256, 1}},
    {"reduction", reduction, FLOATS, {FLOATS, 1}, {256, 1}},
    {"scatter", scatter, FLOATS, {FLOATS, 1}, {256, 1}},
};

static ze_context_handle_t context;
static ze_device_handle_t device;
static ze_command_list_handle_t list;
static ze_module_handle_t module;

static void open_device(const char *path) {
  static uint8_t binary[1 << 16];
  FILE *file = fopen(path, "rb");
  MUST(!file);
  ze_module_desc_t module_desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC, .pInputModule = binary};
  module_desc.inputSize = fread(binary, 1, sizeof binary, file);
  fclose(file);
  ze_context_desc_t context_desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  ze_command_queue_desc_t queue_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
  ze_driver_handle_t driver;
  uint32_t one = 1;
  MUST(zeInit(0) || zeDriverGet(&one, &driver) || zeDeviceGet(driver, &one, &device));
  MUST(zeContextCreate(driver, &context_desc, &context));
  MUST(zeCommandListCreateImmediate(context, device, &queue_desc, &list));
  MUST(zeModuleCreate(context, device, &module_desc, &module, NULL));
}

static float *allocate(size_t floats) {
  ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  void *memory;
  MUST(zeMemAllocDevice(context, &desc, floats * sizeof(float), 64, device, &memory));
  return memory;
}

static void copy(float *to, const float *from) {
  MUST(zeCommandListAppendMemoryCopy(list, to, from, FLOATS * sizeof(float), NULL, 0, NULL));
}

// The list is synchronous, so this is the time from the call until the kernel has ended.
static double launch(const Case *it, float *in, float *out) {
  ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = it->name};
  ze_group_count_t groups = {it->items[0] / it->group[0], it->items[1] / it->group[1], 1};
  ze_kernel_handle_t kernel;
  MUST(zeKernelCreate(module, &desc, &kernel) || zeKernelSetGroupSize(kernel, it->group[0], it->group[1], 1));
  MUST(zeKernelSetArgumentValue(kernel, 0, sizeof in, &in) || zeKernelSetArgumentValue(kernel, 1, sizeof out, &out));
  MUST(zeKernelSetArgumentValue(kernel, 2, sizeof it->n, &it->n));
  double start = now();
  MUST(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
  double seconds = now() - start;
  MUST(zeKernelDestroy(kernel));
  return seconds;
}

// The inputs are small whole numbers, so that both ways give exactly the same values.
static void compare(const Case *it) {
  static float in[FLOATS], expected[FLOATS], found[FLOATS];
  float *device_in = allocate(FLOATS), *device_out = allocate(FLOATS);
  for (size_t i = 0; i < FLOATS; i++) in[i] = i * 7 % 13, expected[i] = 0;
  copy(device_in, in), copy(device_out, expected);
  double plain = 1e9, kernel = 1e9;
  for (int round = 0; round < ROUNDS; round++) {
    double plain_now = time_plain(it->plain, in, expected, it->n), kernel_now = launch(it, device_in, device_out);
    if (plain_now < plain) plain = plain_now;
    if (kernel_now < kernel) kernel = kernel_now;
  }
  copy(found, device_out);
  MUST(memcmp(found, expected, sizeof found));
  printf("%s %g %g\n", it->name, plain, kernel);
  MUST(zeMemFree(context, device_in) || zeMemFree(context, device_out));
}

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void measure_memory(void) {
  const Case dense = {"saxpy", saxpy, 1 << 27, {1 << 27, 1}, {256, 1}};
  const float one = 1;
  long before = peak_kib();
  float *buffers[] = {allocate(dense.n), allocate(dense.n)};
  for (int i = 0; i < 2; i++)
    MUST(zeCommandListAppendMemoryFill(list, buffers[i], &one, sizeof one, dense.n * sizeof one, NULL, 0, NULL));
  launch(&dense, buffers[0], buffers[1]);
  printf("memory %d %ld\n", 1 << 20, peak_kib() - before);
  MUST(zeMemFree(context, buffers[0]) || zeMemFree(context, buffers[1]));
}

static void print_shape(const Case *it) {
  printf("%s %d %u %u %u %u %u\n", it->name, FLOATS, it->n, it->items[0], it->items[1], it->group[0], it->group[1]);
}

int main(int count, char **arguments) {
  MUST(count != 3);
  open_device(arguments[1]);
  void (*visit)(const Case *) = strcmp(arguments[2], "shapes") ? compare : print_shape;
  if (!strcmp(arguments[2], "memory")) measure_memory();
  else for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) visit(&CASES[i]);
  MUST(zeModuleDestroy(module) || zeCommandListDestroy(list) || zeContextDestroy(context));
}
