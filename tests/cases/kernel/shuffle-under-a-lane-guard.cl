// llvm-spirv: --spirv-max-version=1.4
#define KERNEL __attribute__((intel_reqd_sub_group_size(16))) kernel

static uint fold(uint value) {
  for (uint step = 8; step; step /= 2) value += sub_group_shuffle_xor(value, step);
  return value;
}

KERNEL void wrong(global uint *out, uint parts) {
  uint value = get_sub_group_local_id() < parts;
  if (get_sub_group_local_id() < parts) value = fold(value);
  out[get_global_id(0)] = value;
}

KERNEL void right(global uint *out, uint parts) { out[get_global_id(0)] = fold(get_sub_group_local_id() < parts); }
