static void body(global uint *out, local uint *tile, bool bug) {
  uint me = get_local_id(0), sum = 0;
  for (uint round = 0; round < 4; round++) {
    if (!bug) barrier(CLK_LOCAL_MEM_FENCE);
    tile[me] = round * me;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += tile[63 - me];
  }
  out[get_global_id(0)] = sum;
}

kernel void wrong(global uint *out) { local uint tile[64]; body(out, tile, true); }
kernel void right(global uint *out) { local uint tile[64]; body(out, tile, false); }
