// The kernels of the benchmark. `plain.c` has the same loops in plain C.

#define TILE 16

kernel void saxpy(global const float *x, global float *y, uint n) {
  size_t i = get_global_id(0);
  if (i < n) y[i] = 0.5f * x[i] + y[i];
}

kernel void stencil(global const float *in, global float *out, uint n) {
  uint x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]) - in[i];
}

// The two matrices follow each other in `in`.
kernel void product(global const float *in, global float *out, uint n) {
  uint column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint k = 0; k < n; k++) sum += in[row * n + k] * in[(n + k) * n + column];
  out[row * n + column] = sum;
}

kernel void tiled(global const float *in, global float *out, uint n) {
  local float left[TILE][TILE], right[TILE][TILE];
  uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint tile = 0; tile < n; tile += TILE) {
    left[y][x] = in[row * n + tile + x];
    right[y][x] = in[(n + tile + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[row * n + column] = sum;
}

kernel void divergent(global const float *in, global float *out, uint n) {
  uint i = get_global_id(0), steps = 0;
  for (uint value = i + 1; value != 1 && steps < n; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
  out[i] = in[i] + steps;
}

kernel void reduction(global const float *in, global float *out, uint n) {
  local float sums[256];
  uint me = get_local_id(0);
  sums[me] = get_global_id(0) < n ? in[get_global_id(0)] : 0;
  for (uint width = get_local_size(0) / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < width) sums[me] += sums[me + width];
  }
  if (me == 0) out[get_group_id(0)] = sums[0];
}

// `n` is a power of two, so every element is written once.
kernel void scatter(global const float *in, global float *out, uint n) {
  uint i = get_global_id(0);
  out[i * 2654435761u & (n - 1)] = in[i];
}
