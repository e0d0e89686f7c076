// Kernels for tests/fake_only/annotations.rs. `cargo xtask kernels` builds typed.debug.spv from this file.

kernel void scale(global float *data, float factor, uint count) {
  size_t i = get_global_id(0);
  if (i < count) data[i] *= factor;
}

// Moves each word of `from`, counted from `offset`, to `to`.
kernel void shift(global const uint *from, global uint *to, int offset) {
  long i = get_global_id(0);
  to[i] = from[i + offset];
}

kernel void wide(global ulong *out, ulong number, float2 pair) { *out = number + (ulong)pair.y; }
