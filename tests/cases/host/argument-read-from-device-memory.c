// expect: host-access
// A kernel's argument is given as the pointer itself, where its address is due.
#include "case.h"

static void run(void) {
  Module module = new_module();
  Kernel kernel = new_kernel(module, "number");
  uint32_t *on_device = new_device_memory(BYTES);
  MISTAKE(zeKernelSetArgumentValue(kernel, 0, sizeof on_device, bug ? (void *)on_device : &on_device));
  DROP(on_device), DROP(kernel), DROP(module);
}
