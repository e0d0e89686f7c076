// Kernels for the checks beyond bounds.
// llvm-spirv: --spirv-max-version=1.4

#define ME get_local_id(0)
#define ID get_global_id(0)

kernel void increment(global uint *data) { data[ID]++; }

kernel void move(global uint *to, global const uint *from) { to[ID] = from[ID]; }

kernel void set_even(global uint *data) { data[2 * ID] = 1; }

kernel void count(global uint *total) { atomic_inc(total); }

kernel void exchange(global uint *out, uint distance) {
  local uint tile[64];
  tile[ME] = ME;
  out[ID] = tile[ME ^ distance];
}

kernel void shift(global uint *data) {
  uint value = data[ID];
  barrier(CLK_GLOBAL_MEM_FENCE);
  data[ID + 1] = value + ID;
}

kernel void tally(global uint *out) {
  local uint totals[64];
  out[ID] = totals[ME] + 1;
}

kernel void add_pairs(global uint *out, global const uint2 *in) { out[ID] = in[ID].x + in[ID].y; }

kernel void other_half(global uint *out) { out[ID] = sub_group_shuffle_xor((uint)ID, 8); }

kernel void sum_of_some(global uint *out) {
  if (get_sub_group_local_id() < 4) out[ID] = sub_group_reduce_add(1);
}

kernel void number_at(global uint *out, ulong first) { out[first + ID] = ID; }

kernel void stop(global uint *data) {
  __builtin_unreachable();
  data[ID] = 0;
}

// The first only moves the second away from the start of the module's data.
global uint before_kept[3] = {1, 2, 3}, kept[64];

kernel void keep(global const uint *from) { kept[ID] = from[ID]; }

kernel void add_kept(global uint *out) { out[ID] = kept[ID] + before_kept[ID % 3]; }

typedef struct { char tag; long value; } Padded;
global Padded padded[64];

kernel void keep_padded(global const uint *from) {
  Padded it;
  it.tag = 1, it.value = from[ID];
  padded[ID] = it;
}

kernel void add_padded(global uint *out) {
  const Padded it = padded[ID];
  out[ID] = it.tag + it.value;
}
