// The kernels of the shared suite and the benchmarks. `cargo xtask kernels` builds suite.spv from
// this file and, through nvptx.h, suite.ptx.

kernel void empty(void) {}

kernel void saxpy(float a, global const float *x, global float *y) {
  size_t i = get_global_id(0);
  y[i] = a * x[i] + y[i];
}

kernel void add_scalar(global uint *data, uint value) { data[get_global_id(0)] += value; }

// Needs indirect access: `table` holds addresses.
kernel void follow(global const ulong *table, global uint *out) {
  size_t i = get_global_id(0);
  out[i] = *(global const uint *)table[i];
}

// Like `follow`, but adds up `rounds` reads of each word. That keeps a device busy, and the sum
// shows a word that changed meanwhile.
kernel void watch(global const ulong *table, global uint *out, uint rounds) {
  size_t i = get_global_id(0);
  global const volatile uint *word = (global const volatile uint *)table[i];
  uint sum = 0;
  for (uint done = 0; done < rounds; done++) sum += *word;
  out[i] = sum;
}

// `scratch` has one element for each item of a group.
#ifdef __NVPTX__
kernel void reverse_groups(global uint *data, uint scratch_offset) {
  uint *scratch = (uint *)(dynamic_shared + scratch_offset);
#else
kernel void reverse_groups(global uint *data, local uint *scratch) {
#endif
  size_t item = get_local_id(0);
  scratch[item] = data[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[get_global_id(0)] = scratch[get_local_size(0) - 1 - item];
}

// Has a bound, so that its launch may be rounded up to whole groups.
kernel void add(global const uint *a, global const uint *b, global uint *sum, uint count) {
  size_t i = get_global_id(0);
  if (i < count) sum[i] = a[i] + b[i];
}
