kernel void wrong(global uint *out, global const uint *in, uint stride) {
  uint4 four = *(global const uint4 *)(in + get_global_id(0) % 32 * stride);
  out[get_global_id(0)] = four.x + four.y + four.z + four.w;
}

kernel void right(global uint *out, global const uint *in, uint stride) {
  global const uint *row = in + get_global_id(0) % 32 * stride;
  out[get_global_id(0)] = row[0] + row[1] + row[2] + row[3];
}
