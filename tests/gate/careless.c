// Two error paths that go wrong: one faults, and one uses heap memory that it has freed.
// With `bug` it also destroys a fence twice.
#include "case.h"

static void run(void) {
  void *memory = NULL;
  zeMemAllocHost(context, &(ze_host_mem_alloc_desc_t){.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC}, BYTES, 64, &memory);
  *(volatile char *)memory = 1;
  zeMemFree(context, memory);

  Fence *volatile fence = calloc(1, sizeof *fence);
  if (zeFenceCreate(queue, &(ze_fence_desc_t){.stype = ZE_STRUCTURE_TYPE_FENCE_DESC}, fence)) free(fence);
  DROP(*fence);
  if (bug) DROP(*fence);
  free(fence);
}
