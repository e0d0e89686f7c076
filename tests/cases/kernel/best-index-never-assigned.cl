static void body(global uint *out, global const float *in, bool bug) {
  float best = -INFINITY;
  uint where;
  if (!bug) where = 0;
  for (uint i = 0; i < 4; i++)
    if (in[get_global_id(0) * 4 + i] > best) best = in[get_global_id(0) * 4 + i], where = i;
  out[get_global_id(0)] = where;
}

kernel void wrong(global uint *out, global const float *in) { body(out, in, true); }
kernel void right(global uint *out, global const float *in) { body(out, in, false); }
