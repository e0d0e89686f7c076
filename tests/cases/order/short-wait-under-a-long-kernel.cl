// `cargo xtask kernels` builds the .spv file beside this one.
kernel void churn(global uint *out, uint rounds) {
  uint x = get_global_id(0);
  for (uint i = 0; i < rounds; i++) x = x * 1664525u + (x >> 7) + 1013904223u;
  out[get_global_id(0)] = x;
}
