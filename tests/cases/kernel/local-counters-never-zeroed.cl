static void body(global uint *out, local uint *found, bool bug) {
  uint me = get_local_id(0);
  if (!bug) found[me] = 0;
  for (uint i = 0; i < me % 3; i++) found[me]++;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = found[63 - me];
}

kernel void wrong(global uint *out, local uint *found) { body(out, found, true); }
kernel void right(global uint *out, local uint *found) { body(out, found, false); }
