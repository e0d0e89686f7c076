// The kernels of the network. `cargo xtask kernels` builds kernels.spv and kernels.ptx from this
// file. A launch is rounded up to whole groups, so each kernel checks its index.

// The steps from one row and one column of a matrix to the next.
typedef struct {
  uint row, column;
} Steps;

kernel void matmul(global const float *a, Steps a_steps, global const float *b, Steps b_steps,
                   global float *out, uint rows, uint inner, uint columns) {
  uint column = get_global_id(0), row = get_global_id(1);
  if (row >= rows || column >= columns) return;
  a += row * a_steps.row;
  b += column * b_steps.column;
  float sum = 0;
  for (uint k = 0; k < inner; k++) sum += a[k * a_steps.column] * b[k * b_steps.row];
  out[row * columns + column] = sum;
}

kernel void where_positive(global const float *x, global const float *test, global float *out,
                           uint len) {
  uint i = get_global_id(0);
  if (i < len) out[i] = test[i] > 0 ? x[i] : 0;
}

kernel void subtract(global const float *a, global const float *b, global float *out, uint len) {
  uint i = get_global_id(0);
  if (i < len) out[i] = a[i] - b[i];
}

kernel void descend(global const float *gradient, float rate, global float *weights, uint len) {
  uint i = get_global_id(0);
  if (i < len) weights[i] -= rate * gradient[i];
}
