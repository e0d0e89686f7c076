// Correct kernels whose bytes or whose duration the caller chooses.

kernel void gather(global uchar *to, global const uchar *from, uint to_pitch, uint from_pitch) {
  size_t column = get_global_id(0), row = get_global_id(1);
  to[row * to_pitch + column] = from[row * from_pitch + column];
}

kernel void strided(global uint *out, uint stride) { out[stride * get_global_id(0)] = 1; }

// Writes a different word for each item, in no pattern. `mask + 1` is a power of two.
kernel void scattered(global uint *out, uint mask) {
  uint place = get_global_id(0) * 0x9e3779b1u & mask;
  out[(place ^ place >> 7) * 0x85ebca6bu & mask] = 1;
}

kernel void count(global uint *total) { atomic_inc(total); }

// Says in `flags[1]` that it has started, and goes on until the host clears `flags[0]`.
kernel void spin(volatile global uint *flags) {
  flags[1] = 1;
  while (flags[0]) {
  }
  flags[1] = 2;
}

kernel void churn(global uint *out, uint rounds) {
  uint x = get_global_id(0);
  for (uint i = 0; i < rounds; i++) x = x * 1664525u + (x >> 7) + 1013904223u;
  out[get_global_id(0)] = x;
}

kernel void greet(void) { printf("hello from the device\n"); }
