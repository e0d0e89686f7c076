// llvm-spirv: --spirv-max-version=1.4
static void body(global uint *out) {
  uint value = get_local_id(0);
  for (uint step = 16; step; step /= 2) value += sub_group_shuffle_xor(value, step);
  out[get_global_id(0)] = value;
}

__attribute__((intel_reqd_sub_group_size(16))) kernel void wrong(global uint *out) { body(out); }
__attribute__((intel_reqd_sub_group_size(32))) kernel void right(global uint *out) { body(out); }
