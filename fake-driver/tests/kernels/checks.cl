// Kernels that make the mistakes which the fake has rules for, and their correct twins.

kernel void idle(void) {}

kernel void number(global uint *out) { out[get_global_id(0)] = get_global_id(0); }

kernel void number_through(global const ulong *table) {
  ((global uint *)table[0])[get_global_id(0)] = get_global_id(0);
}

kernel void every_other(global uint *out, uint first) { out[2 * get_global_id(0) + first] = first; }

kernel void count(global uint *total) { atomic_inc(total); }

kernel void meet(global uint *out, uint items) {
  if (get_local_id(0) < items) {
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[get_local_id(0)] = 1;
  }
}

kernel void wait_for_zero(volatile global uint *flag) {
  while (*flag) {
  }
}

kernel void reverse(global uint *data, local uint *scratch) {
  scratch[get_local_id(0)] = data[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[get_global_id(0)] = scratch[get_local_size(0) - 1 - get_local_id(0)];
}

void __builtin_of_another_compiler(void);

kernel void exotic(uint is_reached) {
  if (is_reached) __builtin_of_another_compiler();
}

global uint offset = 5;

__attribute__((overloadable)) int __spirv_SpecConstant(int id, int fallback);

kernel void scale(global uint *out) { out[get_global_id(0)] = __spirv_SpecConstant(3, 10) + offset; }
