// clang-15 -c -O1 -gline-tables-only -fdebug-compilation-dir=. -cl-std=CL2.0 -target spir64 -emit-llvm -Xclang -no-opaque-pointers kernel-waits-for-the-host.cl && llvm-spirv-15 kernel-waits-for-the-host.bc
kernel void hold(global atomic_uint *flag) {
  while (!atomic_load_explicit(flag, memory_order_acquire, memory_scope_all_svm_devices)) {}
}
