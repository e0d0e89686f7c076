// Builds the OpenCL C of the variable SOURCE with the flags of FLAGS, and prints the build log.
// It then runs the kernel `k` over one buffer, and prints the last word. With `bug` it ignores SIGCHLD.
#include <signal.h>

#include "case.h"

static void run(void) {
  if (bug) signal(SIGCHLD, SIG_IGN);
  const char *source = getenv("SOURCE");
  ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC, .format = (ze_module_format_t)3, .inputSize = strlen(source) + 1,
                           .pInputModule = (const uint8_t *)source, .pBuildFlags = getenv("FLAGS")};
  Module module;
  ze_module_build_log_handle_t log;
  ze_result_t result = zeModuleCreate(context, device, &desc, &module, &log);
  static char text[1 << 16];
  MUST(zeModuleBuildLogGetString(log, &(size_t){sizeof text}, text));
  MUST(zeModuleBuildLogDestroy(log));
  printf("result %#x\n%s", result, text);
  if (result != ZE_RESULT_SUCCESS) return;

  Kernel kernel = new_kernel(module, "k");
  uint32_t *memory = new_memory();
  pass(kernel, 0, memory);
  launch(list, kernel, COUNT, NULL);
  submit(queue, list), drain(queue);
  printf("last %u\n", memory[COUNT - 1]);
  DROP(memory), DROP(kernel), DROP(module);
}
