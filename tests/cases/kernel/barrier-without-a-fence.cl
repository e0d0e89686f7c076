#define BODY(flags) \
  local uint tile[64]; \
  tile[get_local_id(0)] = get_local_id(0); \
  barrier(flags); \
  out[get_global_id(0)] = tile[63 - get_local_id(0)];

kernel void wrong(global uint *out) { BODY(0) }
kernel void right(global uint *out) { BODY(CLK_LOCAL_MEM_FENCE) }
