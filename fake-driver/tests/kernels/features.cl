// Kernels for the answers and the extensions that need one.

kernel __attribute__((work_group_size_hint(2, 1, 1), vec_type_hint(float4))) void hinted(void) {}

kernel void first_channel(read_only image2d_t in, global float *out) {
  if (get_global_id(0) == 0) *out = read_imagef(in, (int2)(0, 0)).x;
}

kernel void sample(read_only image2d_t in, sampler_t sampler, global float *out) {
  if (get_global_id(0) == 0) *out = read_imagef(in, sampler, (int2)(0, 0)).x;
}

void __builtin_IB_call_function_pointer(global char *function, global uint *argument);

void write_nine(global uint *out) { out[get_global_id(0)] = 9; }

kernel void call(global char *function, global uint *out) {
  __builtin_IB_call_function_pointer(function, out);
}

uint2 __builtin_IB_lsc_load_global_uint2(global const uint2 *base, int offset, int caching);
void __builtin_IB_lsc_store_global_uchar_from_uint(global uchar *base, int offset, uint value, int caching);

// Each work-item adds the pair after its own, and keeps the low byte.
kernel void uncached(global const uint2 *in, global uchar *out) {
  uint2 pair = __builtin_IB_lsc_load_global_uint2(in + get_global_id(0), 1, 1);
  __builtin_IB_lsc_store_global_uchar_from_uint(out + get_global_id(0), 2, pair.x + pair.y, 1);
}
