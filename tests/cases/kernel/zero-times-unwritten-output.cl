kernel void wrong(global float *y, float beta) { y[get_global_id(0)] = 2.0f + beta * y[get_global_id(0)]; }

kernel void right(global float *y, float beta) {
  float sum = 2.0f;
  if (beta != 0) sum += beta * y[get_global_id(0)];
  y[get_global_id(0)] = sum;
}
