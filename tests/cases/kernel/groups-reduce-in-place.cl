kernel void sum_groups(global uint *out, global const uint *in) {
  local uint tile[64];
  tile[get_local_id(0)] = in[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0)) return;
  uint sum = 0;
  for (uint i = 0; i < 64; i++) sum += tile[i];
  out[get_group_id(0)] = sum;
}
